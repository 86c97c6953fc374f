"""All that differs by system. `posix` and `windows` each give the same names.

A plain round never imports this, unless it lasts long enough to watch for its host's end.
"""

import sys

if sys.platform == "win32":
    from .windows import (
        Group,
        detach,
        family,
        has_children,
        host_has_gone,
        start_ticks,
        stop_ticks,
        wake,
    )
else:
    from .posix import (
        Group,
        detach,
        family,
        has_children,
        host_has_gone,
        start_ticks,
        stop_ticks,
        wake,
    )

__all__ = [
    "Group",
    "detach",
    "family",
    "has_children",
    "host_has_gone",
    "start_ticks",
    "stop_ticks",
    "wake",
]
