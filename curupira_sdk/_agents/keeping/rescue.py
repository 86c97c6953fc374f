"""Saving what can be saved when git cannot make a commit of a worktree."""

from __future__ import annotations

import os
from contextlib import suppress

from ..git import Git
from .gathering import listed
from .history import History
from .shelf import Shelf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..worktree import Worktree


def rescue(place: Worktree, task_id: str) -> tuple[list[str], bool]:
    """A clause for what became of the commits and of the files, and whether both are safe."""
    shelf, said, is_safe = Shelf(place.common, task_id), [], True
    for part, save in (("commits", _commits), ("files", _files)):
        try:
            if where := save(place, shelf):
                said.append(f"its {part} are in {where}")
        except OSError as error:
            said.append(f"its {part} could not be saved: {error}")
            is_safe = False
    return said, is_safe


def _commits(place: Worktree, shelf: Shelf) -> str:
    try:
        private = place.private()
    except FileNotFoundError:
        tips = {(git := Git(place.common)).find(place.branch)}
    else:
        history = History(git := Git(private), place.branch)
        tips = {git.find("HEAD"), *history.tips(), *history.stashes(())}
    refs = [shelf.ref("commits", tip) for tip in sorted(tips) if tip]
    try:
        shelf.save(git)
    except OSError as error:  # git collects them only after two weeks
        raise OSError(f"no ref holds {listed(sorted(tips - {''}))}, since {error}") from None
    return listed(refs)


def _files(place: Worktree, shelf: Shelf) -> str:
    if not os.path.isdir(place.path):
        return ""
    with suppress(OSError):  # the repositories of submodules, which few worktrees have
        shelf.link(os.path.join(place.private(), "modules"), ".git-modules")
    try:
        shelf.link(place.path, "")
    except OSError:
        return shelf.move(place.path)
    return shelf.folder
