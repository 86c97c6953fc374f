"""One record for each time that a task was claimed."""

from __future__ import annotations

from .._base.attempt import AttemptRecord
from .._base.clock import DAY, HOUR, MINUTE, SKEW
from .schema import OUTCOMES
from .store import marks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .._rules.row import Row
    from .store import Store

_OF_KEY = "scope = ? AND key = ?"


def select(store: Store, where: str, values: Sequence[Any] = ()) -> list[AttemptRecord]:
    return store.select(AttemptRecord, where, values)


def begin(store: Store, claim: AttemptRecord) -> AttemptRecord:
    """An earlier claim that is still open has been given up, with no word of how it ended."""
    for earlier in select(store, f"{_OF_KEY} AND ended IS NULL", (claim.scope, claim.key)):
        save(store, earlier.but(outcome=earlier.outcome or "unknown"))
    ((last,),) = store.read("SELECT coalesce(max(serial), 0) FROM curupira_attempts")
    store.save(claim := claim.but(serial=last + 1))
    return claim


def save(store: Store, record: AttemptRecord) -> None:
    """Of one that has begun. Call it inside a transaction."""
    for sign, one in ((-1, store.get(AttemptRecord, record.serial)), (1, record)):
        if one and one.outcome:
            sums = (1, one.cost or 0, one.cost is not None, one.cost_is_partial)
            more = ", ".join(f"{x} = t.{x} + excluded.{x}" for x in _SUMS)
            store.write(
                "INSERT INTO curupira_totals AS t VALUES (?, ?, ?, ?, ?, ?, ?) "
                f"ON CONFLICT (hour, scope, outcome) DO UPDATE SET {more}",
                (int(one.started // HOUR), one.scope, one.outcome, *(sign * x for x in sums)),
            )
    store.save(record)
    if record.cost is not None:
        sql = f"SELECT sum(cost), max(started) FROM curupira_attempts WHERE {_OF_KEY}"
        for cost, last in store.read(f"{sql} AND cost + 0 IS NOT NULL", (record.scope, record.key)):
            store.write(
                "INSERT INTO curupira_costs VALUES (?, ?, ?, ?, ?) ON CONFLICT (scope, key) "
                "DO UPDATE SET cost = excluded.cost, last = excluded.last, day = excluded.day",
                (record.scope, record.key, cost, last, int(last // DAY)),
            )


_SUMS = ("attempts", "cost", "with_cost", "partial")


def of_row(store: Store, row: Row) -> AttemptRecord | None:
    """The one that it points at. A sweep may have taken that, and freed its serial."""
    found = select(store, f"serial = ? AND {_OF_KEY}", (row.claim, row.scope, row.key))
    return found[0] if found else None


def of_agent(
    store: Store, row: Row, id: str, machine: str, started: float, host: str = ""
) -> AttemptRecord | None:
    """An agent belongs to the last claim of its pairs that its host made, if that is known, and
    that its machine made before it started."""
    found = [one for one in agents_of(store, row) if one.id == id]
    found = [one for one in found if host and one.host == host] or found
    here = [one for one in found if one.machine == machine and one.started <= started + MINUTE]
    return (here or found)[-1] if found else None


def of_key(store: Store, scope: str, key: str) -> list[AttemptRecord]:
    """Oldest first."""
    return select(store, f"{_OF_KEY} ORDER BY serial", (scope, key))


def agents_of(store: Store, row: Row) -> list[AttemptRecord]:
    """The key's claims that were not vetoed, oldest first."""
    return [one for one in of_key(store, row.scope, row.key) if one.outcome != "vetoed"]


def last(store: Store, scope: str, *outcomes: str) -> AttemptRecord | None:
    """The scope's latest with one of these outcomes."""
    where = "scope = ? AND outcome = ? ORDER BY started DESC LIMIT 1"
    found = (one for outcome in outcomes for one in select(store, where, (scope, outcome)))
    return max(found, key=lambda one: one.started, default=None)


def working(store: Store, scope: str, now: float, lock: str | None = None) -> list[AttemptRecord]:
    """Those whose agent may be, with this lock or with any."""
    where = f"ended IS NULL AND scope = ? AND lock {'>=' if lock is None else '='} ?"
    found = select(store, f"{where} AND lease_until > ?", (scope, lock or "", now))
    return [one for one in found if one.may_be_working(now)]


def unended(store: Store, scope: str) -> list[AttemptRecord]:
    return select(store, "ended IS NULL AND scope = ?", [scope])


def last_work(store: Store, machines: set[str], after: float, now: float) -> float:
    """Until when an agent of these machines was, or may be, at work. 0 if not after that time."""
    here, values = f"machine IN {marks(machines)} AND started + 0 <= ?", (*machines, now)
    if select(store, f"{here} AND ended IS NULL AND lease_until > ?", (*values, now)):
        return now
    # Every scope and outcome, by name, since the index of ends begins with those.
    here += f" AND scope IN (SELECT id FROM curupira_scopes) AND outcome IN {OUTCOMES}"
    found = select(store, f"{here} AND ended > ? ORDER BY ended DESC LIMIT 1", (*values, after))
    return max((one.ended or 0 for one in found), default=0)


def sums_of_the_day(store: Store, budgets: set[str], now: float) -> tuple[int, float, int]:
    """The agents of the last 24 hours, their cost, and how many have ended and reported none."""
    uncounted = "cost IS NULL AND NOT (ended IS NULL AND lease_until > ?)"
    sums = f"count(*), coalesce(sum(cost), 0), count(CASE WHEN {uncounted} THEN 1 END)"
    found = store.read(f"SELECT {sums} {_day(budgets)}", (now, *budgets, now - DAY, now + SKEW))
    return found[0] if found else (0, 0, 0)


def of_the_day(store: Store, budgets: set[str], now: float) -> list[tuple[float, float | None]]:
    """The start and the cost of each of them, oldest first."""
    sql = f"SELECT started, cost {_day(budgets)} ORDER BY started + 0"
    return store.read(sql, (*budgets, now - DAY, now + SKEW))


def _day(budgets: set[str]) -> str:
    where = f"budget IN {marks(budgets)} AND started > ? AND started < ?"
    return f"FROM curupira_attempts WHERE {where}"
