"""The process's side of serving: keeping the wire to ourselves, and always ending."""

from __future__ import annotations

import _thread
import gc
import os
import sys
import time

from ..framing import log, read_frame, write_frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any, NoReturn

    from .dispatch import Dispatcher

_ORPHAN_SECONDS = 5  # how long one call may go on once the host has hung up
_THREAD_SECONDS = 2  # how long the author's threads may delay the exit

_wire: tuple[IO[bytes], IO[bytes]] | None = None


def take_wire() -> tuple[IO[bytes], IO[bytes]]:
    """Move the host's pipes to private descriptors, once.

    Descriptor 1 then leads to stderr and 0 to nothing, so no `print`, C library, child process
    or `input()` can reach the wire. Text still in stdout's buffer goes to stderr as well.
    """
    global _wire
    if _wire is None:
        if not _on_descriptor_zero():  # a test has replaced the streams
            return sys.stdin.buffer, sys.stdout.buffer
        nothing = os.open(os.devnull, os.O_RDWR)  # first: it fills slot 2 if stderr is closed
        _wire = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(nothing, 0)
        os.dup2(2, 1)
        try:  # noqa: SIM105
            sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
        except (AttributeError, OSError):
            pass  # the author has replaced it, or it began as a file and can no longer seek
    return _wire


def _on_descriptor_zero() -> bool:
    try:
        return sys.stdin.fileno() == 0
    except (OSError, ValueError, AttributeError):
        return False


def serve(dispatcher: Dispatcher) -> None:
    reader, writer = take_wire()
    if reader.isatty():
        log(_introduction(dispatcher))
        return
    session = _Session(dispatcher, reader, writer)
    if _wire is not None:
        dispatcher.runner.take_over = session.take_over
        _thread.start_new_thread(session.end_if_orphaned, ())
    try:
        session.run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None  # Ctrl-C reaches the host's whole process group
    finally:
        dispatcher.close()
        session.over = True
        if _wire is not None:
            _end_despite_threads()
            gc.freeze()  # the collections at exit cost a tenth of a round, and free nothing needed


class _Session:
    def __init__(self, dispatcher: Dispatcher, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._dispatcher, self._reader, self._writer = dispatcher, reader, writer
        self._answered = 0
        self.over = False
        self._broken = False

    def run(self) -> None:
        dispatcher = self._dispatcher
        while not (dispatcher.stopped or self._broken):
            try:
                body = read_frame(self._reader)
            except (EOFError, OSError):
                return
            except ValueError as error:
                log(f"{dispatcher.name}: {error}. No later frame can be found, so it stops here.")
                self._send(dispatcher.unreadable(error))
                return
            if (reply := dispatcher.answer(body)) is not None:
                self._send(reply)
            self._answered += 1

    def _send(self, reply: bytes) -> None:
        try:
            write_frame(self._writer, reply)
        except OSError:
            self._broken = True
            # Give what is left in the buffer somewhere to go, or Python complains at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._writer.fileno())

    def take_over(self, result: Callable[[], Any]) -> None:
        self._send(self._dispatcher.reply(lambda _: result(), None))
        self.run()
        self._dispatcher.close()
        _exit(0)

    def end_if_orphaned(self) -> None:
        """A killed host leaves us behind, and a trigger that hangs never reads the EOF."""
        time.sleep(1)  # most processes are gone by now, and never pay for the import
        import select

        if self.over or not hasattr(select, "poll"):
            return
        hang_up = select.poll()
        hang_up.register(self._reader, select.POLLHUP)
        hang_up.register(self._writer, select.POLLHUP)
        hang_up.poll()
        answered = -1
        while answered != self._answered:
            answered = self._answered
            time.sleep(_ORPHAN_SECONDS)
        if not self.over:
            _exit(1)


def _end_despite_threads() -> None:
    threading = sys.modules.get("threading")
    if threading and sum(not thread.daemon for thread in threading.enumerate()) > 1:
        timer = threading.Timer(_THREAD_SECONDS, _exit, [0])
        timer.daemon = True
        timer.start()


def _exit(status: int) -> NoReturn:
    """Leave without waiting for other threads, but let exit handlers have a moment."""
    import atexit
    import threading

    handlers = threading.Thread(target=atexit._run_exitfuncs, daemon=True)
    try:
        handlers.start()
        handlers.join(_THREAD_SECONDS)
    except RuntimeError:  # from Python 3.12 no thread starts once the interpreter is ending
        atexit._run_exitfuncs()
    finally:
        os._exit(status)


def _introduction(dispatcher: Dispatcher) -> str:
    import shlex

    names = ", ".join(str(trigger.get("trigger_type")) for trigger in dispatcher.triggers)
    command = shlex.join([sys.executable, *sys.orig_argv[1:]])
    return (
        f"{dispatcher.name} {dispatcher.version} is a Curupira extension. "
        f"Triggers: {names or 'none'}.\n"
        "The host starts it and talks to it over pipes. To try it yourself:\n"
        f"  curupira-sdk try -- {command}\n"
        f"  curupira-sdk conformance -- {command}"
    )
