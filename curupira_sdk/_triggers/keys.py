"""An item's key, or its lock, as text. Changing that text would repeat every task."""

from __future__ import annotations

from collections import abc

from .._base.codec import spaced
from .._base.digest import digest_of
from .._base.redaction import MASK
from .._values.dumping import as_text, clean, fields_of, plain
from ..errors import SerializationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    Fields = tuple[str, ...] | Callable[[Any], object]  # names, or a function of the item

_LONGEST = 200  # an index entry in PostgreSQL has a limit


class Successor:
    """A key function that took over from the fields `former`, which a `task_key` may still name."""

    def __init__(self, function: Callable[[Any], object], former: tuple[str, ...]) -> None:
        self._function, self.former = function, former

    def __call__(self, item: Any) -> object:
        return self._function(item)


def pick(names: tuple[str, ...], fields: Mapping[Any, Any], option: str) -> Any:
    try:
        return fields[names[0]] if len(names) == 1 else [fields[name] for name in names]
    except KeyError as missing:
        raise SerializationError(f"an item lacks its {option} field {missing}.") from None


def key_text(value: Any) -> str:
    if type(value) is int and value.bit_length() < _LONGEST:
        return str(value)
    data = plain(value)
    if data is None or data in ("", MASK):  # all such items would count as one
        raise SerializationError(f"an item's key is {data!r}; each item needs its own.")
    text = as_text(data)
    if len(text) > _LONGEST or "\0" in text or not (text.isascii() or clean(text) == text):
        return f"{clean(text[:100])}#{digest_of(spaced(text))}"
    return text


def lock_text(value: Any) -> str:
    """Empty for an item that takes no lock."""
    return "" if plain(value) in (None, "", MASK) else key_text(value) + lost_bytes(value)


def lost_bytes(value: Any) -> str:
    """A suffix that tells apart values whose text is the same, as it is for most binary data."""
    return f"#{digest_of(spaced(found))}" if (found := _undecodable(value)) else ""


def _undecodable(value: Any) -> list[str]:
    if isinstance(value, (bytes, bytearray)):
        return [value.hex()] if value.decode(errors="replace").encode() != value else []
    if isinstance(value, str):
        return []
    if (fields := fields_of(value)) is not None:
        parts = sorted(fields.items(), key=lambda pair: as_text(plain(pair[0])))
        return _undecodable(parts)
    if not isinstance(value, abc.Collection):
        return []
    found = [text for part in value for text in _undecodable(part)]
    return sorted(found) if isinstance(value, abc.Set) else found
