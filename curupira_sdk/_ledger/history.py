"""One row for each time that a task was claimed. `id` is the host's hash of its pairs.

No command of an operator changes these. So they, and not the task's row, say whether an agent may
be working, and which lock it has.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._base.clock import DAY, MINUTE
from .._base.codec import decode, spaced
from .._rules import endings
from .._rules.transitions import SKEW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Sequence
    from typing import Any

    from .._rules.row import Ending, Row
    from .store import Store

_ONE = "scope = ? AND key = ? AND id = ? AND started = ?"
_SAME = "a.scope = h.scope AND a.key = h.key AND a.id = h.id AND a.started = h.started"
JOINED = f"curupira_history h LEFT JOIN curupira_attempts a ON {_SAME}"
_COLUMNS = (
    "h.started, h.scope, h.key, h.attempt, h.id, h.seconds, h.outcome, h.exit_code, h.branch, "
    "a.machine, a.until, a.cost, a.data"
)
_REPORTED = ("summary", "reason", "tokens", "log", "commit", "changed", "checkout", "refused")
_PAGE = 5000


@dataclass(repr=False, eq=False)
class Claim:
    """Its `outcome` is None until it ends, and `vetoed` if no agent was started."""

    started: float
    scope: str
    key: str
    attempt: int
    id: str
    seconds: float | None  # None: no end has been heard of
    outcome: str | None
    exit_code: int | None
    branch: str | None

    # Older SDKs store none of the rest.
    machine: str | None = None  # a digest of the host that claimed it
    until: float | None = None  # the end of its lease
    cost: float | None = None
    summary: str | None = None
    reason: str | None = None
    tokens: int | None = None
    log: str | None = None
    commit: str | None = None
    changed: bool | None = None
    checkout: str | None = None
    refused: bool = False

    def may_be_working(self, now: float) -> bool:
        is_open = self.seconds is None and self.outcome != "vetoed"
        return is_open and self.started - SKEW < now < (self.until or 0)


def select(store: Store, where: str, values: Sequence[Any]) -> list[Claim]:
    """In `where`, `h` is curupira_history and `a` is curupira_attempts."""
    return _claims(store.read(f"SELECT {_COLUMNS} FROM {JOINED} WHERE {where}", values))


def _claims(found: list[Any]) -> list[Claim]:
    def reported(data: str | None) -> dict[str, Any]:
        return {name: value for name, value in decode(data or "{}").items() if name in _REPORTED}

    return [Claim(*columns, **reported(data)) for *columns, data in found]


def begin(store: Store, row: Row, id: str, machine: str) -> None:
    """An earlier claim that is still open has been given up, with no word of how it ended."""
    is_open = "scope = ? AND key = ? AND outcome IS NULL"
    sql = f"UPDATE curupira_history SET outcome = 'unknown' WHERE {is_open}"
    store.write(sql, (row.scope, row.key))
    claim = {"scope": row.scope, "key": row.key, "id": id, "started": row.since}
    store.insert("curupira_history", claim | {"attempt": row.attempt, "budget": row.budget})
    lease = {"machine": machine, "lock_value": row.lock, "until": row.until, "data": "{}"}
    store.insert("curupira_attempts", claim | lease)


def veto(store: Store, scope: str, key: str, id: str) -> None:
    is_open = "scope = ? AND key = ? AND id = ? AND outcome IS NULL"
    store.write(f"UPDATE curupira_history SET outcome = 'vetoed' WHERE {is_open}", (scope, key, id))


def find(store: Store, row: Row, id: str, machine: str, started: float | None) -> Claim | None:
    """The claim of an agent that started then, on that machine. A resumed task has several with
    one id. `row` is as it was before the agent ended."""
    found = [one for one in of_key(store, row.scope, row.key) if one.id == id]
    if not found and row.state == "started":
        begin(store, row, id, machine)  # SDK 0.2.0 claimed it
        return find(store, row, id, machine, started)

    def likelihood(one: Claim) -> tuple[bool, bool, float]:
        is_later = started is not None and one.started > started + MINUTE
        return one.outcome != "vetoed" and one.machine in (machine, None), not is_later, one.started

    return max(found, key=likelihood, default=None)


def end(store: Store, claim: Claim, ending: Ending, seconds: float | None) -> None:
    one = {"scope": claim.scope, "key": claim.key, "id": claim.id, "started": claim.started}
    free = ", budget = ''" if endings.is_free(ending) else ""
    store.write(
        f"UPDATE curupira_history SET seconds = ?, outcome = ?, exit_code = ?, branch = ?{free} "
        f"WHERE {_ONE}",
        (seconds, ending["outcome"], ending["exit_code"], ending["branch"], *one.values()),
    )
    store.insert("curupira_attempts", one | {"lock_value": "", "until": 0, "data": "{}"})
    stored = store.read(f"SELECT data FROM curupira_attempts WHERE {_ONE}", [*one.values()])
    told = ending | {"reason": endings.reason_of(ending)}
    data = decode(stored[0][0]) | {
        k: v for k, v in told.items() if k in _REPORTED and v is not None
    }
    sql = f"UPDATE curupira_attempts SET cost = ?, data = ? WHERE {_ONE}"
    store.write(sql, (ending.get("cost"), spaced(data), *one.values()))


def of_key(store: Store, scope: str, key: str) -> list[Claim]:
    """Oldest first."""
    return select(store, "h.scope = ? AND h.key = ? ORDER BY h.started", (scope, key))


def agents_of(store: Store, row: Row) -> list[Claim]:
    """The key's claims that were not vetoed, oldest first."""
    return [one for one in of_key(store, row.scope, row.key) if one.outcome != "vetoed"]


def last(store: Store, scope: str, *outcomes: str) -> Claim | None:
    """The scope's latest with one of these outcomes."""
    where = f"h.scope = ? AND h.outcome IN ({', '.join('?' * len(outcomes))})"
    found = select(store, f"{where} ORDER BY h.started DESC LIMIT 1", (scope, *outcomes))
    return found[0] if found else None


def with_lock(store: Store, scope: str, lock: str, now: float) -> list[Claim]:
    """Those whose agent may be working."""
    found = _leased(store, "a.scope = ? AND a.lock_value = ? AND a.until > ?", (scope, lock, now))
    return [claim for claim in found if claim.may_be_working(now)]


def leased_after(store: Store, moment: float) -> list[Claim]:
    """Of every scope. They include all that may be working then."""
    return _leased(store, "a.until > ?", [moment])


def _leased(store: Store, where: str, values: Sequence[Any]) -> list[Claim]:
    tables = f"curupira_attempts a CROSS JOIN curupira_history h WHERE {_SAME}"  # in this order
    return _claims(store.read(f"SELECT {_COLUMNS} FROM {tables} AND {where}", values))


def of_the_day(store: Store, budgets: Collection[str], now: float) -> list[Any]:
    """The start and the cost of each agent of the last 24 hours, oldest first."""
    return store.read(
        f"SELECT h.started, a.cost FROM {JOINED} WHERE {_counted(budgets)} ORDER BY h.started",
        (*budgets, now - DAY, now + SKEW),
    )


def with_no_cost(store: Store, budgets: Collection[str], now: float) -> list[Claim]:
    """Those of the same agents that have reported none, and are not still at work."""
    where = f"{_counted(budgets)} AND a.cost IS NULL ORDER BY h.started"
    found = select(store, where, (*budgets, now - DAY, now + SKEW))
    return [claim for claim in found if not claim.may_be_working(now)]


def _counted(budgets: Collection[str]) -> str:
    return (
        f"h.budget IN ({', '.join('?' * len(budgets))}) AND h.started > ? AND h.started < ? "
        "AND coalesce(h.outcome, '') <> 'vetoed'"
    )


def claims(store: Store, since: float) -> Iterator[Claim]:
    """Of every scope, oldest first, a page at a time."""
    order = "h.started, h.scope, h.key, h.attempt"
    last = (since, "", "", 0)
    while page := select(store, f"({order}) > (?, ?, ?, ?) ORDER BY {order} LIMIT {_PAGE}", last):
        yield from page
        last = (page[-1].started, page[-1].scope, page[-1].key, page[-1].attempt)
