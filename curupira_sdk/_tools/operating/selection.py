"""The filters that every command of an operator takes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field

from ..._base.rules import SCOPE_KEY
from ..._ledger import history, queue, rows, stranded
from ..._ledger.location import open_database
from ..._ledger.scopes import Scope, automations, find_scopes
from ..._ledger.store import Store
from ..._rules.row import QUEUED, Row
from ..._values.dumping import as_text

# What `--state` also takes these for, and what JSON calls them.
BROADER = {"undelivered": "failed", "cancelled": "skipped"}


def open_ledger(*, read_only: bool) -> closing[Store]:
    return closing(Store(open_database(create=False), read_only=read_only))


def state_of(row: Row) -> str:
    """An item that is only in a cursor's queue has no stored row."""
    return row.state if row.revision else QUEUED


@dataclass
class Filter:
    keys: list[str] = field(default_factory=list)
    extension: str | None = None
    trigger: str | None = None
    scope: str | None = None
    state: str | None = None
    stranded: bool = False
    # Of a task's last attempt.
    since: float = 0
    outcome: str | None = None

    @property
    def is_narrowed(self) -> bool:
        """By more than keys and scopes."""
        return bool(self.state or self.stranded or self.since or self.outcome)

    def admits(self, scope: Scope) -> bool:
        names = (None, scope.id, json.loads(scope.settings).get(SCOPE_KEY))
        is_ours = self.extension in (None, scope.extension) and self.scope in names
        return is_ours and self.trigger in (None, scope.trigger)

    def admits_state(self, row: Row) -> bool:
        return self.state in (None, state_of(row), BROADER.get(row.state))

    def scopes(self, store: Store) -> list[Scope]:
        return [scope for scope in find_scopes(store) if self.admits(scope)]

    def finds(self, key: str) -> bool:
        """A compound key is found by any of its parts."""
        return not self.keys or key in self.keys or not set(_parts(key)).isdisjoint(self.keys)

    def tasks(self, store: Store, scope: Scope) -> Iterator[Row]:
        for row in self._candidates(store, scope):
            if self.admits_state(row) and self._admits_its_attempt(store, row):
                yield row

    def _candidates(self, store: Store, scope: Scope) -> Iterator[Row]:
        if self.stranded:
            found = stranded.of_scope(store, automations(store), scope.id)
            yield from (row for row in found if self.finds(row.key))
            return
        yield from self.stored(store, scope) if self.state != QUEUED else ()
        if self.state in (None, QUEUED):
            yield from (row for row in queue.waiting(store, scope.id) if self.finds(row.key))

    def _admits_its_attempt(self, store: Store, row: Row) -> bool:
        if not (self.since or self.outcome):
            return True
        if row.claim and (claim := history.of_row(store, row)):
            started, outcome = claim.started, claim.outcome
        elif row.state == "finished":  # too long ago
            started, outcome = row.since, "unknown"
        else:
            return False
        return started >= self.since and self.outcome in (None, outcome)

    def stored(self, store: Store, scope: Scope) -> Iterator[Row]:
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
