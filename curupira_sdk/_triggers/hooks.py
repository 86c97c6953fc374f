"""A typed hook: what it asks for, and calling it with that."""

from __future__ import annotations

import inspect
import os

from .._base.rules import ATTEMPT_VARIABLE, did_you_mean
from .._values.annotations import read_callable
from .._values.restoring import restore, unmet_need
from .._values.secret import Secret
from .._values.shapes import Invalid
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

_HEARD_BY_ALL = (None, "succeeded", "unknown")  # `on_started` has no outcome


class Hook:
    """`settings` has the keys of the settings that it needs, which must travel with the task."""

    def __init__(
        self,
        where: str,
        func: Callable[..., Any],
        local: dict[str, Any],
        settings: Settings,
        returns: Declared,
        when: str | None = None,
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
        self._where = where
        self.attempts: list[str] = []
        self._takers: list[str] = []  # of the settings' dataclass
        self._keys: dict[str, str] = {}  # by parameter
        self._own_secrets: dict[str, Secret] = {}
        known = settings.keys
        for parameter in parameters[1:]:
            name = parameter.name
            if asks_for(Attempt, parameter, names):
                self.attempts.append(name)
            elif settings.is_taken_by(parameter, names):
                self._takers.append(name)
            elif isinstance(parameter.default, Secret):
                self._own_secrets[name] = parameter.default
            elif name in known and parameter.kind is not parameter.POSITIONAL_ONLY:
                self._keys[name] = known[name]
            elif parameter.default is parameter.empty:
                raise RegistrationError(
                    f"{where}: parameter {name!r} is not a setting of the trigger."
                    f"{did_you_mean(name, known)} Its settings: {', '.join(known) or 'none'}."
                )
        if when is not None and when not in known:
            raise RegistrationError(
                f"{where}: when={when!r} is not a setting of the trigger."
                f"{did_you_mean(when, known)}"
            )
        self._when = [] if when is None else [known[when]]
        whole = settings.class_keys if self._takers else []
        self.settings = list(dict.fromkeys([*self._keys.values(), *whole, *self._when]))
        # One that cannot tell a failure from a success is for the tasks that finish.
        self.hears_every_attempt = bool(self.attempts)

    def problems(self, table: dict[str, Any], arguments: dict[str, Any]) -> list[Problem]:
        """What would keep this hook from getting the settings that the poll gets."""
        if self._is_off(table):
            return []
        safe = self._settings.without_secrets(table)
        problems = self._unset_secrets(table) or self._other_secrets(arguments)
        return problems + [
            (
                (key,),
                "a hook needs this secret, and hooks take secrets only from the environment. "
                'Take it out of the table, and give it the default Secret.env("NAME").',
            )
            for key in self.settings
            if table.get(key) != safe.get(key)
        ]

    def _is_off(self, table: dict[str, Any]) -> bool:
        """Whether the setting that `when=` names is None."""
        return any(self._settings.values(table)[0].get(key, "wrong") is None for key in self._when)

    def _unset_secrets(self, table: dict[str, Any]) -> list[Problem]:
        why = (
            f" The {self._where} reads it from there, since a secret in the table never "
            "reaches a hook. In a test, set the variable in place of the setting."
        )
        return [
            (path, text + why * (self._settings.keys.get(str(path[0])) in table))
            for path, text in unreadable_secrets(self._own_secrets)
        ]

    def _other_secrets(self, arguments: dict[str, Any]) -> list[Problem]:
        polled = {
            name: value
            for name, value in self._settings.by_name(arguments).items()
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
        if self._is_off(task.settings):
            return None
        named = self._arguments(task)
        item = restore(task.texts, task.members, self.declared)
        if relayed := os.environ.get(ATTEMPT_VARIABLE):  # `wrap` has the task, and we do not
            from . import relay

            heard = relay.read_attempt(relayed, attempt())
            if not (self.hears_every_attempt or heard.outcome in _HEARD_BY_ALL):
                return None
            named |= dict.fromkeys(self.attempts, heard)
            return relay.call(lambda: self._func(item, **named))
        return self._func(item, **named, **{name: attempt() for name in self.attempts})

    def _arguments(self, task: Stamped) -> dict[str, Any]:
        values, problems = self._settings.values(task.settings)
        if problems := [problem for problem in problems if problem[0][0] in self.settings]:
            raise self._settings.refusal(problems)
        try:
            instance = self._settings.instance(values) if self._takers else None
        except Invalid as invalid:
            raise self._settings.refusal(invalid.problems) from None
        named = {name: values[key] for name, key in self._keys.items()}
        return named | dict.fromkeys(self._takers, instance)
