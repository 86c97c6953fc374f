"""What an extension may remember between processes, and can do without.

An entry is the file `scratch/<hash of the name and the key>` in the state folder. In version 1 it
holds `{"version": 1, "value": ...}`, and its time of change says when it was last used.
"""

from __future__ import annotations

import os
from _thread import get_ident
from contextlib import suppress

from .._base.clock import DAY, now
from .._base.codec import decode, spaced
from .._base.digest import digest
from .._base.rules import state_folder
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FORMAT = 1
_KEPT = 7 * DAY


class Scratch:
    """A cache that outlasts the process, for ETags and the like. Only this user can read it.

    Any entry may be missing, so keep nothing here that cannot be fetched again. One that has
    not been used for 7 days is deleted.

    Args:
        name: Keeps these entries apart from those of other extensions.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._swept = False

    def get(self, key: str) -> Any:
        """The value that was last put under `key`, or `None`."""
        try:
            with open(path := self._path(key), encoding="ascii") as file:
                entry = decode(file.read())
            os.utime(path, (now(), now()))
        except (OSError, ValueError):
            return None
        is_ours = type(entry) is dict and entry.get("version") == _FORMAT
        return entry.get("value") if is_ours else None

    def put(self, key: str, value: Any) -> None:
        """Keep a value that JSON can hold. The key itself is not stored, so it may hold a token."""
        text = spaced({"version": _FORMAT, "value": value})
        path = self._path(key)
        draft = f"{path}.{os.getpid()}.{get_ident()}"
        try:
            os.makedirs(state_folder(), 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            with open(draft, "w", encoding="ascii", opener=_private) as file:
                file.write(text)
            os.utime(draft, (now(), now()))
            os.replace(draft, path)
        except OSError as error:
            log(f"An entry of Scratch({self._name!r}) could not be saved: {error}")
            with suppress(OSError):
                os.remove(path)  # or `get` would give the value before this one

    def _path(self, key: str) -> str:
        folder = os.path.join(state_folder(), "scratch")
        if not self._swept:
            self._swept = True
            _sweep(folder)
        return os.path.join(folder, digest(self._name, key))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _sweep(folder: str) -> None:
    """Once a day, for every name. A wrong clock only empties a cache."""
    mark = os.path.join(folder, "swept")
    with suppress(OSError):
        if os.path.exists(mark) and abs(now() - os.path.getmtime(mark)) < DAY:
            return
        for name in os.listdir(folder):
            with suppress(OSError):  # another process sweeps too
                if abs(now() - os.path.getmtime(path := os.path.join(folder, name))) > _KEPT:
                    os.remove(path)
        with open(mark, "w", encoding="ascii", opener=_private):
            os.utime(mark, (now(), now()))
