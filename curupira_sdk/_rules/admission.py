"""Whether a task may start. Rounds, claims and `tasks why` all ask `obstacle`.

A round acts on an obstacle by not offering, since a veto is a failed task and a leaked worktree.
Rounds come before the `onStarted` of a task that the host has admitted, so an offer holds its lock,
its share of the daily limit and its turn as the breaker's trial until it is claimed or ends.
"""

from __future__ import annotations

from .._base.clock import DAY
from .._base.record import Record
from .row import ENDED, WAITING
from .transitions import OFFER_SECONDS, holds_its_lock, is_on_offer, is_running, kills_its_host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from .breaker import Breaker
    from .row import Row

# The kinds of obstacle, other than a row's own state, as a preview and a refused claim say them.
_WORDS = {
    "started": "running",
    "retry": "waiting to be retried",
    "reserved": "reserved by another host",
    "breaker": "held back by the breaker",
    "lock": "waiting for its lock",
    "daily_limit": "over the daily limit",
    "daily_cost": "over the daily cost",
    "turn": "waiting for another task whose host died",
}


class Obstacle:
    """`until` is when it ends by itself, if that is known. `other` is the task in the way."""

    def __init__(self, kind: str, until: float | None = None, other: Row | None = None) -> None:
        self.kind, self.until, self.other = kind, until, other

    def __str__(self) -> str:
        return _WORDS.get(self.kind, self.kind)


class Pause(Record):
    """An operator's word that nothing is to start."""

    TABLE, KEY = "curupira_pauses", "scope"

    scope: str = ""  # empty for every scope
    since: float = 0
    until: float | None = None


class Facts:
    """What lies around a row. With the defaults, nothing does."""

    # Of its automation.
    repeat_after: float | None = None
    pause: Pause | None = None  # if one lasts
    breaker: Breaker | None = None  # if it is open
    trial: Row | None = None  # the task that it has let through
    limit: int | None = None
    starts: int = 0  # that count against the limit
    offers: int = 0  # that do
    budgets: Collection[str] = ()  # a row that is on offer under one of these has its share
    cost_limit: float | None = None
    spent: float = 0
    uncounted: int = 0  # agents that have ended and reported none
    day: Sequence[tuple[float, float | None]] = ()  # once a limit is used up: each start and cost

    # Of the round that asks.
    machine: str | None = None
    sent: int = 0  # offers so far

    # Of the row.
    stranded: bool = False
    holders: Sequence[Row] = ()  # that hold its lock; one is running for each agent that may be
    turn: Row | None = None  # the other task that this host last let run again after a death
    turn_since: float = 0

    @property
    def has_used_its_starts(self) -> bool:
        return self.limit is not None and self.starts >= self.limit

    @property
    def has_used_its_cost(self) -> bool:
        return self.cost_limit is not None and round(self.spent, 9) >= self.cost_limit


def obstacle(row: Row, now: float, facts: Facts) -> Obstacle | None:
    """The first thing that keeps this row's task from starting."""
    return (
        _ended_or_busy(row, now, facts)
        or (Obstacle("stranded") if facts.stranded else None)
        or _waiting(row, now, facts)
        or closed(now, facts)
        or _trial(row, now, facts)
        or _turn(row, now, facts)
        or _lock(row, now, facts)
        or _daily_limit(row, now, facts)
    )


def closed(now: float, facts: Facts) -> Obstacle | None:
    """What holds back every task of the automation, so that a round can stop reading."""
    if facts.pause:
        return Obstacle("paused", facts.pause.until)
    if facts.breaker and (facts.breaker.waits(now) or facts.sent):
        return Obstacle("breaker", facts.breaker.until if facts.breaker.waits(now) else None)
    if facts.limit is not None and facts.starts + facts.sent >= facts.limit:
        is_used_up = 0 < facts.limit <= len(facts.day)
        return Obstacle("daily_limit", facts.day[-facts.limit][0] + DAY if is_used_up else None)
    return _daily_cost(facts)


def _daily_cost(facts: Facts) -> Obstacle | None:
    """It ends when the start that made up the sum, counting from the latest, is a day old."""
    if facts.cost_limit is None or not facts.has_used_its_cost:
        return None
    spent = 0.0
    for started, cost in reversed(facts.day):
        if round(spent := spent + (cost or 0), 9) >= facts.cost_limit > 0:
            return Obstacle("daily_cost", started + DAY)
    return Obstacle("daily_cost")


def _ended_or_busy(row: Row, now: float, facts: Facts) -> Obstacle | None:
    if row.state in ENDED:
        if facts.repeat_after is None or row.state not in ("finished", "failed"):
            return Obstacle(row.state)
        due = row.since + facts.repeat_after
        return Obstacle(row.state, due) if due > now else None
    is_busy = row.state == "finishing" or is_running(row, now) or kills_its_host(row, now)
    return Obstacle(row.state, row.due) if is_busy else None


def _waiting(row: Row, now: float, facts: Facts) -> Obstacle | None:
    if row.state in WAITING and row.due > now:
        return Obstacle(row.state, row.due)
    if row.held_until > now and facts.machine not in (None, row.holder):
        return Obstacle("reserved", row.held_until)
    return None


def _trial(row: Row, now: float, facts: Facts) -> Obstacle | None:
    """An open breaker lets one task through at a time."""
    trial = facts.trial
    if not trial or trial.key == row.key:
        return None
    is_being_judged = trial.state == "finishing" and trial.hook_at > now and not trial.hook_error
    is_out = is_on_offer(trial, now) or is_running(trial, now) or is_being_judged
    return Obstacle("breaker", other=trial) if is_out else None


def _turn(row: Row, now: float, facts: Facts) -> Obstacle | None:
    """Tasks whose host died run again one at a time, so that the one at fault can be told from its
    neighbours. One that the host does not take loses its turn after one offer. Two may then be on
    offer, and the first that is claimed runs."""
    other = facts.turn
    if not (row.unheard and other and other.unheard):
        return None
    is_next = is_on_offer(other, now) and abs(now - facts.turn_since) < OFFER_SECONDS
    must_wait = is_running(other, now) or (is_next and not is_on_offer(row, now))
    return Obstacle("turn", other=other) if must_wait else None


def _lock(row: Row, now: float, facts: Facts) -> Obstacle | None:
    """Two rows may both hold a lock, as when one was stranded. Then only an agent is in the way."""
    for holder in facts.holders:
        if is_running(holder, now) or not holds_its_lock(row, now):
            return Obstacle("lock", other=holder)
    return None


def _daily_limit(row: Row, now: float, facts: Facts) -> Obstacle | None:
    if facts.limit is None or (row.budget in facts.budgets and is_on_offer(row, now)):
        return None
    return Obstacle("daily_limit") if facts.starts + facts.offers >= facts.limit else None
