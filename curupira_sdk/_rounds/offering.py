"""Offering one key: whether it may be, and what the ledger then notes."""

from __future__ import annotations

from functools import partial

from .._base.clock import now
from .._ledger import rows
from .._rules import transitions
from .._rules.row import ENDED
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._ledger.store import Store
    from .._rules.automations import Known
    from .._rules.row import Row
    from .automation import Automation
    from .candidates import Candidate
    from .gates import Gates
    from .process import Process

_RESERVED_OFFERS = 4
_MOST_PUT_OFF = 10_000


class Offering:
    """The offers of one round. Each method yields the pairs of what it offers."""

    def __init__(
        self, process: Process, automation: Automation, store: Store, table: Known
    ) -> None:
        self._process, self._automation, self._store, self._known = (
            process,
            automation,
            store,
            table,
        )
        self.considered: set[tuple[str, str]] = set()
        self._host = process.host
        self._sent = 0
        self._resuming = False  # a task with its old pairs has been offered
        self._put_off: list[tuple[tuple[bool, float], Candidate]] = []
        self._gates = self._find_gates()
        self._reserving_since: float | None = store.record(table.scope, "host", self._host).get(
            "since"
        )

    def _find_gates(self) -> Gates | None:
        automation, store = self._automation, self._store
        limited = automation.trigger.lock or automation.policy.daily_limit is not None
        if not limited and not store.record(self._known.scope, "breaker"):
            return None
        from .gates import Gates

        return Gates(automation, store, self._known)

    @property
    def is_closed(self) -> bool:
        """Nothing more can be offered. A preview reads on, to count what is hidden."""
        return bool(self._gates and self._gates.closed() and not self._store.read_only)

    def put_off(self, candidate: Candidate, since: float, *, ignored: bool = False) -> None:
        """Repeats come after all other keys, oldest first, and then what a host is ignoring."""
        self._put_off.append(((ignored, since), candidate))
        if len(self._put_off) == 2 * _MOST_PUT_OFF:
            self._put_off = sorted(self._put_off, key=lambda pair: pair[0])[:_MOST_PUT_OFF]

    def the_rest(self) -> Iterator[dict[str, str]]:
        for _, candidate in sorted(self._put_off, key=lambda pair: pair[0]):
            self.considered.discard((candidate.scope, candidate.key))
            yield from self.offer(candidate, last=True)

    def offer(self, candidate: Candidate, *, last: bool = False) -> Iterator[dict[str, str]]:
        one, table = (candidate.scope, candidate.key), self._automation.table
        if one in self.considered or self.is_closed:
            return
        self.considered.add(one)
        if self._process.offered_by.get(one, table) != table:
            return self._process.hide("offered to another automation")
        row = self._note_offer(candidate, last)
        if isinstance(row, str):
            self._process.hide(row)
        elif row:
            self._process.offered_by[one] = table
            self._sent += 1
            self._resuming |= transitions.can_resume(row, now())
            if self._gates:
                self._gates.count()
            yield self._automation.task(row, inherited=row.scope != self._known.scope)

    def _note_offer(self, candidate: Candidate, last: bool) -> Row | str | None:
        """The row as it is offered, or why it is hidden, or None if neither is settled."""
        store, repeat_after = self._store, self._automation.trigger.repeat_after
        while True:
            old, moment = (
                with_true_timers(store, rows.get(store, candidate.scope, candidate.key)),
                now(),
            )
            if candidate.pairs is None and not transitions.is_owed(old):
                return None  # another host has dealt with it
            if why := transitions.obstacle(old, moment, self._host, repeat_after):
                return why
            ignored = transitions.is_ignored(old, moment)
            if not last and (ignored or old.state in ENDED or old.rested):
                self.put_off(candidate, old.rested or old.since, ignored=ignored)
                return None
            lock = self._lock(old, candidate, moment)
            if self._gates and (why := self._gates.refusal(old, lock)):
                return why
            new = self._offered(old, candidate, lock, moment)
            if (new is old and not self._gates) or store.atomically(partial(self._write, old, new)):
                return new

    def _lock(self, row: Row, candidate: Candidate, moment: float) -> str:
        """The lock of the item that will be offered, which may be the kept one."""
        if not self._automation.trigger.lock:
            return ""
        kept = row.state == "started" or transitions.is_on_offer(row, moment)
        return row.lock if candidate.pairs is None or (kept and row.lock) else candidate.lock

    def _offered(self, row: Row, candidate: Candidate, lock: str, moment: float) -> Row:
        if not transitions.is_on_offer(row, moment):
            pairs = candidate.pairs() if candidate.pairs and row.state != "started" else row.pairs
            assert pairs is not None
            row = transitions.offer(row, moment, pairs)
        if transitions.can_resume(row, moment) and not self._resuming:
            row = transitions.head_the_batch(row, moment)
        feed = self._known.feed if row.scope == self._known.scope else row.feed
        row = transitions.take_place(row, feed, self._automation.budget, lock)
        # A host reserves for half a minute, and then not again until it has claimed a task.
        # So one that cannot clone keeps nothing from the others.
        since = moment if self._reserving_since is None else self._reserving_since
        until = since + transitions.RESERVATION_SECONDS
        if self._sent < _RESERVED_OFFERS and since <= moment < until:
            row = transitions.reserve(row, self._host, until)
        return row

    def _write(self, old: Row, new: Row) -> bool:
        """False if another process has got in between."""
        if self._gates and self._gates.refusal(old, new.lock):
            return False
        if new is not old and not rows.put(self._store, new):
            return False
        if self._gates:
            self._gates.let_through(new)
        if self._reserving_since is None and new.holder == self._host and new.held_until:
            self._reserving_since = since = new.held_until - transitions.RESERVATION_SECONDS
            self._store.keep(self._known.scope, "host", self._host, {"since": since})
        return True


def with_true_timers(store: Store, row: Row) -> Row:
    """The row as it is stored, once what a wrong clock did to it has been undone."""
    corrected = transitions.corrected(row, now())
    if corrected is row or store.read_only:
        return corrected
    log(f"The wait of task {row.key} came from a wrong clock or number, so it has been cut short.")
    rows.change(store, row.scope, row.key, partial(transitions.corrected, now=now()))
    return rows.get(store, row.scope, row.key)
