"""Items that a cursor has passed and no host has yet claimed, in the source's order."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from .store import Store

    Entry = tuple[str, str, str]  # an item's key, its lock and its pairs

_PAGE = 200


def add(store: Store, scope: str, feed: str, entries: Sequence[Entry], now: float) -> None:
    """A key that is queued already keeps its place, and gets the newer item."""
    last = store.read("SELECT max(place) FROM curupira_queue WHERE feed = ?", [feed])[0][0] or 0
    store.write_many(
        "INSERT INTO curupira_queue (scope, key, feed, place, since, lock_value, pairs) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (scope, key, feed) "
        "DO UPDATE SET lock_value = excluded.lock_value, pairs = excluded.pairs",
        [
            (scope, key, feed, place, now, lock, pairs)
            for place, (key, lock, pairs) in enumerate(entries, last + 1)
        ],
    )


def in_order(store: Store, feed: str) -> Iterator[Entry]:
    last = 0
    sql = "SELECT key, lock_value, pairs, place FROM curupira_queue WHERE feed = ? AND place > ?"
    while page := store.read(f"{sql} ORDER BY place LIMIT {_PAGE}", (feed, last)):
        yield from ((key, lock, pairs) for key, lock, pairs, _ in page)
        last = page[-1][3]


def remove(store: Store, scope: str, keys: Sequence[str]) -> None:
    sql = "DELETE FROM curupira_queue WHERE scope = ? AND key = ?"
    if keys:
        store.write_many(sql, [(scope, key) for key in keys])


def holds(store: Store, scope: str, key: str) -> bool:
    return bool(
        store.read("SELECT 1 FROM curupira_queue WHERE scope = ? AND key = ?", (scope, key))
    )


def waiting(store: Store, scope: str) -> list[tuple[str, float, str, str]]:
    """The key, time, lock and pairs of each item of which the ledger knows nothing else."""
    return store.read(
        "SELECT key, min(since), min(lock_value), min(pairs) FROM curupira_queue q WHERE scope = ? "
        "AND NOT EXISTS (SELECT 1 FROM curupira_tasks t WHERE t.scope = q.scope AND t.key = q.key) "
        "GROUP BY key ORDER BY min(place)",
        [scope],
    )
