"""From a stream's bytes to its lines and events, in bounded memory."""

from __future__ import annotations

import json

_END = 2**20  # bytes kept of each end of a long line
_decode = json.JSONDecoder(strict=False).raw_decode


class Lines:
    """A very long line loses its middle. What makes an event long is nearly always one string,
    so what is left is still JSON, with all its other members."""

    def __init__(self) -> None:
        self._open = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that this chunk ends."""
        *ended, rest = chunk.split(b"\n")
        if ended:
            ended[0] = self.end() + ended[0]
        self._open += rest
        if len(self._open) > 3 * _END:
            # The zeros complete a \u escape that the first cut may have split.
            self._open[self._cut(_END) : self._cut(len(self._open) - _END)] = b"0000"
        return ended

    def end(self) -> bytes:
        """The line that is still open."""
        line, self._open = bytes(self._open), bytearray()
        return line

    def _cut(self, place: int) -> int:
        """There, unless that would part a backslash from what it escapes."""
        backslashes = place - len(self._open[:place].rstrip(b"\\"))
        return place - backslashes % 2


def event_in(line: bytes) -> object:
    """None if the line holds no JSON object."""
    text = line.decode(errors="replace").lstrip("\ufeff \t\r")
    try:
        return _decode(text)[0] if text.startswith("{") else None
    except (ValueError, RecursionError):
        return None
