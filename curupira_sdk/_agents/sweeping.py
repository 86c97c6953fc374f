"""When a folder's old files may go: only once they were already due at the sweep before.

So one wrong clock erases nothing. `<folder>.swept` has, in version 1, the times of the last two
sweeps that were at least an hour apart.
"""

from __future__ import annotations

from contextlib import suppress

from .._base.clock import HOUR
from .._base.codec import decode, spaced

_FORMAT = 1


def due_before(folder: str, now: float, kept: float) -> float:
    """Count a sweep. It may delete the files that were last written before the time returned."""
    path, earlier, last = f"{folder}.swept", 0.0, 0.0
    with suppress(OSError, ValueError, LookupError, TypeError), open(path, "rb") as file:
        stored = decode(file.read().decode())
        if stored["version"] == _FORMAT:
            earlier, last = map(float, stored["times"])
    if abs(now - last) >= HOUR:
        earlier, last = last, now
        with suppress(OSError), open(path, "wb") as file:
            file.write(spaced({"version": _FORMAT, "times": [earlier, last]}).encode())
    return min(earlier, last, now) - kept
