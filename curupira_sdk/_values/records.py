"""Shapes of the settings that are dataclasses, TypedDicts or NamedTuples."""

from __future__ import annotations

from .._runtime.runner import summarize
from ..errors import ValidationError
from .fields import arguments_of
from .shapes import Invalid, Shape, Table, as_given, mismatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .annotations import Namespace


def record_shape(cls: Any, names: Namespace, shape_of: Callable[[Any, Namespace], Shape]) -> Shape:
    table = Table()
    expanded = {}  # passed in, so that __post_init__ sees them too
    for field in arguments_of(cls, names):
        try:
            shape = shape_of(field.evaluated(), field.names)
        except (TypeError, NameError) as error:
            raise TypeError(f"field {field.name!r} of {cls.__name__}: {error}") from error
        table.add(field.name, shape, required=field.required, default=field.default)
        if (default := as_given(field.default)) is not field.default:
            expanded[field.name] = default

    def load(value: Any) -> Any:
        if type(value) is not dict:
            raise mismatch("a table", value)
        fields, problems = table.load(value)
        if problems:
            raise Invalid(problems)
        try:
            return as_given(cls(**(expanded | fields)))  # a default_factory may give a Path too
        except (ValueError, TypeError, AssertionError, ValidationError) as error:
            raise Invalid(summarize(error)) from None  # from __post_init__

    return Shape("a table", [dict], table.schema(), load)
