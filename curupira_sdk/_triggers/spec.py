"""What registration learns about a trigger, and every mistake that it can refuse."""

from __future__ import annotations

import inspect
from collections import abc
from types import NoneType

from .._base.rules import SCOPE_KEY, TASK_PAIR, did_you_mean, key_fault, to_seconds
from .._values.annotations import declared_fields, item_type, read_callable
from ..errors import RegistrationError
from .settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from datetime import timedelta
    from typing import Any

    from .hooks import Hook
    from .settings import ParameterSpec

_DEFAULT_LEASE = 2 * 60 * 60.0
_SCOPE_SCHEMA = {
    "type": "string",
    "minLength": 1,
    "description": "Names the record of which items have run. By default the settings do.",
}


class Poll:
    """Annotate a trigger's parameter with this to learn about the round. It is no setting.

    Attributes:
        preview: True in a dry run, which must change nothing.
        limit: The most items that the host takes in this round.
        repository: The automation's `repository`, an alias from the host's settings.
    """

    __slots__ = ("limit", "preview", "repository")

    def __init__(self, *, preview: bool = False, limit: int = 100, repository: str = "") -> None:
        self.preview = preview
        self.limit = limit
        self.repository = repository

    def __repr__(self) -> str:
        return f"Poll(preview={self.preview}, limit={self.limit}, repository={self.repository!r})"


class TriggerSpec:
    """A registered trigger. The attributes with no underscore are those of SDK 0.1.0."""

    def __init__(
        self,
        func: Callable[..., Any],
        local_names: dict[str, Any],
        alias: str | None,
        key: str | Sequence[str] | Callable[[Any], object] | None,
        lease: float | timedelta | None,
        repeat_after: float | timedelta | None,
        retry_on: type[BaseException] | Sequence[type[BaseException]],
        timeout: float | timedelta | None,
    ) -> None:
        if not callable(func):
            raise RegistrationError(
                f"a trigger must be callable, and {func!r} is not. "
                'To name one, write @app.trigger(alias="name").'
            )
        parameters, self._returns, inner, self._names = read_callable(func, local_names)
        self.func = func
        self.name = _trigger_name(alias, func, inner)
        self._inner = inner
        self._key = self._read_key(key)
        if key is None and (lease is not None or repeat_after is not None):
            raise self._error("lease= and repeat_after= need key=, to tell its items apart")
        self._lease = self._duration("lease", lease) or _DEFAULT_LEASE
        self._repeat_after = self._duration("repeat_after", repeat_after)
        self._timeout = self._duration("timeout", timeout)
        self._retry_on = tuple(retry_on) if isinstance(retry_on, abc.Sequence) else (retry_on,)
        if not all(isinstance(t, type) and issubclass(t, BaseException) for t in self._retry_on):
            raise self._error("retry_on= takes an exception class, or a tuple of them")
        self._hooks: dict[str, Hook] = {}
        self._settings = Settings(self.name)
        self._poll_parameters: list[str] = []
        if key is not None:
            self._settings.host_keys |= {SCOPE_KEY}
        for parameter in parameters:
            self._add(parameter)
        self._fields: tuple[str, ...] | None = None
        self._check_fields(self.prompt_fields)

    @property
    def is_async(self) -> bool:
        return any(
            inspect.iscoroutinefunction(code) or inspect.isasyncgenfunction(code)
            for code in (self.func, self._inner, type(self._inner).__call__)
        )

    @property
    def parameters(self) -> tuple[ParameterSpec, ...]:
        return tuple(self._settings.parameters)

    @property
    def return_annotation(self) -> Any:
        from typing import Any

        try:
            annotation = self._names.evaluate(self._returns)
        except Exception:
            return Any
        return {inspect.Signature.empty: Any, None: NoneType}.get(annotation, annotation)

    @property
    def prompt_fields(self) -> tuple[str, ...]:
        if self._fields is None:
            try:
                self._fields = tuple(declared_fields(item_type(self._returns, self._names)))
            except Exception:  # imported only for type checkers, or defined further down
                return ()
            self._check_fields(self._fields)
        return self._fields

    @property
    def schema(self) -> dict[str, Any]:
        schema = self._settings.schema()
        if self._key is not None:
            schema["properties"][SCOPE_KEY] = _SCOPE_SCHEMA
        if description := inspect.cleandoc(self._inner.__doc__ or ""):
            schema["description"] = description
        return schema

    def _add(self, parameter: inspect.Parameter) -> None:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise self._error(
                f"parameter {parameter.name!r} is {parameter.kind.description}, but settings are "
                "passed by name: no *args, **kwargs or positional-only. A decorator around the "
                "trigger needs functools.wraps"
            )
        try:
            wants_poll = item_type(parameter.annotation, self._names, unpack=False) is Poll
        except Exception:
            wants_poll = False  # as a setting it gets the error that says why
        if wants_poll:
            self._poll_parameters.append(parameter.name)
        else:
            self._settings.add(parameter, self._names)

    def _add_hook(self, event: str, hook: Hook) -> None:
        if event in self._hooks:
            raise self._error(f"it has an {event} hook already; call both from one function")
        self._hooks[event] = hook
        self._check_fields(self.prompt_fields)

    @property
    def _tracked(self) -> bool:
        """Whether its items carry the `_task` pair."""
        return self._key is not None or bool(self._hooks)

    def _check_fields(self, fields: tuple[str, ...]) -> None:
        for name in fields:
            if fault := key_fault(name):
                raise self._error(f"the item's field {name!r} {fault}, so rename it")
            if name == TASK_PAIR and self._tracked:
                raise self._error(f"the SDK needs the field name {name!r}, so rename it")
        for name in self._key if isinstance(self._key, tuple) and fields else ():
            if name not in fields:
                hint = did_you_mean(name, fields)
                raise self._error(
                    f"key={name!r} is not a field of its item.{hint} Fields: {', '.join(fields)}"
                )

    def _read_key(self, key: object) -> tuple[str, ...] | Callable[[Any], object] | None:
        if key is None or callable(key):
            return key
        names = (key,) if isinstance(key, str) else key
        if isinstance(names, (tuple, list)) and names and all(isinstance(n, str) for n in names):
            return tuple(names)
        raise self._error("key= takes a field's name, a tuple of names, or a function of the item")

    def _duration(self, option: str, value: float | timedelta | None) -> float | None:
        try:
            if value is None or to_seconds(value) > 0:
                return None if value is None else to_seconds(value)
        except (TypeError, ValueError):
            pass
        raise self._error(f"{option}= takes seconds above zero or a timedelta, not {value!r}")

    def _error(self, text: str) -> RegistrationError:
        return RegistrationError(f"trigger {self.name!r}: {text}.")


def _trigger_name(alias: str | None, func: Any, inner: Any) -> str:
    name = alias
    if name is None:
        own = getattr(func, "__name__", None) or getattr(inner, "__name__", None)
        own = own or "".join(f"_{c}" if c.isupper() else c for c in type(inner).__name__)
        name = "-".join(own.replace("_", " ").lower().split())
    if not all(word.isalnum() for word in name.split("-")) or not any(map(str.isalpha, name)):
        raise RegistrationError(
            f"trigger name {name!r} is not valid kebab-case. Give alias= letters and digits with "
            "single hyphens and no '/': the host adds the alias of [plugins.<alias>] itself."
        )
    return name
