"""Shapes of the settings that are dataclasses, TypedDicts or NamedTuples."""

from __future__ import annotations

from copy import deepcopy
from functools import partial

from .._runtime.runner import summarize
from ..errors import ValidationError
from .fields import arguments_of
from .shapes import ABSENT, Invalid, Shape, Table, as_declared, as_given, mismatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .annotations import Namespace


def record_shape(cls: Any, names: Namespace, shape_of: Callable[[Any, Namespace], Shape]) -> Shape:
    table = Table()
    named: dict[str, str] = {}  # by key
    supplied: dict[str, Callable[[], Any]] = {}  # the defaults that the class would not give
    for field in arguments_of(cls, names):
        try:
            annotation = field.evaluated()
            key, default, factory = as_declared(
                field.name, annotation, field.names, field.default, field.factory
            )
            if key in named:
                raise TypeError(f"another field has the key {key!r}")
            shape = shape_of(annotation, field.names)
        except (TypeError, NameError) as error:
            raise TypeError(f"field {field.name!r} of {cls.__name__}: {error}") from error
        required = field.required and default is ABSENT and factory is None
        table.add(key, shape, required=required, default=default)
        named[key] = field.name
        if factory and factory is not field.factory:
            supplied[key] = factory
        elif (given := as_given(default)) is not field.default:  # __post_init__ sees `~` expanded
            supplied[key] = partial(deepcopy, given)

    def load(value: Any) -> Any:
        if type(value) is not dict:
            raise mismatch("a table", value)
        fields, problems = table.load(value)
        if problems:
            raise Invalid(problems)
        fields |= {key: new() for key, new in supplied.items() if key not in fields}
        return build(cls, {named[key]: part for key, part in fields.items()})

    return Shape("a table", [dict], table.schema(), load)


def build(cls: Any, fields: dict[str, Any]) -> Any:
    try:
        return as_given(cls(**fields))  # a default_factory may give a Path too
    except (ValueError, TypeError, AssertionError, ValidationError) as error:
        raise Invalid(summarize(error)) from None  # from __post_init__
