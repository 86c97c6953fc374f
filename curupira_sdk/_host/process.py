"""An extension's process, which may hang, flood, die, or leave children behind."""

from __future__ import annotations

import io
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from .._agents.host import MODEL_VARIABLE
from .._base.faults import FrameTooLarge
from .._base.redaction import remember_variables
from .._base.system import Group
from .._display.text import UsageError, printable
from ..framing import read_frame, write_frame
from .faults import HANG, HostError

_T = TypeVar("_T")
HEADER_BYTES = 8
_TAIL_BYTES = 8192


class _Tap(io.BufferedReader):
    """Keeps the start of the frame being read, to show what was sent in its place."""

    start = b""
    received = 0  # bytes of that frame

    def begin_frame(self) -> None:
        self.start, self.received = b"", 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.start = self.start or self.peek()[:1000]
        data = super().read(size)
        self.received += len(data)
        return data


class Process:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str], timeout: float) -> None:
        self.timeout = timeout
        self._tail, self._env = b"", env
        remember_variables(env)  # an extension in another language may print one
        pipe = subprocess.PIPE
        try:
            self._group = Group(argv, guarded=False, env=env, stdin=pipe, stdout=pipe, stderr=pipe)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"cannot start {argv[0]}: {getattr(error, 'strerror', error)}. It must be on "
                "PATH or a path to an executable, and a script needs a valid #! line."
            ) from None
        child: Any = self._group.process
        self._child = child
        self._stdout = _Tap(self._child.stdout.detach())
        self._draining = in_background(self._drain)
        self._pending: Future[bytes] | None = None

    def _drain(self) -> None:
        with self._child.stderr as stderr:
            while chunk := stderr.read1(65536):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]

    def exchange(self, request: bytes) -> bytes:
        def talk() -> bytes:
            self._stdout.begin_frame()
            with suppress(OSError):  # what it wrote before it went, or the EOF, says more
                write_frame(self._child.stdin, request)
            return read_frame(self._stdout)

        is_first, self._pending = self._pending is None, in_background(talk)
        try:
            reply = self._pending.result(self.timeout)
        except TimeoutError:
            detail = f"No whole reply came within {self.timeout:g} s."
            if self._child.poll() is not None:
                detail += f" It {self._ending()}, but a child of it holds the pipe open."
            says = "Nothing: it has no timeout, and waits for ever."
            raise HostError(HANG, detail, says, self._stdout.start) from None
        except EOFError as error:
            self.wait(1)
            detail = f"It {self._ending()} before the reply was whole."
            if self._child.returncode == 0 and is_first:
                detail += " Does it serve at all? With this SDK, it must call app.run()."
            in_header = self._stdout.received < HEADER_BYTES
            says = str(error) if in_header else "failed to fill whole buffer"
            raise HostError("process/stays-alive", detail, says, self._stdout.start) from None
        except FrameTooLarge as error:
            detail = "The header announces more than 16 MiB."
            raise HostError("frame/size", detail, str(error), self._stdout.start) from None
        except ValueError:
            detail = "What came on stdout does not begin with eight hex digits."
            says = "invalid frame header"
            raise HostError("frame/header", detail, says, self._stdout.start) from None
        if is_first:  # the reply to `initialize` names the variables that it reads as secrets
            remember_variables(self._env, reply)
        return reply

    def _ending(self) -> str:
        code = self._child.poll()
        if code is None:
            return "closed its stdout"
        return f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"

    def close_input(self) -> None:
        with suppress(OSError):
            self._child.stdin.close()

    def wait(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(seconds)
        return self._child.returncode is not None

    def close(self) -> None:
        """Kill it at once, as the host does, and its children too, as the host does not."""
        self._group.kill()
        self._group.close()
        self._child.wait()

        def close_pipes(_: object = None) -> None:
            self.close_input()
            self._stdout.close()

        if self._pending:  # closing a pipe that a thread is still reading would block
            self._pending.add_done_callback(close_pipes)
        else:
            close_pipes()

    def stderr_tail(self) -> str:
        with suppress(TimeoutError):
            self._draining.result(0.5)
        lines = printable(self._tail.decode(errors="replace").replace("\r\n", "\n")).splitlines()
        return "\n".join(line[-300:] for line in lines[-12:])


def in_background(work: Callable[[], _T]) -> Future[_T]:
    """On a daemon thread, since a pipe that some stray child holds may never end."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


@contextmanager
def launcher(
    argv: Sequence[str], variables: Mapping[str, str], timeout: float
) -> Iterator[Callable[..., Process]]:
    """Gives a function that starts a process, with more variables if it is given some.
    Whatever those leave running ends with the block."""
    mark = os.urandom(12).hex()
    env = {**os.environ, **variables, MODEL_VARIABLE: mark}
    paths = (env.get(name, "").split(os.pathsep) for name in ("CURUPIRA_PYTHONPATH", "PYTHONPATH"))
    if entries := [os.path.abspath(entry) for path in paths for entry in path if entry]:
        env["PYTHONPATH"] = os.pathsep.join(entries)
    try:
        yield lambda more=None: Process(argv, env | (more or {}), timeout)
    finally:
        # A daemon leaves its process group, but on Linux its environment gives it away.
        for environ in Path("/proc").glob("[0-9]*/environ"):
            with suppress(OSError):
                if f"{MODEL_VARIABLE}={mark}".encode() in environ.read_bytes():
                    os.kill(int(environ.parent.name), signal.SIGKILL)
