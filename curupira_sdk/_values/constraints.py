"""`Annotated`: descriptions, and the constraints of annotated-types and pydantic's `Field`.

They are read by attribute name, so neither library is imported.
"""

from __future__ import annotations

import operator
import re
import sys

from .._base.rules import is_finite
from .shapes import Invalid, Shape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    # Takes the value as written and as loaded; returns what was expected if it falls short.
    Check = Callable[[Any, Any], str | None]

_BOUNDS = {
    "gt": ("exclusiveMinimum", "more than", operator.gt),
    "ge": ("minimum", "at least", operator.ge),
    "lt": ("exclusiveMaximum", "less than", operator.lt),
    "le": ("maximum", "at most", operator.le),
    "multiple_of": ("multipleOf", "a multiple of", lambda value, step: value % step == 0),
}
_LENGTHS = {
    "min_length": ("min", "at least", operator.ge),
    "max_length": ("max", "at most", operator.le),
}
_COUNTED: dict[type, tuple[str, str]] = {
    str: ("Length", "character"),
    list: ("Items", "item"),
    dict: ("Properties", "key"),
}
_ONLY_PYDANTIC = ("strip_whitespace", "to_upper", "to_lower", "max_digits", "decimal_places")


def flatten(metadata: Iterable[Any]) -> list[Any]:
    """The notes of an `Annotated`, with those that a pydantic `Field` holds."""
    notes = []
    for note in metadata:
        notes.append(note)
        if _is_instance(note, "pydantic.fields", "FieldInfo"):
            notes += note.metadata
    return notes


def need_pydantic(notes: list[Any]) -> bool:
    return "pydantic" in sys.modules and any(
        hasattr(note, "__get_pydantic_core_schema__")
        or any(getattr(note, name, None) for name in (*_ONLY_PYDANTIC, "discriminator"))
        for note in notes
    )


def described(shape: Shape, notes: list[Any]) -> Shape:
    schema = dict(shape.schema)
    for note in notes:
        text = getattr(note, "description", None) or getattr(note, "documentation", note)
        if isinstance(text, str):
            schema["description"] = text
    return Shape(shape.expects, shape.takes, schema, shape.load)


def constrained(shape: Shape, notes: list[Any]) -> Shape:
    schema = dict(shape.schema)
    checks = [check for note in notes for check in _checks(note, shape, schema)]

    def load(value: Any) -> Any:
        loaded = shape.load(value)
        if value is not None and (unmet := [w for check in checks if (w := check(value, loaded))]):
            raise Invalid(f"expected {' and '.join(unmet)}.")
        return loaded

    return Shape(shape.expects, shape.takes, schema, load)


def _checks(note: Any, shape: Shape, schema: dict[str, Any]) -> Iterator[Check]:
    """The checks that one note asks for. Their keywords go into `schema`."""
    for name in _BOUNDS:
        if (limit := getattr(note, name, None)) is not None:
            yield _bound(name, limit, shape, schema)
    for name in _LENGTHS:
        if (limit := getattr(note, name, None)) is not None:
            yield _length(name, limit, shape, schema)
    if pattern := getattr(note, "pattern", None):
        regex = re.compile(pattern)
        _keep(schema, "pattern", regex.pattern)
        wanted = f"text that matches {regex.pattern}"
        yield lambda value, _: wanted if type(value) is str and not regex.search(value) else None
    if _is_instance(note, "annotated_types", "Predicate"):
        passes = f"a value that passes {getattr(note.func, '__name__', 'its check')}"
        yield lambda _, loaded: None if note.func(loaded) else passes


def _bound(name: str, limit: Any, shape: Shape, schema: dict[str, Any]) -> Check:
    keyword, words, holds = _BOUNDS[name]
    number = float(limit) if _is_decimal(limit) else _in_seconds(limit)
    if isinstance(number, (int, float)):
        if not shape.takes & {int, float}:
            raise TypeError(f"{name}={limit} limits a number, and this is {shape.expects}")
        if name == "multiple_of" and not number:
            raise TypeError("nothing is a multiple of 0")
        if is_finite(number):
            _keep(schema, keyword, number)

    def check(_: Any, loaded: Any) -> str | None:
        if isinstance(loaded, (bool, str, list, dict)):  # another member of a union
            return None
        pair = [_in_seconds(loaded), _in_seconds(limit)]
        if name == "multiple_of" or any(map(_is_decimal, pair)):
            pair = [_exact(one) for one in pair]
        try:
            return None if holds(*pair) else f"{words} {limit}"
        except TypeError:  # a time with a zone against one without
            return f"a value that can be compared with {limit}"

    return check


def _in_seconds(value: Any) -> Any:
    return value.total_seconds() if hasattr(value, "total_seconds") else value


def _exact(value: Any) -> Any:
    """A number as its author wrote it: 0.01 is a hundredth, not the float nearest to that."""
    if not isinstance(value, float) and not _is_decimal(value):
        return value
    from decimal import Decimal
    from fractions import Fraction

    written = Decimal(str(value))
    return Fraction(written) if written.is_finite() else float(written)


def _is_decimal(value: Any) -> bool:
    return _is_instance(value, "decimal", "Decimal")


def _is_instance(value: Any, module: str, cls: str) -> bool:
    """Nothing can be of a class whose module has not been imported."""
    return isinstance(value, getattr(sys.modules.get(module), cls, ()))


def _length(name: str, limit: int, shape: Shape, schema: dict[str, Any]) -> Check:
    prefix, words, holds = _LENGTHS[name]
    if not (kinds := [kind for kind in _COUNTED if kind in shape.takes]):
        raise TypeError(f"{name}={limit} limits a length, and this is {shape.expects}")
    for kind in kinds:
        _keep(schema, prefix + _COUNTED[kind][0], limit)

    def check(value: Any, _: Any) -> str | None:
        if type(value) not in _COUNTED or holds(len(value), limit):
            return None
        return f"{words} {limit} {_COUNTED[type(value)][1]}{'' if limit == 1 else 's'}"

    return check


def _keep(schema: dict[str, Any], keyword: str, value: Any) -> None:
    """Add a keyword without losing one of the same name."""
    if schema.setdefault(keyword, value) != value:
        schema["allOf"] = [*schema.get("allOf", ()), {keyword: value}]
