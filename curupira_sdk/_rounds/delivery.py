"""Which keys a round offers, and in what order.

1. What the ledger owes: tasks whose lease has ended, and vetoed or retried ones.
2. The source's items, or with a cursor the queue's.
3. Vetoed and retried tasks in their first round, so that the source could give a fresh copy.
4. Repeats, and last of all the tasks that a running host is ignoring.
"""

from __future__ import annotations

from functools import partial

from .._base.clock import now
from .._ledger import rows
from .._rules import transitions
from .._runtime.runner import summarize
from .candidates import Candidate, Candidates
from .known import recognize
from .offering import Offering
from .owed import Owed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from .._rules.row import Row
    from .._triggers.context import Poll
    from .automation import Automation
    from .intake import Intake
    from .process import Process
    from .source import Source

    Offers = Iterator[dict[str, str]]
    WillPass = Callable[[BaseException], bool]


class Delivery:
    def __init__(
        self, process: Process, automation: Automation, source: Source, poll: Poll
    ) -> None:
        self._process, self._automation = process, automation
        self._store = store = process.store(read_only=poll.preview)
        self._known, automations = recognize(process, automation, store)
        self.scope = self._known.scope
        self._found = Candidates(automation, source, store, self.scope)
        self._ended = rows.EndedKeys(store, self.scope)
        self._owed = Owed(process, automation, store, self._known, automations)
        self._offering = Offering(process, automation, store, self._known, automations)
        self._intake: Intake | None = None
        if automation.trigger.cursor or self._known.skipping:
            from .intake import Intake

            self._intake = Intake(automation, source, self._found, store, self._known)
        self._has_asked = False  # the source, with no error
        self._has_read_all = False  # so a key that it has not given is gone

    def offers(self, will_pass: WillPass | None) -> Offers:
        """With no `will_pass`, the source is not to be asked."""
        self._has_asked = will_pass is not None
        if not self._store.read_only:
            self._owed.settle(with_hooks=self._has_asked)
            self._offering.refresh()
        first, later = self._owed.due()
        if self._intake and self._intake.is_needed:  # at once: the host may stop after one offer
            self._intake.flush()
            yield from self._ask(self._take_in(self._intake), will_pass)
            will_pass = None  # the source has been read
        yield from self._from_ledger(first)
        yield from self._from_queue()
        yield from self._ask(self._from_source(), will_pass)
        self._has_read_all = not self._offering.is_closed
        yield from self._from_ledger(later)
        yield from self._offering.the_rest()

    def _ask(self, reading: Offers, will_pass: WillPass | None) -> Offers:
        """An error that will pass ends only the reading of the source."""
        try:
            yield from reading if will_pass else ()
        except BaseException as error:
            if isinstance(error, GeneratorExit) or not (will_pass and will_pass(error)):
                raise
            self.note_error(error)

    def _take_in(self, intake: Intake) -> Offers:
        intake.read()
        yield from ()

    def note_error(self, error: BaseException) -> None:
        self._has_asked, self._known.failing = False, True
        self._known.error, self._known.error_at = summarize(error), now()

    def close(self) -> None:
        store, known, considered = self._store, self._known, self._offering.considered
        if store.read_only:
            return
        self._owed.passed_by(considered)
        if not self._has_asked:
            return
        known.good, known.failing = now(), False
        # A row that was dropped too soon would come back with pairs that the host has seen.
        if self._has_read_all:
            self._owed.drop_lapsed_offers(considered)
        if known.is_time_for("sweep", now()):
            from .._ledger.sweep import sweep

            sweep(store, now())

    def _from_ledger(self, owed: Iterable[Row]) -> Offers:
        for row in owed:
            yield from self._offering.offer(Candidate(row.scope, row.key))

    def _from_queue(self) -> Offers:
        if not self._automation.trigger.cursor:
            return
        from .._ledger import queue

        spent: list[str] = []
        for key, lock, pairs in queue.in_order(self._store, self._known.feed):
            if self._offering.is_closed:
                break
            if self._is_resting(key):
                spent.append(key)
                continue
            queue.remove(self._store, self.scope, spent)
            spent.clear()
            yield from self._offering.offer(Candidate(self.scope, key, lock, partial(str, pairs)))
        queue.remove(self._store, self.scope, spent)

    def _from_source(self) -> Offers:
        offering, preview = self._offering, self._store.read_only
        if offering.is_closed:
            return
        found = self._intake.preview() if self._intake and preview else self._found.distinct()
        for key, item, fields in found:
            if preview and self._known.skipping:
                self._process.hide("to be skipped, as the backlog")
            elif preview or not self._is_resting(key):  # a preview says how each has ended
                yield from offering.offer(self._found.of(key, item, fields))
                if offering.is_closed:
                    return

    def _is_resting(self, key: str) -> bool:
        """Most keys of a long source are, so this spares reading their rows."""
        if (since := self._ended.since(key)) is None or self._known.repeat_after is None:
            return since is not None
        return now() - self._known.repeat_after < since < now() + transitions.SKEW
