"""The agent's parent. It outlives the stand-in, so it can end the agent and say what it cost."""

from __future__ import annotations

import os
import select
import signal
import time
from contextlib import suppress

from ..._runtime import descendants
from .pieces import SPEAKS_IN_PIECES, PieceMasker
from .streams import Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import NoReturn

    from ..._base.secrecy import Secrets
    from .noting import Noting

STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
GRACE = 5.0  # seconds from SIGTERM to SIGKILL
_LINGER = 0.5  # seconds for the last words of a program that the agent's output goes through
# How long a signal waits for its twin. A service manager signals the stand-in just before us,
# and a busy machine may keep the stand-in from telling us of one that we both got.
_TWIN_OF_THE_STAND_INS, _TWIN_OF_OUR_OWN = 0.05, 2.0


class Keeper:
    """`stand_in` is a pipe that has a byte for each signal that the stand-in gets, and that ends
    when the stand-in is killed, which is all that the host does at its time limit."""

    def __init__(self, stand_in: int, noting: Noting, agent: str, secrets: Secrets) -> None:
        self._stand_in, self._noting = stand_in, noting
        stdout = PieceMasker(agent, secrets) if agent in SPEAKS_IN_PIECES else secrets.masker()
        self._streams = [Stream(1, stdout, noting.watch), Stream(2, secrets.masker(), noting.watch)]
        self._own, self._wakeup = os.pipe()
        cancel = [] if noting.cancel is None else [noting.cancel]
        self._controls = [self._own, stand_in, *cancel]
        for pipe in (*self._controls, self._wakeup):
            os.set_blocking(pipe, False)
        self._unpaired: list[tuple[float, int, int]] = []  # when due, from which pipe, the signal
        self._agent = 0
        self._code: int | None = None
        self._stops: list[str] = []  # "killed", "cancelled", or a signal's name

    def run(self, be_the_agent: Callable[[], NoReturn], relayed: list[int]) -> int:
        """Return the agent's exit code. The `relayed` signals are blocked on entry."""
        descendants.adopt_orphans()
        self._start(be_the_agent)
        catch([*relayed, signal.SIGCHLD], self._wakeup)
        signal.raise_signal(signal.SIGCHLD)  # the agent may have ended already
        while self._code is None and {"killed", "cancelled"}.isdisjoint(self._stops):
            self._step(descendants.STEP if self._unpaired else None)
        stops, left = list(self._stops), set()
        # An agent that was stopped or killed may be only npm's wrapper of the one that spends.
        if stops or (self._code or 0) < 0:
            ending = descendants.Descendants(GRACE, whole=True)
            ending.terminate()
            while not ending.is_over():
                self._step(descendants.STEP)
            left = ending.left
            self._reap()
        deadline = time.monotonic() + _LINGER
        while any(stream.open for stream in self._streams) and time.monotonic() < deadline:
            self._step(descendants.STEP)
        for stream in self._streams:
            stream.close()
        self._noting.end(self._code, stops, left)
        for stream in self._streams:
            stream.flush()
        return 1 if self._code is None else self._code

    def _start(self, be_the_agent: Callable[[], NoReturn]) -> None:
        self._agent = os.fork()
        if not self._agent:
            try:
                for stream in self._streams:
                    os.dup2(stream.inlet, stream.number)
                be_the_agent()
            finally:
                os._exit(127)
        for stream in self._streams:
            os.close(stream.inlet)

    def _step(self, timeout: float | None) -> None:
        sources = [stream.source for stream in self._streams if stream.open and not stream.unsent]
        sinks = [stream.number for stream in self._streams if stream.unsent]
        readable, writable, _ = select.select([*self._controls, *sources], sinks, [], timeout)
        for stream in self._streams:
            if stream.source in readable or stream.number in writable:
                stream.advance()
        if not set(readable).isdisjoint(self._controls):
            while self._listen():  # again, for the signal that the agent has just ended on
                self._reap()
        while self._unpaired and min(self._unpaired)[0] <= time.monotonic():
            self._unpaired.remove(due := min(self._unpaired))
            if self._code is None:
                with suppress(OSError):
                    os.kill(self._agent, due[2])

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._agent:
                    self._code = os.waitstatus_to_exitcode(ended[1])

    def _listen(self) -> bool:
        """Whether there was anything to hear."""
        news = False
        for pipe in list(self._controls):
            with suppress(BlockingIOError):
                heard, news = os.read(pipe, 4096), True
                if heard and pipe in (self._own, self._stand_in):
                    for number in heard:
                        self._hear(pipe, number)
                else:
                    self._stops.append("killed" if pipe == self._stand_in else "cancelled")
                    self._controls.remove(pipe)
        return news

    def _hear(self, pipe: int, number: int) -> None:
        """A signal to the whole group, such as Ctrl-C, has reached the agent already, and a second
        one makes many agents quit by force. So only one that came to one of us is passed on."""
        if number == signal.SIGCHLD:
            return
        if (name := signal.Signals(number).name) in STOPS:
            self._stops.append(name)
        if twins := [one for one in self._unpaired if one[1] != pipe and one[2] == number]:
            self._unpaired.remove(twins[0])
        else:
            wait = _TWIN_OF_OUR_OWN if pipe == self._own else _TWIN_OF_THE_STAND_INS
            self._unpaired.append((time.monotonic() + wait, pipe, number))


def catch(numbers: Iterable[int], pipe: int) -> None:
    """From now on, each of those signals only writes its number to the pipe."""
    os.set_blocking(pipe, False)
    signal.set_wakeup_fd(pipe, warn_on_full_buffer=False)
    for number in numbers:
        signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
