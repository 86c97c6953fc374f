"""A round's third step: offering a key, if the rule book allows it."""

from __future__ import annotations

from functools import partial

from .._base.clock import now
from .._base.codec import decode
from .._base.rules import LIFT_A_WAIT
from .._ledger import facts, rows
from .._rules import admission, transitions
from .._rules.row import ENDED
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from .._rules.admission import Obstacle
    from .._rules.row import Row
    from .candidates import Candidate
    from .context import Context

_RESERVED_OFFERS = 4
_MOST_PUT_OFF = 10_000
_MOST_HELD_BACK = 1000


class Offering:
    def __init__(self, context: Context) -> None:
        self._context, self._store, self._known = context, context.store, context.known
        self._process, self._machine = context.process, context.process.machine
        self.considered: set[str] = set()
        self.sent: list[Row] = []
        self.taken: dict[str, str] = {}  # the holder's key, for each lock that others wait for
        self._resuming = False  # a task with its old pairs has been offered
        self._put_off: list[tuple[tuple[bool, float], Candidate]] = []
        self._first_in_line: dict[str, Row] = {}  # for each lock, so that keys take it in order
        self._held_back = 0  # for want of a trial or a share, which only offers have
        self._facts = facts.of_automation(self._store, context.automations, self._known)
        self._reservation = self._store.get(facts.Reservation, self._machine, context.scope)
        self._say_if_closed()

    def _say_if_closed(self) -> None:
        label, found = self._context.label, admission.closed(now(), self._facts)
        if found and found.kind == "breaker" and found.until:
            log(
                f"{label}: agents keep failing, so no task starts for another "
                f"{found.until - now():.0f} s. {LIFT_A_WAIT}"
            )
        elif found and found.kind == "paused":
            if self._context.is_time_for("paused"):
                log(f"{label}: tasks are paused. `curupira-sdk tasks resume` ends that.")
        elif found and self._context.is_time_for("limit"):
            limit = getattr(self._known, found.kind)
            log(f"{label}: task_{found.kind} = {limit} has been reached.")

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

    def those_put_off(self) -> Iterator[Candidate]:
        waiting, self._put_off = sorted(self._put_off, key=lambda pair: pair[0]), []
        for _, candidate in waiting:
            self.considered.discard(candidate.key)
            candidate.may_wait = False
            yield candidate

    def offer(self, candidate: Candidate) -> dict[str, str] | None:
        """The pairs for the host."""
        key, automation = candidate.key, self._context.automation
        if key in self.considered or self.taken.get(candidate.lock, key) != key:
            return None
        self.considered.add(key)
        one, offered_by = (self._context.scope, key), self._process.offered_by
        if offered_by.get(one, automation.table) != automation.table:
            self._process.hide("offered to another automation")
            return None
        if not (row := self._admit(candidate)):
            return None
        offered_by[one] = automation.table
        self._first_in_line.setdefault(row.lock, row)
        self.sent.append(row)
        self._facts.offers += self._store.read_only  # the ledger has not counted it
        self._resuming |= transitions.can_resume(row, now())
        return automation.task(row)

    def _admit(self, candidate: Candidate) -> Row | None:
        """The row as the ledger now has it on offer. None if it is not to be offered just now."""
        context = self._context
        while True:
            row = context.with_true_timers(rows.get(self._store, context.scope, candidate.key))
            if not (candidate.copy or transitions.is_owed(row)):
                return None  # another host has dealt with it
            copy = None if self._keeps_its_item(row) else candidate.copy
            lock = candidate.lock if copy else row.lock or candidate.lock
            row = transitions.give_way(row, now()) if copy else row
            row = transitions.with_lock(row, lock if context.automation.trigger.lock else "")
            if found := self._obstacle(row, is_stranded=not copy and bool(self._known.lacks(row))):
                self._hold_back(row, found)
                return None
            ignored = transitions.is_ignored(row, now())
            if candidate.may_wait and (ignored or row.state in ENDED or row.rested):
                self.put_off(candidate, row.rested or row.since, ignored=ignored)
                return None
            offered = self._on_offer(row, copy)
            if offered is row and not (self._facts.breaker or row.unheard):
                return row
            if self._store.atomically(partial(self._write, row, offered)):
                return offered

    def _keeps_its_item(self, row: Row) -> bool:
        """An offer and a started task keep their pairs, unless the prompt has changed."""
        if transitions.is_on_offer(row, now()):
            return not self._known.lacks(row)
        return row.state == "started" and not self._known.has_another_prompt(row)

    def _obstacle(self, row: Row, *, is_stranded: bool = False) -> Obstacle | None:
        every = self._context.automations
        around = facts.around(self._store, every, row, self._facts, self._machine)
        around.machine, around.sent, around.stranded = self._machine, len(self.sent), is_stranded
        if row.lock and (earlier := self._first_in_line.get(row.lock)):
            around.holders = [*around.holders, earlier]
        return admission.obstacle(row, now(), around)

    def _hold_back(self, row: Row, found: Obstacle) -> None:
        self._process.hide(str(found))
        if found.kind in ("breaker", "turn", "lock", "daily_limit"):  # it is due, so it is next
            self._first_in_line.setdefault(row.lock, row)
        if not self._store.read_only:
            self._held_back += found.kind in ("breaker", "daily_limit")
            if found.kind == "lock" and found.other:
                self.taken.setdefault(row.lock, found.other.key)

    def _on_offer(self, row: Row, copy: Callable[[], str] | None) -> Row:
        moment, lock, known = now(), row.lock, self._known
        if self._has_gained_a_field(row):  # so its pairs change in any case
            row = transitions.give_way(row, moment)
        if not transitions.is_on_offer(row, moment):
            pairs = copy() if copy else self._context.automation.renewed(row.pairs)
            row = transitions.offer(row, moment, pairs).but(prompt=known.prompt)
        if transitions.can_resume(row, moment) and not self._resuming:
            row = row.but(resumed=row.resumed or moment)  # it heads the batch
        row = row.but(feed=known.feed, budget=known.counts_in, lock=lock, locked=bool(lock))
        # A host reserves for half a minute, and then not again until it has claimed a task.
        # So one that cannot clone keeps nothing from the others.
        since = self._reservation.since if self._reservation else moment
        until = since + transitions.RESERVATION_SECONDS
        if len(self.sent) < _RESERVED_OFFERS and since <= moment < until:
            row = row.but(holder=self._machine, held_until=until)
        return row

    def _has_gained_a_field(self, row: Row) -> bool:
        """With a default, by an upgrade of the extension."""
        automation = self._context.automation
        if not row.pairs or (kept := decode(row.pairs).keys()) >= {
            *automation.trigger.prompt_fields
        }:
            return False
        return bool(decode(automation.renewed(row.pairs)).keys() - kept)

    def _write(self, row: Row, offered: Row) -> bool:
        """Inside a transaction, so this verdict is final. False if another process was quicker."""
        store, machine = self._store, self._machine
        if not store.read_only:
            self._facts = facts.of_automation(store, self._context.automations, self._known)
        if self._obstacle(row) or not rows.put(store, offered):
            return False
        if self._facts.breaker:
            store.save(self._facts.breaker.but(trial=row.key))
        facts.give_turn(store, machine, row)
        if not self._reservation and offered.holder == machine and offered.held_until:
            since = offered.held_until - transitions.RESERVATION_SECONDS
            self._reservation = facts.Reservation(machine=machine, scope=row.scope, since=since)
            store.save(self._reservation)
        return True
