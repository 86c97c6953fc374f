"""Which scope an automation gets when it is first seen. It keeps that one for good.

In order, it is the scope that its `task_scope` names; that of an automation which gives the
trigger equal arguments; that of one which agrees on the settings in `scope=`; or a new one.
"""

from __future__ import annotations

from functools import partial

from .._base.clock import now
from .._base.digest import digest
from .._ledger.scopes import Scope
from .._rules.automations import Known

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from .._ledger.store import Store
    from .automation import Automation
    from .process import Process


def first_sight(process: Process, automation: Automation, store: Store) -> Known:
    policy = automation.policy
    mine = Known(id=automation.id, family=automation.family_id, written=automation.written)
    mine.arguments, mine.created = automation.meaning[0], now()
    mine.task_scope, mine.task_key = policy.scope, policy.key
    while True:  # the choice may run an author's validators, so it is made outside a transaction
        fellows = store.select(Known, "family = ?", [mine.family])
        if stored := next((one for one in fellows if one.id == mine.id), None):
            return stored
        fellows.sort(key=process.automations(store).last_seen, reverse=True)
        choice = Choice(automation, store, fellows)
        scope = choice.scope()
        twin = choice.equal([one for one in choice.earlier if one.scope == scope.id], None)
        mine.scope, mine.feed = scope.id, twin.feed if twin else mine.id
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
    if len(store.select(Known, "family = ?", [mine.family])) != len(fellows):
        return False
    if not store.get(Scope, scope.id):
        store.save(scope)
        process.new_scopes.add(scope.id)
    in_backlog = any(one.skipping for one in fellows if one.scope == scope.id)
    is_new = scope.id in process.new_scopes
    mine.skipping = automation.policy.skips_backlog and (is_new or in_backlog)
    store.save(mine)
    return True


class Choice:
    """`fellows` are the known automations of its family, the latest first."""

    def __init__(self, automation: Automation, store: Store, fellows: list[Known]) -> None:
        self._automation, self._store = automation, store
        self._unnamed = {one.scope for one in fellows if one.task_scope is None}
        self.earlier = [one for one in fellows if one.task_key == automation.policy.key]

    def scope(self) -> Scope:
        own, setting_names = self._automation.own_scope, self._automation.trigger.scope
        if name := self._automation.policy.scope:
            return self._store.get(Scope, name) or own
        unnamed = [one for one in self.earlier if one.task_scope is None]
        found = self.equal(unnamed, None)
        if not found and setting_names is not None:
            found = self.equal(unnamed, setting_names)
        if found:
            return self._store.get(Scope, found.scope) or own.but(id=found.scope)
        # Other arguments may have had this id, under the defaults of another version.
        return own.but(id=digest(self._automation.id)) if own.id in self._unnamed else own

    def equal(self, others: list[Known], names: Iterable[str] | None) -> Known | None:
        """The first that agrees on these settings, or on all: as it was last polled, or as it
        would be today. A setting that neither writes agrees, whatever its default has been."""
        mine, settings = self._automation, self._automation.trigger.settings
        for other in others:
            written = mine.written.keys() | other.written.keys()
            compared = [name for name in written if name in (settings if names is None else names)]
            today = settings.meaning(other.written)[0]
            if all(
                mine.meaning[0].get(name) in (today.get(name), other.arguments.get(name, _NONE))
                for name in compared
            ):
                return other
        return None


_NONE = object()
