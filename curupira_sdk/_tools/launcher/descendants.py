"""Ending every process below this one. A process group would miss most of them, since agents
run their tools in sessions of their own."""

from __future__ import annotations

import os
import signal
import sys
import time
from contextlib import suppress

from ..._base.system import family

GRACE = 5.0  # seconds from SIGTERM to SIGKILL
_KILLS = 100  # steps with SIGKILL, before giving up
STEP = 0.05  # between looks at what is left
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """So that a server stays below us when the tool that started it exits. Only Linux can."""
    if sys.platform == "linux":
        with suppress(ImportError, OSError, AttributeError):  # a Python that lacks ctypes
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class Ending:
    """Making one sends SIGTERM. `left` has those that live, which may be another user's."""

    def __init__(self) -> None:
        self.left: set[int] = set()
        self._began, self._kills = time.monotonic(), 0
        self._look()
        self._send(signal.SIGTERM)

    def is_over(self) -> bool:
        """Call it until it says so."""
        if time.monotonic() >= self._looked + STEP:
            self._look()
            if self._looked >= self._began + GRACE:
                self._send(signal.SIGKILL)
                self._kills += 1
        return not self.left or self._kills >= _KILLS

    def _look(self) -> None:
        self._looked = time.monotonic()
        # Twice before none is believed, since a listing misses the child of one that just exited.
        self.left = _below(self.left) or _below(set())

    def _send(self, number: int) -> None:
        for pid in self.left:
            with suppress(OSError):
                os.kill(pid, number)


def _below(known: set[int]) -> set[int]:
    """Those `known` before still count, for where orphans are not adopted."""
    children = family()
    found = known & {pid for pids in children.values() for pid in pids}
    newest = found | {os.getpid()}
    while newest := {pid for parent in newest for pid in children.get(parent, ())} - found:
        found |= newest
    return found
