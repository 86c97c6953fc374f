"""From `/proc`, as proc(5) describes it."""

from __future__ import annotations

import os


def glance(pid: int) -> tuple[int, str, str] | None:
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
    arguments = _read(f"/proc/{pid}/cmdline").split("\0")[1:-1]
    variables = dict(one.partition("=")[::2] for one in _read(f"/proc/{pid}/environ").split("\0"))
    return arguments, os.readlink(f"/proc/{pid}/cwd"), variables.get("HOME", "")


def _boot() -> str:
    """A birth counts from the boot, and a service may get the same one after each."""
    try:
        return _read("/proc/sys/kernel/random/boot_id")[:8]
    except OSError:
        return ""


def _read(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return os.fsdecode(file.read())
