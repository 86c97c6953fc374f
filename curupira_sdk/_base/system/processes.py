"""Looking at another process of this user. Linux's way, by proc(5), is here, since every keyed
round looks for its host. A token is a process's id and its birth, so no other ever has it."""

from __future__ import annotations

import os
import sys
from functools import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_MOST_ANCESTORS = 64

if sys.platform == "win32":
    from .windows_processes import glance as glance
    from .windows_processes import invocation as invocation
elif sys.platform == "darwin":
    from .macos_processes import glance as glance
    from .macos_processes import invocation as invocation
else:

    def glance(pid: int) -> tuple[int, str, str] | None:
        """Its parent, its birth and its program's name. None unless it lives."""
        try:
            before, _, after = _read(f"/proc/{pid}/stat").rpartition(")")
            state, parent, *rest = after.split()
        except (OSError, ValueError):
            return None
        if state in ("Z", "X"):
            return None
        try:  # the name in `stat` is cut short, and may be a link's
            name = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
        except OSError:
            name = before.partition("(")[2]
        return int(parent), f"{rest[17]}-{_boot()}", name

    def invocation(pid: int) -> tuple[list[str], str, str]:
        """Its arguments, its working folder and its home. Raises OSError."""
        arguments = _read(f"/proc/{pid}/cmdline").split("\0")[1:-1]
        variables = dict(x.partition("=")[::2] for x in _read(f"/proc/{pid}/environ").split("\0"))
        return arguments, os.readlink(f"/proc/{pid}/cwd"), variables.get("HOME", "")


def ancestors() -> Iterator[tuple[int, str, str]]:
    """The id, token and name of each, nearest first. Wine has no `os.getppid`."""
    seen = glance(os.getpid())
    for _ in range(_MOST_ANCESTORS):
        if not (seen and (seen := glance(pid := seen[0]))):
            return
        yield pid, f"{pid}-{seen[1]}", seen[2]


def is_alive(token: str) -> bool:
    """For any process of the machine on which that one ran."""
    pid, _, birth = token.partition("-")
    seen = glance(int(pid)) if pid.isdecimal() else None
    return seen is not None and seen[1] == birth


@cache
def _boot() -> str:
    """A birth counts from the boot, and a service may get the same one after each."""
    try:
        return _read("/proc/sys/kernel/random/boot_id")[:8]
    except OSError:
        return ""


def _read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.read())
