"""Python values as JSON data and as text.

The host identifies a task by the hash of its text, so whatever SDK 0.1.0 could send must come
out the same here, byte for byte, and nothing may depend on the process that wrote it.
"""

from __future__ import annotations

import os
from collections import abc
from collections.abc import Mapping
from enum import Enum

from .._base.codec import canonical
from .._base.rules import is_finite, valid_unicode
from ..errors import SerializationError
from .annotations import is_model, record_fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # as text: JSON has none
PRINTABLE = {"decimal", "fractions", "ipaddress", "uuid", "zoneinfo"}
_field_names: dict[type, list[str] | None] = {}


def fields_of(item: Any) -> Mapping[Any, Any] | None:
    """An item's fields in order, or None if this is no item."""
    cls = type(item)
    if cls is dict:
        return item  # type: ignore[no-any-return]
    if cls not in _field_names:
        _field_names[cls] = record_fields(cls)
    if (names := _field_names[cls]) is not None:
        return {name: getattr(item, name) for name in names}
    if is_model(cls):
        dumped = dump_model(item)
        return dumped if isinstance(dumped, dict) else None
    if isinstance(item, Mapping) or (hasattr(cls, "keys") and hasattr(cls, "__getitem__")):
        return dict(item)  # a database row, say
    return None


def dump_model(model: Any, **options: Any) -> Any:
    try:
        dumped = model.model_dump(mode="json", **options)
    except ValueError:  # pydantic refuses lone surrogates and bytes that are not UTF-8
        return model.model_dump(**options)
    _sort_sets(model, dumped)
    return dumped


def _sort_sets(value: Any, dumped: Any) -> None:
    """Pydantic writes a set in its own order, which differs from one process to the next."""
    if is_model(type(value)) and value.__pydantic_root_model__:
        value = value.root
    if type(dumped) is dict and not isinstance(value, Mapping):
        names = _names_by_alias(type(value))
        for key, part in dumped.items():
            if type(part) in (list, dict):
                _sort_sets(getattr(value, names.get(key) or key, None), part)
    elif type(dumped) in (list, dict) and isinstance(value, abc.Collection):
        if len(value) == len(dumped):
            for original, part in zip(_parts(value), _parts(dumped), strict=True):
                if type(part) in (list, dict):
                    _sort_sets(original, part)
        if isinstance(value, abc.Set) and type(dumped) is list:
            # Text sorts as `sorted` has it, so a serializer that calls that keeps its result.
            dumped.sort(key=None if all(type(part) is str for part in dumped) else _order)


def _parts(collection: Any) -> Any:
    return collection.values() if isinstance(collection, Mapping) else collection


def _names_by_alias(cls: Any) -> dict[str, str]:
    fields = getattr(cls, "__pydantic_fields__", {})
    names = {field.serialization_alias: name for name, field in fields.items()}
    computed = getattr(cls, "__pydantic_computed_fields__", {})
    names |= {field.alias: name for name, field in computed.items()}
    if getattr(cls, "model_config", {}).get("serialize_by_alias"):
        return names
    return {alias: name for alias, name in names.items() if alias not in fields}


def in_order(members: abc.Set[Any]) -> list[Any]:
    """A set's members, in the order in which they are written."""
    return sorted(members, key=lambda member: _order(plain(member)))


def _order(data: Any) -> tuple[int, Any]:
    if type(data) in (int, float) and is_finite(data):
        return 0, data
    return 1, canonical(plain(data))


def plain(value: Any) -> Any:
    """Any value as JSON data, judged by its type at run time."""
    cls = type(value)
    if cls is str or cls is int or cls is bool or value is None:
        return value
    if cls is list or isinstance(value, (list, tuple)):
        return [part if type(part) is str else plain(part) for part in value]
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if is_finite(value) else NOT_FINITE[str(float(value))]
    if is_model(cls):
        return plain(dump_model(value))
    if (fields := fields_of(value)) is not None:
        table = {as_text(plain(name)): plain(part) for name, part in fields.items()}
        if len(table) < len(fields):
            raise SerializationError("two keys of a table are the same once written as text")
        return table
    return _other(value)


def as_text(data: Any) -> str:
    cls = type(data)
    return data if cls is str else str(data) if cls is int else canonical(data)


def clean(text: str) -> str:
    """A NUL cannot be in the agent's command line, nor a lone surrogate in a reply."""
    return valid_unicode(text).replace("\0", "\ufffd")


def _other(value: Any) -> Any:
    if hasattr(value, "get_secret_value"):
        raise SerializationError("a secret cannot go into an item, which reaches the agent")
    if isinstance(value, (bytes, bytearray)):
        return value.decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, abc.Set):  # a set's own order differs from one process to the next
        return sorted(map(plain, value), key=_order)
    if isinstance(value, (abc.Sequence, abc.ValuesView)):
        return [plain(part) for part in value]
    modules = {base.__module__ for base in type(value).__mro__}
    if "datetime" in modules and hasattr(value, "isoformat"):
        return value.isoformat()
    if "datetime" in modules and hasattr(value, "total_seconds"):
        return _iso_duration(value)
    if modules & PRINTABLE or "pydantic.networks" in modules:
        return str(value)
    raise SerializationError(
        f"a value of type {type(value).__name__} cannot be written. "
        "Turn it into text, a number, a list or a dict first."
    )


def _iso_duration(duration: Any) -> str:
    length = abs(duration)
    minutes, seconds = divmod(length.seconds, 60)
    exact = f"{seconds}.{length.microseconds:06}".rstrip("0").rstrip(".")
    parts = zip((minutes // 60, minutes % 60, exact), "HMS", strict=True)
    clock = "".join(f"{count}{unit}" for count, unit in parts if str(count) != "0")
    text = (f"{length.days}D" if length.days else "") + (f"T{clock}" if clock else "")
    return ("-P" if duration.days < 0 else "P") + (text or "T0S")
