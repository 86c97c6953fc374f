"""What is known of a scope as a whole: its automations, and whatever holds its tasks back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..._ledger import facts
from ..._ledger.scopes import Scope, automations, find_scopes
from ..._ledger.store import Store
from ..._rounds import pauses
from ..._rules.admission import Facts
from ..._rules.automations import Automations, Known
from .selection import Filter


@dataclass
class Health:
    scope: Scope
    automations: Automations  # of every scope
    known: list[Known]  # those still in use; all, if none is
    in_use: bool
    is_keyed: bool
    pauses: list[pauses.Pause]
    facts: Facts  # of the latest

    @property
    def failing(self) -> Known | None:
        return next((one for one in self.known if one.failing), None)

    @property
    def good(self) -> float:
        return max((one.good for one in self.known), default=0)

    @property
    def erred(self) -> Known | None:
        return max((x for x in self.known if x.error), key=lambda x: x.error_at, default=None)

    @property
    def is_well(self) -> bool:
        return not self.in_use or not (self.pauses or self.facts.breaker or self.failing)


def survey(store: Store, wanted: Filter) -> Iterator[Health]:
    """The scopes that match, and then the waiting triggers that have no key."""
    every = automations(store)
    paused: dict[str, list[pauses.Pause]] = {}
    for pause in pauses.every_pause():
        paused.setdefault(_scope_of(pause).id, []).append(pause)
    known = find_scopes(store)
    for scope in filter(wanted.admits, known):
        yield _health(store, scope, every, paused.get(scope.id, []))
    for id in paused.keys() - {scope.id for scope in known}:
        if wanted.admits(scope := _scope_of(paused[id][0])):
            yield Health(scope, every, [], True, False, paused[id], Facts())


def _scope_of(pause: pauses.Pause) -> Scope:
    """SDK 0.2.0 left only the names of a folder and a file."""
    path = Path(pause.path)
    about = {"id": path.name, "extension": path.parent.name, "trigger": "?", "repository": "?"}
    about |= {"settings": "{}"} | pause.about
    return Scope(
        *(about[name] for name in ("id", "extension", "trigger", "repository", "settings"))
    )


def _health(store: Store, scope: Scope, every: Automations, paused: list[pauses.Pause]) -> Health:
    own = every.of_scope(scope.id)
    current = [one for one in own if not every.was_removed(one)]
    around = facts.of_automation(store, every, (current or own or [Known(scope=scope.id)])[0])
    in_use = bool(current or not own)
    return Health(scope, every, current or own, in_use, True, paused, around)
