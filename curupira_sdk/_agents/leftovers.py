"""Removing the worktrees and branches that the host leaves behind, as when it is killed.

The next host takes such a worktree up again if it is offered the same pairs. So one goes only
when no task will resume in it, or none has for 30 days, and rounds remove it before they offer.

Each worktree that has been seen has a file in `<state>/leftovers/`. In version 1:

    worktree, task   its path, and its task's id if that is known
    run              the launcher's run that watched its agent, if any did
    due              when it may go; at once if this is missing
    found            when it was made, its commit and its files, which must still be so
    keep             whether there may be work to keep first

Nothing here raises. Git is imported late, since most rounds find nothing due.
"""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager, suppress

from .._base.clock import DAY, HOUR, now
from .._base.digest import digest
from .._base.identity import worktree_suffix
from .._base.rules import state_folder
from ..framing import log
from . import notes, runs, stored
from .worktree import Worktree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_UNCLAIMED = 30 * DAY


def folder() -> str:
    return os.path.join(state_folder(), "leftovers")


def watch(worktree: str, task_id: str) -> None:
    """As a task starts. Its automation's other worktrees may be from before any were watched."""
    with _or_log(f"The worktree {worktree} will stay if its host is killed"):
        later = {"due": now() + _UNCLAIMED, "keep": True}
        _write(worktree=worktree, task=task_id, run=runs.current(), **later)
        for name in runs.names_in(parent := os.path.dirname(worktree)):
            if not os.path.exists(_record_of(other := os.path.join(parent, name))):
                _write(worktree=other, **later)


def mark(worktree: str) -> None:
    """After a veto. The worktree goes at once, unless an agent may have worked in it."""
    from .keeping import given

    with _or_log(f"The unused worktree {worktree} will not be removed"):
        place = Worktree(worktree)
        # In one that is older than this run, an agent may have worked that nobody watched.
        run = os.path.join(runs.current(), "run.json")
        is_new = runs.current() and _made(place) >= os.stat(run).st_mtime_ns
        if is_new and not given.exists(place.private()):
            _write(worktree=worktree, found=_describe(place))


def release(task_id: str) -> None:
    """No task will resume under the pairs that have this id."""
    suffix = worktree_suffix(task_id)
    with _or_log("A leftover worktree may stay for 30 days"):
        for record in _records():
            if record["worktree"].endswith(suffix) and "found" not in record:
                _write(**record | {"task": task_id, "due": 0})


def remove() -> None:
    if not any(map(_is_due, _records())):
        return
    with _or_log("Leftover worktrees could not be removed"), _one_at_a_time():
        for record in filter(_is_due, _records()):
            later = record | {"due": now() + _UNCLAIMED, "keep": True}
            later.pop("found", None)
            _write(**later)  # so a failure is not tried again while a host may be using it
            with _or_log(f"The worktree {record['worktree']} or its branch could not be removed"):
                _settle(record)


def _records() -> Iterator[dict[str, Any]]:
    """Drops those whose worktree and branch the host has removed, as it does for most."""
    for name in runs.names_in(folder()):
        record = stored.read(path := os.path.join(folder(), name))
        if "worktree" not in record or path != _record_of(record["worktree"]):
            continue
        with suppress(OSError):
            if os.path.exists(record["worktree"]) or _has_branch(record["worktree"]):
                yield record
            else:
                os.remove(path)


def _has_branch(worktree: str) -> bool:
    with suppress(OSError):
        place = Worktree(worktree)
        return os.path.exists(os.path.join(place.common, place.branch))
    return False


def _is_due(record: dict[str, Any]) -> bool:
    if record.get("due", 0) > now():
        return False
    return "task" not in record or not notes.is_working(record["task"])


def _settle(record: dict[str, Any]) -> None:
    from . import work
    from .git import Git

    place = Worktree(record["worktree"])
    if "found" in record:
        if _describe(place) != record["found"]:
            return
    elif record["due"] or not record.get("run") or runs.is_alive(record["run"]):
        # A host, or an agent that nobody watches, may still be using it. Look again later.
        return _write(**record | {"due": now() + HOUR, "found": _describe(place)})
    if record.get("keep") and not work.keep(place.path, record.get("task", "leftover")).is_safe:
        return
    git = Git(place.common)
    with suppress(FileNotFoundError):
        place.private()
        git("worktree", "remove", "--force", place.path)
    git("update-ref", "-d", place.branch)


def _describe(place: Worktree) -> list[object]:
    from .git import Git
    from .keeping import given

    if not os.path.exists(place.path):
        return []
    found = given.look(Git(private := place.private(), place.path), [])
    return [_made(place), found["base"], found["tree"], *["begun"] * given.exists(private)]


def _made(place: Worktree) -> int:
    return os.stat(os.path.join(place.path, ".git")).st_mtime_ns


def _record_of(worktree: str) -> str:
    return os.path.join(folder(), digest(worktree))


def _write(**record: Any) -> None:
    os.makedirs(state_folder(), 0o700, exist_ok=True)
    os.makedirs(folder(), 0o700, exist_ok=True)
    stored.write(_record_of(record["worktree"]), **record)


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Another host's round must not offer a task while its worktree is being removed."""
    with open(f"{folder()}.lock", "wb") as file:
        if sys.platform != "win32":
            os.lockf(file.fileno(), os.F_LOCK, 0)
        yield


@contextmanager
def _or_log(loss: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        log(f"{loss}: {error}")
