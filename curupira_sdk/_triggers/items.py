"""Items as the host's pairs of text.

The host identifies a task by the hash of its pairs, so whatever SDK 0.1.0 could send must come
out the same here, byte for byte, and nothing may depend on the process that wrote it.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from enum import Enum

from .._base.codec import canonical, quote
from .._base.rules import key_fault, valid_unicode
from ..errors import SerializationError
from ..framing import DEFAULT_MAX_FRAME_BYTES
from .annotations import is_model, record_fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

_ROOM = DEFAULT_MAX_FRAME_BYTES - 256  # the rest is for the envelope, a hook's included
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # as text: JSON has none
_usable_keys: set[str] = set()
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
        dumped = _dump_model(item)
        return dumped if isinstance(dumped, dict) else None
    if isinstance(item, Mapping) or (hasattr(cls, "keys") and hasattr(cls, "__getitem__")):
        return dict(item)  # a database row, say
    return None


def _dump_model(model: Any) -> Any:
    try:
        return model.model_dump(mode="json")
    except ValueError:  # pydantic refuses lone surrogates and bytes that are not UTF-8
        return model.model_dump()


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
        return float(value) if value - value == 0 else _NOT_FINITE[repr(float(value))]
    if is_model(cls):
        return plain(_dump_model(value))
    if (fields := fields_of(value)) is not None:
        table = {as_text(plain(name)): plain(part) for name, part in fields.items()}
        if len(table) < len(fields):
            raise SerializationError("two keys of a table are the same once written as text")
        return table
    from .items_text import write_other

    return write_other(value)


def as_text(data: Any) -> str:
    cls = type(data)
    return data if cls is str else str(data) if cls is int else canonical(data)


def to_pairs(fields: Mapping[Any, Any], declared: Iterable[str]) -> dict[str, str]:
    """Every declared field is sent: a prompt that names a missing one stops the whole host."""
    pairs: dict[str, str] = {}
    for name, value in fields.items():
        if name not in _usable_keys:
            name = _check_key(name, pairs)
        try:
            text = value if type(value) is str else as_text(plain(value))
        except (SerializationError, ValueError, RecursionError) as error:
            reason = "it contains itself" if isinstance(error, RecursionError) else error
            raise SerializationError(f"field {name!r}: {reason}") from None
        pairs[name] = text if text.isascii() and "\0" not in text else clean(text)
    for name in declared:
        if name not in pairs:
            pairs[name] = "null"
    return pairs


def _check_key(name: Any, pairs: dict[str, str]) -> str:
    key = plain(name) if isinstance(name, (str, Enum)) else name
    if not isinstance(key, str):
        raise SerializationError(f"key {name!r} is not a string")
    key = valid_unicode(key) if not key.isascii() else key
    if fault := "is repeated" if key in pairs else key_fault(key):
        raise SerializationError(f"key {key!r} {fault}, which the host refuses. Rename it.")
    if key.isascii() and key == name:
        _usable_keys.add(key)
    return key


def clean(text: str) -> str:
    """A NUL cannot be in the agent's command line, nor a lone surrogate in a reply."""
    return valid_unicode(text).replace("\0", "\ufffd")


def poll_result(pairs: dict[str, str]) -> str:
    """The JSON of a poll's result. Built by hand: a round may send thousands."""
    listed = ",".join([f'{{"key":{quote(k)},"value":{quote(v)}}}' for k, v in pairs.items()])
    if len(listed) * 4 > _ROOM and (size := len(listed.encode())) > _ROOM:
        sizes = {name: len(quote(text).encode()) for name, text in pairs.items()}
        largest = max(sizes, key=sizes.__getitem__)
        raise SerializationError(
            f"the item has {size:,} bytes, over the host's limit of 16 MiB. Its largest field is "
            f"{largest!r} ({sizes[largest]:,} bytes): shorten it, or send a path or URL instead."
        )
    return f'{{"values":[{listed}]}}'


def declared_fields(cls: Any) -> list[str]:
    """The fields that an item of this type promises."""
    if not is_model(cls):
        return record_fields(cls) or []
    if issubclass(cls, sys.modules["pydantic"].RootModel):
        return []
    by_alias = cls.model_config.get("serialize_by_alias")
    fields = {k: v.serialization_alias for k, v in cls.model_fields.items() if not v.exclude}
    fields |= {name: field.alias for name, field in cls.model_computed_fields.items()}
    return [alias if by_alias and alias else name for name, alias in fields.items()]
