"""Adds up the facts of one agent's run."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress

from . import WRITE_KEYS
from .agents import FORMATS, Format
from .facts import Called, Completed, Denied, Erred, Fact, Paused, Said, Thought, Used
from .formats import CUT_OFF
from .lines import Lines, event_in
from .meter import Meter
from .refusals import is_api_error, is_refusal
from .sessions import session_asked_for, session_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SUMMARY, REASON = 8000, 1000  # characters
_WRITING_TOOLS = {
    *("write", "edit", "multiedit", "notebookedit", "write_file", "replace", "create", "delete"),
    *("patch", "apply_patch", "str_replace_editor"),
}


class Reader:
    """Never raises. What it does not know, an unknown agent's output too, it ignores."""

    def __init__(self, agent: str, arguments: Sequence[str] = ()) -> None:
        """`arguments` are those that the host gave the agent, without the program's name."""
        self.session = session_asked_for(arguments)
        self._agent, self._format = agent, FORMATS.get(agent) or Format()
        self._stdout, self._stderr = Lines(), Lines()
        self._message, self._in_pieces = "", False
        self._answered = False  # the model was heard from, so tokens were used
        self._meter = Meter(self._format.record, self.session)
        self._cut_off = ""  # why the run has failed, if it ends here
        self._error: Erred | None = None
        self._tentative: Erred | None = None
        self._writes: deque[str] = deque(maxlen=256)  # the latest calls of tools that write
        self._denied = False
        self._complaint = ""  # the last line of standard error
        self._unread = 0

    def feed(self, chunk: bytes, *, stderr: bool = False) -> None:
        if stderr:
            self._read_stderr(self._stderr.feed(chunk))
        else:
            self._read_stdout(self._stdout.feed(chunk))

    def report(self, exit_code: int | None = 0) -> dict[str, Any]:
        """For when the streams have ended. `exit_code` is None for an agent that was stopped.

        `tokens` is 0 only if the model never answered. With `cost_is_partial`, the run cost `cost`
        or more. `unread` counts the lines of standard output that were not JSON.
        """
        self._read_stdout([self._stdout.end()])
        self._read_stderr([self._stderr.end()])
        self._read_the_ending()
        error = self._last_error(exit_code)
        refused = error is not None and is_refusal(error)
        used = self._meter.read(self.session)
        tokens, cost = self._totals(used, refused)
        killed = exit_code is None or exit_code < 0  # in a step, which is paid for but not told
        if error:
            reason = error.text.strip() or "The agent reported an error."
        elif exit_code and exit_code > 0 and self._complaint:
            reason = f"The agent exited with {exit_code}: {self._complaint}"
        else:
            reason = ""
        return {
            "session": self.session,
            "summary": _fit(self._message, SUMMARY),
            "reason": _fit(reason, REASON),
            "cost": cost,
            "cost_is_partial": bool(cost) and (used.partial or killed),
            "tokens": tokens,
            "failed": error is not None,
            "refused": refused,
            "denied": self._advice() if self._denied else None,
            "unread": self._unread,
        }

    def _last_error(self, exit_code: int | None) -> Erred | None:
        if error := self._error:
            status = error.status or self._format.statuses.get(exit_code or 0)
            return Erred(error.text, status, *error.codes)
        if exit_code != 0:
            return self._tentative
        return Erred(self._cut_off) if self._cut_off else None

    def _totals(self, used: Used, refused: bool) -> tuple[int | None, float | None]:
        tokens, cost = used.tokens, used.cost
        if not self._answered and (tokens == 0 or (refused and not tokens and not cost)):
            return 0, None if cost is None else 0.0  # any cost is a resumed conversation's
        return int(tokens or 0) or None, round(cost or 0, 10) or None

    def _advice(self) -> str:
        if lines := WRITE_KEYS.get(self._agent):
            return (
                f"{self._agent} was not allowed to write. Its profile needs {' and '.join(lines)}."
            )
        return (
            f"{self._agent} was not allowed to write. Allow edits in its own permission settings."
        )

    def _read_stdout(self, lines: list[bytes]) -> None:
        for line in lines:
            if self.session:
                break
            self.session = session_in(event_in(line))
        for line in filter(None, map(self._format.skim, lines)):
            if b"{" in line and (event := event_in(line)) is not None:
                self._learn(self._format.stdout(event))
            elif line.strip():
                self._unread += 1

    def _read_the_ending(self) -> None:
        """Unless the model has answered in this run, the record's last message is an older one."""
        if self._answered and self.session:
            with suppress(OSError, ValueError):
                if reason := self._format.ending(self.session, os.environ):
                    self._cut_off = CUT_OFF.get(reason, "")

    def _read_stderr(self, lines: list[bytes]) -> None:
        for line in lines:
            if words := line[: 4 * REASON].decode(errors="replace").rstrip():
                self._complaint = words.lstrip()
                self._learn(self._format.stderr(words))

    def _learn(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            if isinstance(fact, Said):
                self._hear(fact)
            elif isinstance(fact, Thought):
                self._goes_on()
            elif isinstance(fact, Called):
                self._goes_on()
                self._in_pieces = False
                if fact.call and fact.tool.lower() in _WRITING_TOOLS:
                    self._writes.append(fact.call[:200])
            elif isinstance(fact, Used):
                self._meter.add(fact)
            elif isinstance(fact, Paused):
                self._cut_off = fact.cut_off
            elif isinstance(fact, Denied):
                self._denied |= fact.tool.lower() in _WRITING_TOOLS or fact.call in self._writes
            elif isinstance(fact, Erred):
                self._note(fact)
            elif isinstance(fact, Completed):
                self._complete()

    def _hear(self, said: Said) -> None:
        goes_on = said.piece and self._in_pieces
        if not goes_on and is_api_error(said.text.strip()):
            self._note(Erred(said.text.strip()))
        elif goes_on or said.text.strip():
            self._goes_on()
            self._message = ((self._message if goes_on else "") + said.text)[: 2 * SUMMARY]
            self._in_pieces = said.piece

    def _goes_on(self) -> None:
        self._answered, self._error, self._tentative, self._cut_off = True, None, None, ""

    def _complete(self) -> None:
        """An agent that has passed an error off as its answer calls that a success."""
        if not (self._error and is_api_error(self._error.text)):
            self._error = self._tentative = None

    def _note(self, error: Erred) -> None:
        """An agent often tells of one error twice, each time with other details."""
        error.text = error.text[: 4 * REASON]
        if error.tentative:
            self._tentative = error
        elif self._error and error.text in ("", self._error.text):
            self._error.status = error.status or self._error.status
            self._error.codes |= error.codes
        else:
            self._error = error


def _fit(text: str, most: int) -> str | None:
    """Text that any database or program takes. It is cut between words, since secrets are masked
    later, and half of one would not be known."""
    text = text.strip()
    if len(text) > most:
        word = re.match(r"\S{1,500}(?!\S)", text[most::-1])
        text = text[: most + 1 - word.end() if word else most].rstrip()
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return whole.replace("\0", "\ufffd") or None
