"""What is known of a scope as a whole: its tables, and whatever holds its tasks back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..._base.clock import DAY, now
from ..._ledger import breakers, history
from ..._ledger.scopes import Scope, find_scopes, known_automations
from ..._ledger.store import Store
from ..._rounds import pauses
from ..._rules.automations import Known
from .selection import Filter


@dataclass
class Wait:
    kind: Literal["source", "breaker"]
    reason: str
    until: float | None  # None: an open breaker is trying one task


@dataclass
class Budget:
    limit: int
    used: int
    next_start: float | None  # when the limit has been reached


@dataclass
class Health:
    scope: Scope
    tables: list[Known]  # those still in use; all, if none is
    in_use: bool
    is_keyed: bool
    pauses: list[pauses.Pause]
    waits: list[Wait]
    budget: Budget | None

    @property
    def failing(self) -> Known | None:
        return next((table for table in self.tables if table.failing), None)

    @property
    def is_well(self) -> bool:
        return not self.in_use or not (self.waits or self.failing)


def survey(store: Store, wanted: Filter) -> Iterator[Health]:
    """The scopes that match, and then the waiting triggers that have no key."""
    tables = known_automations(store)
    paused: dict[str, list[pauses.Pause]] = {}
    for pause in pauses.every_pause():
        paused.setdefault(_scope_of(pause).id, []).append(pause)
    known = find_scopes(store)
    for scope in filter(wanted.admits, known):
        yield _health(store, scope, tables, paused.get(scope.id, []))
    for id in paused.keys() - {scope.id for scope in known}:
        if wanted.admits(scope := _scope_of(paused[id][0])):
            yield Health(scope, [], True, False, paused[id], _source_waits(paused[id]), None)


def _scope_of(pause: pauses.Pause) -> Scope:
    """SDK 0.2.0 left only the names of a folder and a file."""
    path = Path(pause.path)
    about = {"id": path.name, "extension": path.parent.name, "trigger": "?", "repository": "?"}
    about |= {"settings": "{}"} | pause.about
    return Scope(
        *(about[name] for name in ("id", "extension", "trigger", "repository", "settings"))
    )


def _source_waits(paused: list[pauses.Pause]) -> list[Wait]:
    return [Wait("source", one.reason or "its reason was not kept", one.until) for one in paused]


def _health(store: Store, scope: Scope, tables: list[Known], paused: list[pauses.Pause]) -> Health:
    own = [table for table in tables if table.scope == scope.id]
    current = [
        table
        for table in own
        if not any(
            other.is_on_host_of(table) and other.polled > table.last_seen for other in tables
        )
    ]
    waits = _source_waits(paused)
    if (found := breakers.load(store, scope.id)).wait:
        reason = f"the agents of {', '.join(found.keys)} failed in a row"
        waits.append(Wait("breaker", reason, found.until if found.waits(now()) else None))
    latest = sorted(current or own, key=lambda table: -table.last_seen)
    budget = _budget(store, latest[0]) if latest else None
    return Health(scope, latest, bool(current or not own), True, paused, waits, budget)


def _budget(store: Store, table: Known) -> Budget | None:
    if (limit := table.daily_limit) is None:
        return None
    starts = history.starts(store, table.budget, now())
    return Budget(limit, len(starts), starts[-limit] + DAY if 0 < limit <= len(starts) else None)
