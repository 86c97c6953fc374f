"""What registration learns about a trigger, and every mistake that it can refuse."""

from __future__ import annotations

import inspect
from collections import abc

from .._base.rules import SCOPE_KEY, TASK_PAIR, did_you_mean, key_fault, to_seconds
from .._values.annotations import declared_fields, item_type, read_callable
from .._values.compiler import Compiler
from ..errors import RegistrationError
from .context import Attempt, Cursor, Poll
from .items import to_pairs
from .settings import Settings, asks_for, holds_secret

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from datetime import timedelta
    from typing import Any

    from .._values.shapes import Shape
    from .hooks import Hook
    from .keys import Fields
    from .task_pair import Stamped

_DEFAULT_LEASE = 2 * 60 * 60.0


class Trigger:
    """A registered trigger, as the SDK works with it. Authors see a `TriggerSpec`."""

    most_repeats = 1000  # of keys in a row, after which a source is taken to be going in circles

    def __init__(
        self,
        func: Callable[..., Any],
        local_names: dict[str, Any],
        *,
        alias: str | None = None,
        key: str | Sequence[str] | Callable[[Any], object] | None = None,
        lease: float | timedelta | None = None,
        repeat_after: float | timedelta | None = None,
        retry_on: type[BaseException] | Sequence[type[BaseException]] = (),
        timeout: float | timedelta | None = None,
        lock: str | Sequence[str] | Callable[[Any], object] | None = None,
        scope: str | Sequence[str] | None = None,
        settings: type | None = None,
        former_key: str | Sequence[str] | None = None,
    ) -> None:
        if not callable(func):
            raise RegistrationError(
                f"a trigger must be callable, and {func!r} is not. "
                'To name one, write @app.trigger(alias="name").'
            )
        parameters, self.returns, inner, self.names = read_callable(func, local_names)
        self.func = func
        self.name = _trigger_name(alias, func, inner)
        self.inner = inner
        self.key, self.lock = self._read_fields("key", key), self._read_fields("lock", lock)
        if key is None and (lease is not None or repeat_after is not None):
            raise self._error("lease= and repeat_after= need key=, to tell its items apart")
        if key is None and (lock is not None or scope is not None):
            raise self._error("lock= and scope= need key=, to tell its items apart")
        if former_key is not None:
            self.key = self._succeeding(former_key)
        self.lease = self._duration("lease", lease) or _DEFAULT_LEASE
        self.repeat_after = self._duration("repeat_after", repeat_after)
        self.timeout = self._duration("timeout", timeout)
        self.retry_on = tuple(retry_on) if isinstance(retry_on, abc.Sequence) else (retry_on,)
        if not all(isinstance(t, type) and issubclass(t, BaseException) for t in self.retry_on):
            raise self._error("retry_on= takes an exception class, or a tuple of them")
        self.hooks: dict[str, Hook] = {}
        self.settings = Settings(self.name)
        self.poll_parameters: list[str] = []
        self.cursor: tuple[str, Shape] | None = None  # the parameter, and its value's shape
        if settings is not None:
            if not (isinstance(settings, type) and hasattr(settings, "__dataclass_fields__")):
                raise self._error(f"settings= takes a dataclass, and {settings!r} is not one")
            self.settings.add_class(settings, self.names)
        for parameter in parameters:
            self._add(parameter)
        if settings is not None and not self.settings.takers:
            raise self._error(f"no parameter takes its settings; annotate one {settings.__name__}")
        self.scope = None if scope is None else self._read_scope(scope)
        self._fields: tuple[str, ...] | None = None
        self._check_fields(self.prompt_fields)

    @property
    def prompt_fields(self) -> tuple[str, ...]:
        if self._fields is None:
            try:
                self._fields = tuple(declared_fields(item_type(self.returns, self.names)))
            except Exception:  # imported only for type checkers, or defined further down
                return ()
            self._check_fields(self._fields)
        return self._fields

    @property
    def schema(self) -> dict[str, Any]:
        schema = self.settings.schema()
        if self.key is not None:
            from .policy import DESCRIPTIONS

            about = {"type": "string", "minLength": 1, "description": DESCRIPTIONS[SCOPE_KEY]}
            schema["properties"].setdefault(SCOPE_KEY, about)
        if description := inspect.cleandoc(self.inner.__doc__ or ""):
            schema["description"] = description
        return schema

    def _add(self, parameter: inspect.Parameter) -> None:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise self._error(
                f"parameter {parameter.name!r} is {parameter.kind.description}, but settings are "
                "passed by name: no *args, **kwargs or positional-only. A decorator around the "
                "trigger needs functools.wraps"
            )
        if asks_for(Poll, parameter, self.names):
            self.poll_parameters.append(parameter.name)
        elif asks_for(Cursor, parameter, self.names):
            self.cursor = parameter.name, self._cursor_shape(parameter)
        elif asks_for(Attempt, parameter, self.names):
            raise self._error(f"parameter {parameter.name!r}: only a hook can take an Attempt")
        elif self.settings.is_taken_by(parameter, self.names):
            self.settings.takers.append(parameter.name)
        else:
            self.settings.add(parameter, self.names)

    def _cursor_shape(self, parameter: inspect.Parameter) -> Shape:
        where = f"parameter {parameter.name!r}"
        if self.key is None:
            raise self._error(f"{where}: a Cursor needs key=, since its items wait in the ledger")
        if self.cursor:
            raise self._error(f"{where}: it has a Cursor already; keep both values in that one")
        origin, arguments, _ = self.names.parts(parameter.annotation)
        if origin is not Cursor or len(arguments) != 1:
            raise self._error(f"{where}: name the type of its value, as in Cursor[datetime]")
        compiler = Compiler()
        try:
            shape = compiler.compile(arguments[0], self.names)
        except Exception as error:
            raise self._error(f"{where}: {error}") from error
        if holds_secret(shape, compiler):
            raise self._error(f"{where}: a cursor is stored and shown, so it cannot hold a secret")
        return shape

    def _read_scope(self, scope: object) -> tuple[str, ...]:
        names = (scope,) if isinstance(scope, str) else scope
        if not isinstance(names, (tuple, list)):
            raise self._error("scope= takes a setting's name, or a tuple of names")
        known = self.settings.keys
        for name in names:
            if not isinstance(name, str) or name not in known:
                raise self._error(
                    f"scope={name!r} is not one of its settings.{did_you_mean(str(name), known)} "
                    f"Settings: {', '.join(known) or 'none'}"
                )
            if self.settings.without_secrets({known[name]: ""}).get(known[name]) != "":
                raise self._error(f"scope={name!r} is a secret, and the ledger holds none")
        return tuple(known[name] for name in names)

    def _succeeding(self, former_key: object) -> Fields:
        from .keys import Successor

        names = self._read_fields("former_key", former_key)
        if not (isinstance(names, tuple) and callable(self.key)):
            raise self._error("former_key= takes names of fields, and needs a function as key=")
        return Successor(self.key, names)

    def add_hook(
        self, event: str, func: Callable[..., Any], local: dict[str, Any], when: str | None
    ) -> None:
        from .hooks import Hook

        where = f"{event} hook of trigger {self.name!r}"
        hook = Hook(where, func, local, self.settings, (self.returns, self.names), when)
        if event in self.hooks:
            raise self._error(f"it has an {event} hook already; call both from one function")
        self.hooks[event] = hook
        self._check_fields(self.prompt_fields)

    def dump(self, item: Any, fields: Mapping[Any, Any]) -> tuple[dict[str, str], dict[str, Any]]:
        """An item's texts, and the members of the `_task` pair that give it back to the hooks."""
        from .._values.restoring import hints_for

        texts = to_pairs(fields, self.prompt_fields)
        hooks = [hook.declared[0] for hook in self.hooks.values()]
        return texts, hints_for(item, fields, texts, (self.returns, self.names), hooks)

    def renewed(self, kept: Stamped) -> Stamped:
        """An item from the ledger, with the defaults of the fields that its classes have gained.
        A factory may give another value each time, so an offer must store the result."""
        from .._values.restoring import renew

        return type(kept)(*renew(kept.texts, kept.members, (self.returns, self.names)))

    @property
    def tracked(self) -> bool:
        """Whether its items carry the `_task` pair."""
        return self.key is not None or bool(self.hooks)

    def _check_fields(self, fields: tuple[str, ...]) -> None:
        for name in fields:
            if fault := key_fault(name):
                raise self._error(f"the item's field {name!r} {fault}, so rename it")
            if name == TASK_PAIR and self.tracked:
                raise self._error(f"the SDK needs the field name {name!r}, so rename it")
        for option, names in {"key": self.key, "lock": self.lock}.items():
            for name in names if isinstance(names, tuple) and fields else ():
                if name not in fields:
                    raise self._error(
                        f"{option}={name!r} is not a field of its item."
                        f"{did_you_mean(name, fields)} Fields: {', '.join(fields)}"
                    )

    def _read_fields(self, option: str, given: object) -> Fields | None:
        if given is None or callable(given):
            return given
        names = (given,) if isinstance(given, str) else given
        if isinstance(names, (tuple, list)) and names and all(isinstance(n, str) for n in names):
            return tuple(names)
        raise self._error(
            f"{option}= takes a field's name, a tuple of names, or a function of the item"
        )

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
            f"trigger name {name!r} cannot be used. Give alias= letters and digits with "
            "single hyphens and no '/': the host adds the alias of [plugins.<alias>] itself."
        )
    return name
