"""Scopes by the names of their automations, and which of those the hosts' settings still have."""

from __future__ import annotations

import json
import os
import time
from collections import Counter
from contextlib import suppress

from ..._agents.host.settings import Settings, Unreadable
from ..._base.clock import now
from ..._base.rules import SCOPE_KEY
from ..._ledger.scopes import Scope, automations, find_scopes
from ..._ledger.store import Store
from ..._rounds.process import this_machine
from ..._rules.automations import Automations, Known, Sighting


class Named(Scope):
    name: str = ""  # of its automations, if a host has told
    aliases: frozenset[str] = frozenset()  # what else than its id `--scope` takes for it
    alias: str = ""  # one of those that stands for no other scope

    @property
    def handle(self) -> str:
        """For the `--scope` of a command that is offered."""
        return self.alias or self.id

    @property
    def source(self) -> str:
        return f"{self.extension}/{self.trigger} in {self.repository}"

    @property
    def label(self) -> str:
        return self.name or self.source


def directory(store: Store) -> tuple[Automations, list[Named]]:
    every, scopes = automations(store), [Named(**vars(one)) for one in find_scopes(store)]
    _note_removals(every, {scope.id: scope for scope in scopes})
    names = {x.id: {y.name for z in every.of_scope(x.id) for y in in_use(every, z)} for x in scopes}
    taken = set[str]().union(*names.values())
    for scope in scopes:
        own = names[scope.id] - {""}
        scope.name = ", ".join(sorted(own))
        if not names[scope.id] and (last := _last_name(every, scope)):
            scope.name, own = f"{last} (old settings)", {last} - taken
        scope.aliases = frozenset({*own, json.loads(scope.settings).get(SCOPE_KEY)} - {None})
    uses = Counter(name for scope in scopes for name in (scope.id, *scope.aliases))
    for scope in scopes:
        unique = (x for x in sorted(scope.aliases) if uses[x] == 1 and not x.startswith("-"))
        scope.alias = min(unique, key=lambda x: x not in scope.name, default="")
    return every, scopes


def in_use(every: Automations, known: Known) -> list[Sighting]:
    return [one for one in every.sightings_of(known) if not every.was_removed(one)]


def _last_name(every: Automations, scope: Scope) -> str:
    seen = (x for known in every.of_scope(scope.id) for x in every.sightings_of(known) if x.name)
    return max(seen, key=lambda one: one.seen, default=Sighting()).name


def _note_removals(every: Automations, scopes: dict[str, Named]) -> None:
    """No round tells that a host's last automation of a plugin has gone, but its settings do."""
    by_file: dict[str, list[tuple[Sighting, Named]]] = {}
    machine = this_machine()
    for known in every.all.values():
        for one in in_use(every, known):
            if one.machine == machine and one.settings_file and known.scope in scopes:
                by_file.setdefault(one.settings_file, []).append((one, scopes[known.scope]))
    for file, seen in by_file.items():
        with suppress(Unreadable, OSError):
            tables = Settings.read(file).tables()
            edited = now() - (time.time() - os.path.getmtime(file))  # on the SDK's clock
            polled = {one.name for one, _ in seen}
            # One that no round has named yet may be an old one under a new name.
            new = {
                (str(table["trigger_type"]).rpartition("/")[2], table.get("repository"))
                for name, table in tables.items()
                if name not in polled
            }
            for one, scope in seen:
                is_there = one.name in tables or (scope.trigger, scope.repository) in new
                one.removed = not is_there and one.seen < edited  # or a host still polls it
