"""The keeper's side of a note, which `_agents/notes.py` describes, and of a log.

The agent runs, and the host hears of it, whatever cannot be written.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ..._agents import logs, notes, runs
from ..._agents.readers import Reader
from ..._base.codec import spaced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REASONS = {
    "cancelled": "the agent was cancelled",
    "killed": "the agent was killed, as it is at the host's time limit (task_timeout_minutes)",
}


class Noting:
    """For the agent that is about to start in the current folder."""

    def __init__(self, folder: str, run: str, agent: str) -> None:
        notes.sweep(folder)  # first, since looking at our own note would drop its lock
        logs.sweep(folder)
        self._run, self._worktree = run, os.getcwd()
        self._path = f"{folder}/{self._worktree[-64:]}.{os.urandom(4).hex()}"
        self._log, self._reader = logs.Log(folder, agent), Reader(agent)
        self.watchers = (self._log.write, self._reader.feed)
        self.cancel: int | None = None  # readable once `notes.stop` has asked
        self._note: int | None = None  # it holds the lock
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
            self._note = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            os.lockf(self._note, os.F_LOCK, 0)
            self._open_the_pipe()
            self._write(
                version=notes.FORMAT,
                run=run,
                worktree=self._worktree,
                branch=notes.branch_of(self._worktree),
                started=time.time(),
                real_time=True,
                log=self._log.path,
            )
        except OSError:
            self._drop()

    def end(self, code: int | None, stops: list[str], left: set[int]) -> None:
        """`stops` are the keeper's, and `left` the processes that it could not end."""
        self._log.close()
        report = self._reader.report(None if stops else code)
        if stops and not (stops[-1] == "killed" and report["refused"]):  # it was still retrying
            reason = _REASONS.get(stops[-1], f"the agent was stopped with {stops[-1]}")
            report |= {"reason": reason, "refused": False}
        failed = code or stops or report["failed"] or report["refused"]
        outcome = "interrupted" if "SIGINT" in stops else "failed" if failed else "succeeded"
        # The host also kills a stand-in when it dies of a failed poll, which is no task's failure.
        ended = {} if "killed" in stops else {"outcome": outcome, "exit_code": code}
        troubles = [self._log.trouble] if self._log.trouble else []
        if unread := report["unread"]:
            troubles.append(f"lines of the agent's output that could not be read: {unread}.")
        if left:
            troubles.append(f"these processes of the agent's could not be ended: {sorted(left)}.")
        try:  # short enough for the block that the first line has taken, on a full disk too
            self._write(
                **ended,
                ended=time.time(),
                stopped=not {"SIGTERM", "SIGHUP", "SIGQUIT"}.isdisjoint(stops),
                orphan=not runs.is_locked(f"{self._run}/{runs.ALIVE}"),
                removed=not os.path.exists(self._worktree),
                log=self._log.path,
                troubles=troubles,
                **{name: report[name] for name in ("cost", "tokens", "refused", "denied")},
            )
        except OSError:
            self._drop()
        for name in ("reason", "summary"):
            with suppress(OSError):
                self._write(**{name: report[name]})
        with suppress(OSError):
            os.remove(notes.keepers_pipe(self._path))
        if self._note is not None:
            with suppress(OSError):
                os.close(self._note)

    def _open_the_pipe(self) -> None:
        with suppress(OSError):  # then `notes.stop` says that nobody has heard
            os.makedirs(os.path.dirname(pipe := notes.keepers_pipe(self._path)), 0o700, True)
            os.mkfifo(pipe, 0o600)
            self.cancel = os.open(pipe, os.O_RDWR)  # with a writer, so that it never reads as ended

    def _write(self, **members: Any) -> None:
        if self._note is not None:
            with open(self._note, "w", encoding="ascii", closefd=False) as file:
                file.write(spaced(members) + "\n")

    def _drop(self) -> None:
        """Half a note, or none, would otherwise read as a failure."""
        runs.admit_a_gap(self._run)
        self._note = None
        with suppress(OSError):
            os.remove(self._path)
