"""Which scope a table gets when it is first seen. It keeps that one for good.

In order, it is the scope that its `task_scope` names; that of a table which gives the trigger
equal arguments; that of one which agrees on the settings in `scope=`; or else a new one.
"""

from __future__ import annotations

from .._base.clock import now
from .._base.codec import decode
from .._base.digest import digest
from .._base.rules import KEY_KEY, SCOPE_KEY
from .._ledger.scopes import (
    Scope,
    add_scope,
    find_scopes,
    known_automations,
    save_automation,
    scopes_of,
)
from .._rules.automations import Known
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
) -> tuple[Known, list[Known]]:
    """The table's new record, and all those of its trigger and repository."""
    policy = automation.policy
    table = Known(id=id, family=digest(automation.family), written=automation.written)
    table.arguments, table.task_scope, table.task_key = arguments, policy.scope, policy.key
    table.created = now()

    def save(scope: Scope, twin: Known | None) -> bool:
        """False if another process has placed a table meanwhile."""
        if len(known_automations(store, table.family)) != len(known):
            return False
        if add_scope(store, scope):
            process.new_scopes.add(scope.id)
        table.scope, table.feed = scope.id, twin.feed if twin and twin.feed else id
        table.launch = twin.launch if twin else ""
        fellows = [one for one in known if one.scope == scope.id]
        is_new = scope.id in process.new_scopes or any(one.skipping for one in fellows)
        table.skipping = policy.skips_backlog and is_new
        if table.skipping and table.feed == id:
            store.keep(scope.id, "feed", id, {"backlog": True})
        save_automation(store, table)
        return True

    while True:
        known = known_automations(store, table.family)
        if placed := next((one for one in known if one.id == id), None):
            return placed, known
        choice = _Choice(automation, store, table, known)
        scope = choice.scope()
        twin = choice.equal([one for one in choice.earlier if one.scope == scope.id], None)
        is_new = not find_scopes(store, "scope = ?", [scope.id])
        if store.atomically(lambda: save(scope, twin)):  # noqa: B023
            if is_new:
                _announce(automation, store, scope)
            return table, [*known, table]


class _Choice:
    def __init__(
        self, automation: Automation, store: Store, table: Known, known: list[Known]
    ) -> None:
        self._automation, self._store, self._table = automation, store, table
        self._scopes = {scope.id: scope for scope in scopes_of(store, automation.family)}
        self._unnamed = {one.scope for one in known if one.task_scope is None}
        earlier = sorted(known, key=lambda one: -one.last_seen) + self._of_the_released_sdk()
        self.earlier = [one for one in earlier if one.task_key == table.task_key]

    def _of_the_released_sdk(self) -> list[Known]:
        """It kept no tables, but a scope's settings are those of the table that began it."""
        found = []
        for scope in self._scopes.values():
            written = decode(scope.settings)
            if scope.id not in self._unnamed and SCOPE_KEY not in written:
                key = written.pop(KEY_KEY, None)
                used = _last_use(self._store, scope.id)
                found.append(Known(scope=scope.id, written=written, task_key=key, good=used))
        return sorted(found, key=lambda one: (one.scope != self._own.id, -one.good))

    @property
    def _own(self) -> Scope:
        return self._automation.own_scope

    def scope(self) -> Scope:
        if name := self._table.task_scope:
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
        return Scope(digest(self._table.id), *self._automation.family, self._own.settings)

    def equal(self, others: list[Known], names: Iterable[str] | None) -> Known | None:
        """The first that agrees on these settings, or on all: as it was last polled, or as it
        would be today. A setting that neither writes agrees, whatever its default has been."""
        mine, settings = self._table, self._automation.trigger.settings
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


def _last_use(store: Store, scope: str) -> float:
    sql = "SELECT max(since) FROM curupira_tasks WHERE scope = ?"
    return float(store.read(sql, [scope])[0][0] or 0)


def _announce(automation: Automation, store: Store, new: Scope) -> None:
    """Only the user knows whether an edit has named another source."""
    seen = {table.scope: table.last_seen for table in known_automations(store)}
    begun = "SELECT 1 FROM curupira_tasks WHERE scope = ? AND (state <> 'offered' OR attempt > 1)"
    older = find_scopes(store, "extension = ? AND trigger_name = ?", automation.family[:2])
    older.sort(key=lambda scope: (scope.repository != new.repository, -seen.get(scope.id, 0)))
    for scope in older:
        if scope.id != new.id and store.read(f"{begun} LIMIT 1", [scope.id]):
            log(
                f"{automation.label}: the settings {new.settings} begin a new record of what has "
                f"run, so every item that the source offers runs, even if it ran for "
                f"{scope.settings} in {scope.repository}. To continue that record instead, add "
                f'this line to the automation: {SCOPE_KEY} = "{scope.id}"'
            )
            return
