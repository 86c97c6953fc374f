"""How an agent ended that no keeper has watched, by the host's own record.

At `onFinished` that record looks the same after a success as after a failure. So what is known by
then waits in `<state>/pending/<task_id>`, until the host has had its chance to delete the row. The
file is made as the task starts and is then written in place, so that a full disk cannot lose it.
In version 1 it is JSON, padded with spaces:

    host, started       the host's token, and when it was told to start the agent
    worktree            the task's, if it has one

`onFinished` adds the rest:

    trigger, pairs      whose task it is, as `extension/trigger`, and what the host was given
    automation          the task's, by name
    workers             the host's `max_active_tasks`
    database, inode     its record, and which file that was
    end                 the members of the attempt, as they are if the agent has exited with 0
    rows                the task's rows then, or null if they could not be read
    rounds              the processes that have polled since the task's branch was seen to be gone

The record cannot show Ctrl-C, which an agent may answer by exiting with 0, as claude does. So a
shell waits in the host's process group, and that signal has it make the empty `<task_id>.ctrl-c`.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress

from ..._base.clock import DAY, MINUTE, now
from ..._base.codec import decode, spaced
from ..._base.rules import state_folder
from ..._base.system.processes import is_alive
from .. import runs
from . import record
from .facts import is_abandoned

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .entries import Entry
    from .facts import Host

_FORMAT = 1
_ROOM = 64 * 1024  # for `end`, whose longest reason is 8,000 characters of any kind
_KEPT = 30 * DAY
# A clean-up that has failed leaves the branch. The host gives git ten minutes for each of the two
# commands, and may first wait as long for another task's fetch.
_LONGEST_CLEAN_UP = 30 * MINUTE

_CTRL_C = ".ctrl-c"
_WITNESS = f"""
trap '[ -e "$2" ] && : > "$2{_CTRL_C}"; exit' INT
while kill -0 "$1" && [ -e "$2" ] && sleep 1; do :; done
"""

_INTERRUPTED = "Ctrl-C stopped the agent, so its work may be half done"
_FAILED = "the agent exited with an error, or ran out of time. The host printed why"
_CUT_SHORT = "the host stopped before it had recorded whether the agent succeeded"
_NEVER_BEGAN = "the agent could not be started, or stopped before it began. The host printed why"
_NO_SESSION = "the agent printed no session id, so the host has no record of how it ended"
_NO_CHANGE = (
    "the agent changed no file, and it exits with 0 even when its model refuses it. If these "
    "tasks need no change, add `task_must_change = false`"
)


def folder() -> str:
    return os.path.join(state_folder(), "pending")


def reserve(host: Host, task_id: str, pairs: dict[str, str], worktree: str | None) -> None:
    """Before the agent starts. Raises OSError."""
    for name in runs.names_in(folder()):
        with suppress(OSError):
            left = _read(name)
            is_unused = left and "end" not in left and is_abandoned(_path(name), left["host"])
            if is_unused or os.path.getmtime(_path(name)) < time.time() - _KEPT:
                discard(name)
    begun = {"host": host.token, "started": now(), "worktree": worktree}
    _remove(task_id + _CTRL_C)
    _write(task_id, begun, room=len(spaced(pairs)) + _ROOM)
    with suppress(OSError):  # the host's record still shows every other failure
        _watch_for_ctrl_c(host, task_id)


def _watch_for_ctrl_c(host: Host, task_id: str) -> None:
    """The shell ends with the host or with the task's file."""
    if sys.platform != "win32" and os.getpgid(host.pid) == os.getpgrp():
        argv = ["sh", "-c", _WITNESS, "curupira-sdk", str(host.pid), _path(task_id)]
        quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)]
        os.posix_spawn("/bin/sh", argv, {"PATH": os.getenv("PATH", os.defpath)}, file_actions=quiet)


def worktree_of(task_id: str) -> str | None:
    """Even if the agent has removed it."""
    return _read(task_id).get("worktree")


def leave(
    host: Host, task_id: str, trigger: str, pairs: dict[str, str], end: dict[str, Any]
) -> dict[str, Any] | None:
    """For `onFinished`. Returns `end` with its true outcome, if that need not wait."""
    rows: list[str] | None = None
    with suppress(record.Unreadable):
        rows = [*record.sessions(host.database, task_id)]
    started = _read(task_id).get("started", 0)
    end = end | {"started": started, "ended": now()}
    end["seconds"] = max(end["ended"] - started, 0) if started else None
    if os.path.exists(_path(task_id + _CTRL_C)):
        return _failed(end, _INTERRUPTED)
    if rows == []:
        return _without_a_row(end, _NO_SESSION)
    entry = _automation(host, task_id, rows or [], end.get("worktree"))
    if entry and entry.hides_refusals and end.get("changed") is False:
        end |= {"outcome": "failed", "reason": _NO_CHANGE}
    left: dict[str, Any] = {"host": host.token, "trigger": trigger, "pairs": pairs, "end": end}
    left |= {"automation": entry and entry.name, "workers": host.workers, "rounds": []}
    left |= {"database": host.database, "inode": _inode(host.database), "rows": rows}
    try:
        _write(task_id, left)
    except OSError as error:
        return _failed(end, f"how the agent ended cannot be learnt, since {cannot_write(error)}")
    return None


def cannot_write(error: OSError) -> str:
    return f"nothing can be written in {folder()} ({error.strerror})"


def is_waiting(task_id: str) -> bool:
    return "end" in _read(task_id)


def host_of(task_id: str) -> str:
    return str(_read(task_id).get("host", ""))


def waiting(trigger: str) -> list[dict[str, str]]:
    """The pairs of each such task of that trigger, in the order in which their agents ended."""
    found = [left for left in map(_read, runs.names_in(folder())) if left.get("trigger") == trigger]
    return [left["pairs"] for left in sorted(found, key=lambda left: left["end"]["ended"])]


def verdict(task_id: str, host: Host | None = None, polled: str = "") -> dict[str, Any] | None:
    """The attempt's members with its outcome, once that is known. A round gives its host, and the
    name of the automation that it polls."""
    if "end" not in (left := _read(task_id)):
        return None
    end = left["end"] | {"worktree": None}  # the host removes it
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
            return _unknown(end, str(error))
        rows, trouble = set(), str(error)
    if left["rows"] and not rows.issuperset(left["rows"]):  # any others are older hosts'
        return dict(end)
    if not rows:
        return _without_a_row(end, trouble)
    is_cut_short = has_gone and os.path.exists(left["end"].get("worktree") or "")
    return _failed(end, _CUT_SHORT if is_cut_short else _FAILED) if is_over else None


def discard(task_id: str) -> None:
    _remove(task_id)
    _remove(task_id + _CTRL_C)


def _without_a_row(end: dict[str, Any], why: str) -> dict[str, Any]:
    """Only changed files show that an agent has begun."""
    if end.get("changed"):
        return _unknown(end, why)
    return _failed(end, _NEVER_BEGAN if why == _NO_SESSION else why)


def _unknown(end: dict[str, Any], why: str) -> dict[str, Any]:
    """Unless the attempt has failed however the agent ended."""
    return end if end["outcome"] == "failed" else end | {"outcome": "unknown", "reason": why}


def _failed(end: dict[str, Any], why: str) -> dict[str, Any]:
    """That a failed agent has changed nothing is no news. What became of its work is."""
    more = end.get("reason") if end.get("changed") is not False else None
    return end | {"outcome": "failed", "reason": f"{why}; {more}" if more else why}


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


def _write(task_id: str, members: dict[str, Any], room: int = 0) -> None:
    os.makedirs(folder(), 0o700, exist_ok=True)
    with open(os.open(_path(task_id), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        room = max(room, os.fstat(file.fileno()).st_size)
        file.write(spaced({"version": _FORMAT, **members}).encode().ljust(room))


def _remove(name: str) -> None:
    with suppress(OSError):
        os.remove(_path(name))


def _path(name: str) -> str:
    return os.path.join(folder(), name)
