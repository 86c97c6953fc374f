"""From an annotation to its Shape. A rarer type's module is imported when it is met."""

from __future__ import annotations

from collections import abc
from enum import Enum
from functools import partial
from types import NoneType, UnionType

from .annotations import ARRAYS, is_alias, is_pydantic_type, record_fields, special_name
from .secret import Secret
from .shapes import (
    ANYTHING,
    KINDS,
    Shape,
    array_shape,
    choice_shape,
    mapping_shape,
    mismatch,
    scalar_shape,
    union_shape,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from .annotations import Namespace


class Compiler:
    """Compiles the annotations of one schema, and gathers its `$defs`."""

    def __init__(self) -> None:
        self.definitions: dict[str, Any] = {}
        self.may_hold_secrets = False
        self._in_progress: dict[Any, Callable[[], Shape]] = {}

    def compile(self, annotation: Any, names: Namespace) -> Shape:
        """Raises TypeError for what is unsupported, or whatever evaluating it raises."""
        annotation = names.evaluate(annotation)
        if is_alias(annotation):
            build = partial(self.compile, names.aliased(annotation), names)
            return self._named(annotation, KINDS, build)
        origin, arguments, metadata = names.parts(annotation)
        if not metadata:
            return self._bare(origin, arguments, names)
        from . import constraints

        notes = constraints.flatten(metadata)
        if constraints.need_pydantic(notes):
            return constraints.described(self._pydantic(annotation), notes)
        shape = constraints.constrained(self._bare(origin, arguments, names), notes)
        return constraints.described(shape, notes)

    def _bare(self, origin: Any, arguments: tuple[Any, ...], names: Namespace) -> Shape:
        if origin in (str, int, bool, NoneType):
            return scalar_shape(origin, (origin,))
        if origin is float:
            return scalar_shape(float, (float, int), float)
        if origin is UnionType:
            return union_shape([self.compile(member, names) for member in arguments])
        if origin in ARRAYS:
            return self._array(origin, arguments, names)
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            if len(arguments) != 2:
                raise TypeError("dict needs the types of its keys and values, as in dict[str, int]")
            return mapping_shape(*(self.compile(part, names) for part in arguments))
        if origin is Secret:
            self.may_hold_secrets = True
            return scalar_shape(str, (str,), Secret, writeOnly=True)
        if special_name(origin) == "Literal":
            return choice_shape(arguments)
        if special_name(origin) == "Any":
            return ANYTHING
        if isinstance(origin, type) and issubclass(origin, Enum):
            return choice_shape(origin)
        return self._class(origin, names)

    def _array(self, origin: Any, arguments: tuple[Any, ...], names: Namespace) -> Shape:
        if not arguments:
            raise TypeError(f"{origin.__name__} needs the type of its items, as in list[str]")
        build = ARRAYS[origin]
        fixed = origin is tuple and arguments[-1] is not Ellipsis
        shapes = [self.compile(part, names) for part in (arguments if fixed else arguments[:1])]
        if build in (set, frozenset) and names.parts(arguments[0])[0].__hash__ is None:
            raise TypeError("the items of a set must be hashable")
        return array_shape(shapes, build, fixed=fixed)

    def _class(self, cls: Any, names: Namespace) -> Shape:
        if is_pydantic_type(cls):
            return self._pydantic(cls)
        if record_fields(cls) is not None:
            from .records import record_shape

            return self._named(cls, [dict, list], partial(record_shape, cls, names, self.compile))
        from .text_types import text_shape

        if shape := text_shape(cls):
            return shape
        raise TypeError(
            f"{getattr(cls, '__name__', cls)} is not a supported type. Use a scalar, Literal, "
            "Enum, date or time, Path, UUID, Decimal, container, dataclass, TypedDict or "
            "pydantic model"
        )

    def _pydantic(self, annotation: Any) -> Shape:
        from .models import pydantic_shape

        self.may_hold_secrets = True
        return pydantic_shape(annotation, self.definitions)

    def _named(self, named: Any, takes: Iterable[type], build: Callable[[], Shape]) -> Shape:
        """A type that mentions itself goes into `$defs`; any other is written in place."""
        if named in self._in_progress:
            return self._in_progress[named]()
        reference: dict[str, Any] = {}
        built: list[Shape] = []

        def load(value: Any) -> Any:
            if not built:  # a default is being tried while the type is still compiling
                raise mismatch("a table", value)
            return built[0].load(value)

        def refer() -> Shape:
            if not reference:
                name = named.__name__
                while name in self.definitions:
                    name += "_"
                self.definitions[name] = None
                reference["$ref"] = f"#/$defs/{name}"
            return Shape("a table", takes, reference, load)

        self._in_progress[named] = refer
        try:
            built.append(shape := build())
        finally:
            del self._in_progress[named]
        if not reference:
            return shape
        self.definitions[reference["$ref"].rpartition("/")[2]] = shape.schema
        return Shape(shape.expects, shape.takes, reference, shape.load)
