"""The ledger's rows, in the SQL that SQLite and PostgreSQL share.

Every write is one statement that names the revision it read. So nothing holds a lock between
statements, and a kill at any moment leaves a row either as it was or as it was meant to be.
"""

from __future__ import annotations

import os

from .row import Row, Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import Any

    from .database import Database

_NAMES: tuple[str, ...] = (
    "scope",
    "key",
    "state",
    "attempt",
    "offer",
    "failures",
    "since",
    "until",
    "pairs",
)
_NAMES += ("holder", "held_until", "note", "revision")
_COLUMNS = ", ".join(f"t.{name}" for name in _NAMES)
_SELECT = f"SELECT {_COLUMNS} FROM curupira_tasks t"
_INSERT = (
    f"INSERT INTO curupira_tasks ({', '.join(_NAMES)}) VALUES ({', '.join('?' * len(_NAMES))}) "
    "ON CONFLICT DO NOTHING"
)
_SAME_ROW = "WHERE scope = ? AND key = ? AND revision = ?"
_UPDATE = f"UPDATE curupira_tasks SET {', '.join(f'{n} = ?' for n in _NAMES[2:])} {_SAME_ROW}"
_PAGE = 5000


def _read(values: Sequence[Any]) -> Row:
    """Format 1 keeps both counters in one column, and the state says which it is."""
    fields = dict(zip(_NAMES, values, strict=True))
    counter = "hook_tries" if fields["state"] in ("finishing", "finished") else "vetoes"
    fields[counter] = fields.pop("failures")
    return Row(**fields)


class Store:
    def __init__(self, database: Database, *, read_only: bool = False) -> None:
        self._database, self._read_only = database, read_only
        self.where, self.exists = database.where, database.exists
        self.execute, self.close = database.execute, database.close

    def change(self, scope: str, key: str, rule: Callable[[Row], Row | None]) -> Row | None:
        """Apply `rule` atomically. It returns the new row, the same one, or None to refuse."""
        while True:
            old = self.get(scope, key)
            new = rule(old)
            if new is None or new is old or self._read_only or self._put(new):
                return new

    def _rows(self, sql: str, values: Sequence[Any]) -> list[Any]:
        return self.execute(sql, values)[0] if self.exists else []

    def get(self, scope: str, key: str) -> Row:
        rows = self._rows(f"{_SELECT} WHERE scope = ? AND key = ?", (scope, key))
        return _read(rows[0]) if rows else Row(scope, key)

    def _put(self, task: Row) -> bool:
        """Store a row, unless it has changed since it was read."""
        read = task.revision
        failures = task.hook_tries if task.state in ("finishing", "finished") else task.vetoes
        fields = vars(task) | {"failures": failures, "revision": int.from_bytes(os.urandom(7)) + 1}
        values = [fields[name] for name in _NAMES]
        if read:
            return bool(self.execute(_UPDATE, [*values[2:], task.scope, task.key, read])[1])
        return bool(self.execute(_INSERT, values)[1])

    def delete(self, task: Row) -> None:
        self.execute(
            "DELETE FROM curupira_tasks WHERE scope = ? AND key = ?", (task.scope, task.key)
        )

    def due(self, states: Sequence[str], moment: float) -> list[Row]:
        """The tasks of every scope that hold pairs and whose time has come, oldest first."""
        marks = ", ".join("?" * len(states))
        where = f"WHERE pairs IS NOT NULL AND state IN ({marks}) AND until <= ?"
        return [_read(row) for row in self._rows(f"{_SELECT} {where}", (*states, moment))]

    def drop_snapshots(self, scope: str, ours: float, others: float) -> None:
        """A row that says nothing but "offered once" goes with its snapshot."""
        old = "WHERE pairs IS NOT NULL AND state = 'offered' AND until <= ?"
        old += " AND (scope = ? OR until <= ?)"
        values = (ours, scope, others)
        if self._rows(f"SELECT 1 FROM curupira_tasks {old} LIMIT 1", values):
            self.execute(f"DELETE FROM curupira_tasks {old} AND attempt = 1", values)
            self.execute(f"UPDATE curupira_tasks SET pairs = NULL {old}", values)

    def add_scope(self, scope: Scope) -> None:
        known = self._rows("SELECT 1 FROM curupira_scopes WHERE scope = ?", [scope.id])
        if not known and not self._read_only:
            values = (scope.id, scope.extension, scope.trigger, scope.repository, scope.settings)
            sql = "INSERT INTO curupira_scopes VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
            self.execute(sql, values)

    def scopes(self) -> list[Scope]:
        columns = "scope, extension, trigger_name, repository, settings"
        rows = self._rows(f"SELECT {columns} FROM curupira_scopes ORDER BY 2, 3, 4, 5", ())
        return [Scope(*row) for row in rows]

    def tasks(self, scope: str) -> Iterator[Row]:
        """A scope's tasks by key, a page at a time: there may be millions."""
        last = ""
        sql = f"{_SELECT} WHERE scope = ? AND key > ? ORDER BY key LIMIT {_PAGE}"
        while rows := self._rows(sql, (scope, last)):
            yield from (_read(row) for row in rows)
            last = rows[-1][1]
