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
    from collections.abc import Callable, Iterator

    from .._ledger.store import Store
    from .._rules.admission import Facts, Obstacle
    from .._rules.automations import Automations, Known
    from .._rules.row import Row
    from .automation import Automation
    from .candidates import Candidate
    from .process import Process

_RESERVED_OFFERS = 4
_MOST_PUT_OFF = 10_000
_MOST_HELD_BACK = 1000


class Offering:
    """The offers of one round. Each method yields the pairs of what it offers."""

    def __init__(
        self, process: Process, automation: Automation, store: Store, mine: Known, all: Automations
    ) -> None:
        self._process, self._automation, self._store = process, automation, store
        self._mine, self._automations, self._host = mine, all, process.host
        self.considered: set[tuple[str, str]] = set()
        self.sent: list[Row] = []
        self._resuming = False  # a task with its old pairs has been offered
        self._put_off: list[tuple[tuple[bool, float], Candidate]] = []
        self._first_in_line: dict[str, Row] = {}  # for each lock, so that keys take it in order
        self.taken: dict[str, str] = {}  # the holder's key, for each lock that others wait for
        self._held_back = 0  # for want of a trial or a share, which only offers have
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
        self._facts.sent = len(self.sent)
        is_closed = self._held_back >= _MOST_HELD_BACK or admission.closed(now(), self._facts)
        return bool(is_closed) and not self._store.read_only

    def put_off(self, candidate: Candidate, since: float, *, ignored: bool = False) -> None:
        """Repeats and refused tasks go to the back, oldest first, and then what a host ignores."""
        self._put_off.append(((ignored, since), candidate))
        if len(self._put_off) == 2 * _MOST_PUT_OFF:
            self._put_off = sorted(self._put_off, key=lambda pair: pair[0])[:_MOST_PUT_OFF]

    def the_rest(self) -> Iterator[dict[str, str]]:
        for _, candidate in sorted(self._put_off, key=lambda pair: pair[0]):
            self.considered.discard((candidate.scope, candidate.key))
            yield from self.offer(candidate, last=True)

    def offer(self, candidate: Candidate, *, last: bool = False) -> Iterator[dict[str, str]]:
        one, table = (candidate.scope, candidate.key), self._automation.table
        is_behind = self.taken.get(candidate.lock, candidate.key) != candidate.key
        if is_behind or one in self.considered or self.is_closed:
            return
        self.considered.add(one)
        if self._process.offered_by.get(one, table) != table:
            self._process.hide("offered to another automation")
        elif row := self._admit(candidate, last):
            self._process.offered_by[one] = table
            self._first_in_line.setdefault(row.lock, row)
            self.sent.append(row)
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
            row, fresh = self._with_its_copy(stored, candidate)
            kept = candidate.queued if fresh else row
            if found := admission.obstacle(row, now(), self._around(row, kept)):
                self._hold_back(row, found)
                return None
            ignored = transitions.is_ignored(row, now())
            if not last and (ignored or row.state in ENDED or row.rested):
                self.put_off(candidate, row.rested or row.since, ignored=ignored)
                return None
            offered = self._offered(row, fresh() if fresh else row.pairs)
            is_plain = not (self._facts.breaker or row.unheard or row.scope != self._mine.scope)
            if offered is stored and is_plain:
                return offered
            if self._store.atomically(partial(self._write, row, offered)):
                return offered

    def _with_its_copy(
        self, row: Row, candidate: Candidate
    ) -> tuple[Row, Callable[[], str] | None]:
        """The row with the lock of the item that would be offered, and that item if it is not the
        row's own. An offer and a started task keep their pairs, unless the prompt has changed."""
        is_on_offer = transitions.is_on_offer(row, now())
        is_outdated = self._mine.lacks(row) if is_on_offer else self._mine.has_another_prompt(row)
        keeps_its_own = not candidate.pairs or is_on_offer or row.state == "started"
        if candidate.pairs and keeps_its_own and is_outdated:
            row, keeps_its_own = transitions.give_way(row, now()), False
        lock = (row.lock or candidate.lock) if keeps_its_own else candidate.lock
        row = transitions.with_lock(row, lock if self._automation.trigger.lock else "")
        return row, None if keeps_its_own else candidate.pairs

    def _around(self, row: Row, kept: Row | None = None) -> Facts:
        """`kept` holds the item that would be offered, unless the source has just given it."""
        around = facts.around(self._store, self._automations, row, self._facts, self._mine.machine)
        around.host, around.sent = self._host, len(self.sent)
        around.stranded = bool(kept and self._mine.lacks(kept))
        if row.lock and (earlier := self._first_in_line.get(row.lock)):
            around.holders = [*around.holders, earlier]
        return around

    def _hold_back(self, row: Row, found: Obstacle) -> None:
        self._process.hide(str(found))
        if found.kind in (
            "breaker",
            "turn",
            "lock",
            "daily_limit",
        ):  # it is due, and keeps its turn
            self._first_in_line.setdefault(row.lock, row)
        if row.scope == self._mine.scope and not self._store.read_only:
            self._held_back += found.kind in ("breaker", "daily_limit")
            if found.kind == "lock" and found.other:
                self.taken.setdefault(row.lock, found.other.key)

    def _offered(self, row: Row, pairs: str | None) -> Row:
        moment, lock = now(), row.lock
        if not transitions.is_on_offer(row, moment):
            assert pairs is not None
            row = transitions.offer(row, moment, pairs).but(prompt=self._mine.prompt)
        if transitions.can_resume(row, moment) and not self._resuming:
            row = row.but(resumed=row.resumed or moment)  # it heads the batch
        feed = self._mine.feed if row.scope == self._mine.scope else row.feed
        row = row.but(feed=feed, budget=self._mine.counts_in, lock=lock, locked=bool(lock))
        # A host reserves for half a minute, and then not again until it has claimed a task.
        # So one that cannot clone keeps nothing from the others.
        since = moment if self._reserving_since is None else self._reserving_since
        until = since + transitions.RESERVATION_SECONDS
        if len(self.sent) < _RESERVED_OFFERS and since <= moment < until:
            row = row.but(holder=self._host, held_until=until)
        return row

    def _write(self, row: Row, offered: Row) -> bool:
        """Inside a transaction, so this verdict is final. False if another process was quicker."""
        store, scope = self._store, self._mine.scope
        self.refresh()
        around = self._around(row)
        if admission.obstacle(row, now(), around) or not rows.put(store, offered):
            return False
        facts.give_trial(store, around, row)
        facts.give_turn(store, self._mine.machine, row)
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
