"""When a source may be asked again.

Any trigger may raise RetryLater, so every round must look. A pause is therefore a small file,
not a row: looking costs one `stat`, and a trigger with no key never opens the ledger.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress

from .._base.clock import LONGEST_WAIT, MINUTE, now
from .._base.rules import state_folder
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_FORMAT = 1


class Pause:
    """`about` is what an operator is shown. SDK 0.2.0 wrote none of it, and no reason."""

    def __init__(
        self, path: str, until: float, reason: str, about: dict[str, Any], since: float = 0
    ) -> None:
        self.since = since or now()
        self.path, self.until, self.reason, self.about = path, until, reason, about

    def save(self) -> None:
        members = {
            "until": self.until,
            "since": self.since,
            "reason": self.reason,
            "about": self.about,
        }
        try:
            os.makedirs(state_folder(), 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            with open(self.path, "w", encoding="utf-8") as file:
                json.dump({"version": _FORMAT, **members}, file)
        except OSError as error:
            log(f"The wait could not be saved, so the next round asks at once: {error}")


def read(path: str) -> Pause | None:
    """None if it is over, unreadable or from a wrong clock: asking early loses nothing."""
    with suppress(OSError, ValueError, LookupError, TypeError), open(path, "rb") as file:
        members = json.load(file)
        until, since = float(members["until"]), float(members.get("since", 0))
        if now() < until <= now() + LONGEST_WAIT + MINUTE and since <= now() + MINUTE:
            reason, about = str(members.get("reason", "")), members.get("about", {})
            return Pause(path, until, reason, about, since)
        if until > now():
            log(f"A wait of {until - now():,.0f} s came from a wrong clock or number, and ends.")
    return None


def lift(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
        os.rmdir(os.path.dirname(path))


def every_pause() -> Iterator[Pause]:
    for folder, _, names in sorted(os.walk(os.path.join(state_folder(), "pauses"))):
        yield from filter(None, (read(os.path.join(folder, name)) for name in sorted(names)))
