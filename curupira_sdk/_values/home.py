"""The `~` that starts a Path setting. No shell stands between the user's table and us."""

from __future__ import annotations

import os
from copy import copy
from pathlib import Path

from .annotations import is_model, record_fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def expand_text(text: str) -> str:
    """As a shell does it: `~name` stays if there is no such user, and `./~` is no home."""
    if not text.startswith("~") and str(Path(text)).startswith("~"):
        return os.path.join(os.getcwd(), text)  # a Path would drop the "./"
    return _expanded(text)


def _expanded(text: str) -> str:
    """Windows makes up a home for any `~name`, so another user's must exist."""
    first = text.replace(os.sep, "/").partition("/")[0]
    is_home = first == "~" or (first.startswith("~") and os.path.isdir(os.path.expanduser(first)))
    return os.path.expanduser(text) if is_home else text


def expand_all(value: Any, inside: tuple[int, ...] = ()) -> Any:
    """`value` itself, or a copy of it if it holds a Path to expand."""
    if isinstance(value, Path):
        expanded = _expanded(str(value))
        return value if expanded == str(value) else type(value)(expanded)
    if id(value) in inside:  # __post_init__ may have linked a child to its parent
        return value
    parts = _parts(value)
    changed = [expand_all(part, (*inside, id(value))) for part in parts]
    if all(new is old for new, old in zip(changed, parts, strict=True)):
        return value
    return _with_parts(value, changed)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, (list, tuple, set, frozenset)):
        return list(value)
    return [getattr(value, name, None) for name in _attributes(type(value))]


def _with_parts(value: Any, parts: list[Any]) -> Any:
    if isinstance(value, (list, tuple, set, frozenset)):
        return getattr(value, "_make", type(value))(parts)
    value = copy(value)
    if isinstance(value, dict):
        value.clear()
        value.update(parts)
    else:
        for name, part in zip(_attributes(type(value)), parts, strict=True):
            object.__setattr__(value, name, part)  # it may be frozen
    return value


def _attributes(cls: Any) -> list[str]:
    return list(cls.model_fields) if is_model(cls) else record_fields(cls) or []
