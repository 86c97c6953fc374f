"""Links between the pages. A key may hold a secret, such as a URL's password, and a link to its
task would show that. Such a key goes by a hash, which this process can look up again."""

from __future__ import annotations

from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit

from ..._base.digest import digest
from ..._base.redaction import redact
from ..._display.text import printable

_hidden_keys: dict[str, str] = {}


def link(page: str, **query: object) -> str:
    """Relative, for a proxy's prefix."""
    if isinstance(key := query.get("key"), str) and redact(key) != key:
        del query["key"]
        query["hash"] = hashed = digest(key)
        _hidden_keys[hashed] = key
    return f"{page}?{urlencode(query)}"


def key_in(query: Mapping[str, str]) -> str:
    return _hidden_keys.get(query.get("hash", ""), query.get("key", ""))


def outward(url: str | None) -> str | None:
    """A ticket's or a pull request's address, if it is safe to follow and to show."""
    try:
        parts = urlsplit((url or "").strip())
        host = parts.netloc.rpartition("@")[2]
        address = parts._replace(netloc=host).geturl()
    except ValueError:
        return None
    is_safe = parts.scheme in ("http", "https") and host and printable(address) == address
    return address if is_safe else None
