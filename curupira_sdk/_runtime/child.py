"""Starting an extension and calling it, with the standard library alone."""

from __future__ import annotations

import subprocess
import threading
from contextlib import suppress

from .._base.codec import decode, encode
from .._base.rules import FAILED, PROTOCOL_VERSION
from ..errors import RpcError
from ..framing import read_frame, write_frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Self


class ChildError(RpcError):
    """The extension gave an error reply, or none."""


class Child:
    """Entering it sends `initialize`, and leaving it `shutdown`. It is killed after `timeout`."""

    def __init__(self, argv: Sequence[str], *, cwd: str | None, timeout: float) -> None:
        try:
            self._process = subprocess.Popen(
                argv, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        except OSError as error:
            raise ChildError(FAILED, f"its process could not be started ({error})") from None
        self._timer = threading.Timer(timeout, self._process.kill)
        self._timer.daemon = True
        self._timer.start()

    def __enter__(self) -> Self:
        try:
            self.call("initialize", {"protocol_version": PROTOCOL_VERSION})
        except BaseException:
            self._end()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            with suppress(ChildError):
                self.call("shutdown", None)
        finally:
            self._end()

    def call(self, method: str, params: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            write_frame(self._process.stdin, encode(request).encode())
            reply = decode(read_frame(self._process.stdout).decode())
        except (OSError, EOFError, ValueError):
            self._process.kill()
            status = self._process.wait()
            raise ChildError(FAILED, f"its process ended with status {status}") from None
        if error := reply.get("error"):
            raise ChildError(error["code"], error["message"])
        return reply["result"]

    def _end(self) -> None:
        """It exits at the end of its input, or else the timer kills it."""
        self._process.communicate()
        self._timer.cancel()
