"""Reading and writing rows. A write names the revision that it read, so none overwrites another."""

from __future__ import annotations

import os

from .._base.clock import LONGEST_WAIT, SKEW
from .._rules.row import ENDED, LIVE, Row
from .store import marks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from .._rules.row import State
    from .store import Store

_PAGE = 5000
_ONE = "scope = ? AND key = ?"
_WAITING = "scope = ? AND state IN ('vetoed', 'retry') AND pairs IS NOT NULL"  # as its index has it


def get(store: Store, scope: str, key: str) -> Row:
    return store.get(Row, scope, key) or Row(scope, key)


def put(store: Store, row: Row) -> bool:
    """Store a row, unless it has changed since it was read. Call it inside a transaction."""
    sql = f"SELECT state, revision FROM curupira_tasks WHERE {_ONE}"
    state, revision = next(iter(store.read(sql, (row.scope, row.key))), (None, 0))
    if revision != row.revision:
        return False
    store.save(row.but(revision=int.from_bytes(os.urandom(7)) + 1))
    if state != row.state:
        _count(store, row.scope, state, -1)
        _count(store, row.scope, row.state, 1)
    return True


def change(store: Store, scope: str, key: str, rule: Callable[[Row], Row | None]) -> Row | None:
    """Apply `rule` atomically. It returns the new row, the same one, or None to refuse."""

    def apply() -> Row | None:
        new = rule(old := get(store, scope, key))
        if new and new is not old:
            put(store, new)
        return new

    return store.atomically(apply)


def delete(store: Store, scope: str, key: str) -> None:
    """Call it inside a transaction."""
    _count(store, scope, get(store, scope, key).state, -1)
    store.drop(Row, scope, key)


def _count(store: Store, scope: str, state: str | None, more: int) -> None:
    if state in ENDED:  # the others are few
        store.write(
            "INSERT INTO curupira_counts VALUES (?, ?, ?) ON CONFLICT (scope, state) "
            "DO UPDATE SET tasks = curupira_counts.tasks + excluded.tasks",
            (scope, state, more),
        )


def count_states(store: Store, scope: str) -> dict[str, int]:
    ended = "SELECT state, tasks FROM curupira_counts WHERE scope = ? AND tasks > 0"
    others = f"SELECT state, count(*) FROM curupira_tasks WHERE scope = ? AND state IN {LIVE}"
    return dict(store.read(f"{ended} UNION ALL {others} GROUP BY 1", [scope] * 2))


def live(store: Store, scope: str, states: Sequence[State] = LIVE) -> list[Row]:
    """The rows in these states that hold an item, oldest first."""
    where = f"scope = ? AND state IN {marks(states)} AND pairs IS NOT NULL"
    return sorted(store.select(Row, where, (scope, *states)), key=lambda row: (row.since, row.key))


def waiting(store: Store, scope: str, due_by: float) -> Iterator[Row]:
    """The vetoed and retried tasks that are due, in that order. There may be a great many."""
    where = f"{_WAITING} AND wait_until <= ? AND (wait_until, key) > (?, ?)"
    last, page = (-1.0, ""), 200
    while True:
        order = f"ORDER BY wait_until, key LIMIT {page}"
        yield from (found := store.select(Row, f"{where} {order}", (scope, due_by, *last)))
        if len(found) < page:
            return
        last = found[-1].wait_until, found[-1].key


def waiting_too_long(store: Store, scope: str, now: float) -> list[Row]:
    """Those of them that are not due only because a clock or a number was wrong."""
    where = f"{_WAITING} AND wait_until > ? AND (since > ? OR wait_until > ?) ORDER BY wait_until"
    return store.select(Row, where, (scope, now + SKEW, now + SKEW, now + SKEW + LONGEST_WAIT))


def vetoed(store: Store, scope: str) -> list[Row]:
    """Some of those whose `on_started` has raised, and has not returned since."""
    where = "scope = ? AND state IN ('vetoed', 'started') AND vetoes > 0"
    where += " AND (state <> 'started' OR NOT confirmed)"
    return store.select(Row, f"{where} ORDER BY since + 0 DESC LIMIT 100", [scope])


def unjudged(store: Store, scope: str) -> list[Row]:
    return [x for x in store.select(Row, "scope = ? AND unjudged", [scope]) if x.state in ENDED]


def urgent(store: Store, scope: str) -> list[Row]:
    return store.select(Row, "scope = ? AND urgent ORDER BY since", [scope])


def lock_holders(store: Store, scope: str, lock: str) -> list[Row]:
    return store.select(
        Row, f"scope = ? AND locked AND lock {'=' if lock else '>'} ?", (scope, lock)
    )


def count_offers(store: Store, budgets: set[str], after: float, before: float) -> int:
    """How many offers under these budgets end between two times."""
    sql = (
        f"SELECT count(*) FROM curupira_tasks WHERE budget IN {marks(budgets)} "
        "AND offered_until > 0 AND offered_until > ? AND offered_until < ?"
    )
    return sum(count for (count,) in store.read(sql, (*budgets, after, before)))


def of_scope(store: Store, scope: str) -> Iterator[Row]:
    """A scope's rows by key, a page at a time: there may be millions."""
    last, where = "", "scope = ? AND key > ? ORDER BY key LIMIT 500"
    while page := store.select(Row, where, (scope, last)):
        yield from page
        last = page[-1].key


def drop_offers(store: Store, where: str, values: Sequence[Any]) -> None:
    """Forget the items of offers that have ended. A row that says no more than that goes too."""
    old = f"WHERE pairs IS NOT NULL AND state = 'offered' AND {where}"
    store.write(f"DELETE FROM curupira_tasks {old} AND attempt = 1", values)
    store.write(f"UPDATE curupira_tasks SET pairs = NULL {old}", values)


class EndedKeys:
    """When each key of a scope ended, for a round that may ask about a great many.

    It looks keys up one by one. Each time that has gone on for a while it loads a page of the
    scope as well, so a long round costs about one scan and a short one no scan at all.
    """

    def __init__(self, store: Store, scope: str) -> None:
        self._store, self._scope = store, scope
        self._loaded: dict[str, float] = {}
        self._last: str | None = ""  # None once all is loaded
        self._lookups = 0

    def since(self, key: str) -> float | None:
        if (since := self._loaded.get(key)) is not None:
            return since
        self._lookups += 1
        if self._lookups % (_PAGE // 10) == 0 and self._last is not None:
            page = self._ask(f"key > ? ORDER BY key LIMIT {_PAGE}", self._last)
            self._loaded.update(page)
            self._last = page[-1][0] if len(page) == _PAGE else None
        found = self._ask("key = ?", key)
        return found[0][1] if found else None

    def _ask(self, where: str, key: str) -> list[Any]:
        sql = f"SELECT key, since FROM curupira_tasks WHERE scope = ? AND state NOT IN {LIVE} AND "
        return self._store.read(sql + where, (self._scope, key))
