"""The agent's two streams on their way to the host, masked, past a log and a reader."""

from __future__ import annotations

import os
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..._base.masking import Masker
    from .pieces import PieceMasker

_CHUNK = 2**16
_LARGEST_PIPE = 2**20


class Stream:
    """It never blocks while the agent lives, so a host that does not read holds up the agent, as
    it would with no stand-in, and not the keeper. Once the host has gone, output is only watched.
    """

    def __init__(
        self, number: int, masker: Masker | PieceMasker, watch: Callable[..., None]
    ) -> None:
        self.number = number  # 1 or 2: where the agent writes, and where the host reads us
        self.source, self.inlet = os.pipe()
        self.open = True
        self.unsent = b""
        self._masker, self._watch = masker, watch
        os.set_blocking(self.source, False)
        os.set_blocking(number, False)

    def advance(self) -> None:
        """For when `select` says that there is room for `unsent`, or else something to read."""
        if not self.unsent:
            self._read(_CHUNK)
        self._send()

    def close(self) -> None:
        """Take what is still in the pipe. A program that the agent left running may hold it open
        for ever, and the host would wait as long."""
        if self.open:
            self._read(_LARGEST_PIPE)
        self._pass(self._masker.feed(b"", last=True))
        os.close(self.source)

    def flush(self) -> None:
        os.set_blocking(self.number, True)
        while self.unsent:
            self._send()

    def _read(self, most: int) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(self.source, most)
            self.open = bool(chunk)
            self._pass(self._masker.feed(chunk, last=not chunk))

    def _pass(self, masked: bytes) -> None:
        self.unsent += masked
        self._watch(masked, stderr=self.number == 2)

    def _send(self) -> None:
        try:
            self.unsent = self.unsent[os.write(self.number, self.unsent) :]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent = b""
