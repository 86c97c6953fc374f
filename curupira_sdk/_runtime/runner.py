"""Running an author's code: awaiting it, explaining its failures, cleaning up after it."""

from __future__ import annotations

from .._base.redaction import redact
from ..errors import RetryLater, RpcError, SerializationError, Skip, ValidationError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .loop import Loop

_LONGEST_MESSAGE = 500


class Runner:
    """What one process holds open on the author's behalf."""

    def __init__(self) -> None:
        self.closers: list[Callable[[], Any]] = []
        # Given a function that makes the pending reply, sends it and serves on from the
        # calling thread. Only a real process can do that; see `deadline`.
        self.take_over: Callable[[Callable[[], Any]], None] | None = None
        self.lend_loop: Callable[[], Loop] | None = None  # FakeHost's outlives the process
        self._loop: Loop | None = None

    @property
    def loop(self) -> Loop:
        if self._loop is None:
            from .loop import Loop

            self._loop = (self.lend_loop or Loop)()
        return self._loop

    def wake_loop(self) -> None:
        if loop := self._loop:
            loop.wake()

    def abandon_loop(self) -> None:
        """The thread that is stuck may be inside the loop, so the next call needs a new one."""
        self._loop = None

    def settle(self, result: Any) -> Any:
        """Judge by the result, not the function: a plain wrapper may return a coroutine."""
        while hasattr(type(result), "__await__"):
            result = self.loop.wait(result)
        return result

    def attempt(self, call: Callable[[], Any]) -> None:
        """Run clean-up code, whose failure must cost neither a reply nor other clean-up."""
        try:
            self.settle(call())
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            log(f"clean-up failed: {explain(error)}")

    def close(self) -> None:
        while self.closers:
            self.attempt(self.closers.pop(0))
        if self._loop is not None:
            loop, self._loop = self._loop, None
            self.attempt(loop.close)


def summarize(error: BaseException) -> str:
    """One short line that names the exception."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    try:
        text = " ".join(redact(str(error)).split())
    except Exception:
        text = ""
    if len(text) > _LONGEST_MESSAGE:
        text = text[:_LONGEST_MESSAGE] + "..."
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def explain(error: BaseException) -> str:
    """The message for the wire. An error that nobody meant also logs its traceback."""
    from .._base.faults import LedgerError

    if isinstance(error, (ValidationError, SerializationError, RpcError, LedgerError)):
        return redact(str(error))
    if not isinstance(error, (RetryLater, Skip)):
        import traceback

        log("".join(traceback.format_exception(error)).rstrip())
    return summarize(error)
