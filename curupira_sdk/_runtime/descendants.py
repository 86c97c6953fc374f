"""Ending the programs that hung code started. Otherwise each round would leave one more behind.

They share the host's process group, so they can only be found by their parents. On Windows
none are found.
"""

from __future__ import annotations

import os
import signal
import sys
import time

_PATIENCE_SECONDS = 0.5  # between SIGTERM and SIGKILL: time for git to remove its lock files


class Descendants:
    """The children that this process starts from now on, and theirs."""

    def __init__(self) -> None:
        self._earlier = set(_family().get(os.getpid(), ())) if _may_have_children() else set()
        self._told: set[int] = set()

    def terminate(self) -> None:
        family = _family()
        found = [pid for pid in family.get(os.getpid(), ()) if pid not in self._earlier]
        for pid in found:
            found.extend(family.get(pid, ()))
        self._told.update(found)
        for pid in found:
            _send(pid, signal.SIGTERM)

    def kill(self) -> None:
        """Kill those that were told to end and have not."""
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while self._told and time.monotonic() < give_up:
            time.sleep(0.02)
            self._told &= {pid for children in _family().values() for pid in children}
        while self._told:
            _send(self._told.pop(), signal.SIGKILL)


def _send(pid: int, number: int) -> None:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):  # it has ended, or runs under sudo
        return


def _may_have_children() -> bool:
    """One system call spares most rounds a reading of the process table."""
    try:
        if hasattr(os, "waitid"):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _family() -> dict[int, list[int]]:
    """The living children of each process."""
    family: dict[int, list[int]] = {}
    if sys.platform != "win32":
        for pid, state, parent in _from_proc() if sys.platform == "linux" else _from_ps():
            if not state.startswith(b"Z"):
                family.setdefault(int(parent), []).append(int(pid))
    return family


def _from_proc() -> list[list[bytes]]:
    """Containers often have no `ps`."""
    rows = []
    for pid in filter(bytes.isdigit, os.listdir(b"/proc")):
        try:
            with open(b"/proc/%s/stat" % pid, "rb") as file:
                after_name = file.read().rpartition(b")")[2].split()
        except OSError:
            continue
        if after_name:
            rows.append([pid, *after_name[:2]])
    return rows


def _from_ps() -> list[list[bytes]]:
    import subprocess

    command = ["/bin/ps", "-A", "-o", "pid=", "-o", "state=", "-o", "ppid="]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as ps:
        rows = [line.split() for line in ps.communicate()[0].splitlines()]
    return [row for row in rows if int(row[0]) != ps.pid]
