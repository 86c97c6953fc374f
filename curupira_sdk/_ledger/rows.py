"""Reading and writing rows.

A row lies in three tables. `curupira_tasks` has what SDK 0.2.0 knows, with every ended state as
`finished`. `curupira_details` has what SDK 0.3.0 added, and `curupira_extras` the rest, if there is
any. A write names the revision that it read, as theirs do, so none overwrites another's.
"""

from __future__ import annotations

import os

from .._base.clock import DAY, LONGEST_WAIT
from .._base.codec import decode, spaced
from .._rules.row import ENDED, LIVE, Row
from .._rules.transitions import SKEW
from .additions import UNDELIVERED, WAITING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from .._rules.row import State
    from .store import Store

# How long after its time a row's details, and so an ended task's item, are kept.
_KEPT = {"offered": 2 * DAY, "finished": 7 * DAY, "skipped": 7 * DAY, "failed": 90 * DAY}
_PAGE = 5000

_COLUMNS = (
    "scope key state attempt offer failures since until pairs holder held_until note revision"
)
_NAMES = _COLUMNS.split()
_IN_DATA = (
    "feed",
    "prompt",
    "lock",
    "locked",
    "confirmed",
    "resumed",
    "looked_up",
    "rested",
    "passed_over",
    "retries",
    "spared",
    "ending",
)
_IN_EXTRAS = ("unheard", "refusals")
_OWN = ", ".join(f"t.{name}" for name in _NAMES)
_JOINED = (
    "curupira_tasks t LEFT JOIN curupira_details d "
    "ON d.scope = t.scope AND d.key = t.key AND d.revision = t.revision"
)
_ONE = "scope = ? AND key = ?"
_UPDATE = (
    f"UPDATE curupira_tasks SET {', '.join(f'{name} = ?' for name in _NAMES[2:])} "
    f"WHERE {_ONE} AND revision = ?"
)


def _select(store: Store, where: str, values: Sequence[Any]) -> list[Row]:
    details = "d.ended_as, d.item, d.budget, d.offered_until, d.data, x.data"
    extras = "LEFT JOIN curupira_extras x ON x.scope = t.scope AND x.key = t.key"
    sql = f"SELECT {_OWN}, {details} FROM {_JOINED} {extras} WHERE {where}"
    return [_row(found) for found in store.read(sql, values)]


def _row(found: Sequence[Any]) -> Row:
    *own, ended_as, item, budget, offered_until, data, extras = found
    fields = dict(zip(_NAMES, own, strict=True))
    fields[_counter(fields["state"])], fields["remark"] = fields.pop("failures"), fields.pop("note")
    if data is not None:
        fields |= {name: value for name, value in decode(data).items() if name in _IN_DATA}
        fields |= {"budget": budget, "offered_until": offered_until}
        if fields["state"] == "finished":
            fields |= {"state": ended_as or "finished", "pairs": item}
    if extras is not None:
        fields |= {name: value for name, value in decode(extras).items() if name in _IN_EXTRAS}
    if fields["state"] == "offered":
        fields["offered_until"] = fields["until"]
    return Row(**fields)


def _counter(state: State) -> str:
    """Format 1 keeps both counters in one column, and the state says which it is."""
    return "hook_tries" if state == "finishing" or state in ENDED else "vetoes"


def get(store: Store, scope: str, key: str) -> Row:
    found = _select(store, "t.scope = ? AND t.key = ?", (scope, key))
    return found[0] if found else Row(scope, key)


def put(store: Store, row: Row) -> bool:
    """Store a row, unless it has changed since it was read. Call it inside a transaction."""
    ended, revision = row.state in ENDED, int.from_bytes(os.urandom(7)) + 1
    fields = vars(Row) | vars(row)  # a row holds only what differs from the defaults
    fields |= {
        "failures": getattr(row, _counter(row.state)),
        "note": row.remark,
        "revision": revision,
    }
    if ended:
        fields |= {"state": "finished", "pairs": None}
    own, one = {name: fields[name] for name in _NAMES}, (row.scope, row.key)
    if row.revision:
        written = store.write(_UPDATE, [*list(own.values())[2:], *one, row.revision])
    else:
        written = store.insert("curupira_tasks", own)
    if not written:
        return False
    details = {
        "scope": row.scope,
        "key": row.key,
        "revision": revision,
        "ended_as": row.state if row.state in ("failed", "skipped") else None,
        "item": row.pairs if ended else None,
        "lock_held": row.lock if row.locked else None,
        "budget": row.budget,
        "offered_until": row.offered_until,
        "expires": row.since + _KEPT[row.state] if row.state in _KEPT and not row.ending else None,
        "data": spaced(_data(store, "curupira_details", row, _IN_DATA)),
    }
    if extras := _data(store, "curupira_extras", row, _IN_EXTRAS):
        columns = {"scope": row.scope, "key": row.key, "data": spaced(extras)}
        store.insert("curupira_extras", columns, or_update="scope, key")
    else:
        store.write(f"DELETE FROM curupira_extras WHERE {_ONE}", one)
    return store.insert("curupira_details", details, or_update="scope, key")


def _data(store: Store, table: str, row: Row, names: Sequence[str]) -> dict[str, Any]:
    """The row's members that differ from their defaults, and those that a later SDK stored."""
    found = store.read(f"SELECT data FROM {table} WHERE {_ONE}", (row.scope, row.key))
    stored = decode(found[0][0]) if found else {}
    others = {name: value for name, value in stored.items() if name not in names}
    return others | {x: getattr(row, x) for x in names if getattr(row, x) != getattr(Row, x)}


def change(store: Store, scope: str, key: str, rule: Callable[[Row], Row | None]) -> Row | None:
    """Apply `rule` atomically. It returns the new row, the same one, or None to refuse."""

    def apply() -> Row | None:
        while True:
            old = get(store, scope, key)
            new = rule(old)
            if new is None or new is old or put(store, new):
                return new

    return store.atomically(apply)


def delete(store: Store, row: Row) -> None:
    for table in ("curupira_extras", "curupira_details", "curupira_tasks"):
        store.write(f"DELETE FROM {table} WHERE {_ONE}", (row.scope, row.key))


def live(store: Store, scope: str, states: Sequence[State] = LIVE) -> list[Row]:
    """The rows that hold an item and have not ended, oldest first. An index has only these."""
    wanted = ", ".join(f"'{state}'" for state in states)
    found = _select(
        store, f"t.scope = ? AND t.state IN ({wanted}) AND t.pairs IS NOT NULL", [scope]
    )
    return sorted(found, key=lambda row: (row.since, row.key))


def any_under_way(store: Store, scope: str) -> bool:
    """Whether any task is owed or finishing. Mostly none is, and this spares several queries."""
    states = "state IN ('started', 'vetoed', 'retry', 'finishing') AND pairs IS NOT NULL"
    sql = f"SELECT 1 FROM curupira_tasks WHERE scope = ? AND {states} LIMIT 1"
    return bool(store.read(sql, [scope]))


def waiting(store: Store, scope: str, due_by: float) -> Iterator[Row]:
    """The vetoed and retried tasks that are due, in that order. There may be a great many."""
    where = f"t.scope = ? AND {WAITING} AND t.until <= ? AND (t.until, t.key) > (?, ?)"
    last, page = (-1.0, ""), 200
    while True:
        found = _select(
            store, f"{where} ORDER BY t.until, t.key LIMIT {page}", (scope, due_by, *last)
        )
        yield from found
        if len(found) < page:
            return
        last = found[-1].until, found[-1].key


def waiting_too_long(store: Store, scope: str, now: float) -> list[Row]:
    """Those of them that are not due only because a clock or a number was wrong."""
    where = f"t.scope = ? AND {WAITING} AND t.until > ? AND (t.since > ? OR t.until > ?)"
    return _select(store, where, (scope, now + SKEW, now + SKEW, now + SKEW + LONGEST_WAIT))


def vetoed(store: Store, scope: str) -> list[Row]:
    """Some of those whose `on_started` has raised, and has not returned since."""
    where = "t.scope = ? AND t.state IN ('vetoed', 'started') AND t.pairs IS NOT NULL"
    found = _select(store, f"{where} AND t.failures > 0 ORDER BY t.since DESC LIMIT 100", [scope])
    return [row for row in found if row.state == "vetoed" or not row.confirmed]


def undelivered(store: Store, scope: str) -> list[Row]:
    keys = f"SELECT key FROM curupira_details WHERE scope = ? AND {UNDELIVERED}"
    found = _select(store, f"t.scope = ? AND t.key IN ({keys}) ORDER BY t.key", (scope, scope))
    return [row for row in found if row.ending]


def lock_holders(store: Store, scope: str, lock: str) -> list[Row]:
    return _select(store, f"d.scope = ? AND d.lock_held {'=' if lock else '>'} ?", (scope, lock))


def count_offers(store: Store, budget: str, after: float, before: float) -> int:
    """How many offers of a budget end between two times."""
    where = "d.budget = ? AND d.offered_until > 0 AND d.offered_until > ? AND d.offered_until < ?"
    found = store.read(f"SELECT count(*) FROM {_JOINED} WHERE {where}", (budget, after, before))
    return int(found[0][0]) if found else 0


def count_states(store: Store, scope: str) -> dict[str, int]:
    """Nearly all rows are finished, so those are counted as what is left."""
    unended = "SELECT state, count(*) FROM curupira_tasks WHERE scope = ? AND state <> 'finished'"
    ended_as = (
        f"SELECT d.ended_as, count(*) FROM {_JOINED} WHERE d.scope = ? AND d.ended_as IS NOT NULL"
    )
    counts = dict(store.read(f"{unended} GROUP BY 1 UNION ALL {ended_as} GROUP BY 1", [scope] * 2))
    for (total,) in store.read("SELECT count(*) FROM curupira_tasks WHERE scope = ?", [scope]):
        counts["finished"] = total - sum(counts.values())
    return counts


def of_scope(store: Store, scope: str) -> Iterator[Row]:
    """A scope's rows by key, a page at a time: there may be millions."""
    last = ""
    where = f"t.scope = ? AND t.key > ? ORDER BY t.key LIMIT {_PAGE}"
    while page := _select(store, where, (scope, last)):
        yield from page
        last = page[-1].key


def compound(store: Store, scope: str, text: str) -> list[Row]:
    """The rows whose key is an array or a table with this text in it."""
    where = "t.scope = ? AND substr(t.key, 1, 1) IN ('[', '{') AND replace(t.key, ?, '') <> t.key"
    return _select(store, f"{where} ORDER BY t.key", (scope, text))


def drop_offer(store: Store, row: Row) -> None:
    _drop_offers(store, f"{_ONE} AND revision = ?", (row.scope, row.key, row.revision))


def drop_offers(store: Store, ended_by: float) -> None:
    _drop_offers(store, "until <= ?", [ended_by])


def _drop_offers(store: Store, where: str, values: Sequence[Any]) -> None:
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
        sql = "SELECT key, since FROM curupira_tasks WHERE scope = ? AND state = 'finished' AND "
        return self._store.read(sql + where, (self._scope, key))
