"""Ending the programs that hung code started. Otherwise each round would leave one more behind.

They share the host's process group, so they can only be found by their parents. Windows has
no way to ask a program to end, so there the first signal kills.
"""

from __future__ import annotations

import os
import signal
import time

from .._base.system import family, has_children

_PATIENCE_SECONDS = 0.5  # between SIGTERM and SIGKILL: time for git to remove its lock files


class Descendants:
    """The children that this process starts from now on, and theirs."""

    def __init__(self) -> None:
        self._earlier = set(family().get(os.getpid(), ())) if has_children() else set()
        self._told: set[int] = set()

    def terminate(self) -> None:
        children = family()
        found = [pid for pid in children.pop(os.getpid(), ()) if pid not in self._earlier]
        for pid in found:
            found.extend(children.pop(pid, ()))
        self._told.update(found)
        for pid in found:
            _send(pid, signal.SIGTERM)

    def kill(self) -> None:
        """Kill those that were told to end and have not."""
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while self._told and time.monotonic() < give_up:
            time.sleep(0.02)
            self._told &= {pid for children in family().values() for pid in children}
        while self._told:
            _send(self._told.pop(), getattr(signal, "SIGKILL", signal.SIGTERM))


def _send(pid: int, number: int) -> None:
    try:
        os.kill(pid, number)
    except OSError:  # it has ended, or runs under sudo
        return
