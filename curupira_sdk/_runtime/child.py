"""Starting an extension and calling it, with the standard library alone.

A program such as npx puts the extension some processes below our child, so the child's whole group
is ended, even if we are killed.
"""

from __future__ import annotations

import subprocess
import threading
from contextlib import contextmanager, suppress

from .._base.codec import decode, encode
from .._base.rules import FAILED, PROTOCOL_VERSION
from .._base.system import Group
from ..errors import RpcError
from ..framing import read_frame, write_frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from typing import Any, Self

_GRACE = 1  # seconds to exit in, once its input has ended


class ChildError(RpcError):
    """The extension gave an error reply, or none."""


class Child:
    """Entering it sends `initialize`, and leaving it `shutdown`. A reply may take `timeout`."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None,
        timeout: float | None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._timeout, self._killed, self._id = timeout, False, 0
        self.is_ready = True  # for a request: it has not ended, and owes no reply
        pipe = subprocess.PIPE
        try:
            self._group = Group(argv, guarded=True, cwd=cwd, env=env, stdin=pipe, stdout=pipe)
        except (OSError, ValueError) as error:
            raise ChildError(FAILED, f"its process could not be started ({error})") from None
        self._process = self._group.process

    def __enter__(self) -> Self:
        try:
            self.call("initialize", {"protocol_version": PROTOCOL_VERSION})
        except BaseException:
            self.end()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.shut_down()

    def call(self, method: str, params: Any) -> Any:
        """The result, which is None where the reply has none."""
        assert self._process.stdin and self._process.stdout
        self._id += 1
        request = {"jsonrpc": "2.0", "id": self._id, "method": method, "params": params}
        self.is_ready = False
        try:
            with self._killed_after(self._timeout):
                write_frame(self._process.stdin, encode(request).encode())
                reply = decode(read_frame(self._process.stdout).decode())
            error, result = reply.get("error"), reply.get("result")
            refusal = error and ChildError(error["code"], str(error["message"]), error.get("data"))
        except (OSError, EOFError):
            late = f"it did not answer {method} within {self._timeout:g} s" if self._killed else ""
            self.end()
            ended = f"its process ended with status {self._process.returncode}"
            raise ChildError(FAILED, late or ended) from None
        except (ValueError, RecursionError, AttributeError, TypeError, KeyError) as fault:
            self.end()
            raise ChildError(FAILED, f"its reply to {method} cannot be read: {fault}") from None
        self.is_ready = not self._killed
        if refusal:
            raise refusal
        return result

    def shut_down(self) -> None:
        try:
            if self.is_ready:
                with suppress(ChildError):
                    self.call("shutdown", None)
        finally:
            self.end()

    def end(self) -> None:
        """Close its input, give it a moment to exit, and kill what is left."""
        assert self._process.stdin and self._process.stdout
        self.is_ready = False
        try:
            with suppress(OSError):
                self._process.stdin.close()
            with self._killed_after(_GRACE):
                self._process.wait()
        finally:
            self._group.close()
            self._process.stdout.close()

    @contextmanager
    def _killed_after(self, seconds: float | None) -> Iterator[None]:
        if seconds is None:
            yield
            return
        timer = threading.Timer(seconds, self._kill)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _kill(self) -> None:
        self._killed = True
        self._group.kill()
