"""JSON through the C half of the `json` package, where there is one.

Importing `json` itself costs a twentieth of a poll round, and `json.dumps` builds a new encoder
on every call. The C half is private to CPython, so whatever is out of the ordinary, a Python
without it included, goes to `json`.
"""

from __future__ import annotations

from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

_options: Any = SimpleNamespace(
    strict=True,
    object_hook=None,
    object_pairs_hook=None,
    array_hook=None,
    parse_float=float,
    parse_int=int,
    parse_constant=float,
)
_scan: Any = None
quote: Callable[[str], str]
try:
    import _json

    quote, _scan = _json.encode_basestring, _json.make_scanner(_options)
except (ImportError, AttributeError, TypeError):
    from json.encoder import encode_basestring

    quote = encode_basestring


def decode(text: str) -> Any:
    try:
        value, end = _scan(text, 0) if _scan else (None, None)
        if end == len(text):
            return value
    except Exception:  # it may need `json` itself to raise its error
        pass
    import json

    return json.loads(text)  # it skips surrounding spaces, or says what is wrong


def _refuse(value: object) -> NoReturn:
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def _encoder(*, sort_keys: bool, stored: bool = False) -> Callable[[Any], str]:
    comma, colon = (", ", ": ") if stored else (",", ":")
    try:
        text = _json.encode_basestring_ascii if stored else quote
        chunks = _json.make_encoder(
            None, _refuse, text, None, colon, comma, sort_keys, False, stored
        )
    except (NameError, AttributeError, TypeError):
        from json import JSONEncoder

        return JSONEncoder(
            ensure_ascii=stored,
            allow_nan=stored,
            sort_keys=sort_keys,
            separators=(comma, colon),
            default=_refuse,
        ).encode
    return lambda value: "".join(chunks(value, 0))


# For the wire: neither writes spaces or escapes non-ASCII text, and both refuse NaN and Infinity.
encode = _encoder(sort_keys=False)
canonical = _encoder(sort_keys=True)
# For the ledger, whose ids are hashes of this text: ASCII with spaces, as `json.dumps` writes.
spaced = _encoder(sort_keys=False, stored=True)
spaced_sorted = _encoder(sort_keys=True, stored=True)
