"""Scopes, each of which is one list of keys, and the automations that lead to them."""

from __future__ import annotations

from .._base.clock import now
from .._base.codec import spaced, spaced_sorted
from .._base.digest import digest_of
from .._rules.automations import Automations, Known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .store import Store

    Family = tuple[str, str, str]  # extension, trigger and repository

_COLUMNS = ("scope", "extension", "trigger_name", "repository", "settings")


class Scope:
    """`settings` is JSON, and holds no secret."""

    def __init__(
        self, id: str, extension: str, trigger: str, repository: str, settings: str
    ) -> None:
        self.id, self.extension, self.trigger = id, extension, trigger
        self.repository, self.settings = repository, settings

    @classmethod
    def of(cls, family: Family, settings: dict[str, Any]) -> Scope:
        parts = [*family, spaced_sorted(settings)]
        return cls(digest_of(spaced(parts)), *parts)


def add_scope(store: Store, scope: Scope) -> bool:
    """Whether it is new."""
    if find_scopes(store, "scope = ?", [scope.id]):
        return False
    columns = dict(zip(_COLUMNS, vars(scope).values(), strict=True))
    return store.insert("curupira_scopes", columns)


def find_scopes(store: Store, where: str = "1 = 1", values: Sequence[str] = ()) -> list[Scope]:
    sql = f"SELECT {', '.join(_COLUMNS)} FROM curupira_scopes WHERE {where} ORDER BY 2, 3, 4, 5"
    return [Scope(*found) for found in store.read(sql, values)]


def scopes_of_trigger(store: Store, family: Family) -> list[Scope]:
    return find_scopes(store, "extension = ? AND trigger_name = ?", family[:2])


def known_automations(store: Store, family: str | None = None) -> list[Known]:
    return [Known(**data) for data in store.records("table", family)]


def automations(store: Store) -> Automations:
    return Automations(known_automations(store), now())


def last_use(store: Store, scope: str) -> float:
    sql = "SELECT max(since) FROM curupira_tasks WHERE scope = ?"
    return float(store.read(sql, [scope])[0][0] or 0)


def has_begun_a_task(store: Store, scope: str) -> bool:
    """A host may be about to claim one that is on offer."""
    begun = "scope = ? AND (state <> 'offered' OR attempt > 1 OR until > ?)"
    return bool(store.read(f"SELECT 1 FROM curupira_tasks WHERE {begun} LIMIT 1", [scope, now()]))


def save_automation(store: Store, known: Known) -> None:
    store.keep(known.family, "table", known.id, vars(known))


def amend_automation(store: Store, known: Known, **members: Any) -> None:
    """For all but its own round, which may have saved it since `known` was read."""

    def amend() -> None:
        if stored := store.record(known.family, "table", known.id):
            store.keep(known.family, "table", known.id, stored | members)

    vars(known).update(members)
    store.atomically(amend)
