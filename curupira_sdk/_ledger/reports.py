"""What the monitor asks of a ledger."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from . import history

if TYPE_CHECKING:
    from .history import Claim
    from .store import Store

_RECENT = 1000  # attempts


class Tally(NamedTuple):
    scope: str
    outcome: str
    attempts: int
    cost: float
    with_cost: int  # the attempts that reported one


class Failure(NamedTuple):
    scope: str
    key: str
    attempt: int
    since: float
    remark: str


def tallies(store: Store, start: float, end: float) -> list[Tally]:
    """Of the agents that started between two times, and have ended."""
    found = store.read(
        "SELECT h.scope, h.outcome, count(*), coalesce(sum(a.cost), 0), count(a.cost) "
        f"FROM {history.JOINED} WHERE h.started >= ? AND h.started < ? AND h.outcome <> 'vetoed' "
        "GROUP BY 1, 2",
        (start, end),
    )
    return [Tally(*one) for one in found]


def last_ended(store: Store, most: int) -> list[Claim]:
    return history.select(store, f"h.outcome <> 'vetoed' ORDER BY h.started DESC LIMIT {most}", ())


def last_of_key(store: Store, scope: str, key: str, most: int) -> list[Claim]:
    # With a bare column, SQLite would walk the whole scope by its index of starts.
    where = f"h.scope = ? AND h.key = ? ORDER BY h.started + 0 DESC LIMIT {most}"
    return history.select(store, where, (scope, key))


def failures(store: Store, scope: str) -> list[Failure]:
    """The tasks that rest as failed, less those that are only undelivered."""
    found = store.read(
        "SELECT t.scope, t.key, t.attempt, t.since, t.note FROM curupira_details d CROSS JOIN "
        "curupira_tasks t WHERE d.scope = ? AND d.ended_as = 'failed' AND d.expires IS NOT NULL "
        "AND t.scope = d.scope AND t.key = d.key AND t.revision = d.revision",
        [scope],
    )
    return [Failure(*one) for one in found]


def unstarted(store: Store, scope: str, most: int) -> tuple[int, list[str]]:
    """How many tasks hold an item and are not `started`, and the keys of the oldest."""
    source = "FROM curupira_tasks WHERE scope = ? AND pairs IS NOT NULL AND state <> 'started'"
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
    recent = f"(SELECT scope, key FROM curupira_history ORDER BY started DESC LIMIT {_RECENT}) r"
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
