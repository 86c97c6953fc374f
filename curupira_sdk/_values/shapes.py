"""A Shape is one type of setting: its JSON Schema and its loader, side by side.

Here are the shapes of JSON's own types. `compiler` chooses the shape for an annotation.
"""

from __future__ import annotations

import sys
from types import NoneType

from .._base.codec import encode
from .._base.rules import TYPE_WORDS, did_you_mean, fits_the_host
from ..errors import SerializationError
from .dumping import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterable
    from typing import Any

    from .annotations import Namespace

    Factory = Callable[[], Any] | None
    Problem = tuple[tuple[str | int, ...], str]

ABSENT: Any = object()
KINDS: dict[type, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    list: "array",
    dict: "object",
}
_WORDS = TYPE_WORDS | {float: "a number"}  # a float setting takes an integer too


class Invalid(Exception):
    """Every problem with one value, each under its path. Values are never quoted, except
    a wrong choice: the one beside the mistake may be a secret."""

    def __init__(self, problems: str | list[Problem]) -> None:
        self.problems = [((), problems)] if isinstance(problems, str) else problems

    def under(self, step: str | int) -> list[Problem]:
        return [((step, *path), text) for path, text in self.problems]


class Shape:
    """`takes` holds the JSON types, as Python classes, that `load` can accept."""

    def __init__(
        self,
        expects: str,
        takes: Iterable[type],
        schema: dict[str, Any],
        load: Callable[[Any], Any],
    ) -> None:
        self.expects, self.takes, self.schema, self.load = expects, set(takes), schema, load


def mismatch(expects: str, value: object) -> Invalid:
    got = "null (the host sends inf and nan as null)" if value is None else _WORDS[type(value)]
    return Invalid(f"expected {expects}, got {got}.")


def array_shape(shapes: list[Shape], build: type, *, fixed: bool) -> Shape:
    """`fixed` is for a tuple with one shape for each place."""
    schema: dict[str, Any] = {"type": "array", "items": shapes[0].schema}
    expects = f"an array of {len(shapes)} items" if fixed else "an array"
    if fixed:
        prefix = [shape.schema for shape in shapes]
        schema |= {"prefixItems": prefix, "items": False, "minItems": len(shapes)}

    def load(value: Any) -> Any:
        if type(value) is not list:
            raise mismatch(expects, value)
        if fixed and len(value) != len(shapes):
            raise Invalid(f"expected {expects}, got {len(value)}.")
        loaded, problems = [], []
        for index, part in enumerate(value):
            try:
                loaded.append(shapes[index if fixed else 0].load(part))
            except Invalid as invalid:
                problems += invalid.under(index)
        if problems:
            raise Invalid(problems)
        return loaded if build is list else build(loaded)

    return Shape(expects, [list], schema, load)


def mapping_shape(keys: Shape, values: Shape) -> Shape:
    if keys.takes != {str} or "writeOnly" in keys.schema:
        raise TypeError("the keys of a TOML table are strings, so write dict[str, ...]")
    schema = {"type": "object", "additionalProperties": values.schema}
    if keys.schema != {"type": "string"}:
        schema["propertyNames"] = keys.schema

    def load(value: Any) -> Any:
        if type(value) is not dict:
            raise mismatch("a table", value)
        loaded, problems = {}, []
        for name, part in value.items():
            try:
                loaded[keys.load(name)] = values.load(part)
            except Invalid as invalid:
                problems += invalid.under(name)
        if problems:
            raise Invalid(problems)
        return loaded

    return Shape("a table", [dict], schema, load)


ANYTHING = Shape("any value", KINDS, {}, plain)  # plain() copies, so no poll sees another's edits


def scalar_shape(
    kind: type, takes: tuple[type, ...], convert: Callable[[Any], Any] | None = None, **more: Any
) -> Shape:
    def load(value: Any) -> Any:
        if type(value) not in takes:
            raise mismatch(_WORDS[kind], value)
        return convert(value) if convert else value

    return Shape(_WORDS[kind], takes, {"type": KINDS[kind], **more}, load)


def choice_shape(members: Iterable[Any]) -> Shape:
    choices = [(plain(member), member) for member in members]
    values = [value for value, _ in choices]
    takes = {type(value) for value in values}
    if not values or takes & {list, dict}:
        raise TypeError("the choices must be strings, numbers or booleans")
    expects = "one of " + ", ".join(map(encode, values))

    def load(value: Any) -> Any:
        for allowed, member in choices:
            if value == allowed and (type(value) is bool) == (type(allowed) is bool):
                return member
        if type(value) is not str:
            raise mismatch(expects, value)
        hint = did_you_mean(value, [choice for choice in values if type(choice) is str])
        raise Invalid(f"expected {expects}, got {encode(value)}.{hint}")

    kind = {"type": KINDS[next(iter(takes))]} if len(takes) == 1 else {}
    return Shape(
        expects, takes | ({int} if float in takes else set()), kind | {"enum": values}, load
    )


def union_shape(members: list[Shape]) -> Shape:
    given = [member for member in members if member.takes != {NoneType}]
    expects = " or ".join(dict.fromkeys(member.expects for member in given))
    schema = given[0].schema if len(given) == 1 else {"anyOf": [part.schema for part in given]}
    if len(given) < len(members):
        schema = {"anyOf": [schema, {"type": "null"}]}
    tag, tagged = _tags([member for member in members if dict in member.takes])

    def load(value: Any) -> Any:
        if type(value) is dict and tag and value.get(tag) not in list(tagged):
            raise _untagged(tag, tagged, value)
        failures = []
        for member in [tagged[value[tag]]] if type(value) is dict and tag else members:
            if type(value) in member.takes:
                try:
                    return member.load(value)
                except Invalid as invalid:
                    failures.append(invalid)
        if not failures:
            raise mismatch(expects, value)
        raise min(failures, key=lambda failure: len(failure.problems))  # the nearest miss

    return Shape(expects, {kind for member in members for kind in member.takes}, schema, load)


def _tags(tables: list[Shape]) -> tuple[str, dict[str, Shape]]:
    """A key that each of several tables requires, and whose text says which one is meant."""
    for key in tables[0].schema.get("required", ()) if len(tables) > 1 else ():
        choices: list[list[Any]] = [
            table.schema.get("properties", {}).get(key, {}).get("enum", [None])
            if key in table.schema.get("required", ())
            else [None]
            for table in tables
        ]
        pairs = [(text, one) for one, texts in zip(tables, choices, strict=True) for text in texts]
        if all(type(text) is str for text, _ in pairs) and len(dict(pairs)) == len(pairs):
            return key, dict(pairs)
    return "", {}


def _untagged(tag: str, choices: Iterable[str], table: dict[str, Any]) -> Invalid:
    only_the_tag = Table()
    only_the_tag.add(tag, choice_shape(choices), required=True)
    return Invalid(only_the_tag.load(table, ignore=table)[1])


class Table:
    """Named fields: a trigger's settings, or those of a class inside them."""

    def __init__(self) -> None:
        self.shapes: dict[str, Shape] = {}
        self.required: list[str] = []
        self.defaults: dict[str, Any] = {}  # as JSON, and only those that survive the trip

    def add(self, name: str, shape: Shape, *, required: bool, default: Any = ABSENT) -> None:
        self.shapes[name] = shape
        if required:
            self.required.append(name)
        elif default is not ABSENT and (written := _as_written(shape, default)) is not ABSENT:
            self.defaults[name] = written

    def schema(self) -> dict[str, Any]:
        properties = {
            name: shape.schema | ({"default": self.defaults[name]} if name in self.defaults else {})
            for name, shape in self.shapes.items()
        }
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return schema | ({"required": list(self.required)} if self.required else {})

    def load(
        self, table: dict[str, Any], ignore: Container[str] = ()
    ) -> tuple[dict[str, Any], list[Problem]]:
        loaded = {}
        problems: list[Problem] = []
        for name, value in table.items():
            if shape := self.shapes.get(name):
                try:
                    loaded[name] = shape.load(value)
                except Invalid as invalid:
                    problems += invalid.under(name)
            elif name not in ignore:
                known = f" Known keys: {', '.join(self.shapes) or 'none'}."
                hint = did_you_mean(name, self.shapes) or known
                problems.append(((name,), f"unknown key.{hint}"))
        for name in self.required:
            if name not in table:
                problems.append(((name,), f"is required; expected {self.shapes[name].expects}."))
        return loaded, problems


def as_declared(
    name: str, annotation: Any, names: Namespace, default: Any, factory: Factory
) -> tuple[str, Any, Factory]:
    """A setting's key, default and factory, with what a pydantic `Field` in its `Annotated` says
    of them. A default after `=` wins."""
    key, info = name, getattr(sys.modules.get("pydantic.fields"), "FieldInfo", None)
    if info is None:
        return key, default, factory
    if isinstance(default, info):
        raise TypeError(f"write `{name}: Annotated[T, Field(...)] = default`")
    has_its_own = default is not ABSENT or factory is not None
    for field in (note for note in names.parts(annotation)[2] if isinstance(note, info)):
        key = field.validation_alias or field.alias or key
        if not isinstance(key, str):
            raise TypeError("a setting has one key, so its alias must be a string")
        if has_its_own or field.is_required():
            continue
        if getattr(field, "default_factory_takes_validated_data", False):
            raise TypeError("its default_factory must take no argument")
        factory = field.default_factory
        default = ABSENT if factory else field.default
    return key, default, factory


def _as_written(shape: Shape, default: Any) -> Any:
    """A default as JSON, if the host would hand it back as the same value. That leaves out
    secrets, `inf`, and the `None` of `label: str = None`."""
    try:
        written = plain(default)
        return written if shape.load(_through_host(written)) == as_given(default) else ABSENT
    except (Invalid, SerializationError):
        return ABSENT


def as_given(value: Any) -> Any:
    """A value as the author's code gets it: with the `~` of each Path in it expanded."""
    if value is None or isinstance(value, (str, int, float)) or "pathlib" not in sys.modules:
        return value
    from .home import expand_all

    return expand_all(value)


def _through_host(value: Any) -> Any:
    if type(value) is list:
        return [_through_host(part) for part in value]
    if type(value) is dict:
        return {name: _through_host(part) for name, part in value.items()}
    return None if type(value) is int and not fits_the_host(value) else value
