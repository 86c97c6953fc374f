"""The small JSON files of this package, each with the version of its format."""

from __future__ import annotations

import os

from .._base.codec import decode, spaced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FORMAT = 1


def read(path: str) -> dict[str, Any]:
    """Empty if the file is missing, damaged or a newer SDK's."""
    try:
        with open(path, encoding="ascii") as file:
            members = decode(file.read())
    except (OSError, ValueError):
        return {}
    return members if isinstance(members, dict) and members.get("version") == _FORMAT else {}


def write(path: str, **members: Any) -> None:
    draft = f"{path}.{os.getpid()}"
    with open(draft, "w", encoding="ascii", opener=_privately) as file:
        file.write(spaced({"version": _FORMAT, **members}))
    os.replace(draft, path)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
