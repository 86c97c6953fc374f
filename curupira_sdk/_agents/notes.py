"""How each agent ended, which the host never says.

A note is a file named `<worktree's suffix>.<writer>`. The stand-in's keeper writes a line of JSON
as the agent starts and more as it ends, and holds a lock on the file in between. The members of
the lines add up. In version 1 they are:

    version, run        the format, and the folder of the host's run; no run if the SDK left it
    worktree, branch    where the agent worked
    started, ended      in seconds; real time if `real_time`, and otherwise the SDK's clock
    outcome, exit_code  missing until the agent has ended, and for good if the stand-in was killed
    stopped             the stand-in was sent SIGTERM or SIGHUP
    orphan              the host was gone when the agent ended

Each of these may be missing, and so may any other member of `Note`:

    removed             the agent had removed its worktree, so that is no sign of a settled task
    troubles            a sentence for each fact that was lost, for the hook's process to log

In a shared checkout nothing says which task an agent has. Its note is named `shared.<writer>`, and
has the agent's `session`, which the host's own record ties to the task.

A note that is empty is one that could not be written, so that its agent was not started.

While the keeper lives, it reads a named pipe with the note's name, in `keepers/` beside `notes/`.
Any byte there asks it to end the agent.

`task_id` is always the host's hash of the task's pairs. Nothing here raises for a bad file.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress

from .._base.attempt import AttemptRecord
from .._base.clock import DAY, HOUR, now
from .._base.codec import decode, spaced
from .._base.identity import worktree_suffix
from .._base.rules import NOTES_VARIABLE, state_folder
from ..framing import log
from . import runs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._base.attempt import Outcome

FORMAT = 1
KEPT = 30 * DAY  # a note that nobody has come for
_SHARED = "shared."
_LONGEST_ENDING = 20.0  # seconds; a keeper gives up before that


class Note(AttemptRecord):
    """An attempt as its keeper saw it. `started` is then the agent's start, and not the claim's."""

    refused = False  # by the model's service
    denied: str | None = None  # a write was: what to do about it
    is_judged = False  # its work has been kept, and its outcome is the true one

    def __init__(self, outcome: Outcome = "unknown", *members: Any, **named: Any) -> None:
        first = ("exit_code", "started", "ended", "branch", "worktree")
        super().__init__(outcome=outcome, **dict(zip(first, members, strict=False)), **named)


def folder() -> str:
    return os.environ.get(NOTES_VARIABLE) or os.path.join(state_folder(), "notes")


def read(task_id: str) -> Note:
    """For `onFinished`, by which time the stand-in has gone. Its keeper may still be ending the
    agent, and this waits for it."""
    if not runs.current():
        return Note()
    if not (ours := _once_ended(task_id)):
        return _in_place_of_one(task_id)
    if len(ours) > 1:  # automations with the very same pairs, whose hooks cannot be told apart
        ours = [file for file in ours if file.awaits_its_hook()]
    notes = [file.note() for file in ours]
    if len(notes) == 1:
        return notes[0]
    return (
        Note(notes[0].outcome or "unknown")
        if len({note.outcome for note in notes}) == 1
        else Note()
    )


def _in_place_of_one(task_id: str) -> Note:
    branch, worktree = place(task_id)
    note = Note(branch=branch, worktree=worktree)
    shared = [] if worktree else _named(_SHARED)
    empty = [file for file in (*_named(worktree_suffix(task_id)), *shared) if file.is_empty()]
    if empty or (runs.saw_every_agent() and not _takes_a_file(folder())):
        for file in empty[:1]:
            file.remove()
        reason = (
            f"no agent was started, since its note could not be written in {folder()}. Free some "
            "space there, or mend its permissions"
        )
        return note.but(outcome="failed", refused=True, tokens=0, reason=reason)
    ours = [file for file in shared if file.run == runs.current()]
    if ours and _sessions(runs.current(), task_id) != set():
        return note  # its agent may have begun, but no note can be tied to it
    if mute := [file for file in ours if not (file.session or file.in_use)]:
        return _latest(mute).note()  # it stopped before it printed a session id
    return note.but(outcome="failed") if runs.saw_every_agent() else note


def _takes_a_file(notes: str) -> bool:
    try:
        os.makedirs(notes, 0o700, exist_ok=True)
        open(trial := os.path.join(notes, f"trial.{os.getpid()}"), "w").close()
        os.remove(trial)
    except OSError:
        return False
    return True


def _once_ended(task_id: str) -> list[_File]:
    """This run's notes. One that is still in use is another automation's."""
    deadline = time.monotonic() + _LONGEST_ENDING
    while True:
        ours = [file for file in _files(task_id) if file.run == runs.current()]
        ending = any(file.in_use for file in ours) and not any(map(_File.awaits_its_hook, ours))
        if not ending or time.monotonic() > deadline:
            return ours
        time.sleep(0.05)


def is_working(task_id: str) -> bool:
    """Whether an agent of that task is at work on this machine, or its verdict is to come."""
    from .host import pending

    return any(file.in_use for file in _files(task_id)) or pending.is_waiting(task_id)


def log_of(task_id: str) -> str | None:
    """The log of the task's agent that is at work, or else of the last that was."""
    files = sorted(_files(task_id), key=lambda x: (x.in_use, x.members.get("started") or 0))
    return files[-1].members.get("log") if files else None


def stop(task_id: str) -> bool:
    """Have the task's agent and its descendants ended, without waiting for it. False if no keeper
    here has heard."""
    heard = False
    for file in _files(task_id):
        if sys.platform != "win32" and file.in_use:
            with suppress(OSError):  # a pipe that nobody reads does not open
                pipe = os.open(keepers_pipe(file.path), os.O_WRONLY | os.O_NONBLOCK)
                with open(pipe, "wb") as keeper:
                    keeper.write(b"\n")
                heard = True
    return heard


def keepers_pipe(note: str) -> str:
    notes, name = os.path.split(note)
    return os.path.join(os.path.dirname(notes), "keepers", name)


def place(task_id: str) -> tuple[str | None, str | None]:
    """The task's branch and worktree, before there is a note."""
    found = runs.worktrees(worktree_suffix(task_id)) if runs.current() else []
    return (branch_of(found[0]), found[0]) if len(found) == 1 else (None, None)


def left_behind(task_id: str, *, lease_over: bool) -> Note | None:
    """The note of an agent that has ended, and for which no `onFinished` is to come: its host
    is gone, or has let the lease run out. An agent that died with its host has none."""
    ended = [
        file
        for file in _files(task_id)
        if "outcome" in file.members
        and not file.in_use
        and (lease_over or not runs.is_alive(file.run))
    ]
    if not ended:
        return None
    file = max(ended, key=lambda file: (not file.run, file.members.get("ended") or 0))
    note = file.note()
    if file.members.get("stopped") and not runs.is_alive(file.run):
        note.outcome = "interrupted"  # with its host, as when a service is stopped
    return note


def leave(task_id: str, note: Note, *, run: str = "") -> bool:
    """Keep a note for a later round, and return whether that worked. With `run`, it is the note
    that a stand-in of that run would write."""
    writer = os.path.basename(run) or "left"
    path = os.path.join(folder(), f"{worktree_suffix(task_id)}.{writer}")
    try:
        os.makedirs(os.path.dirname(folder()), 0o700, exist_ok=True)
        os.makedirs(folder(), 0o700, exist_ok=True)
        with open(path, "w", encoding="ascii") as file:
            file.write(spaced({"version": FORMAT, "run": run, **vars(note)}) + "\n")
    except OSError:
        return False
    sweep(folder())
    return True


def discard(task_id: str, *, may_be_read: bool = False) -> None:
    """Spares what another task with the very same pairs may still need. `may_be_read` says that
    a living host may yet send this task's `onFinished`."""
    for file in _files(task_id):
        if file.run and file.run == runs.current() and not may_be_read:
            needed = len(runs.worktrees(worktree_suffix(task_id))) > 1
        else:
            needed = runs.is_alive(file.run)
        if not needed and not file.in_use:
            file.remove()


def sweep(notes: str) -> None:
    """Remove the notes that nobody will read. The host removes a worktree after `onFinished`."""
    from .sweeping import due_before

    due = due_before(notes, time.time(), KEPT)
    for name in runs.names_in(notes):
        file = _File(os.path.join(notes, name))
        with suppress(OSError):
            is_stale = file.is_shared and os.path.getmtime(file.path) < time.time() - HOUR
            is_over = is_stale or file.worktree_is_gone()
            done = file.run and not file.members.get("orphan") and is_over
            if (done or os.path.getmtime(file.path) < due) and not file.in_use:
                file.remove()


class _File:
    def __init__(self, path: str) -> None:
        self.path = path
        self.in_use = runs.is_locked(path)  # first, so that a note that is free is read whole
        self.members: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError), open(path, encoding="utf-8") as file:
            for line in file:
                self.members.update(decode(line.rstrip()))
        self.run: str = self.members.get("run", "")
        self.session: str | None = self.members.get("session")
        self.is_shared = os.path.basename(path).startswith(_SHARED)
        if self.members.get("version") != FORMAT:  # a newer launcher's: there, but unreadable
            self.members = {"outcome": "unknown"} if self.run else {}

    def is_empty(self) -> bool:
        with suppress(OSError):
            return not self.in_use and not os.path.getsize(self.path)
        return False

    def awaits_its_hook(self) -> bool:
        return not self.in_use and not self.worktree_is_gone()

    def worktree_is_gone(self) -> bool:
        """Whether the host has removed it."""
        worktree = None if self.members.get("removed") else self.members.get("worktree")
        return worktree is not None and not os.path.exists(worktree)

    def note(self) -> Note:
        get = self.members.get
        ahead = round(now() - time.time(), 1) if get("real_time") else 0
        told = {k: v for k, v in self.members.items() if v is not None and hasattr(Note, k)}
        told |= {name: told[name] + ahead for name in ("started", "ended") if told.get(name)}
        told["outcome"] = get("outcome", "failed")  # the stand-in was killed, as at the time limit
        if told["outcome"] == "succeeded" and get("stopped"):  # as 0.3.0 stored it
            told["outcome"] = "failed"
        if told["outcome"] == "succeeded" and get("denied") and self.is_shared:
            told |= {"outcome": "failed", "reason": get("denied")}  # no files can show otherwise
        for trouble in get("troubles", ()):
            log(f"curupira-sdk host: {trouble}")
        return Note(**told)

    def remove(self) -> None:
        for path in (self.path, keepers_pipe(self.path)):  # a keeper that was killed leaves it
            with suppress(OSError):
                os.remove(path)


def _files(task_id: str) -> list[_File]:
    shared = [file for file in _named(_SHARED) if file.session]
    sessions = {run: _sessions(run, task_id) or () for run in {file.run for file in shared}}
    shared = [file for file in shared if file.session in sessions[file.run]]
    return _named(worktree_suffix(task_id)) + ([_latest(shared)] if shared else [])


def _named(prefix: str) -> list[_File]:
    names = runs.names_in(notes := folder())
    return [_File(os.path.join(notes, name)) for name in names if name.startswith(prefix)]


def _latest(files: list[_File]) -> _File:
    """A task that is resumed keeps its session."""
    return max(files, key=lambda file: file.members.get("started") or 0)


def _sessions(run: str, task_id: str) -> set[str | None] | None:
    """Those that the host has for the task, if that can be read. A launch removes old runs."""
    from .host import record

    try:
        return {*record.sessions(runs.record(run) or runs.record(runs.current()), task_id).values()}
    except record.Unreadable:
        return None


def branch_of(worktree: str) -> str:
    automation, name = os.path.split(worktree)
    return f"curupira/{os.path.basename(automation)}/{name}"
