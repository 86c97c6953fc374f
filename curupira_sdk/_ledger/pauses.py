"""When a source may be asked again.

Any trigger may raise RetryLater, so every round must look. A pause is therefore a small file,
not a row: looking costs one `stat`, and a trigger with no key never opens the ledger.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress

from .._base.clock import now
from ..framing import log
from .location import state_folder

_FORMAT = 1


def begin(folder: str, scope: str, seconds: float) -> None:
    try:
        os.makedirs(state_folder(), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
        with open(os.path.join(folder, scope), "w", encoding="utf-8") as file:
            json.dump({"version": _FORMAT, "until": now() + seconds}, file)
    except OSError as error:
        log(f"The wait could not be saved, so the next round asks at once: {error}")


def remaining(folder: str, scope: str) -> float:
    """Seconds left. A pause that is over or unreadable is removed: asking early loses nothing."""
    path = os.path.join(folder, scope)
    with suppress(OSError, ValueError, LookupError, TypeError), open(path, "rb") as file:
        if (seconds := float(json.load(file)["until"]) - now()) > 0:
            return seconds
    with suppress(OSError):
        os.remove(path)
        os.rmdir(folder)
    return 0
