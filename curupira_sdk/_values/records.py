"""Shapes of named types: dataclasses, TypedDicts, NamedTuples, aliases and pydantic's."""

from __future__ import annotations

import sys

from .._base.codec import encode
from .._base.rules import did_you_mean
from .._runtime.runner import summarize
from ..errors import ValidationError
from .annotations import is_model, own_annotations, record_fields, special_name
from .shapes import ABSENT, KINDS, Invalid, Shape, Table, mismatch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .annotations import Namespace
    from .shapes import Compiler


def class_shape(compiler: Compiler, cls: Any, names: Namespace) -> Shape:
    if hasattr(cls, "__get_pydantic_core_schema__") or hasattr(cls, "__pydantic_core_schema__"):
        return pydantic_shape(compiler, cls)
    if record_fields(cls) is not None:
        return _recursive(compiler, cls, [dict, list], lambda: _record(compiler, cls, names))
    from .text_types import text_shape

    if shape := text_shape(cls, restoring=compiler.restoring):
        return shape
    raise TypeError(
        f"{getattr(cls, '__name__', cls)} is not a supported type. Use a scalar, Literal, Enum, "
        "date or time, Path, UUID, Decimal, container, dataclass, TypedDict or pydantic model"
    )


def alias_shape(compiler: Compiler, alias: Any, names: Namespace) -> Shape:
    return _recursive(
        compiler, alias, list(KINDS), lambda: compiler.compile(alias.__value__, names)
    )


def _recursive(
    compiler: Compiler, named: Any, takes: list[type], build: Callable[[], Shape]
) -> Shape:
    """A type that mentions itself goes into `$defs`; any other is written in place."""
    if named in compiler.in_progress:
        return compiler.in_progress[named]()
    reference: dict[str, Any] = {}
    built: list[Shape] = []

    def load(value: Any) -> Any:
        if not built:  # a default is being tried while the type is still compiling
            raise mismatch("a table", value)
        return built[0].load(value)

    def refer() -> Shape:
        if not reference:
            name = named.__name__
            while name in compiler.definitions:
                name += "_"
            compiler.definitions[name] = None
            reference["$ref"] = f"#/$defs/{name}"
        return Shape("a table", takes, reference, load)

    compiler.in_progress[named] = refer
    try:
        built.append(shape := build())
    finally:
        del compiler.in_progress[named]
    if not reference:
        return shape
    compiler.definitions[reference["$ref"].rpartition("/")[2]] = shape.schema
    return Shape(shape.expects, shape.takes, reference, shape.load)


def _record(compiler: Compiler, cls: Any, names: Namespace) -> Shape:
    table = Table()
    for name, required, default in _fields(cls, compiler.restoring):
        owner = next((base for base in cls.__mro__ if name in own_annotations(base)), cls)
        annotation = own_annotations(owner).get(name)
        inside = names.inside(owner, getattr(annotation, "__forward_module__", None) or "")
        try:
            if not compiler.restoring:
                annotation = inside.evaluate(annotation)
                required = _marked_required(annotation, required)
                if type(annotation).__name__ == "InitVar":
                    annotation = annotation.type
            table.add(
                name, compiler.compile(annotation, inside), required=required, default=default
            )
        except (TypeError, NameError) as error:
            raise TypeError(f"field {name!r} of {cls.__name__}: {error}") from error
    if compiler.restoring:
        return Shape("a table", [dict, list], {}, lambda value: _restore(cls, table, value))

    def load(value: Any) -> Any:
        if type(value) is not dict:
            raise mismatch("a table", value)
        fields, problems = table.load(value)
        if problems:
            raise Invalid(problems)
        try:
            return cls(**fields)
        except (ValueError, TypeError, AssertionError, ValidationError) as error:
            raise Invalid(summarize(error)) from None  # from __post_init__

    return Shape("a table", [dict], table.schema(), load)


def _fields(cls: Any, restoring: bool) -> Iterator[tuple[str, bool, Any]]:
    """Each field's name, whether it is required, and its default."""
    fields = record_fields(cls) or []
    if restoring:
        yield from ((name, False, ABSENT) for name in fields)
    elif hasattr(cls, "__dataclass_fields__"):
        missing = sys.modules["dataclasses"].MISSING
        for name, field in cls.__dataclass_fields__.items():
            if field.init and (name in fields or "InitVar" in str(field.type)):
                required = field.default is missing and field.default_factory is missing
                yield name, required, ABSENT if field.default is missing else field.default
    elif hasattr(cls, "__required_keys__"):
        yield from ((name, name in cls.__required_keys__, ABSENT) for name in fields)
    else:
        defaults = cls._field_defaults
        yield from ((name, name not in defaults, defaults.get(name, ABSENT)) for name in fields)


def _marked_required(annotation: Any, otherwise: bool) -> bool:
    """Under postponed annotations, a TypedDict cannot see its own `NotRequired`."""
    while (origin := getattr(annotation, "__origin__", None)) is not None:
        if special_name(origin) in ("Required", "NotRequired"):
            return special_name(origin) == "Required"
        if hasattr(annotation, "__metadata__"):
            annotation = origin
        elif special_name(origin) == "ReadOnly":
            annotation = annotation.__args__[0]
        else:
            break
    return otherwise


def _restore(cls: Any, table: Table, value: Any) -> Any:
    """Rebuild an item. Python does not hold authors to their annotations, so neither do we."""
    if type(value) is list and issubclass(cls, tuple):
        value = dict(zip(table.shapes, value, strict=False))
    if type(value) is not dict:
        raise mismatch("a table", value)
    fields = dict(value)
    for name in table.shapes.keys() & fields.keys():
        try:  # noqa: SIM105
            fields[name] = table.shapes[name].load(fields[name])
        except (Invalid, ValueError, TypeError):
            pass
    if issubclass(cls, dict):
        return fields
    if issubclass(cls, tuple):
        return cls(*map(fields.get, table.shapes))
    item = object.__new__(cls)  # as pickle does: __post_init__ has had its turn
    for name in table.shapes:
        object.__setattr__(item, name, fields.get(name))
    return item


def pydantic_shape(compiler: Compiler, annotation: Any) -> Shape:
    import pydantic

    adapter: Any = pydantic.TypeAdapter(annotation)
    if compiler.restoring:
        return Shape("a table", KINDS, {}, lambda value: _restore_model(adapter, annotation, value))
    compiler.may_hold_secrets = True
    prefix = ""
    while True:  # until none of its definitions has the name of a different one
        schema = adapter.json_schema(ref_template=f"#/$defs/{prefix}{{model}}")
        own = {prefix + name: part for name, part in schema.pop("$defs", {}).items()}
        if all(compiler.definitions.get(name, part) == part for name, part in own.items()):
            break
        prefix += "_"
    compiler.definitions.update(own)
    _drop_unsafe_defaults([schema, own])

    def load(value: Any) -> Any:
        try:
            return adapter.validate_json(encode(value))
        except pydantic.ValidationError as error:
            from .._base.redaction import remember
            from .._base.schemas import replace_secrets

            # A validator's own message may quote the value that it refuses.
            replace_secrets(schema | {"$defs": own}, value, lambda _, secret: remember(secret))
            raise Invalid([_problem(schema, own, fault) for fault in error.errors()]) from None

    expects = "a table" if is_model(annotation) else "a value that pydantic accepts"
    return Shape(expects, KINDS, schema, load)


def _problem(schema: Any, definitions: Any, fault: Any) -> tuple[tuple[str | int, ...], str]:
    from .._base.schemas import schemas_at

    hint = ""
    if fault["type"] == "extra_forbidden":
        parents = schemas_at(schema | {"$defs": definitions}, fault["loc"][:-1])
        known = [name for parent in parents for name in parent.get("properties", ())]
        hint = did_you_mean(str(fault["loc"][-1]), known)
    return fault["loc"], f"{fault['msg'].rstrip('.')}.{hint}"


def _drop_unsafe_defaults(node: Any) -> None:
    """Pydantic writes a secret's default into the schema, and `inf`, which is not JSON."""
    if isinstance(node, dict):
        default = node.get("default")
        if isinstance(default, (str, float)) and "'writeOnly': True" in repr(node):
            del node["default"]
        for name in [k for k, v in node.items() if isinstance(v, float) and v - v != 0]:
            del node[name]
        node = list(node.values())
    if isinstance(node, list):
        for part in node:
            _drop_unsafe_defaults(part)


def _restore_model(adapter: Any, cls: Any, value: Any) -> Any:
    try:
        return adapter.validate_json(encode(value), by_name=True, strict=False)
    except ValueError:  # an excluded or a computed field, say
        if not is_model(cls) or type(value) is not dict:
            raise Invalid("it does not fit its annotation.") from None
    from pydantic import TypeAdapter

    fields = {}
    for name in cls.model_fields.keys() & value.keys():
        try:
            fields[name] = TypeAdapter(cls.model_fields[name].annotation).validate_python(
                value[name]
            )
        except (ValueError, TypeError):
            fields[name] = value[name]
    return cls.model_construct(**fields)
