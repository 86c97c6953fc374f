"""Items that a cursor has passed and no host has yet claimed, in the source's order.

An item is read as a row that is not stored, so that the rule book can judge it like any other.
"""

from __future__ import annotations

from .._base.record import Record
from .._rules.row import Row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from typing import Any

    from .store import Store

    Entry = tuple[str, str, str]  # an item's key, its lock and its pairs

_PAGE = 200
_MOST_LOCKS = 400  # older SQLites take 999 values in a statement
_HAS_NO_ROW = (
    "NOT EXISTS (SELECT 1 FROM curupira_tasks t WHERE t.scope = q.scope AND t.key = q.key)"
)


class Feed(Record):
    """How far a feed has read."""

    TABLE, KEY = "curupira_feeds", "id"

    id: str = ""
    scope: str = ""
    cursor: Any = None
    version: int = 0  # of the cursor
    backlog: bool = False  # it is still skipping one


def add(store: Store, scope: str, feed: str, entries: Sequence[Entry], now: float) -> None:
    """A key that is queued already keeps its position, and gets the newer item."""
    last = store.read("SELECT max(place) FROM curupira_queue WHERE feed = ?", [feed])[0][0] or 0
    store.write_many(
        "INSERT INTO curupira_queue (scope, key, feed, place, since, lock, pairs) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (scope, key, feed) DO UPDATE SET "
        "since = excluded.since, lock = excluded.lock, pairs = excluded.pairs",
        [
            (scope, key, feed, position, now, lock, pairs)
            for position, (key, lock, pairs) in enumerate(entries, last + 1)
        ],
    )


def in_order(store: Store, scope: str, feed: str, taken: Mapping[str, str]) -> Iterator[Row]:
    """`taken` has the holder's key for each lock whose other items need not be read. It may grow
    meanwhile. An index passes those items by, however many there are."""
    last = 0
    while True:
        locks = dict([*taken.items()][:_MOST_LOCKS])
        marks = ", ".join("?" * len(locks))
        wanted = f" AND (lock NOT IN ({marks}) OR key IN ({marks}))" if locks else ""
        page = store.read(
            "SELECT key, since, lock, pairs, place FROM curupira_queue "
            f"WHERE feed = ? AND place > ?{wanted} ORDER BY place LIMIT {_PAGE}",
            (feed, last, *locks, *locks.values()),
        )
        for key, since, lock, pairs, _ in page:
            yield Row(scope, key, since=since, lock=lock, pairs=pairs, feed=feed)
        if len(page) < _PAGE:
            return
        last = page[-1][-1]


def remove(store: Store, scope: str, keys: Sequence[str]) -> None:
    sql = "DELETE FROM curupira_queue WHERE scope = ? AND key = ?"
    if keys:
        store.write_many(sql, [(scope, key) for key in keys])


def copies(store: Store, scope: str, key: str) -> list[Row]:
    """One for each feed that has queued the key."""
    return _rows(store, scope, "AND key = ?", [key])


def waiting(store: Store, scope: str, texts: Sequence[str] = ()) -> Iterator[Row]:
    """One for each key of which the ledger knows nothing else, and that has these texts in it."""
    has_it = " AND replace(lower(key || pairs), ?, '') <> lower(key || pairs)" * len(texts)
    sql = f"SELECT key FROM curupira_queue q WHERE scope = ? AND {_HAS_NO_ROW}{has_it}"
    found = store.read(f"{sql} ORDER BY place", (scope, *map(str.lower, texts)))
    keys = [*dict.fromkeys(key for (key,) in found)]
    for start in range(0, len(keys), _PAGE):
        some = keys[start : start + _PAGE]
        page = _rows(store, scope, f"AND key IN ({', '.join('?' * len(some))})", some)
        yield from {row.key: row for row in page}.values()


def count_waiting(store: Store, scope: str) -> int:
    sql = f"SELECT count(DISTINCT key) FROM curupira_queue q WHERE scope = ? AND {_HAS_NO_ROW}"
    return sum(count for (count,) in store.read(sql, [scope]))


def _rows(store: Store, scope: str, where: str, values: Sequence[str]) -> list[Row]:
    sql = "SELECT key, since, lock, pairs, feed FROM curupira_queue q WHERE scope = ?"
    return [
        Row(scope, key, since=since, lock=lock, feed=feed).with_item(pairs)
        for key, since, lock, pairs, feed in store.read(
            f"{sql} {where} ORDER BY place", (scope, *values)
        )
    ]
