"""Scopes, each of which is one list of keys, and the automations that lead to them."""

from __future__ import annotations

from .._base.clock import now
from .._base.codec import spaced, spaced_sorted
from .._base.digest import digest_of
from .._base.record import Record
from .._rules.automations import Automations, Known, Sighting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .store import Store

    Family = tuple[str, str, str]  # extension, trigger and repository


class Scope(Record):
    TABLE, KEY = "curupira_scopes", "id"

    id: str = ""
    extension: str = ""
    trigger: str = ""
    repository: str = ""
    settings: str = "{}"  # JSON, which holds no secret

    @classmethod
    def of(cls, family: Family, settings: dict[str, Any]) -> Scope:
        parts = [*family, spaced_sorted(settings)]
        return cls(
            **dict(zip(cls.__annotations__, [digest_of(spaced(parts)), *parts], strict=True))
        )


def without_passwords(settings: Any) -> Any:
    """Like any secret, one in a URL says nothing of which source that is."""
    if "://" not in (text := repr(settings)) or not ("@" in text or "password=" in text):
        return settings
    from .._base.schemas import map_strings
    from .._base.secrecy import Secrets

    return map_strings(settings, Secrets({}).mask)


def find_scopes(store: Store) -> list[Scope]:
    return store.select(Scope, "TRUE ORDER BY 2, 3, 4, 5")


def scopes_of_trigger(store: Store, family: Family) -> list[Scope]:
    return store.select(Scope, 'extension = ? AND "trigger" = ?', family[:2])


def automations(store: Store) -> Automations:
    return Automations(store.select(Known), store.select(Sighting), now())


def has_begun_a_task(store: Store, scope: str) -> bool:
    """A host may be about to claim one that is on offer."""
    begun = "scope = ? AND (state <> 'offered' OR attempt > 1 OR offered_until > ?)"
    return bool(store.read(f"SELECT 1 FROM curupira_tasks WHERE {begun} LIMIT 1", [scope, now()]))
