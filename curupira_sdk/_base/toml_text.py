"""Values as TOML 1.0, which every reader takes."""

from __future__ import annotations

from .words import toml_key, toml_string

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


def dumps(document: Mapping[str, Any]) -> str:
    """A document whose top-level tables get headers; deeper ones are inline."""
    tables = {name: part for name, part in document.items() if isinstance(part, dict)}
    lines = [_entry(name, part) for name, part in document.items() if name not in tables]
    for name, table in tables.items():
        lines += ["", f"[{toml_key(name)}]", *(_entry(*entry) for entry in table.items())]
    return "\n".join(lines) + "\n"


def value(data: Any) -> str:
    if isinstance(data, str):
        return toml_string(data)
    if isinstance(data, bool):
        return str(data).lower()
    if isinstance(data, (int, float)):
        return repr(data)
    if isinstance(data, dict):
        return "{ " + ", ".join(_entry(*entry) for entry in data.items()) + " }" if data else "{}"
    if isinstance(data, list):
        return "[" + ", ".join(map(value, data)) + "]"
    return str(data.isoformat())


def _entry(name: str, data: Any) -> str:
    return f"{toml_key(name)} = {value(data)}"
