"""TOML's words for values and keys, for messages about what a user wrote."""

from __future__ import annotations

from .codec import quote
from .rules import TYPE_WORDS, valid_unicode

KeyPath = tuple[str | int, ...]


def kind_of(value: object) -> str:
    kinds = (word for cls, word in TYPE_WORDS.items() if isinstance(value, cls))
    return next(kinds, "a date or time")


def toml_string(text: str) -> str:
    """JSON's escapes are TOML's, but TOML also refuses a bare DEL."""
    return quote(valid_unicode(text)).replace("\x7f", "\\u007f")


def toml_key(name: str) -> str:
    is_bare = name.isascii() and name.replace("_", "a").replace("-", "a").isalnum()
    return name if is_bare else toml_string(name)


def dotted(path: KeyPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{toml_key(step)}" for step in path)
    return "".join(steps).removeprefix(".")
