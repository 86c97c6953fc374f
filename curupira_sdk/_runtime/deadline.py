"""`timeout=`: getting control back from code that hangs.

The author's code stays on the main thread, where its connections were made. When the time
is up a signal raises inside it, so `finally` blocks run. If that does not bring it back (a C
library, a bare `except`, or Windows, which has no such signal), the watching thread answers
in its place and serves the rest of the process.
"""

from __future__ import annotations

import signal
import sys
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .runner import Runner

_GRACE_SECONDS = 2


class TimedOut(TimeoutError):
    """The time that `timeout=` allows has been spent."""


class _Interrupt(BaseException):
    """Not an Exception, so that an author's retry loop does not swallow it."""


class Deadline:
    """A budget of time that several calls draw on."""

    def __init__(self, seconds: float, runner: Runner) -> None:
        self._seconds = self._left = seconds
        self._runner = runner

    def spend(self, call: Callable[[], Any], instead: Callable[[TimedOut], Any]) -> Any:
        """Return `call()`, or raise TimedOut. If the call never comes back, the pending
        request is answered with `instead(error)`."""
        error = TimedOut(f"no answer within the timeout of {self._seconds:g} s")
        if self._left <= 0:
            raise error
        done, reply_owner = threading.Event(), threading.Lock()
        interrupt = _Interrupter()

        def watch() -> None:
            if done.wait(self._left):
                return
            interrupt.send()
            take_over = self._runner.take_over
            if not done.wait(_GRACE_SECONDS) and take_over and reply_owner.acquire(False):
                self._runner.abandon_loop()
                take_over(lambda: instead(error))

        watcher = threading.Thread(target=watch, daemon=True)
        started = time.monotonic()
        try:
            try:
                watcher.start()
                return call()
            finally:
                interrupt.armed = False
        except _Interrupt:
            raise error from None
        except BaseExceptionGroup as group:
            raise (error if group.subgroup(_Interrupt) else group) from None
        finally:
            done.set()
            reply_owner.acquire()  # for ever, if the watcher has answered
            watcher.join()
            interrupt.restore()
            self._left -= time.monotonic() - started


class _Interrupter:
    """Raises in the calling thread on request, where the platform allows it."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self.armed = self._installed = (
            sys.platform != "win32" and threading.current_thread() is threading.main_thread()
        )
        if self._installed:
            self._previous = signal.signal(signal.SIGALRM, self._raise)

    def _raise(self, *_: object) -> None:
        if self.armed:
            raise _Interrupt

    def send(self) -> None:
        if self._installed:
            signal.pthread_kill(self._thread, signal.SIGALRM)

    def restore(self) -> None:
        if self._installed:
            signal.signal(signal.SIGALRM, self._previous or signal.SIG_DFL)
