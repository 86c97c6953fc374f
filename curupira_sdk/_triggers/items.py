"""Items as the host's pairs of text."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum

from .._base.codec import quote
from .._base.rules import key_fault, valid_unicode
from .._values.dumping import as_text, clean, plain
from ..errors import SerializationError
from ..framing import DEFAULT_MAX_FRAME_BYTES, log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

_ROOM = DEFAULT_MAX_FRAME_BYTES - 256  # the rest is for the envelope, a hook's included
_usable_keys: set[str] = set()
_compared: set[tuple[str, str]] = set()  # a missing field, and an undeclared one


def to_pairs(fields: Mapping[Any, Any], declared: Collection[str]) -> dict[str, str]:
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
            _warn_if_misspelt(name, [other for other in pairs if other not in declared])
            pairs[name] = "null"
    return pairs


def _warn_if_misspelt(missing: str, undeclared: list[str]) -> None:
    if new := [other for other in undeclared if (missing, other) not in _compared]:
        from .._base.spelling import misspelling

        _compared.update((missing, other) for other in new)
        if other := misspelling(missing, new):
            log(f'An item has "{other}" and lacks the declared "{missing}", so it is null.')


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
