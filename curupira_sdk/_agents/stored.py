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
    """Only its owner can read the file."""
    draft = f"{path}.{os.getpid()}"
    with open(draft, "w", encoding="ascii", opener=lambda *how: os.open(*how, 0o600)) as file:
        file.write(spaced({"version": _FORMAT, **members}))
    os.replace(draft, path)
