"""`Annotated`: descriptions, and the constraints of annotated-types and pydantic's `Field`.

They are read by attribute name, so neither library is imported.
"""

from __future__ import annotations

import operator
import re
import sys

from .shapes import Invalid, Shape

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from .annotations import Namespace
    from .shapes import Compiler

    # Takes the value as written and as loaded; returns what was expected if it falls short.
    Check = Callable[[Any, Any], str | None]

_BOUNDS = {
    "gt": ("exclusiveMinimum", "more than", operator.gt),
    "ge": ("minimum", "at least", operator.ge),
    "lt": ("exclusiveMaximum", "less than", operator.lt),
    "le": ("maximum", "at most", operator.le),
    "multiple_of": ("multipleOf", "a multiple of", lambda value, step: (value / step) % 1 == 0),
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


def annotated_shape(
    compiler: Compiler, annotation: Any, metadata: Iterable[Any], names: Namespace
) -> Shape:
    notes = list(_flatten(metadata))
    checks: list[Check] = []
    if any(map(_needs_pydantic, notes)) and "pydantic" in sys.modules:
        from .records import pydantic_shape

        inner = pydantic_shape(compiler, annotation)
        schema = dict(inner.schema)
    else:
        inner = compiler.bare(*names.parts(annotation)[:2], names)
        schema = dict(inner.schema)
        checks = [check for note in notes for check in _checks(note, inner, schema)]
    for note in notes:
        text = getattr(note, "description", None) or getattr(note, "documentation", note)
        if isinstance(text, str):
            schema["description"] = text

    def load(value: Any) -> Any:
        loaded = inner.load(value)
        if value is not None and (unmet := [w for check in checks if (w := check(value, loaded))]):
            raise Invalid(f"expected {' and '.join(unmet)}.")
        return loaded

    return Shape(inner.expects, inner.takes, schema, load)


def _flatten(metadata: Iterable[Any]) -> Iterator[Any]:
    for note in metadata:
        yield note
        if type(note).__name__ == "FieldInfo":
            yield from note.metadata


def _needs_pydantic(note: Any) -> bool:
    return hasattr(note, "__get_pydantic_core_schema__") or any(
        getattr(note, name, None) for name in (*_ONLY_PYDANTIC, "discriminator")
    )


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
    if type(note).__name__ == "Predicate":
        passes = f"a value that passes {getattr(note.func, '__name__', 'its check')}"
        yield lambda _, loaded: None if note.func(loaded) else passes


def _bound(name: str, limit: Any, shape: Shape, schema: dict[str, Any]) -> Check:
    keyword, words, holds = _BOUNDS[name]
    number = _comparable(limit)
    if isinstance(number, (int, float)):
        if not shape.takes & {int, float}:
            raise TypeError(f"{name}={limit} limits a number, and this is {shape.expects}")
        if number - number == 0:
            _keep(schema, keyword, number)

    def check(_: Any, loaded: Any) -> str | None:
        if isinstance(loaded, (bool, str, list, dict)):  # another member of a union
            return None
        try:
            return None if holds(_comparable(loaded), number) else f"{words} {limit}"
        except TypeError:  # a time with a zone against one without
            return f"a value that can be compared with {limit}"

    return check


def _comparable(value: Any) -> Any:
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    return float(value) if type(value).__name__ == "Decimal" else value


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
