"""A typed hook: what it asks for, and calling it with that."""

from __future__ import annotations

import inspect
import os

from .._base.rules import ATTEMPT_VARIABLE, did_you_mean
from .._values.annotations import read_callable
from .._values.restoring import restore, unmet_need
from .._values.secret import Secret
from ..errors import RegistrationError
from .context import Attempt
from .settings import asks_for, unreadable_secrets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._values.restoring import Declared
    from .._values.shapes import Problem
    from .settings import Settings
    from .task_pair import Stamped


class Hook:
    def __init__(
        self,
        where: str,
        func: Callable[..., Any],
        local: dict[str, Any],
        settings: Settings,
        returns: Declared,
    ) -> None:
        self._func, self._settings = func, settings
        parameters, _, inner, names = read_callable(func, local)
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise RegistrationError(f"{where}: a generator would never run, so remove its yield.")
        if not parameters or parameters[0].kind >= inspect.Parameter.KEYWORD_ONLY:
            raise RegistrationError(f"{where}: its first parameter must take the item.")
        self.declared = ((parameters[0].annotation, names), returns)
        if need := unmet_need(*self.declared):
            raise RegistrationError(f"{where}: {need}")
        self.settings: list[str] = []
        self.attempts: list[str] = []
        self._own_secrets: dict[str, Secret] = {}
        known = settings.table.shapes
        for parameter in parameters[1:]:
            name = parameter.name
            if asks_for(Attempt, parameter, names):
                self.attempts.append(name)
            elif isinstance(parameter.default, Secret):
                self._own_secrets[name] = parameter.default
            elif name in known and parameter.kind is not parameter.POSITIONAL_ONLY:
                self.settings.append(name)
            elif parameter.default is parameter.empty:
                raise RegistrationError(
                    f"{where}: parameter {name!r} is not a setting of the trigger."
                    f"{did_you_mean(name, known)} Its settings: {', '.join(known) or 'none'}."
                )

    def problems(self, table: dict[str, Any], arguments: dict[str, Any]) -> list[Problem]:
        """What would keep this hook from getting the settings that the poll gets."""
        safe = self._settings.without_secrets(table)
        problems = unreadable_secrets(self._own_secrets) or self._other_secrets(arguments)
        return problems + [
            (
                (name,),
                "a hook needs this secret, and hooks take secrets only from the environment. "
                'Take it out of the table, and give it the default Secret.env("NAME").',
            )
            for name in self.settings
            if table.get(name) != safe.get(name)
        ]

    def _other_secrets(self, arguments: dict[str, Any]) -> list[Problem]:
        polled = {
            name: value
            for name, value in arguments.items()
            if hasattr(value, "get_secret_value") and not unreadable_secrets({name: value})
        }
        return [
            (
                (name,),
                f"a hook takes this secret from {own!r}, and the poll would use another. Hooks "
                "take secrets only from the environment, so give both the same one there. If "
                "the two are meant to differ, give the hook's parameter another name.",
            )
            for name, own in self._own_secrets.items()
            if name in polled and polled[name].get_secret_value() != own.get_secret_value()
        ]

    def call(self, task: Stamped, attempt: Callable[[], Attempt]) -> Any:
        arguments, problems = self._settings.load(task.settings)
        if problems := [problem for problem in problems if problem[0][0] in self.settings]:
            raise self._settings.refusal(problems)
        item = restore(task.texts, task.members, self.declared)
        named = {name: arguments[name] for name in self.settings}
        if relayed := os.environ.get(ATTEMPT_VARIABLE):  # `wrap` has the task, and we do not
            from . import relay

            named |= dict.fromkeys(self.attempts, relay.read_attempt(relayed))
            return relay.call(lambda: self._func(item, **named))
        return self._func(item, **named, **{name: attempt() for name in self.attempts})
