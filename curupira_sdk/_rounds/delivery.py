"""Which keys a round offers, and in what order.

1. What the ledger owes: tasks whose lease has ended, and vetoed or retried ones.
2. The source's items, or with a cursor the queue's.
3. Vetoed and retried tasks in their first round, so that the source could give a fresh copy.
4. Repeats and refused tasks, and last of all the tasks that a running host is ignoring.
"""

from __future__ import annotations

from .._base.clock import now
from .._ledger import rows
from .._rules import transitions
from .._runtime.runner import summarize
from . import unstarted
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
        self._automations = automations
        self.scope = self._known.scope
        self._found = Candidates(automation, source, store, self.scope, poll)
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
        known, self._has_asked = self._known, False
        known.failing_since = known.failing_since if known.failing else now()
        known.failing, known.error, known.error_at = True, summarize(error), now()

    def close(self) -> None:
        store, known, considered = self._store, self._known, self._offering.considered
        if store.read_only:
            return
        self._owed.passed_by(considered)
        unstarted.after_round(store, known, self._offering.sent)
        if not self._has_asked:
            return
        known.good, known.failing = now(), False
        # A row that was dropped too soon would come back with pairs that the host has seen.
        if self._has_read_all:
            self._owed.drop_lapsed_offers(considered)
        if known.polled and known.is_time_for("heirs", now()):
            self._owed.say_stranded()
        last_sweep = known.done_at.get("sweep")
        if known.is_time_for("sweep", now()) and last_sweep:
            from .._agents import logs
            from .._ledger.sweep import sweep

            sweep(store, now(), last_sweep)
            logs.sweep()

    def _from_ledger(self, owed: Iterable[Row]) -> Offers:
        for row in owed:
            if self._offering.is_closed:
                return
            waits_for = "" if row.locked or row.scope != self.scope else row.lock
            yield from self._offering.offer(Candidate(row.scope, row.key, waits_for))

    def _from_queue(self) -> Offers:
        if not self._automation.trigger.cursor:
            return
        from .._ledger import queue

        store, offering = self._store, self._offering
        feeds = [one for one in self._automations.feeds_of(self._known) if one[0] == self.scope]
        spent: list[str] = []
        for row in (x for feed in feeds for x in queue.in_order(store, *feed, offering.taken)):
            if offering.is_closed:
                break
            if (since := self._ended.since(row.key)) is not None and not self._repeats(since):
                spent.append(row.key)
                continue
            queue.remove(store, self.scope, spent)
            spent.clear()
            yield from offering.offer(Candidate.from_queue(row))
        queue.remove(store, self.scope, spent)

    def _from_source(self) -> Offers:
        """Most keys of a long source have ended, so their rows are not read."""
        offering, preview = self._offering, self._store.read_only
        if offering.is_closed:
            return
        found = self._intake.preview() if self._intake and preview else self._found.distinct()
        for key, item, fields in found:
            if preview and self._known.skipping:
                self._process.hide("to be skipped, as the backlog")
            elif (
                preview or (since := self._ended.since(key)) is None
            ):  # a preview says how it ended
                yield from offering.offer(self._found.of(key, item, fields))
                if offering.is_closed:
                    return
            elif self._repeats(since):
                offering.put_off(self._found.of(key, item, fields), since)

    def _repeats(self, ended: float) -> bool:
        """Whether a key that ended then is worth judging. A time that lies ahead is corrected."""
        period = self._known.repeat_after
        return period is not None and not now() - period < ended < now() + transitions.SKEW
