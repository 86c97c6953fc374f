"""Masking a secret that an agent has split between the events of one message.

No event holds all of it, so it passes the masker, and whoever joins the events later may not know
the secret. So the events are held back until the message ends, or one of them ends a line of it.
"""

from __future__ import annotations

from ..._agents.readers.agents import FORMATS
from ..._agents.readers.facts import Said
from ..._agents.readers.lines import event_in
from ..._base.codec import spaced
from ..._base.schemas import map_strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..._base.secrecy import Secrets

SPEAKS_IN_PIECES = ("gemini",)
_MOST_HELD = 2**20  # bytes of a message, and of a line that has not ended


class PieceMasker:
    """In place of a `Masker`, for such an agent's standard output."""

    def __init__(self, agent: str, secrets: Secrets) -> None:
        self._facts, self._mask, self._masker = (
            FORMATS[agent].stdout,
            secrets.mask,
            secrets.masker(),
        )
        self._open = b""
        self._held: list[tuple[bytes, str]] = []  # each event's line, and its piece
        self._size = 0

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        *lines, self._open = (self._open + self._masker.feed(chunk, last=last)).split(b"\n")
        parts = [self._take(line + b"\n") for line in lines]
        if last or len(self._open) > _MOST_HELD:
            parts += (self._take(self._open), self._release())
            self._open = b""
        return b"".join(parts)

    def _take(self, line: bytes) -> bytes:
        may_matter = self._held or b'"delta"' in line  # so that most lines need not be parsed
        if not (facts := list(self._facts(event_in(line))) if may_matter else []):
            return line
        if not (isinstance(said := facts[0], Said) and said.piece):
            return self._release() + line
        self._held.append((line, said.text))
        self._size += len(line)
        return self._release() if said.text.endswith("\n") or self._size > _MOST_HELD else b""

    def _release(self) -> bytes:
        """A message that holds a secret becomes one event."""
        held, self._held, self._size = self._held, [], 0
        joined = "".join(piece for _, piece in held)
        if (masked := self._mask(joined)) == joined:
            return b"".join(line for line, _ in held)
        line, piece = next(one for one in held if one[1])
        event = map_strings(event_in(line), lambda text: masked if text == piece else text)
        return spaced(event).encode() + b"\n"
