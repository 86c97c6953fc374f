"""The fields of a dataclass, TypedDict, NamedTuple or pydantic model, all in one form."""

from __future__ import annotations

import sys

from .annotations import is_model, own_annotations, record_fields, special_name
from .shapes import ABSENT

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .annotations import Namespace


class Field:
    def __init__(self, name: str, annotation: Any, names: Namespace) -> None:
        self.name, self.annotation, self.names = name, annotation, names
        self.keys: tuple[str, ...] = (name,)  # what an item may call it, the likeliest first
        self.required = True
        self.default: Any = ABSENT
        self.factory: Callable[[], Any] | None = None

    def evaluated(self) -> Any:
        annotation = self.names.evaluate(self.annotation)
        return annotation.type if _is_init_var(annotation) else annotation

    def key_in(self, table: Any) -> str | None:
        return next((key for key in self.keys if key in table), None)


def fields_in_items(cls: Any, names: Namespace) -> list[Field]:
    """The fields that an item of this class sends, less the computed ones."""
    if is_model(cls):
        sent = [name for name, info in cls.model_fields.items() if not info.exclude]
        return [_model_field(cls, name, names) for name in sent]
    return [_record_field(cls, name, names) for name in record_fields(cls) or ()]


def arguments_of(cls: Any, names: Namespace) -> list[Field]:
    """The fields that a record's constructor takes."""
    if not hasattr(cls, "__dataclass_fields__"):
        return fields_in_items(cls, names)
    stored = record_fields(cls) or ()
    every = [_record_field(cls, k, names) for k, v in cls.__dataclass_fields__.items() if v.init]
    return [field for field in every if field.name in stored or _is_init_var(_if_known(field))]


def _record_field(cls: Any, name: str, names: Namespace) -> Field:
    owner = next((base for base in cls.__mro__ if name in own_annotations(base)), cls)
    annotation = own_annotations(owner).get(name)
    module = getattr(annotation, "__forward_module__", None) or ""
    field = Field(name, annotation, names.inside(owner, module))
    if hasattr(cls, "__required_keys__"):
        field.required = _marked_required(_if_known(field), otherwise=name in cls.__required_keys__)
        return field
    if hasattr(cls, "__dataclass_fields__"):
        declared, missing = cls.__dataclass_fields__[name], sys.modules["dataclasses"].MISSING
        field.default = ABSENT if declared.default is missing else declared.default
        field.factory = None if declared.default_factory is missing else declared.default_factory
    else:
        field.default = cls._field_defaults.get(name, ABSENT)
    field.required = field.default is ABSENT and field.factory is None
    return field


def _model_field(cls: Any, name: str, names: Namespace) -> Field:
    """With no default: pydantic fills those in itself."""
    info = cls.model_fields[name]
    field = Field(name, info.annotation, names.inside(cls))
    own = info.serialization_alias if cls.model_config.get("serialize_by_alias") else None
    accepted = getattr(info.validation_alias, "choices", [info.validation_alias])
    spellings = [own, name, info.serialization_alias]
    spellings += [alias.path[0] if hasattr(alias, "path") else alias for alias in accepted]
    field.keys = tuple(key for key in spellings if isinstance(key, str))
    field.required = info.is_required()
    return field


def _if_known(field: Field) -> Any:
    try:
        return field.names.evaluate(field.annotation)
    except Exception:  # it names something that only a type checker imports
        return None


def _is_init_var(annotation: Any) -> bool:
    dataclasses = sys.modules.get("dataclasses")
    return dataclasses is not None and isinstance(annotation, dataclasses.InitVar)


def _marked_required(annotation: Any, *, otherwise: bool) -> bool:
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
