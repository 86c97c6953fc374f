"""Offering one key, if the rule book allows it."""

from __future__ import annotations

from functools import partial

from .._base.clock import now
from .._base.rules import LIFT_A_WAIT
from .._ledger import facts, rows
from .._rules import admission, transitions
from .._rules.row import ENDED
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._ledger.store import Store
    from .._rules.admission import Obstacle
    from .._rules.automations import Automations, Known
    from .._rules.row import Row
    from .automation import Automation
    from .candidates import Candidate
    from .process import Process

_RESERVED_OFFERS = 4
_MOST_PUT_OFF = 10_000


class Offering:
    """The offers of one round. Each method yields the pairs of what it offers."""

    def __init__(
        self, process: Process, automation: Automation, store: Store, mine: Known, all: Automations
    ) -> None:
        self._process, self._automation, self._store = process, automation, store
        self._mine, self._automations, self._host = mine, all, process.host
        self.considered: set[tuple[str, str]] = set()
        self.sent = 0
        self._resuming = False  # a task with its old pairs has been offered
        self._put_off: list[tuple[tuple[bool, float], Candidate]] = []
        self._first_in_line: dict[str, Row] = {}  # for each lock, so that keys take it in order
        self._facts = facts.of_automation(store, all, mine)
        reservation = store.record(mine.scope, "host", self._host)
        self._reserving_since: float | None = reservation.get("since")
        self._say_if_closed()

    def _say_if_closed(self) -> None:
        label, found = self._automation.label, admission.closed(now(), self._facts)
        if found and found.kind == "breaker" and found.until:
            log(
                f"{label}: agents keep failing, so no task starts for another "
                f"{found.until - now():.0f} s. {LIFT_A_WAIT}"
            )
        elif found and self._mine.is_time_for("limit", now()):
            limit = self._mine.daily_cost if found.kind == "daily_cost" else self._mine.daily_limit
            log(f"{label}: task_{found.kind} = {limit} has been reached.")

    def refresh(self) -> None:
        if not self._store.read_only:
            self._facts = facts.of_automation(self._store, self._automations, self._mine)

    @property
    def is_closed(self) -> bool:
        """Nothing more can be offered. A preview reads on, to count what is hidden."""
        self._facts.sent = self.sent
        return not self._store.read_only and admission.closed(now(), self._facts) is not None

    def _put_back(self, candidate: Candidate, since: float, ignored: bool) -> None:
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
            self._process.hide("offered to another automation")
        elif row := self._admit(candidate, last):
            self._process.offered_by[one] = table
            self._first_in_line.setdefault(row.lock, row)
            self.sent += 1
            self._facts.offers += self._store.read_only  # the ledger has not counted it
            self._resuming |= transitions.can_resume(row, now())
            yield self._automation.task(row, inherited=row.scope != self._mine.scope)

    def _admit(self, candidate: Candidate, last: bool) -> Row | None:
        """The row as the ledger now has it on offer. None if it is not to be offered just now."""
        while True:
            stored = rows.get(self._store, candidate.scope, candidate.key)
            stored = with_true_timers(self._store, stored)
            if candidate.pairs is None and not transitions.is_owed(stored):
                return None  # another host has dealt with it
            row = transitions.with_lock(stored, self._lock(stored, candidate))
            if found := self._obstacle(row):
                self._hold_back(row, found)
                return None
            ignored = transitions.is_ignored(row, now())
            if not last and (ignored or row.state in ENDED or row.rested):
                self._put_back(candidate, row.rested or row.since, ignored)
                return None
            offered = self._offered(row, candidate)
            if offered is stored and not (self._facts.breaker or row.unheard):
                return offered
            if self._store.atomically(partial(self._write, row, offered)):
                return offered

    def _lock(self, row: Row, candidate: Candidate) -> str:
        """The lock of the item that will be offered, which may be the kept one."""
        if not self._automation.trigger.lock:
            return ""
        kept = row.state == "started" or transitions.is_on_offer(row, now())
        return row.lock if candidate.pairs is None or (kept and row.lock) else candidate.lock

    def _obstacle(self, row: Row) -> Obstacle | None:
        around = facts.around(self._store, self._automations, row, self._facts, self._mine.machine)
        around.host, around.sent = self._host, self.sent
        if row.lock and (earlier := self._first_in_line.get(row.lock)):
            around.holders = [*around.holders, earlier]
        return admission.obstacle(row, now(), around)

    def _hold_back(self, row: Row, found: Obstacle) -> None:
        self._process.hide(str(found))
        if found.kind in (
            "breaker",
            "turn",
            "lock",
            "daily_limit",
        ):  # it is due, and keeps its turn
            self._first_in_line.setdefault(row.lock, row)

    def _offered(self, row: Row, candidate: Candidate) -> Row:
        moment, lock = now(), row.lock
        if not transitions.is_on_offer(row, moment):
            pairs = candidate.pairs() if candidate.pairs and row.state != "started" else row.pairs
            assert pairs is not None
            row = transitions.offer(row, moment, pairs)
        if transitions.can_resume(row, moment) and not self._resuming:
            row = row.but(resumed=row.resumed or moment)  # it heads the batch
        feed = self._mine.feed if row.scope == self._mine.scope else row.feed
        row = row.but(feed=feed, budget=self._mine.counts_in, lock=lock, locked=bool(lock))
        # A host reserves for half a minute, and then not again until it has claimed a task.
        # So one that cannot clone keeps nothing from the others.
        since = moment if self._reserving_since is None else self._reserving_since
        until = since + transitions.RESERVATION_SECONDS
        if self.sent < _RESERVED_OFFERS and since <= moment < until:
            row = row.but(holder=self._host, held_until=until)
        return row

    def _write(self, row: Row, offered: Row) -> bool:
        """Inside a transaction, so this verdict is final. False if another process was quicker."""
        store, scope = self._store, self._mine.scope
        self.refresh()
        if self._obstacle(row) or not rows.put(store, offered):
            return False
        facts.give_turn(store, self._mine.machine, row)
        if self._facts.breaker:
            store.keep(scope, "breaker", "", store.record(scope, "breaker") | {"trial": row.key})
        if self._reserving_since is None and offered.holder == self._host and offered.held_until:
            self._reserving_since = since = offered.held_until - transitions.RESERVATION_SECONDS
            store.keep(scope, "host", self._host, {"since": since})
        return True


def with_true_timers(store: Store, row: Row) -> Row:
    """The row as it is stored, once what a wrong clock did to it has been undone."""
    corrected = transitions.corrected(row, now())
    if corrected is row or store.read_only:
        return corrected
    log(f"The wait of task {row.key} came from a wrong clock or number, so it has been cut short.")
    rows.change(store, row.scope, row.key, partial(transitions.corrected, now=now()))
    return rows.get(store, row.scope, row.key)
