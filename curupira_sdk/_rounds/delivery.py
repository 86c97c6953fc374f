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
from .offering import Offering, with_true_timers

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


class Delivery:
    def __init__(
        self, process: Process, automation: Automation, source: Source, poll: Poll
    ) -> None:
        self._process, self._automation = process, automation
        self._store = store = process.store(read_only=poll.preview)
        self._known, self._tables = recognize(process, automation, store)
        self.scope = self._known.scope
        self._found = Candidates(automation, source, store, self.scope)
        self._offering = Offering(process, automation, store, self._known)
        self._intake: Intake | None = None
        if automation.trigger.cursor or self._known.skipping:
            from .intake import Intake

            self._intake = Intake(automation, source, self._found, store, self._known)
        self._live: list[Row] = []
        self._unseen: list[Row] = []  # owed, and waiting for the source to be read
        self._has_asked = False  # the source, with no error
        self._has_read_all = False  # so a key that it has not given is gone

    def offers(self, will_pass: Callable[[BaseException], bool] | None) -> Offers:
        """With no `will_pass`, the source is not to be asked."""
        self._has_asked = will_pass is not None
        self._live = self._live_rows(self._has_asked)
        first = self._sort_owed()
        takes_in = bool(self._intake and self._intake.is_needed)
        if self._intake and takes_in:  # before any offer, since the host may stop asking after one
            self._intake.flush()
            try:
                if will_pass:
                    self._intake.read()
            except BaseException as error:
                self._survive(error, will_pass)
        yield from self._from_ledger(first)
        if self._automation.trigger.cursor:
            yield from self._from_queue()
        try:
            if will_pass and not takes_in and not self._offering.is_closed:
                yield from self._from_source()
        except BaseException as error:
            self._survive(error, will_pass)
        self._has_read_all = not self._offering.is_closed
        yield from self._from_ledger(self._unseen)
        yield from self._offering.the_rest()

    def _survive(
        self, error: BaseException, will_pass: Callable[[BaseException], bool] | None
    ) -> None:
        if isinstance(error, GeneratorExit) or not (will_pass and will_pass(error)):
            raise error
        self.note_error(error)

    def note_error(self, error: BaseException) -> None:
        self._has_asked, self._known.failing = False, True
        self._known.error, self._known.error_at = summarize(error), now()

    def close(self) -> None:
        store, table, considered = self._store, self._known, self._offering.considered
        if store.read_only:
            return
        for row in self._unseen:
            if (row.scope, row.key) not in considered:
                rows.change(
                    store, row.scope, row.key, partial(transitions.not_in_source, now=now())
                )
        if not self._has_asked:
            return
        table.good, table.failing = now(), False
        # A row that was dropped too soon would come back with pairs that the host has seen.
        for row in self._live if self._has_read_all else ():
            lapsed = row.state == "offered" and not transitions.is_on_offer(row, now())
            if lapsed and (row.scope, row.key) not in considered:
                rows.drop_offer(store, row)
        if table.is_time_for("sweep", now()):
            from .._ledger.sweep import sweep

            sweep(store, now())

    def _live_rows(self, may_ask: bool) -> list[Row]:
        """Those that are this table's to look after, once what can be settled has been."""
        found = self._read_live_rows()
        if not self._store.read_only and any(r.state in ("started", "finishing") for r in found):
            from .recovery import recover

            if recover(self._process, self._automation.trigger, found, with_hooks=may_ask):
                return self._read_live_rows()
        return found

    def _read_live_rows(self) -> list[Row]:
        store, table = self._store, self._known
        found = [with_true_timers(store, row) for row in rows.live(store, self.scope)]
        if len(self._tables) == 1 and not table.inherited and not table.is_due_for("heirs", now()):
            return found
        from . import heirs

        return heirs.rows_of(self._automation, store, table, self._tables, found)

    def _sort_owed(self) -> list[Row]:
        """Returns those that come first."""
        first: list[Row] = []
        self._unseen = []
        for row in self._live:
            if transitions.is_owed(row) and row.until <= now():
                need_not_wait = row.offered_until or row.scope != self.scope
                waited = row.state == "started" or row.looked_up
                is_first = waited or (need_not_wait and not transitions.keeps_failing(row))
                (first if is_first else self._unseen).append(row)
        return sorted(first, key=lambda row: not transitions.can_resume(row, now()))

    def _from_ledger(self, owed: Iterable[Row]) -> Offers:
        for row in owed:
            yield from self._offering.offer(Candidate(row.scope, row.key))

    def _from_queue(self) -> Offers:
        from .._ledger import queue

        ended, repeat_after = rows.EndedKeys(self._store, self.scope), self._known.repeat_after
        spent: list[str] = []
        for key, lock, pairs in queue.in_order(self._store, self._known.feed):
            if self._offering.is_closed:
                break
            since = ended.since(key)
            if since is not None and (repeat_after is None or since + repeat_after > now()):
                spent.append(key)
                continue
            if spent:
                queue.remove(self._store, self.scope, spent)
                spent.clear()
            yield from self._offering.offer(Candidate(self.scope, key, lock, partial(str, pairs)))
        if spent:
            queue.remove(self._store, self.scope, spent)

    def _from_source(self) -> Offers:
        offering, preview = self._offering, self._store.read_only
        ended, repeat_after = rows.EndedKeys(self._store, self.scope), self._known.repeat_after
        found = self._intake.preview() if self._intake and preview else self._found.distinct()
        for key, item, fields in found:
            if preview and self._known.skipping:
                self._process.hide("to be skipped, as the backlog")
                continue
            since = None if preview else ended.since(key)  # a preview wants to know how it ended
            if since is not None and repeat_after is None:
                continue
            if since is None or repeat_after is None or since > now() + transitions.SKEW:
                yield from offering.offer(self._found.of(key, item, fields))
                if offering.is_closed:
                    return
            elif since + repeat_after <= now():
                offering.put_off(self._found.of(key, item, fields), since)
