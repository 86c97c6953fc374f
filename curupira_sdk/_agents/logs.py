"""What each agent printed, kept for a week in `logs/`, beside `notes/`.

A log is named `<start, in UTC>-<random>.v1.<agent>.log`. In version 1 it is the bytes of both
streams as the keeper passed them on, with each stream's lines kept whole. Where it would outgrow
its limit, one line of ours stands for its middle.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress

from .._base.clock import DAY, now
from . import notes, runs
from .sweeping import due_before

KEPT = 7 * DAY
LARGEST = 4 * 2**20
_PART = LARGEST // 4  # of the beginning that is kept, of the end at least, and of a line held back
_GAP = b"[curupira-sdk: the middle of this output is left out]\n"


def sweep(notes_folder: str | None = None) -> None:
    """Remove the logs that nothing has been written to for a week."""
    folder = _beside(notes_folder or notes.folder())
    if not os.path.isdir(folder):
        return
    due = due_before(folder, now(), KEPT)
    for name in runs.names_in(folder):
        with suppress(OSError):
            if os.path.getmtime(path := os.path.join(folder, name)) < due:
                os.remove(path)


class Log:
    """It never raises. A log that cannot be written is removed, and then `path` is None."""

    def __init__(self, notes_folder: str, agent: str) -> None:
        began = time.strftime("%Y%m%dT%H%M%S", time.gmtime())
        folder = _beside(notes_folder)
        path = os.path.join(folder, f"{began}-{os.urandom(4).hex()}.v1.{agent}.log")
        self.path: str | None = None
        self.trouble: str | None = None
        self._held = (bytearray(), bytearray())  # each stream's unfinished line
        self._mid_line: bool | None = None  # the stream, if the file ends in the midst of a line
        self._size = self._beginning = 0  # the latter ends with the gap, once there is one
        try:
            os.makedirs(folder, 0o700, exist_ok=True)
            self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
            self.path = path
        except OSError as error:
            self._give_up(path, error)

    def write(self, chunk: bytes, *, stderr: bool = False) -> None:
        """`chunk` is at most 1 MiB."""
        held = self._held[stderr]
        held += chunk
        whole = held.rfind(b"\n", len(held) - len(chunk)) + 1
        self._release(len(held) if len(held) - whole > _PART else whole, stderr)

    def close(self) -> None:
        for stderr in (False, True):
            self._release(len(self._held[stderr]), stderr)
        if self.path:
            with suppress(OSError):
                os.close(self._file)

    def _release(self, count: int, stderr: bool) -> None:
        data = self._held[stderr][:count]
        del self._held[stderr][:count]
        if not data or not self.path:
            return
        if self._mid_line not in (None, stderr):
            data.insert(0, ord("\n"))
        self._mid_line = None if data.endswith(b"\n") else stderr
        try:
            for start in range(0, len(data), _PART):
                if self._size + len(part := data[start : start + _PART]) > LARGEST:
                    self._drop_the_middle()
                self._append(part)
        except OSError as error:
            self._give_up(self.path, error)

    def _drop_the_middle(self) -> None:
        """In place, so that `tail -f` can follow. It cuts between lines, unless they are huge."""
        end = os.pread(self._file, _PART, self._size - _PART)
        if self._beginning:
            self._cut_to(self._beginning)
        else:
            beginning = os.pread(self._file, _PART, 0)
            self._cut_to(beginning.rfind(b"\n", _PART // 2) + 1 or _PART)
            self._append(_GAP if beginning[self._size - 1] == ord("\n") else b"\n" + _GAP)
            self._beginning = self._size
        self._append(end[end.find(b"\n", 0, _PART // 2) + 1 :])

    def _cut_to(self, size: int) -> None:
        os.ftruncate(self._file, size)
        self._size = size

    def _append(self, data: bytes | bytearray) -> None:
        while data:
            written = os.write(self._file, data)
            self._size, data = self._size + written, data[written:]

    def _give_up(self, path: str, error: OSError) -> None:
        self.trouble = f"the agent's output could not be kept in {path} ({error.strerror})."
        if self.path:
            with suppress(OSError):
                os.close(self._file)
            with suppress(OSError):
                os.remove(path)  # which makes room for the note
        self.path = None


def _beside(notes_folder: str) -> str:
    return os.path.join(os.path.dirname(notes_folder), "logs")
