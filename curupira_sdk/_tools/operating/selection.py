"""The filters that every command of an operator takes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

from ..._base.rules import SCOPE_KEY
from ..._ledger import queue, rows
from ..._ledger.location import open_database
from ..._ledger.scopes import Scope, find_scopes
from ..._ledger.store import Store
from ..._rules.row import QUEUED, Row
from ..._values.dumping import as_text


def open_ledger(*, read_only: bool) -> closing[Store]:
    return closing(Store(open_database(create=False), read_only=read_only))


def state_of(row: Row) -> str:
    """An item that is only in a cursor's queue has no stored row."""
    return row.state if row.revision else QUEUED


@dataclass
class Filter:
    keys: list[str]
    extension: str | None
    trigger: str | None
    scope: str | None
    state: str | None

    def admits(self, scope: Scope) -> bool:
        names = (None, scope.id, json.loads(scope.settings).get(SCOPE_KEY))
        is_ours = self.extension in (None, scope.extension) and self.scope in names
        return is_ours and self.trigger in (None, scope.trigger)

    def scopes(self, store: Store) -> list[Scope]:
        return [scope for scope in find_scopes(store) if self.admits(scope)]

    def finds(self, key: str) -> bool:
        """A compound key is found by any of its parts."""
        return not self.keys or key in self.keys or not set(_parts(key)).isdisjoint(self.keys)

    def tasks(self, store: Store, scope: Scope) -> Iterator[Row]:
        for row in self._stored(store, scope) if self.state != QUEUED else ():
            if self.state in (None, row.state):
                yield row
        for key, since, lock, pairs in queue.waiting(store, scope.id):
            if self.state in (None, QUEUED) and self.finds(key):
                yield Row(scope.id, key, since=since, lock=lock, pairs=pairs)

    def _stored(self, store: Store, scope: Scope) -> Iterator[Row]:
        if not self.keys:
            return rows.of_scope(store, scope.id)
        found = {}
        for key in self.keys:
            inside = json.dumps(key, ensure_ascii=False)[1:-1]
            for row in [rows.get(store, scope.id, key), *rows.compound(store, scope.id, inside)]:
                if row.revision and self.finds(row.key):
                    found[row.key] = row
        return iter(found.values())


def _parts(key: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if key.startswith(("[", "{")):
            whole = json.loads(key)
            return [as_text(part) for part in (whole.values() if key[0] == "{" else whole)]
    return []
