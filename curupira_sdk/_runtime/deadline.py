"""`timeout=`: getting control back from code that hangs.

The author's code stays on the main thread, where its connections were made. When the time
is up a signal raises inside it, so `finally` blocks run. If that does not bring it back (a C
library, a bare `except`, or on Windows a wait for a socket or a lock), the watching thread answers
in its place and serves the rest of the process.

The signal has two senders. The watching thread wakes code that waits. A timer reaches code that
lets no other thread run, as a backtracking regular expression does.
"""

from __future__ import annotations

import _thread  # every keyed round has a deadline, and `threading` costs a fiftieth of one
import atexit
from time import monotonic, sleep

from .._base.system import start_ticks, stop_ticks, wake
from .descendants import Descendants

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .runner import Runner

    Instead = Callable[["TimedOut"], Any]

_GRACE_SECONDS = 2
_TICK_SECONDS = 0.05

_on_main_thread: set[Deadline] = set()  # those that the signal is for
_replaced: dict[int, Deadline] = {}  # stuck threads, and which deadline answered for each


class TimedOut(TimeoutError):
    """The time that `timeout=` allows has been spent."""


class _Interrupt(BaseException):
    """Not an Exception, so that an author's retry loop does not swallow it."""


class Deadline:
    """A budget of time that several calls draw on.

    A round makes a call for every item, so a call only notes when it is due. One thread
    watches for as long as calls keep coming.
    """

    def __init__(self, seconds: float, runner: Runner) -> None:
        self._seconds = self._left = seconds
        self._runner = runner
        self._call: tuple[float, Instead] | None = None  # during a call: when it is due
        self._watched = self._late = self._interrupted = False
        # Each side writes its own flag before it reads the other's, so a call needs the lock
        # only when it is unwatched or late.
        self._lock = _thread.allocate_lock()
        # Under FakeHost(app) the process is the test's, and so may its children be.
        self._children = Descendants() if runner.take_over else None

    def spend(self, call: Callable[[], Any], instead: Instead) -> Any:
        """Return `call()`, or raise TimedOut. If the call never comes back, the pending
        request is answered with `instead(error)`."""
        if self._left <= 0:
            raise self._error()
        if self._call:  # inside another call, which is timed already
            return call()
        due = monotonic() + self._left
        try:
            try:
                self._call = due, instead
                if not self._watched:
                    self._start_watching()
                return call()
            finally:
                self._call = None
        except BaseException as error:
            # After the interrupt, whatever the clean-up raises is the timeout's doing.
            if self._interrupted and not isinstance(error, KeyboardInterrupt):
                raise self._error() from None
            raise
        finally:
            self._left = due - monotonic()
            if self._late:
                self._end_late_call()

    def _end_late_call(self) -> None:
        with self._lock:  # for ever, if the watcher has answered
            self._call = None  # again: the interrupt may have come just before the first time
        if self._children:
            self._children.kill()

    def _error(self) -> TimedOut:
        return TimedOut(f"no answer within the timeout of {self._seconds:g} s")

    def interrupt_if_overdue(self) -> None:
        """Runs in the signal handler, on top of the code that hangs."""
        if not self._interrupted and self._overdue_by(0):
            self._late = self._interrupted = True
            if self._children:  # now: once a shell has been killed, its pipeline cannot be found
                self._children.terminate()
            raise _Interrupt

    def _overdue_by(self, seconds: float) -> Instead | None:
        call = self._call
        return call[1] if call and monotonic() >= call[0] + seconds else None

    def _start_watching(self) -> None:
        with self._lock:
            if self._watched:  # the watcher was about to leave, and has seen this call
                return
            self._watched = True
        _on_main_thread.add(self)
        try:
            start_ticks(_on_signal, _TICK_SECONDS)
        except ValueError:  # only the main thread can have a signal's handler
            _on_main_thread.discard(self)
        _thread.start_new_thread(self._watch, (_thread.get_ident(),))

    def _watch(self, thread: int) -> None:
        while True:
            sleep(_TICK_SECONDS)
            with self._lock:
                self._watched = False
                if not self._call:
                    _on_main_thread.discard(self)
                    return
                self._watched = True
                if self._overdue_by(0):
                    self._late = True
                    self._act(thread)

    def _act(self, thread: int) -> None:
        """Once this has answered it never returns the lock, so the stuck thread cannot answer."""
        take_over, instead = self._runner.take_over, self._overdue_by(_GRACE_SECONDS)
        if take_over and instead and _replaced.setdefault(thread, self) is self:  # they may nest
            self._left = 0
            if self._children:
                self._children.terminate()
                self._children.kill()
            self._runner.abandon_loop()
            take_over(lambda: instead(self._error()))
        elif self in _on_main_thread and not self._interrupted and not wake(thread):
            self._end_waits()

    def _end_waits(self) -> None:
        """Where a signal ends no wait, it is seen once the loop or the awaited program returns."""
        self._runner.wake_loop()
        if self._children and not self._interrupted:
            self._children.terminate()


def _on_signal(*_: object) -> None:
    if not _on_main_thread:
        stop_ticks()
    for deadline in list(_on_main_thread):
        deadline.interrupt_if_overdue()


atexit.register(stop_ticks)  # as Python ends it removes the handler, and a tick would then kill it
