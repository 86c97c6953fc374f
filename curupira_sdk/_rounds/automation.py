"""One automation's table, read once for a round, and its items as tasks."""

from __future__ import annotations

from functools import cached_property

from .._base.codec import spaced_sorted
from .._base.digest import digest
from .._base.rules import KEY_KEY, SCOPE_KEY
from .._ledger.scopes import Scope, without_passwords
from .._triggers.items import poll_result
from .._triggers.policy import Policy
from .._triggers.task_pair import Stamped

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .._rules.row import Row
    from .._triggers.task_pair import Terms
    from .._triggers.trigger import Trigger


class Automation:
    def __init__(self, extension: str, trigger: Trigger, table: dict[str, Any]) -> None:
        self.trigger, self.table = trigger, table
        self.label = f"{extension}/{trigger.name}"
        self.family = (extension, trigger.name, str(table.get("repository", "")))
        self.policy = policy = Policy(table, trigger.settings)
        if problems := list(policy.problems(trigger.key, trigger.prompt_fields)):
            raise trigger.settings.refusal(problems)
        self.key = trigger.key or (tuple(policy.key) if policy.key else None)
        written = trigger.settings.written(table)
        self.written = without_passwords(written)
        self.family_id = digest(self.family)
        self.id = digest(self.family, written, policy.scope, policy.key)
        self.budget = digest(self.family, policy.scope)
        identity = self._identity(written)
        shown = spaced_sorted(without_passwords(identity))
        self.own_scope = Scope.of(self.family, identity).but(settings=shown)
        asked = {name for hook in trigger.hooks.values() for name in hook.settings}
        safe = trigger.settings.without_secrets(table)
        self._for_hooks = {name: value for name, value in safe.items() if name in asked}

    @cached_property
    def meaning(self) -> tuple[dict[str, Any], bool]:
        """The trigger's arguments as they are stored, and whether they depend on the folder."""
        return self.trigger.settings.meaning(self.written)

    def _identity(self, written: dict[str, Any]) -> dict[str, Any]:
        """What names the scope that this table would begin. A change would repeat every task."""
        if self.policy.scope:
            settings = {SCOPE_KEY: self.policy.scope}
        else:
            defaults = self.trigger.settings.table.defaults
            settings = {k: v for k, v in written.items() if k not in defaults or defaults[k] != v}
        return settings | ({KEY_KEY: self.policy.key} if self.policy.key else {})

    def dump(self, item: Any, fields: Mapping[Any, Any]) -> Stamped:
        return Stamped(*self.trigger.dump(item, fields))

    def to_keep(self, item: Any, fields: Mapping[Any, Any]) -> str:
        dumped = self.dump(item, fields)
        poll_result(dumped.pairs())  # an item that cannot be sent must not be kept
        return dumped.stored()

    def renewed(self, kept: str | None) -> str:
        """With the defaults of the fields that its class has gained since."""
        return self.trigger.renewed(Stamped.from_stored(kept)).stored()

    def without_defaults(self, fields: list[str]) -> list[str]:
        """Those of them that `renewed` cannot give a kept item."""
        from .._values.restoring import defaulted

        given = defaulted((self.trigger.returns, self.trigger.names)) if fields else ()
        return [name for name in fields if name not in given]

    def unkeyed_task(self, item: Any, fields: Mapping[Any, Any]) -> dict[str, str]:
        return self._stamp(self.dump(item, fields), "", scope=self.own_scope.id)

    def task(self, row: Row) -> dict[str, str]:
        identity = {"scope": row.scope, "key": row.key, "attempt": row.attempt, "offer": row.offer}
        return self._stamp(Stamped.from_stored(row.pairs), row.lock, **identity)

    def _stamp(self, item: Stamped, lock: str, **identity: object) -> dict[str, str]:
        terms: Terms = {}
        if self.policy.retries:
            terms["retries"] = self.policy.retries
        if self.policy.daily_limit is not None:
            terms["limit"], terms["budget"] = self.policy.daily_limit, self.budget
        if self.policy.daily_cost is not None:
            terms["cost"], terms["budget"] = self.policy.daily_cost, self.budget
        if self.policy.must_change:
            terms["must_change"] = True
        if lock:
            terms["lock"] = lock
        declared = self.trigger.prompt_fields
        return item.stamp(declared, settings=self._for_hooks, terms=terms, **identity).pairs()
