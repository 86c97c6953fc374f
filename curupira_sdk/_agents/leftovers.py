"""Removing the worktree and branch that the host leaves behind after a veto.

A host never returns to a task that was vetoed, but the next one reuses the worktree if it is
offered the same pairs. So every round removes all that is marked before it offers anything, and
each mark gets one try.

A mark is a file in `<state>/leftovers/`, which exists only while it holds any. In version 1 it
has `worktree`, and `found`: when that was made, its commit and its files. Nothing here raises.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from .._base.digest import digest
from .._base.rules import state_folder
from ..framing import log
from . import notes, runs, stored, work
from .worktree import Worktree


def folder() -> str:
    return os.path.join(state_folder(), "leftovers")


def mark(worktree: str) -> None:
    try:
        place = Worktree(worktree)
        # In one that is older than this run, an agent may have worked that nobody watched.
        is_new = _made(place) >= os.stat(os.path.join(runs.current(), "run.json")).st_mtime_ns
        if is_new and not work.has_begun(place):
            found = _describe(place)
            os.makedirs(state_folder(), 0o700, exist_ok=True)
            os.makedirs(folder(), 0o700, exist_ok=True)
            stored.write(os.path.join(folder(), digest(worktree)), worktree=worktree, found=found)
    except OSError as error:
        log(f"The unused worktree {worktree} will not be removed: {error}")


def remove() -> None:
    if sys.platform == "win32" or not runs.current():
        return
    for name in runs.names_in(folder()):
        path = os.path.join(folder(), name)
        with suppress(OSError), open(path, "r+b") as file:
            members = stored.read(path)  # first, since closing the file would drop the lock
            os.lockf(file.fileno(), os.F_LOCK, 0)  # another host's round may be at it
            if members and os.fstat(file.fileno()).st_nlink:
                _remove(members.get("worktree", ""), members.get("found"))
                os.remove(path)
    with suppress(OSError):
        os.rmdir(folder())


def _remove(worktree: str, found: object) -> None:
    if not os.path.exists(worktree):
        return
    try:
        place = Worktree(worktree)
        if work.has_begun(place) or _describe(place) != found:
            return
        place.git_in_checkout("worktree", "remove", "--force", place.path)
        place.git_in_checkout("update-ref", "-d", f"refs/heads/{notes.branch_of(place.path)}")
    except OSError as error:
        log(f"The unused worktree {worktree} or its branch could not be removed: {error}")


def _describe(worktree: Worktree) -> list[object]:
    return [_made(worktree), worktree.head(), worktree.tree()]


def _made(worktree: Worktree) -> int:
    return os.stat(os.path.join(worktree.path, ".git")).st_mtime_ns
