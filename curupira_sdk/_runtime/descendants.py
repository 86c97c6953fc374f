"""Ending the processes below this one: what hung code started, or an agent and its tools.

They can only be found by their parents, since an extension's share the host's process group, and
an agent's tools run in sessions of their own. Windows has no way to ask a program to end, so
there the first signal kills.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would build its enums
import os
import sys
import time

from .._base.system import family, has_children

STEP = 0.05  # seconds between looks at what is left
_KILLS = 100  # steps with SIGKILL, before giving up
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """So that a server stays below us when the tool that started it exits. Only Linux can."""
    if sys.platform == "linux":
        try:
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        except (ImportError, OSError, AttributeError):  # a Python that lacks ctypes
            return


class Descendants:
    """The children that this process starts between now and `terminate`, and theirs. With
    `whole`, all that are ever below it. `grace` is the seconds from SIGTERM to SIGKILL, by default
    enough for git to remove its lock files."""

    def __init__(self, grace: float = 0.5, *, whole: bool = False) -> None:
        self._grace, self._whole = grace, whole
        self._spared = set(family().get(os.getpid(), ()) if not whole and has_children() else ())
        self.left: set[int] = set()  # those that were told to end and live, as under sudo
        self._told = self._looked = 0.0
        self._kills = 0

    def terminate(self) -> None:
        self._told, self._kills = time.monotonic(), 0
        self._look(own_children=True)
        self._send(_signal.SIGTERM)

    def is_over(self) -> bool:
        """After `terminate`, call it until it says so. It kills those that outstay their grace."""
        if self.left and time.monotonic() >= self._looked + STEP:
            self._look(own_children=self._whole)
            if self._looked >= self._told + self._grace:
                self._send(getattr(_signal, "SIGKILL", _signal.SIGTERM))
                self._kills += 1
        return not self.left or self._kills >= (_KILLS if self._whole else 1)

    def kill(self) -> None:
        """Wait until it is over."""
        while not self.is_over():
            time.sleep(STEP)

    def _look(self, *, own_children: bool) -> None:
        self._looked = time.monotonic()
        # Twice before none is believed, since a listing misses the child of one that just exited.
        self.left = self._living(own_children) or self._living(own_children)

    def _living(self, own_children: bool) -> set[int]:
        """Those found before still count, for where orphans are not adopted."""
        children = family()
        found = self.left & {pid for pids in children.values() for pid in pids}
        if own_children:
            found |= set(children.get(os.getpid(), ())) - self._spared
        newest = found
        while newest := {pid for parent in newest for pid in children.get(parent, ())} - found:
            found |= newest
        return found

    def _send(self, number: int) -> None:
        for pid in self.left:
            try:
                os.kill(pid, number)
            except OSError:  # it has ended, or is another user's
                continue
