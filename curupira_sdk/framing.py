"""Frames on the wire: eight hex digits of byte length, then that many bytes of UTF-8 JSON.

A bad header is final: with no delimiter to look for, the next frame cannot be found.
"""

from __future__ import annotations

import sys

from ._base.redaction import redact

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO

__all__ = ["DEFAULT_MAX_FRAME_BYTES", "log", "read_frame", "write_frame"]

DEFAULT_MAX_FRAME_BYTES = 16 * 1024 * 1024


def read_frame(reader: IO[bytes], max_bytes: int = DEFAULT_MAX_FRAME_BYTES) -> bytes:
    """Return the body of the next frame.

    Raises `EOFError` if the stream ends first, and `ValueError` for a header that is not
    a length or that announces more than `max_bytes`.
    """
    header = reader.read(8)
    if len(header) != 8:
        header = _read_rest(reader, header, 8, "header")
    # int() alone would take spaces, "0x", "_" and "-". The host takes only a leading "+".
    if header.removeprefix(b"+").strip(b"0123456789abcdefABCDEF"):
        raise ValueError(f"invalid frame header {header!r}")
    size = int(header, 16)
    if size > max_bytes:
        from ._base.faults import FrameTooLarge

        raise FrameTooLarge(f"frame length {size} exceeds limit {max_bytes}")
    body = reader.read(size)
    return body if len(body) == size else _read_rest(reader, body, size, "body")


def _read_rest(reader: IO[bytes], start: bytes, size: int, part: str) -> bytes:
    """An unbuffered stream may return less than it was asked for without having ended."""
    data = bytearray(start)
    while len(data) < size:
        if not (more := reader.read(size - len(data))):
            raise EOFError(f"unexpected EOF while reading frame {part}")
        data += more
    return bytes(data)


def write_frame(writer: IO[bytes], payload: bytes) -> None:
    """Write `payload` as one frame, and flush."""
    if len(payload) >> 32:
        raise ValueError("frame too large: its length does not fit in eight hex digits")
    writer.write(b"%08x%b" % (len(payload), payload))
    writer.flush()


def log(message: str) -> None:
    """Write a line to stderr, which the host shares, with secrets hidden."""
    try:
        sys.stderr.write(redact(str(message)) + "\n")
        sys.stderr.flush()
    except (OSError, ValueError, AttributeError):
        pass  # with stderr gone there is nobody to tell, and the reply still matters
