"""Standing between the host and an extension: every byte is passed on, and a copy is saved."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from .._base.rules import ABOUT, HIDDEN
from .._base.system.commands import command_line
from .._display.text import UsageError
from .._host.process import HEADER_BYTES
from ..framing import log, read_frame
from . import _recording
from ._masking import Masker

_CHUNK_BYTES = 1 << 16


def record(argv: Sequence[str], path: Path) -> int:
    """Returns the extension's exit code."""
    scribe = _Scribe(path)
    try:
        child: Any = subprocess.Popen(
            command_line(argv), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot start {argv[0]}: {getattr(error, 'strerror', error)}.") from None

    def pass_requests() -> None:
        _pump(sys.stdin.fileno(), child.stdin.fileno(), "host", scribe)
        child.stdin.close()

    threading.Thread(target=pass_requests, daemon=True).start()
    _pump(child.stdout.fileno(), sys.stdout.fileno(), "extension", scribe)
    child.stdout.close()
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the host sees the EOF now
    code: int = child.wait()
    return code if code >= 0 else 128 - code


def _pump(source: int, sink: int, sender: str, scribe: _Scribe) -> None:
    relay = _Relay(source, sink)
    with suppress(OSError, EOFError):
        try:
            while True:
                scribe.save(sender, read_frame(cast(IO[bytes], relay)))
        except ValueError:  # no frame can be found after this
            scribe.save_unreadable(sender, HEADER_BYTES + relay.unread)
        while relay.read(_CHUNK_BYTES):
            pass


class _Relay:
    """Reads from `source`, and passes a chunk on to `sink` only when more is asked for. So a frame
    is saved first: the host kills this process as soon as it has the last reply."""

    def __init__(self, source: int, sink: int) -> None:
        self._source, self._sink = source, sink
        self._chunk = b""
        self.unread = 0  # bytes at the chunk's end

    def read(self, size: int) -> bytes:
        if size and not self.unread:
            unsent = memoryview(self._chunk)
            while unsent:
                unsent = unsent[os.write(self._sink, unsent) :]
            self._chunk = os.read(self._source, _CHUNK_BYTES)
            self.unread = len(self._chunk)
        start = len(self._chunk) - self.unread
        data = self._chunk[start : start + size]
        self.unread -= len(data)
        return data


class _Scribe:
    def __init__(self, path: Path) -> None:
        self._file = _recording.open_to_append(path)
        self._masker = Masker(_recording.read_entries(path, ('"result"',)))
        self._process = os.urandom(4).hex()
        self._trigger: str | None = None
        self._method: object = None  # of the last request
        self._lock = threading.Lock()

    def save(self, sender: str, body: bytes) -> None:
        with self._lock:
            try:
                message = json.loads(body)
                if sender == "host":
                    self._method = message.get("method")
                    params = message.get("params")
                    self._trigger = params.get("trigger_type") if isinstance(params, dict) else None
                elif self._method == "initialize":
                    self._masker.greeted(body)
                if self._method in (ABOUT, HIDDEN):  # our tools' own, which no host sends
                    return None
                message = self._masker.mask(str(self._trigger), message)
            except (ValueError, RecursionError, AttributeError):
                return self.save_unreadable(sender, len(body))
            self._masker.learn(str(self._trigger), message)
            about = {} if self._trigger is None else {"trigger": self._trigger}
            self._append(sender, about | {"message": message})

    def save_unreadable(self, sender: str, size: int) -> None:
        self._append(sender, {"unreadable": size})

    def _append(self, sender: str, entry: dict[str, Any]) -> None:
        try:
            _recording.append(self._file, {"process": self._process, "from": sender} | entry)
        except OSError as error:  # a full disk must not stop the host
            log(f"curupira-sdk record: a message was not saved: {error}")
