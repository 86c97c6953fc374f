"""The keeper's side of a note, which `_agents/notes.py` describes, and of a log."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ..._agents import logs, notes, runs
from ..._agents.readers.reader import Reader
from ..._base.codec import spaced
from ..._base.secrecy import SHARE_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..._base.secrecy import Secrets

_REPORTED = ("session", "cost", "cost_is_partial", "tokens", "refused", "denied")
_REASONS = {
    "cancelled": "the agent was cancelled",
    "killed": "the agent was killed, as it is at the host's time limit (task_timeout_minutes)",
}


class NoNote(Exception):
    """The note cannot be begun."""


def in_a_worktree() -> bool:
    """Its name ends in a hash."""
    try:
        suffix = os.getcwd().rpartition("-")[2]
    except OSError:
        return False
    return len(suffix) == 64 and not suffix.strip("0123456789abcdef")


class Noting:
    """For the agent that is about to start in the current folder. Once that has started, it runs
    on and the host hears of it, whatever cannot be written."""

    def __init__(
        self, folder: str, run: str, agent: str, arguments: list[str], secrets: Secrets
    ) -> None:
        notes.sweep(folder)  # first, since looking at our own note would drop its lock
        logs.sweep(folder)
        self._run, self._agent, self._secrets = run, agent, secrets
        # In a shared checkout, only the agent's session says which task this is.
        self._worktree = worktree = os.getcwd() if in_a_worktree() else None
        self._path = f"{folder}/{worktree[-64:] if worktree else 'shared'}.{os.urandom(4).hex()}"
        self._log, self._reader = logs.Log(folder, agent), Reader(agent, arguments)
        self._session = self._reader.session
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
                worktree=worktree,
                branch=worktree and notes.branch_of(worktree),
                session=self._session,
                started=time.time(),
                real_time=True,
                log=self._log.path,
            )
        except OSError as error:
            if self._note is not None:  # an empty note tells the hook why there was no agent
                with suppress(OSError):
                    os.ftruncate(self._note, 0)
            _remove(notes.keepers_pipe(self._path), self._log.path)
            raise NoNote(f"its note cannot be written in {folder} ({error.strerror}).") from None

    def watch(self, chunk: bytes, *, stderr: bool) -> None:
        self._log.write(chunk, stderr=stderr)
        self._reader.feed(chunk, stderr=stderr)
        if self._session != self._reader.session:
            self._session = self._reader.session
            with suppress(OSError):
                self._write(session=self._session)

    def refuse(self, reason: str) -> None:
        """In place of `end`, for an agent that is not started through no fault of its task's."""
        self._log.close()
        self._finish({"outcome": "failed", "refused": True, "tokens": 0}, reason=reason)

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
        ended: dict[str, Any] = {} if "killed" in stops else {"outcome": outcome, "exit_code": code}
        troubles = [self._log.trouble] if self._log.trouble else []
        if unread := report["unread"]:
            troubles.append(f"lines of the agent's output that could not be read: {unread}.")
        if left:
            troubles.append(f"these processes of the agent's could not be ended: {sorted(left)}.")
        ended |= {
            "stopped": not {"SIGTERM", "SIGHUP", "SIGQUIT"}.isdisjoint(stops),
            "troubles": troubles,
            **{name: report[name] for name in _REPORTED},
        }
        self._finish(ended, reason=self._reason(report), summary=report["summary"])

    def _reason(self, report: dict[str, Any]) -> str | None:
        """An agent may log in with a variable that an extension reads too."""
        reason: str = report["reason"] or ""
        withheld = self._secrets.withheld(self._agent, own=False)
        if withheld and (report["refused"] or any(name in reason for name in withheld)):
            name = withheld[0] if len(withheld) == 1 else "NAME"
            reason = (reason and f"{reason.rstrip('.')}. ") + (
                f"The launcher withheld {', '.join(withheld)} from {self._agent}. If it logs in "
                f'with that, set {SHARE_VARIABLE}="{name}".'
            )
        return reason or None

    def _finish(self, ended: dict[str, Any], **texts: str | None) -> None:
        try:  # short enough for the block that the first line has taken, on a full disk too
            self._write(
                **ended,
                ended=time.time(),
                orphan=not runs.is_locked(f"{self._run}/{runs.ALIVE}"),
                removed=bool(self._worktree and not os.path.exists(self._worktree)),
                log=self._log.path,
            )
        except OSError:
            self._drop()
        for name, text in texts.items():
            with suppress(OSError):  # masked again, since the reader has joined pieces
                self._write(**{name: text and self._secrets.mask(text)})
        _remove(notes.keepers_pipe(self._path))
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
        _remove(self._path)


def _remove(*paths: str | None) -> None:
    for path in filter(None, paths):
        with suppress(OSError):
            os.remove(path)
