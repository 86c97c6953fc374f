"""Which scope an automation gets when it is first seen. It keeps that one for good.

In order, it is the scope that its `task_scope` names; that of an automation which gives the
trigger equal arguments; that of one which agrees on the settings in `scope=`; or a new one.
"""

from __future__ import annotations

from functools import partial

from .._base.clock import now
from .._base.codec import decode
from .._base.digest import digest
from .._base.rules import KEY_KEY, SCOPE_KEY
from .._ledger.scopes import (
    Scope,
    add_scope,
    automations,
    find_scopes,
    has_begun_a_task,
    known_automations,
    last_use,
    save_automation,
    scopes_of_trigger,
)
from .._rules.automations import Automations, Known
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .._ledger.store import Store
    from .automation import Automation
    from .process import Process


def first_sight(
    process: Process, automation: Automation, store: Store, id: str, arguments: dict[str, Any]
) -> Known:
    policy = automation.policy
    mine = Known(id=id, family=digest(automation.family), written=automation.written)
    mine.arguments, mine.task_scope, mine.task_key = arguments, policy.scope, policy.key
    mine.created = now()
    while True:  # the choice may run an author's validators, so it is made outside a transaction
        fellows = known_automations(store, mine.family)
        if stored := next((one for one in fellows if one.id == id), None):
            return stored
        choice = _Choice(automation, store, mine, fellows)
        scope = choice.scope()
        twin = choice.equal([one for one in choice.earlier if one.scope == scope.id], None)
        mine.scope, mine.feed = scope.id, twin.feed if twin and twin.feed else id
        mine.launch = twin.launch if twin else ""
        if store.atomically(partial(_save, process, automation, store, mine, scope, fellows)):
            return mine


def _save(
    process: Process,
    automation: Automation,
    store: Store,
    mine: Known,
    scope: Scope,
    fellows: list[Known],
) -> bool:
    """False if another process has saved an automation since `fellows` were read."""
    if len(known_automations(store, mine.family)) != len(fellows):
        return False
    mine.unannounced = add_scope(store, scope)
    if mine.unannounced:
        process.new_scopes.add(scope.id)
    in_backlog = any(one.skipping for one in fellows if one.scope == scope.id)
    mine.skipping = automation.policy.skips_backlog and (
        scope.id in process.new_scopes or in_backlog
    )
    if mine.skipping and mine.feed == mine.id:
        store.keep(scope.id, "feed", mine.id, {"backlog": True})
    save_automation(store, mine)
    return True


class _Choice:
    def __init__(
        self, automation: Automation, store: Store, mine: Known, fellows: list[Known]
    ) -> None:
        self._automation, self._store, self._mine = automation, store, mine
        scopes = scopes_of_trigger(store, automation.family)
        self._scopes = {one.id: one for one in scopes if one.repository == automation.family[2]}
        self._unnamed = {one.scope for one in fellows if one.task_scope is None}
        earlier = Automations(fellows, now()).all + self._of_the_first_sdk()
        self.earlier = [one for one in earlier if one.task_key == mine.task_key]

    def _of_the_first_sdk(self) -> list[Known]:
        """SDK 0.2.0 kept none, but a scope has the settings of the automation that began it."""
        found = []
        for scope in self._scopes.values():
            written = decode(scope.settings)
            if scope.id not in self._unnamed and SCOPE_KEY not in written:
                key = written.pop(KEY_KEY, None)
                used = last_use(self._store, scope.id)
                found.append(Known(scope=scope.id, written=written, task_key=key, good=used))
        return sorted(found, key=lambda one: (one.scope != self._own.id, -one.good))

    @property
    def _own(self) -> Scope:
        return self._automation.own_scope

    def scope(self) -> Scope:
        if name := self._mine.task_scope:
            return next(iter(find_scopes(self._store, "scope = ?", [name])), self._own)
        unnamed = [one for one in self.earlier if one.task_scope is None]
        found = self.equal(unnamed, None)
        if not found and self._automation.trigger.scope is not None:
            found = self.equal(unnamed, self._automation.trigger.scope)
        if found:
            return self._scopes[found.scope]
        if self._own.id not in self._unnamed:
            return self._own
        # Other arguments had this id, under the defaults of another version.
        return Scope(digest(self._mine.id), *self._automation.family, self._own.settings)

    def equal(self, others: list[Known], names: Iterable[str] | None) -> Known | None:
        """The first that agrees on these settings, or on all: as it was last polled, or as it
        would be today. A setting that neither writes agrees, whatever its default has been."""
        mine, settings = self._mine, self._automation.trigger.settings
        for other in others:
            written = mine.written.keys() | other.written.keys()
            compared = [name for name in written if name in (settings if names is None else names)]
            today = settings.meaning(other.written)[0]
            if all(
                mine.arguments.get(name) in (today.get(name), other.arguments.get(name, _NONE))
                for name in compared
            ):
                return other
        return None


_NONE = object()


def announce(process: Process, automation: Automation, store: Store, mine: Known) -> None:
    """Only the user knows whether an edit has named another source. It is said after a whole
    round, which shows the automations that are still there, and so were not edited."""
    mine.unannounced, every = False, automations(store)
    missing = {
        x.scope: x.last_seen(now()) for x in every.all[::-1] if x.id not in process.recognized
    }
    older = [
        scope
        for scope in scopes_of_trigger(store, automation.family)
        if scope.id != mine.scope and (scope.id in missing or not every.of_scope(scope.id))
    ]
    older.sort(key=lambda x: (x.repository != automation.family[2], -missing.get(x.id, 0)))
    if not (old := next((one for one in older if has_begun_a_task(store, one.id)), None)):
        return
    effect = "every item that the source offers runs, even if it ran for"
    if automation.policy.skips_backlog:
        effect = "task_backlog skips all that the source offers now, even what was waiting under"
    log(
        f"{automation.label}: the settings {automation.own_scope.settings} begin a new scope, so "
        f"{effect} {old.settings} in {old.repository}. To continue that scope instead, add this "
        f'line to the automation: {SCOPE_KEY} = "{old.id}"'
    )
