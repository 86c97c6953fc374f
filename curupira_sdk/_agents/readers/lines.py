"""From a stream's bytes to its lines and events, in bounded memory."""

from __future__ import annotations

import json
import re

_END = 2**20  # bytes kept of each end of a long line
_decode = json.JSONDecoder(strict=False).raw_decode


class Lines:
    """A very long line loses its middle. What makes an event long is nearly always one string,
    so what is left is still JSON, with all its other members."""

    def __init__(self) -> None:
        self._open = bytearray()
        self._head = b""

    def feed(self, chunk: bytes) -> list[bytes]:
        """The lines that this chunk ends."""
        *ended, rest = chunk.split(b"\n")
        if ended:
            ended[0] = self.end() + ended[0]
        self._open += rest
        if len(self._open) > 2 * _END:
            self._head = self._head or bytes(self._open[:_END])
            del self._open[:-_END]
        return ended

    def end(self) -> bytes:
        """The line that is still open."""
        line, head = bytes(self._open), self._head
        self._open, self._head = bytearray(), b""
        if not head:
            return line
        # Neither cut may leave half an escape.
        head = head[:-6] + re.sub(rb"\\.*", b"", head[-6:])
        return head.rstrip(b"\\") + line.lstrip(b'\\"')


def event_in(line: bytes) -> object:
    """None if the line holds no JSON object."""
    text = line.decode(errors="replace").lstrip("\ufeff \t\r")
    try:
        return _decode(text)[0] if text.startswith("{") else None
    except (ValueError, RecursionError):
        return None
