"""An edit that would begin a new scope. Only its author knows whether the source is the same."""

from __future__ import annotations

import os
from contextlib import suppress

from .._base.codec import decode, spaced
from .._base.rules import KEY_KEY, SCOPE_KEY, STATE_VARIABLE, TOML_DATE, names_a_server
from .._ledger.scopes import Scope, has_begun_a_task
from ..errors import ValidationError
from .automation import Automation
from .scoping import Choice

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .._agents.host import Host
    from .._ledger.store import Store
    from .._rules.automations import Known, Sighting
    from .process import Process


def question(process: Process, automation: Automation, store: Store, host: Host) -> Iterator[str]:
    """What its author must answer, if this automation may be an edit of one whose keys have run."""
    every, entry = process.automations(store), host.automation(automation.table)
    if automation.policy.scope or automation.id in every.all or not entry:
        return
    scopes = {x.id: x for x in store.select(Scope, '"trigger" = ?', [automation.trigger.name])}
    ours = [
        (known, one)
        for known in every.all.values()
        if known.scope in scopes
        for one in _of_this_host(every.sightings_of(known), process, host)
        # An extension may have been renamed. Older releases stored no automation's name.
        if scopes[known.scope].extension == process.extension
        or (one.name == entry.name if one.name else known.written == automation.written)
    ]
    # A `task_scope` that was added after a scope's last round has answered for it.
    answered = max((known.created for known, _ in ours if known.task_scope), default=0)
    left = [
        (x, one) for x, one in ours if one.seen >= answered and has_begun_a_task(store, x.scope)
    ]
    if not left or store.get(Scope, _scope_of(process, automation, store)):
        return
    in_use = {_scope_of(process, other, store) for other in _beside(process, automation, host)}
    edits = [
        (one.name != entry.name, len(changes), -one.seen, known.scope, changes)
        for known, one in left
        if known.scope not in in_use
        for changes in [_changes(known, scopes[known.scope], automation)]
    ]
    if edits:
        *_, nearest, changes = min(edits)
        another = automation.own_scope.id[:6]
        yield (
            f"its settings have changed since its tasks last ran ({'; '.join(changes)}), and only "
            f"you know whether it still reads the same source. Add one line to "
            f"[automations.{entry.name}] in {host.settings_file}.\n"
            f"For the same source, so that no task runs again:\n"
            f'    {SCOPE_KEY} = "{nearest}"\n'
            f"For another source, whose items are all new:\n"
            f'    {SCOPE_KEY} = "{entry.name}-{another}"\n'
            "The line outlasts later edits, so change it whenever you name another source."
        )


def _of_this_host(sightings: list[Sighting], process: Process, host: Host) -> list[Sighting]:
    """A file's ledger has one machine, although a container's name changes. Older releases did
    not always store the machine, or the settings file, which the next round then tells."""
    is_shared = names_a_server(os.environ.get(STATE_VARIABLE, ""))
    here = [one for one in sightings if not is_shared or one.machine in ("", process.machine)]
    if any(one.settings_file for one in here):
        return [one for one in here if one.settings_file == host.settings_file]
    return here


def _beside(process: Process, automation: Automation, host: Host) -> Iterator[Automation]:
    """The settings' automations of this trigger. One that is not valid is refused by itself."""
    for table in host.settings().tables().values():
        if str(table["trigger_type"]).rpartition("/")[2] == automation.trigger.name:
            with suppress(ValidationError):
                yield Automation(process.extension, automation.trigger, _as_sent(table))


def _as_sent(value: Any) -> Any:
    if type(value) is dict:
        return {name: _as_sent(part) for name, part in value.items()}
    if type(value) is list:
        return [*map(_as_sent, value)]
    if hasattr(value, "isoformat"):
        return {TOML_DATE: value.isoformat().replace("+00:00", "Z")}
    return value


def _scope_of(process: Process, automation: Automation, store: Store) -> str:
    every = process.automations(store)
    if known := every.all.get(automation.id):
        return known.scope
    fellows = [one for one in every.all.values() if one.family == automation.family_id]
    return Choice(automation, store, sorted(fellows, key=every.last_seen)[::-1]).scope().id


def _changes(known: Known, scope: Scope, automation: Automation) -> list[str]:
    extension, _, repository = automation.family
    was = {"the extension": scope.extension, "repository": scope.repository, **known.written}
    now = {"the extension": extension, "repository": repository, **automation.written}
    was |= {KEY_KEY: known.task_key, SCOPE_KEY: known.task_scope}
    now |= {KEY_KEY: automation.policy.key}
    return [
        f"{name} was {_shown(was.get(name))}, and is {_shown(now.get(name))}"
        for name in was | now
        if was.get(name) != decode(spaced(now.get(name)))
    ] or ["a default of the trigger has changed"]


def _shown(value: object) -> str:
    text = "not set" if value is None else spaced(value)
    return text if len(text) <= 80 else f"{text[:80]}..."
