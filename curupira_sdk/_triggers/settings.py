"""A trigger's parameters as settings: their schema, and an automation's table as arguments."""

from __future__ import annotations

import os
import sys

from .._base.redaction import remember
from .._base.rules import CORE_KEYS, DEFAULTS_KEY, POLICY_PREFIX, TOML_DATE
from .._values.annotations import is_model, item_type, special_name
from .._values.compiler import Compiler
from .._values.dumping import plain
from .._values.secret import Secret
from .._values.shapes import ABSENT, Table, as_given
from ..errors import RegistrationError, SerializationError, ValidationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from inspect import Parameter
    from typing import Any

    from .._values.annotations import Namespace
    from .._values.shapes import Problem, Shape

_IMMUTABLE = (str, int, float, bool, type(None), Secret)


class ParameterSpec:
    """One setting, as SDK 0.1.0 described it."""

    def __init__(self, name: str, annotation: Any, default: Any) -> None:
        self.name = name
        self.annotation = annotation
        self.has_default = default is not ABSENT
        self.required = not self.has_default
        self.default = default if self.has_default else None


class Settings:
    def __init__(self, trigger: str) -> None:
        self._trigger = trigger
        self._compiler = Compiler()
        self._defaults: dict[str, Any] = {}
        self.parameters: list[ParameterSpec] = []
        self.table = Table()

    def __contains__(self, name: object) -> bool:
        """Whether a key of this name is the trigger's own."""
        return name in self.table.shapes

    def add(self, parameter: Parameter, names: Namespace) -> None:
        name = parameter.name
        default = ABSENT if parameter.default is parameter.empty else parameter.default
        try:
            if name in CORE_KEYS:
                raise TypeError("it conflicts with a core key of every automation, so rename it")
            if parameter.annotation is parameter.empty:
                raise TypeError(f"it requires a type annotation, such as `{name}: str`")
            if type(default).__name__ == "FieldInfo":
                raise TypeError(f"write `{name}: Annotated[T, Field(...)] = default`")
            annotation = names.evaluate(parameter.annotation)
            if special_name(annotation) == "Any":
                raise TypeError("Any says nothing of what to write, so name a type")
            shape = self._compiler.compile(annotation, names)
            if isinstance(default, Secret) and not holds_secret(shape, self._compiler):
                raise TypeError("its default is a Secret, so annotate it as Secret")
        except Exception as error:
            hint = ". Define or import it above the trigger" * isinstance(error, NameError)
            raise RegistrationError(
                f"trigger {self._trigger!r}, parameter {name!r}: {error}{hint}."
            ) from error
        self.table.add(name, shape, required=default is ABSENT, default=default)
        self.parameters.append(ParameterSpec(name, annotation, default))
        if default is not ABSENT:
            self._defaults[name] = default

    def schema(self) -> dict[str, Any]:
        definitions = self._compiler.definitions
        return self.table.schema() | ({"$defs": definitions} if definitions else {})

    def load(self, table: dict[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
        """New objects on every call, so that what one poll changes no other sees."""
        table = {k: v if type(v) is str else _unwrap_dates(v) for k, v in table.items()}
        policies = [name for name in table if name.startswith(POLICY_PREFIX)]
        arguments, problems = self.table.load(table, (*CORE_KEYS, DEFAULTS_KEY, *policies))
        for name, default in self._defaults.items():
            if name not in table:
                arguments[name] = default if type(default) in _IMMUTABLE else _copy(default)
        if self._compiler.may_hold_secrets:
            problems += unreadable_secrets(arguments)
        return arguments, problems

    def without_secrets(self, table: dict[str, Any]) -> dict[str, Any]:
        """The settings that a table writes, with nothing secret at any depth."""
        written = {name: value for name, value in table.items() if name in self}
        if not self._compiler.may_hold_secrets:
            return written
        from .._base.schemas import replace_secrets

        return dict(replace_secrets(self.schema(), written, lambda *_: None))

    def written(self, table: dict[str, Any]) -> dict[str, Any]:
        """The same, less the defaults that `validate` added."""
        added = table.get(DEFAULTS_KEY)
        added = added if type(added) is list else ()
        return {k: v for k, v in self.without_secrets(table).items() if k not in added}

    def with_defaults(self, table: dict[str, Any], *, marked: bool) -> dict[str, Any]:
        """The host polls with this, so what the user wrote goes back untouched."""
        added = {name: value for name, value in self.table.defaults.items() if name not in table}
        mark = {DEFAULTS_KEY: sorted(added)} if marked and added else {}
        return table | added | (mark if DEFAULTS_KEY not in self.table.shapes else {})

    def meaning(self, written: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """The arguments that these settings give, as JSON, so that their spelling is gone; and
        whether one is a path that depends on the working folder."""
        arguments = self.table.load({k: _unwrap_dates(v) for k, v in written.items()}, written)[0]
        meaning = self.table.defaults | written
        for name, value in arguments.items():
            try:  # noqa: SIM105
                meaning[name] = plain(value)
            except (SerializationError, ValueError):
                pass  # as written, then
        return meaning, any(map(_is_relative, (self._defaults | arguments).values()))

    def refusal(self, problems: Iterable[Problem]) -> ValidationError:
        from .._base.words import dotted

        lines = [f"{dotted(path)}: {text}" for path, text in problems]
        if len(lines) == 1:
            return ValidationError(f"trigger {self._trigger!r}: {lines[0]}")
        heading = f"trigger {self._trigger!r} has {len(lines)} problems:"
        return ValidationError("\n  ".join([heading, *lines]))


def asks_for(cls: type, parameter: Parameter, names: Namespace) -> bool:
    """Whether a parameter is one that the SDK fills in, and so no setting."""
    try:
        return item_type(parameter.annotation, names, unpack=False) is cls
    except Exception:
        return False  # as a setting it gets the error that says why


def holds_secret(shape: Shape, compiler: Compiler) -> bool:
    """Whether the value itself may be a secret."""
    if not compiler.may_hold_secrets:
        return False
    from .._base.schemas import schemas_at

    schema = shape.schema | {"$defs": compiler.definitions}
    return any(one.get("writeOnly") is True for one in schemas_at(schema, ()))


def unreadable_secrets(arguments: dict[str, Any]) -> list[Problem]:
    """Read every secret now, so that a missing variable is named and each value is hidden."""
    problems: list[Problem] = []
    for name, value in arguments.items():
        for secret in _secrets_in(value):
            try:
                remember(secret.get_secret_value())
            except ValidationError as error:
                problems.append(((name,), str(error)))
    return problems


def _secrets_in(value: Any) -> Iterator[Any]:
    if hasattr(value, "get_secret_value"):
        yield value
        return
    if isinstance(value, dict):
        value = list(value.values())
    elif is_model(type(value)):
        value = list(vars(value).values())
    elif hasattr(type(value), "__dataclass_fields__"):
        value = [getattr(value, f.name, None) for f in sys.modules["dataclasses"].fields(value)]
    if isinstance(value, (list, tuple, set, frozenset)):
        for part in value:
            yield from _secrets_in(part)


def _is_relative(value: Any) -> bool:
    if isinstance(value, (list, tuple, set, frozenset)):
        return any(map(_is_relative, value))
    is_path = isinstance(value, os.PathLike) or (type(value) is str and os.path.isfile(value))
    return is_path and not os.path.isabs(os.path.expanduser(value))


def _unwrap_dates(value: Any) -> Any:
    if type(value) is list:
        return [_unwrap_dates(part) for part in value]
    if type(value) is not dict:
        return value
    if len(value) == 1 and type(value.get(TOML_DATE)) is str:
        return value[TOML_DATE]
    return {name: _unwrap_dates(part) for name, part in value.items()}


def _copy(default: Any) -> Any:
    from copy import deepcopy

    if type(default) is object:  # a sentinel must stay itself
        return default
    return as_given(deepcopy(default))
