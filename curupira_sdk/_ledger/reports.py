"""What the monitor asks of a ledger."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .._base.clock import HOUR
from .._rules.row import Row
from . import history

if TYPE_CHECKING:
    from .._base.attempt import AttemptRecord
    from .store import Store


class Tally(NamedTuple):
    scope: str
    outcome: str
    attempts: int
    cost: float
    with_cost: int  # the attempts that reported one
    partial: int  # those of them that reported only a part


def tallies(store: Store, start: float, end: float) -> list[Tally]:
    """Of the agents that started between two times, and have ended. Whole hours are stored."""
    first, last = -int(-start // HOUR), int(end // HOUR)
    hours = "SELECT scope, outcome, attempts, cost, with_cost, partial FROM curupira_totals"
    edge = (
        "SELECT scope, outcome, 1, cost, CAST(cost IS NOT NULL AS INTEGER), "
        "CAST(cost_is_partial AS INTEGER) FROM curupira_attempts WHERE started >= ? AND started < ?"
    )
    found = store.read(
        "SELECT scope, outcome, sum(attempts), coalesce(sum(cost), 0), sum(with_cost), sum(partial)"
        f" FROM ({hours} WHERE hour >= ? AND hour < ? UNION ALL {edge} UNION ALL {edge}) parts "
        "WHERE outcome <> 'vetoed' GROUP BY 1, 2",
        (first, last, start, min(first * HOUR, end), max(first, last) * HOUR, end),
    )
    return [Tally(a, b, int(n), cost, int(x), int(y)) for a, b, n, cost, x, y in found if n]


def last_ended(store: Store, most: int) -> list[AttemptRecord]:
    where = f"ended IS NOT NULL AND outcome <> 'vetoed' ORDER BY ended DESC LIMIT {most}"
    return history.select(store, where)


def last_of_key(store: Store, scope: str, key: str, most: int) -> list[AttemptRecord]:
    where = f"scope = ? AND key = ? ORDER BY serial DESC LIMIT {most}"
    return history.select(store, where, (scope, key))


def failures(store: Store, scope: str) -> list[Row]:
    """The tasks that rest as failed, and can still be retried."""
    return store.select(Row, "scope = ? AND state = 'failed' AND pairs IS NOT NULL", [scope])


def unstarted(store: Store, scope: str, most: int) -> tuple[int, list[str]]:
    """How many tasks hold an item and are not `started`, and the keys of the oldest."""
    states = "state IN ('offered', 'vetoed', 'retry', 'finishing') AND pairs IS NOT NULL"
    source = f"FROM curupira_tasks WHERE scope = ? AND {states}"
    counted = store.read(f"SELECT count(*) {source}", [scope])
    oldest = store.read(f"SELECT key {source} ORDER BY since, key LIMIT {most}", [scope])
    return sum(count for (count,) in counted), [key for (key,) in oldest]


def keys_from(store: Store, scope: str, start: str, most: int) -> list[str]:
    """Those that begin so."""
    found: list[str] = []
    for table in ("curupira_tasks", "curupira_queue"):
        sql = f"SELECT key FROM {table} WHERE scope = ? AND key >= ? ORDER BY key LIMIT {most}"
        found += (key for (key,) in store.read(sql, (scope, start)) if key.startswith(start))
    return found


def recent_keys_with(store: Store, text: str, most: int) -> list[tuple[str, str]]:
    """The scope and key of the latest attempts whose key has this text in it."""
    recent = "(SELECT scope, key FROM curupira_attempts ORDER BY serial DESC LIMIT 1000) r"
    return _keys_with(store, recent, text, most)


def every_key_with(store: Store, text: str, most: int) -> list[tuple[str, str]]:
    """This reads every key."""
    tables = ("curupira_tasks", "curupira_queue")
    return [one for table in tables for one in _keys_with(store, table, text, most)]


def _keys_with(store: Store, source: str, text: str, most: int) -> list[tuple[str, str]]:
    has_it = "replace(lower(key), lower(?), '') <> lower(key)"  # LIKE would read % and _
    return store.read(
        f"SELECT DISTINCT scope, key FROM {source} WHERE {has_it} LIMIT {most}", [text]
    )
