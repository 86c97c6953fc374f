"""What `inspect` shows of a trigger, beyond what the protocol says."""

from __future__ import annotations

from .._values.secret import Secret, variable_of
from .policy import DESCRIPTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .keys import Fields
    from .trigger import Trigger


def about(trigger: Trigger) -> dict[str, Any]:
    parameters = trigger.settings.parameters
    secrets = {
        one.name: variable_of(one.default) for one in parameters if isinstance(one.default, Secret)
    }
    own = trigger.settings
    return {
        "key": _named(trigger.key),
        "lock": _named(trigger.lock),
        "scope": _named(trigger.scope),
        "lease": trigger.lease if trigger.key else None,
        "repeat_after": trigger.repeat_after,
        "timeout": trigger.timeout,
        "cursor": trigger.cursor is not None,
        "secrets": {name: variable for name, variable in secrets.items() if variable},
        "task_keys": {name: text for name, text in DESCRIPTIONS.items() if name not in own},
    }


def _named(fields: Fields | None) -> list[str] | str | None:
    if isinstance(fields, tuple):
        return list(fields)
    return "a function" if fields else None
