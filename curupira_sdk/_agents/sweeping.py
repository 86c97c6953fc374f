"""When a folder's old files may go: only once they were already due at the sweep before.

So one wrong clock erases nothing. `<folder>.swept` has, in version 1, the times of the last two
sweeps that were at least an hour apart.
"""

from __future__ import annotations

from contextlib import suppress

from .._base.clock import HOUR
from . import stored


def due_before(folder: str, now: float, kept: float) -> float:
    """Count a sweep. It may delete the files that were last written before the time returned."""
    earlier, last = map(float, stored.read(path := f"{folder}.swept").get("times", (0, 0)))
    if abs(now - last) >= HOUR:
        earlier, last = last, now
        with suppress(OSError):
            stored.write(path, times=[earlier, last])
    return min(earlier, last, now) - kept
