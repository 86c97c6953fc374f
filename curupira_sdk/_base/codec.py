"""JSON through the C half of the `json` package.

Importing `json` itself costs a twentieth of a poll round, and `json.dumps` builds a new encoder
on every call. Whatever is out of the ordinary still goes to `json.loads`.
"""

from __future__ import annotations

import _json
from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

quote = _json.encode_basestring

_options: Any = SimpleNamespace(
    strict=True,
    object_hook=None,
    object_pairs_hook=None,
    array_hook=None,
    parse_float=float,
    parse_int=int,
    parse_constant=float,
)
_scan = _json.make_scanner(_options)


def decode(text: str) -> Any:
    try:
        value, end = _scan(text, 0)
        if end == len(text):
            return value
    except Exception:
        pass
    import json

    return json.loads(text)  # it skips surrounding spaces, or says what is wrong


def _refuse(value: object) -> NoReturn:
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def _encoder(*, sort_keys: bool) -> Callable[[Any], str]:
    chunks = _json.make_encoder(None, _refuse, quote, None, ":", ",", sort_keys, False, False)
    return lambda value: "".join(chunks(value, 0))


# Neither writes spaces or escapes non-ASCII text, and both refuse NaN and Infinity.
encode = _encoder(sort_keys=False)
canonical = _encoder(sort_keys=True)
