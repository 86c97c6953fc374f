"""Adds up the facts of one agent's run."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from .agents import FORMATS, WRITE_KEYS, Format
from .facts import Called, Completed, Denied, Erred, Fact, Said, Used, total
from .lines import Lines, event_in
from .refusals import is_api_error, is_refusal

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

    def __init__(self, agent: str) -> None:
        self._agent, self._format = agent, FORMATS.get(agent) or Format()
        self._stdout, self._stderr = Lines(), Lines()
        self._message, self._in_pieces = "", False
        self._answered = False  # the model was heard from, so tokens were used
        self._tokens: float | None = None
        self._cost: float | None = None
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

        `tokens` is 0 only if the model never answered, and `unread` counts the lines of standard
        output that were not JSON.
        """
        self._read_stdout([self._stdout.end()])
        self._read_stderr([self._stderr.end()])
        error = self._last_error(exit_code)
        refused = error is not None and is_refusal(error)
        tokens = int(self._tokens or 0) or None
        if not tokens and not self._answered and (refused or self._tokens == 0):
            tokens = 0
        if error:
            reason = error.text.strip() or "The agent reported an error."
        elif exit_code and exit_code > 0 and self._complaint:
            reason = f"The agent exited with {exit_code}: {self._complaint}"
        else:
            reason = ""
        return {
            "summary": self._message.strip() or None,
            "reason": reason[:REASON] or None,
            "cost": round(self._cost, 10) if self._cost else self._cost if tokens == 0 else None,
            "tokens": tokens,
            "failed": error is not None,
            "refused": refused,
            "denied": self._advice() if self._denied else None,
            "unread": self._unread,
        }

    def _last_error(self, exit_code: int | None) -> Erred | None:
        error, tentative = self._error, self._tentative
        if error and tentative and not error.status:
            return Erred(error.text, tentative.status, error.code)
        return error or (None if exit_code == 0 else tentative)

    def _advice(self) -> str:
        if lines := WRITE_KEYS.get(self._agent):
            return (
                f"{self._agent} was not allowed to write. Its profile needs {' and '.join(lines)}."
            )
        return (
            f"{self._agent} was not allowed to write. Allow edits in its own permission settings."
        )

    def _read_stdout(self, lines: list[bytes]) -> None:
        idle = self._format.idle
        for line in lines:
            if line.startswith(idle):
                continue
            if (event := event_in(line)) is not None:
                self._learn(self._format.stdout(event))
            elif line.strip():
                self._unread += 1

    def _read_stderr(self, lines: list[bytes]) -> None:
        for line in lines:
            if words := line[: 4 * REASON].decode(errors="replace").rstrip():
                self._complaint = words.lstrip()
                self._learn(self._format.stderr(words))

    def _learn(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            if isinstance(fact, Said):
                self._hear(fact)
            elif isinstance(fact, Called):
                self._goes_on()
                self._in_pieces = False
                if fact.call and fact.tool.lower() in _WRITING_TOOLS:
                    self._writes.append(fact.call[:200])
            elif isinstance(fact, Used):
                tokens, cost = (None, None) if fact.so_far else (self._tokens, self._cost)
                self._tokens, self._cost = total(tokens, fact.tokens), total(cost, fact.cost)
            elif isinstance(fact, Denied):
                self._denied |= fact.tool.lower() in _WRITING_TOOLS or fact.call in self._writes
            elif isinstance(fact, Erred):
                self._note(fact)
            elif isinstance(fact, Completed) and not (
                self._error and is_api_error(self._error.text)
            ):
                self._error = self._tentative = None

    def _hear(self, said: Said) -> None:
        goes_on = said.piece and self._in_pieces
        if not goes_on and is_api_error(said.text.strip()):
            self._note(Erred(said.text.strip()))
        elif goes_on or said.text.strip():
            self._goes_on()
            self._message = ((self._message if goes_on else "") + said.text)[:SUMMARY]
            self._in_pieces = said.piece

    def _goes_on(self) -> None:
        self._answered, self._error, self._tentative = True, None, None

    def _note(self, error: Erred) -> None:
        """An agent often tells of one error twice, each time with other details."""
        error.text = error.text[: 4 * REASON]
        if error.tentative:
            self._tentative = error
        elif self._error and error.text in ("", self._error.text):
            self._error.status = error.status or self._error.status
        else:
            self._error = error
