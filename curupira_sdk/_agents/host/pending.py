"""How an agent ended that no keeper has watched, by the host's own record.

At `onFinished` that record looks the same after a success as after a failure. So what is known by
then waits in `<state>/pending/<task_id>`, until the host has had its chance to delete the row. The
file is made as the task starts and is then written in place, so that a full disk cannot lose it.
In version 1 it is JSON, padded with spaces:

    host, workers       the host's token, and its `max_active_tasks`
    database, inode     its record, and which file that was
    automation          the task's, by name
    end                 the members of the attempt that are known; missing until `onFinished`
    rows                the task's rows then, or null if they could not be read
    rounds              the processes that have polled since the task's branch was seen to be gone
"""

from __future__ import annotations

import os
from contextlib import suppress

from ..._base.clock import DAY, MINUTE, now
from ..._base.codec import decode, spaced
from ..._base.rules import state_folder
from .. import runs
from . import record
from .facts import is_alive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .entries import Entry
    from .facts import Host

_FORMAT = 1
_ROOM = 16 * 1024
_KEPT = 30 * DAY
# A clean-up that has failed leaves the branch. The host gives git ten minutes for each of the two
# commands, and may first wait as long for another task's fetch.
_LONGEST_CLEAN_UP = 30 * MINUTE

_FAILED = "the agent exited with an error, or ran out of time. The host has printed why"
_CUT_SHORT = "the host stopped before it had recorded whether the agent succeeded"
_NEVER_BEGAN = "the agent could not be started, or stopped before it began. The host printed why"
_NO_SESSION = "the agent printed no session id, so the host has no record of how it ended"
_NO_CHANGE = (
    "the agent changed no file, and it exits with 0 even when its model refuses it. If these "
    "tasks need no change, add `task_must_change = false`"
)


def folder() -> str:
    return os.path.join(state_folder(), "pending")


def reserve(host: Host, task_id: str) -> None:
    """Before the agent starts. Raises OSError."""
    for name in runs.names_in(folder()):
        with suppress(OSError):
            left = _read(name)
            is_unused = left and "end" not in left and not is_alive(left["host"])
            if is_unused or os.path.getmtime(_path(name)) < now() - _KEPT:
                discard(name)
    _write(task_id, {"host": host.token})


def leave(host: Host, task_id: str, end: dict[str, Any]) -> dict[str, Any] | None:
    """For `onFinished`. Returns `end` with its outcome, if that need not wait."""
    rows: list[str] | None = None
    with suppress(record.Unreadable):
        rows = [*record.sessions(host.database, task_id)]
    entry = _automation(host, task_id, rows or [], end.get("worktree"))
    if rows == []:
        return end | _without_a_row(end, _NO_SESSION)
    if entry and entry.hides_refusals and end.get("changed") is False:
        return end | {"outcome": "failed", "reason": _NO_CHANGE}
    left = {"host": host.token, "workers": host.workers, "database": host.database}
    left |= {"inode": _inode(host.database), "automation": entry and entry.name}
    try:
        _write(task_id, left | {"end": end | {"ended": now()}, "rows": rows, "rounds": []})
    except OSError as error:
        reason = f"how the agent ended cannot be learnt, since {cannot_write(error)}"
        return end | {"outcome": "failed", "reason": reason}
    return None


def cannot_write(error: OSError) -> str:
    return f"nothing can be written in {folder()} ({error.strerror})"


def is_waiting(task_id: str) -> bool:
    return "end" in _read(task_id)


def host_of(task_id: str) -> str:
    return str(_read(task_id).get("host", ""))


def verdict(task_id: str, host: Host | None = None, polled: str = "") -> dict[str, Any] | None:
    """The attempt's members with its outcome, once that is known. A round gives its host, and the
    name of the automation that it polls."""
    if "end" not in (left := _read(task_id)):
        return None
    end: dict[str, Any] = left["end"]
    # First, since a row that is there now may be gone by the time that its host is.
    is_overdue = abs(now() - end["ended"]) > _LONGEST_CLEAN_UP
    has_gone = not is_alive(left["host"])
    is_its_round = host is not None and host.token == left["host"]
    is_over = has_gone or is_overdue or (is_its_round and _has_moved_on(task_id, left, polled))
    try:
        rows, trouble = _rows_now(task_id, left), _NO_SESSION
    except record.Unreadable as error:
        if isinstance(error, record.Locked) and not is_overdue:
            return None
        if left["rows"]:
            return end | {"outcome": "unknown", "reason": str(error)}
        rows, trouble = set(), str(error)
    if left["rows"] and not rows.issuperset(left["rows"]):  # any others are older hosts'
        return end | {"outcome": "succeeded"}
    if not rows:
        return end | _without_a_row(end, trouble)
    is_cut_short = has_gone and os.path.exists(end.get("worktree") or "")
    failed = {"outcome": "failed", "reason": _CUT_SHORT if is_cut_short else _FAILED}
    return end | failed if is_over else None


def discard(task_id: str) -> None:
    with suppress(OSError):
        os.remove(_path(task_id))


def _without_a_row(end: dict[str, Any], why: str) -> dict[str, Any]:
    """Only changed files show that an agent has begun."""
    if end.get("changed"):
        return {"outcome": "unknown", "reason": why}
    return {"outcome": "failed", "reason": _NEVER_BEGAN if why == _NO_SESSION else why}


def _automation(host: Host, task_id: str, rows: list[str], worktree: str | None) -> Entry | None:
    if worktree:
        return next((one for one in host.automations if one.worktree(task_id) == worktree), None)
    names = {row.partition(":")[0] for row in rows}
    return next((one for one in host.automations if one.name in names), None)


def _has_moved_on(task_id: str, left: dict[str, Any], polled: str) -> bool:
    """A host polls only when a worker is free. With several, each of the others may cause a round
    between the branch's removal and the row's."""
    if left["workers"] == 1:
        return True
    rounds = left["rounds"]
    if left["automation"] not in (polled, None) or os.getpid() in rounds:
        return False
    if rounds or not _has_its_branch(left["end"]):
        rounds.append(os.getpid())
        with suppress(OSError):
            _write(task_id, left)
    return bool(len(rounds) > left["workers"])


def _has_its_branch(end: dict[str, Any]) -> bool:
    if not (end.get("branch") and end.get("checkout")):
        return False
    if os.path.exists(end["worktree"]):
        return True
    import subprocess

    command = ["git", "-C", end["checkout"], "show-ref", "--quiet", f"refs/heads/{end['branch']}"]
    try:
        return subprocess.run(command, input=b"", capture_output=True).returncode != 1
    except OSError:
        return True


def _rows_now(task_id: str, left: dict[str, Any]) -> set[str]:
    rows = record.sessions(database := left["database"], task_id)
    if _inode(database) != left["inode"]:  # it has no rows, whatever became of ours
        raise record.Unreadable(f"the host's database, {database}, has been replaced")
    return set(rows)


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def _read(task_id: str) -> dict[str, Any]:
    try:
        with open(_path(task_id), encoding="ascii") as file:
            members = decode(file.read().rstrip())
    except (OSError, ValueError):
        return {}
    return members if isinstance(members, dict) and members.get("version") == _FORMAT else {}


def _write(task_id: str, members: dict[str, Any]) -> None:
    os.makedirs(folder(), 0o700, exist_ok=True)
    with open(os.open(_path(task_id), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(spaced({"version": _FORMAT, **members}).encode().ljust(_ROOM))
        file.truncate()


def _path(task_id: str) -> str:
    return os.path.join(folder(), task_id)
