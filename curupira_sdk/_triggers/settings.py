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
from .._values.shapes import ABSENT, Invalid, Table, as_declared, as_given
from ..errors import RegistrationError, SerializationError, ValidationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from inspect import Parameter
    from typing import Any

    from .._values.annotations import Namespace
    from .._values.shapes import Problem, Shape

_IMMUTABLE = (str, int, float, bool, type(None), Secret)


class ParameterSpec:
    """One setting, as SDK 0.1.0 described it."""

    def __init__(self, name: str, annotation: Any, default: Any, *, required: bool) -> None:
        self.name = name
        self.annotation = annotation
        self.has_default = not required
        self.required = required
        self.default = None if default is ABSENT else default


class Settings:
    """A setting has a key in the table and a name in the code. Only an alias makes them differ.

    `cls` is the dataclass of `settings=`, and `takers` are the trigger's parameters that get it.
    """

    def __init__(self, trigger: str) -> None:
        self._trigger = trigger
        self._compiler = Compiler()
        self._defaults: dict[str, Any] = {}
        self._factories: dict[str, Callable[[], Any]] = {}
        self._fields: list[str] = []
        self._has_an_alias = False
        self.cls: type | None = None
        self.takers: list[str] = []
        self.keys: dict[str, str] = {}  # by name
        self.parameters: list[ParameterSpec] = []
        self.table = Table()

    def __contains__(self, name: object) -> bool:
        """Whether a key of this name is the trigger's own."""
        return name in self.table.shapes

    def add_class(self, cls: type, names: Namespace) -> None:
        from .._values.fields import arguments_of

        self.cls = cls
        for field in arguments_of(cls, names):
            with _Explaining(self._trigger, f"field {field.name!r} of {cls.__name__}"):
                self._add(field.name, field.evaluated(), field.names, field.default, field.factory)
            self._fields.append(field.name)

    def add(self, parameter: Parameter, names: Namespace) -> None:
        name = parameter.name
        default = ABSENT if parameter.default is parameter.empty else parameter.default
        with _Explaining(self._trigger, f"parameter {name!r}"):
            if parameter.annotation is parameter.empty and name not in CORE_KEYS:
                raise TypeError(f"it requires a type annotation, such as `{name}: str`")
            self._add(name, names.evaluate(parameter.annotation), names, default, None)

    def _add(
        self,
        name: str,
        annotation: Any,
        names: Namespace,
        default: Any,
        factory: Callable[[], Any] | None,
    ) -> None:
        key, default, factory = as_declared(name, annotation, names, default, factory)
        if key in CORE_KEYS:
            raise TypeError("it conflicts with a core key of every automation, so rename it")
        if key in self or name in self.keys:
            raise TypeError("another setting has that name, so rename one")
        if special_name(annotation) == "Any":
            raise TypeError("Any says nothing of what to write, so name a type")
        shape = self._compiler.compile(annotation, names)
        if isinstance(default, Secret) and not holds_secret(shape, self._compiler):
            raise TypeError("its default is a Secret, so annotate it as Secret")
        required = default is ABSENT and factory is None
        self.keys[name] = key
        self._has_an_alias |= key != name
        self.table.add(key, shape, required=required, default=default)
        self.parameters.append(ParameterSpec(key, annotation, default, required=required))
        if factory:
            self._factories[key] = factory
        elif default is not ABSENT:
            self._defaults[key] = default

    def is_taken_by(self, parameter: Parameter, names: Namespace) -> bool:
        """Whether a parameter asks for the dataclass, by its class or one of its bases."""
        bases = self.cls.__mro__[:-1] if self.cls else ()
        return any(asks_for(base, parameter, names) for base in bases)

    @property
    def class_keys(self) -> list[str]:
        return [self.keys[name] for name in self._fields]

    def schema(self) -> dict[str, Any]:
        definitions = self._compiler.definitions
        return self.table.schema() | ({"$defs": definitions} if definitions else {})

    def load(self, table: dict[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
        """The trigger's arguments."""
        values, problems = self.values(table)
        if not (self.cls or self._has_an_alias):
            return values, problems
        arguments = {
            name: values[key]
            for name, key in self.keys.items()
            if key in values and name not in self._fields
        }
        if self.cls and not problems:
            try:
                arguments |= dict.fromkeys(self.takers, self.instance(values))
            except Invalid as invalid:
                problems += invalid.problems
        return arguments, problems

    def values(self, table: dict[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
        """By key. New objects on every call, so that what one poll changes no other sees."""
        table = {k: v if type(v) is str else _unwrap_dates(v) for k, v in table.items()}
        policies = [name for name in table if name.startswith(POLICY_PREFIX)]
        values, problems = self.table.load(table, (*CORE_KEYS, DEFAULTS_KEY, *policies))
        for key, default in self._defaults.items():
            if key not in table:
                values[key] = default if type(default) in _IMMUTABLE else _copy(default)
        for key, new in self._factories.items():
            if key not in table:
                values[key] = as_given(new())
        if self._compiler.may_hold_secrets:
            problems += unreadable_secrets(values)
        return values, problems

    def instance(self, values: dict[str, Any]) -> Any:
        """Raises Invalid with what the dataclass's `__post_init__` refuses."""
        from .._values.records import build

        return build(self.cls, {name: values[self.keys[name]] for name in self._fields})

    def by_name(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The trigger's arguments, with the dataclass's fields beside them."""
        instance = arguments.get(self.takers[0]) if self.takers else None
        return arguments | {name: getattr(instance, name, None) for name in self._fields}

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

        lines = [f"{dotted(path)}: {text}" if path else text for path, text in problems]
        if len(lines) == 1:
            return ValidationError(f"trigger {self._trigger!r}: {lines[0]}")
        heading = f"trigger {self._trigger!r} has {len(lines)} problems:"
        return ValidationError("\n  ".join([heading, *lines]))


class _Explaining:
    """Whatever goes wrong inside is the author's mistake in one setting."""

    def __init__(self, trigger: str, setting: str) -> None:
        self._where = f"trigger {trigger!r}, {setting}"

    def __enter__(self) -> None: ...

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception):
            hint = ". Define or import it above the trigger" * isinstance(error, NameError)
            raise RegistrationError(f"{self._where}: {error}{hint}.") from error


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
