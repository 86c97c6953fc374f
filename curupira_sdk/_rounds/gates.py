"""Locks, the daily limit and the breaker.

All three work by not offering, since a veto is a failed task and a leaked worktree. Rounds come
before the `onStarted` of a task that the host has admitted, so an offer holds its lock, its place
in the day or its place as the breaker's trial until it is claimed or ends.
"""

from __future__ import annotations

from dataclasses import replace

from .._base.clock import now
from .._base.rules import LIFT_A_WAIT
from .._ledger import breakers, history, rows
from .._rules import transitions
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._ledger.store import Store
    from .._rules.automations import Known
    from .._rules.row import Row
    from .._triggers.task_pair import Terms
    from .automation import Automation

_LOCKED, _OVER_LIMIT = "waiting for its lock", "over the daily limit"
_BROKEN = "held back by the breaker"


class Gates:
    """For one round. `refusal` reads the ledger, so inside a transaction its answer is final."""

    def __init__(self, automation: Automation, store: Store, table: Known) -> None:
        self._store, self._scope, self._budget = store, table.scope, automation.budget
        self._limit = automation.policy.daily_limit
        self._sent = 0
        self._unwritten = 0  # places in the day that a preview would have taken
        self._passed: set[str] = set()  # locks of keys that came earlier in the source
        self._starts = 0 if self._limit is None else self._count_starts()
        self._breaker = breakers.load(store, table.scope)
        if self._breaker.waits(now()):
            log(
                f"{automation.label}: agents keep failing, so no task starts for another "
                f"{self._breaker.until - now():.0f} s. {LIFT_A_WAIT}"
            )
        elif self.closed() == _OVER_LIMIT and table.is_time_for("limit", now()):
            log(f"{automation.label}: task_daily_limit = {self._limit} has been reached.")

    def closed(self) -> str | None:
        """Why nothing more can be offered in this round."""
        if self._breaker.waits(now()) or (self._breaker.wait and self._sent):
            return _BROKEN
        if self._limit is not None and self._starts + self._sent >= self._limit:
            return _OVER_LIMIT
        return None

    def refusal(self, row: Row, lock: str) -> str | None:
        why = self.closed() or self._breaker_refusal(row)
        if not why and lock and not (row.lock == lock and transitions.holds_its_lock(row, now())):
            why = _LOCKED if lock in self._passed or _is_held(self._store, row, lock) else None
        if not why and self._limit is not None and not self._has_a_place(row):
            taken = self._count_starts() + self._count_offers() + self._unwritten
            why = _OVER_LIMIT if taken >= self._limit else None
        if why and lock:
            self._passed.add(lock)
        return why

    def let_through(self, row: Row) -> None:
        """Inside the transaction that notes the offer."""
        self._passed.add(row.lock)
        self._unwritten += self._store.read_only
        if self._breaker.wait and self._breaker.trial != row.key:
            breakers.save(self._store, self._scope, replace(self._breaker, trial=row.key))

    def count(self) -> None:
        self._sent += 1

    def _breaker_refusal(self, row: Row) -> str | None:
        if not self._breaker.wait:
            return None
        self._breaker = found = breakers.load(self._store, self._scope)
        if found.waits(now()):
            return _BROKEN
        if found.trial in ("", row.key):
            return None
        trial = rows.get(self._store, self._scope, found.trial)
        running = trial.state == "started" and trial.until > now()
        return _BROKEN if running or transitions.is_on_offer(trial, now()) else None

    def _has_a_place(self, row: Row) -> bool:
        return row.budget == self._budget and transitions.is_on_offer(row, now())

    def _count_starts(self) -> int:
        return len(history.starts(self._store, self._budget, now()))

    def _count_offers(self) -> int:
        latest = now() + transitions.OFFER_SECONDS + transitions.SKEW
        return rows.count_offers(self._store, self._budget, now(), latest)


def late_refusal(store: Store, row: Row, terms: Terms) -> str | None:
    """At a claim. An offer may have ended, and lost its place, while the host was cloning."""
    if "lock" in terms and _is_held(store, row, terms["lock"]):
        return _LOCKED
    if "limit" in terms and len(history.starts(store, terms["budget"], now())) >= terms["limit"]:
        return _OVER_LIMIT
    return None


def _is_held(store: Store, row: Row, lock: str) -> bool:
    holders = rows.lock_holders(store, row.scope, lock)
    return any(one.key != row.key and transitions.holds_its_lock(one, now()) for one in holders)
