"""Typed hooks, and the `_task` pair that carries to them what the host does not.

A hook runs in a new process and gets only the item's pairs. So the pair holds, as JSON:

    scope, key      which row of the ledger this is
    attempt, offer  counters that make the pairs new to a host that has seen them
    json            the fields whose text is JSON, since "null" and "7" could be either
    settings        the settings that the hooks ask for, as written; never a secret
"""

from __future__ import annotations

import inspect
import json

from .._base.rules import INVALID_PARAMS, TASK_PAIR, did_you_mean
from .._values.annotations import declared_fields, item_type, read_callable
from .._values.secret import Secret
from .._values.shapes import Compiler
from ..errors import RegistrationError, RpcError
from .settings import unreadable_secrets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from .._values.annotations import Namespace
    from .._values.shapes import Problem
    from .spec import TriggerSpec


def read_task(pairs: dict[str, str]) -> dict[str, Any]:
    try:
        return dict(json.loads(pairs.get(TASK_PAIR, "{}")))
    except (ValueError, TypeError):
        raise RpcError(INVALID_PARAMS, f"the {TASK_PAIR} pair is not as the poll sent it") from None


class Hook:
    def __init__(
        self, trigger: TriggerSpec, event: str, func: Callable[..., Any], local: dict[str, Any]
    ) -> None:
        self._trigger, self._func = trigger, func
        where = f"{event} hook of trigger {trigger.name!r}"
        parameters, _, inner, self._names = read_callable(func, local)
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise RegistrationError(f"{where}: a generator would never run, so remove its yield.")
        if not parameters or parameters[0].kind >= inspect.Parameter.KEYWORD_ONLY:
            raise RegistrationError(f"{where}: its first parameter must take the item.")
        self._item_annotation = parameters[0].annotation
        self.settings: list[str] = []
        self._own_secrets: dict[str, Secret] = {}
        known = trigger._settings.table.shapes
        for parameter in parameters[1:]:
            name = parameter.name
            if isinstance(parameter.default, Secret):
                self._own_secrets[name] = parameter.default
            elif name in known and parameter.kind is not parameter.POSITIONAL_ONLY:
                self.settings.append(name)
            elif parameter.default is parameter.empty:
                raise RegistrationError(
                    f"{where}: parameter {name!r} is not a setting of the trigger."
                    f"{did_you_mean(name, known)} Its settings: {', '.join(known) or 'none'}."
                )

    def problems(self, table: dict[str, Any]) -> list[Problem]:
        """What would keep this hook from getting its settings."""
        safe = self._trigger._settings.without_secrets(table)
        return unreadable_secrets(self._own_secrets) + [
            (
                (name,),
                "a hook needs this secret, and hooks take secrets only from the environment. "
                'Take it out of the table, and give it the default Secret.env("NAME").',
            )
            for name in self.settings
            if table.get(name) != safe.get(name)
        ]

    def call(self, pairs: dict[str, str]) -> Any:
        task = read_task(pairs)
        settings = self._trigger._settings
        arguments, problems = settings.load(task.get("settings", {}))
        if problems := [problem for problem in problems if problem[0][0] in self.settings]:
            raise settings.refusal(problems)
        wanted = (
            (self._item_annotation, self._names),
            (self._trigger._returns, self._trigger._names),
        )
        item = restore_item(pairs, wanted)
        return self._func(item, **{name: arguments[name] for name in self.settings})


def restore_item(pairs: dict[str, str], annotations: Iterable[tuple[Any, Namespace]]) -> Any:
    """The item as the type that the first telling annotation names, else as a dict."""
    decoded = read_task(pairs).get("json", ())
    fields = {
        name: json.loads(text) if name in decoded else text
        for name, text in pairs.items()
        if name != TASK_PAIR
    }
    for annotation, names in annotations:
        try:
            cls = item_type(annotation, names)
            candidates = _by_fit([cls] if cls else _members(annotation, names), fields)
        except Exception:  # imported only for type checkers
            continue
        if cls is dict:
            break
        if candidates:
            return Compiler(restoring=True).compile(candidates[0], names).load(fields)
    return fields


def _members(annotation: Any, names: Namespace) -> list[Any]:
    """Every class that a union of item types names."""
    origin, arguments, _ = names.parts(annotation)
    return [cls for part in arguments for cls in _members(part, names)] or [origin]


def _by_fit(classes: list[Any], fields: dict[str, Any]) -> list[Any]:
    records = [cls for cls in classes if declared_fields(cls)]
    return sorted(records, key=lambda cls: len(fields.keys() ^ declared_fields(cls)))
