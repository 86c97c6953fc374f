"""The process's side of serving: keeping the wire to ourselves, and always ending."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would build its enums in each round
import _thread
import atexit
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
_TERM_SECONDS = 10  # how long cleaning up may take after SIGTERM
_TERMINATED, _INTERRUPTED = 143, 130  # exit statuses, as a shell gives them
_OUR_DESCRIPTORS = 7  # the standard three, the three of `take_wire`, and the one that lists them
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
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=_let_go_of_wire)
        try:  # noqa: SIM105
            sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
        except (AttributeError, OSError):
            pass  # the author has replaced it, or it began as a file and can no longer seek
    return _wire


def _let_go_of_wire() -> None:
    """While a forked child holds the pipes, the host cannot see that we have died."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in _wire or ():
        os.dup2(nothing, stream.fileno(), inheritable=False)
    os.close(nothing)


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
        if gc.get_threshold()[0] == 700:  # with this default, collecting is a thirtieth of a round
            gc.set_threshold(2000)  # the default from Python 3.13 on
        dispatcher.runner.take_over = session.take_over
        _thread.start_new_thread(session.end_if_orphaned, ())
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=session.leave_to_parent)
        _replace_sigterm(_signal.SIG_DFL, session.on_sigterm)
    try:
        session.run()
    except KeyboardInterrupt:  # Ctrl-C reaches the host's whole process group
        raise SystemExit(_TERMINATED if session.terminated else _INTERRUPTED) from None
    finally:
        session.end()
        if _wire is not None:
            _end_despite_threads()
            atexit.register(_hurry_the_exit)


def _hurry_the_exit() -> None:
    """Spare the collections at exit, a seventh of a round, unless they could have an effect: the
    author has a file open, or an object that has a finaliser."""
    if os.path.isdir("/dev/fd") and len(os.listdir("/dev/fd")) == _OUR_DESCRIPTORS:
        kinds = set(map(type, objects := gc.get_objects()))
        if not any(hasattr(kind, "__del__") and kind.__module__ != "_io" for kind in kinds):
            objects.append(objects)  # a cycle, so that they are not freed one by one either
            gc.freeze()


def _replace_sigterm(old: Any, new: Any) -> None:
    """A handler that the author has set stays."""
    try:
        if _signal.getsignal(_signal.SIGTERM) == old:
            _signal.signal(_signal.SIGTERM, new)
    except ValueError:  # only the main thread can have one
        return


class _Session:
    def __init__(self, dispatcher: Dispatcher, reader: IO[bytes], writer: IO[bytes]) -> None:
        self._dispatcher, self._reader, self._writer = dispatcher, reader, writer
        self._answered = 0
        self._ending = self._over = self.terminated = False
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

    def end(self) -> None:
        self._ending = True
        self._dispatcher.close()
        self._over = True
        _replace_sigterm(self.on_sigterm, _signal.SIG_DFL)
        # Python never finalises what a sleeping thread can reach, and ours would reach the
        # author's globals: an open file would not be flushed.
        del self._dispatcher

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

    def on_sigterm(self, *_: object) -> None:
        """End as Ctrl-C does, but never break into the clean-up: a launcher passes the signal
        on, so a service manager's one signal arrives twice."""
        if not self.terminated:
            self.terminated = True
            _thread.start_new_thread(_exit_after, (_TERM_SECONDS, _TERMINATED))
            if not (self._ending or self._dispatcher.stopped):
                raise KeyboardInterrupt

    def leave_to_parent(self) -> None:
        """In a forked child, which a pool ends with SIGTERM, and which has nothing to clean up."""
        _replace_sigterm(self.on_sigterm, _signal.SIG_DFL)
        if not self._over:
            self._dispatcher.runner.closers.clear()

    def end_if_orphaned(self) -> None:
        """A killed host leaves us behind, and a trigger that hangs never reads the EOF."""
        time.sleep(1)  # most processes are gone by now, and never pay for the import
        if self._over:
            return
        from .._base.system import host_has_gone

        if not host_has_gone(self._reader, self._writer):
            return
        answered = -1
        while answered != self._answered:
            answered = self._answered
            time.sleep(_ORPHAN_SECONDS)
        if not self._over:
            _exit(1)


def _end_despite_threads() -> None:
    threading = sys.modules.get("threading")
    if threading and sum(not thread.daemon for thread in threading.enumerate()) > 1:
        _thread.start_new_thread(_exit_after, (_THREAD_SECONDS, 0))


def _exit_after(seconds: float, status: int) -> None:
    time.sleep(seconds)
    _exit(status)


def _exit(status: int) -> NoReturn:
    """Leave without waiting for other threads, but let exit handlers have a moment."""
    import threading

    run_handlers = atexit._run_exitfuncs  # noqa: SLF001 (Python has no public name for it)
    handlers = threading.Thread(target=run_handlers, daemon=True)
    try:
        handlers.start()
        handlers.join(_THREAD_SECONDS)
    except RuntimeError:  # from Python 3.12 no thread starts once the interpreter is ending
        run_handlers()
    finally:
        os._exit(status)


def _introduction(dispatcher: Dispatcher) -> str:
    from .._base.system.commands import quote_command

    names = ", ".join(str(trigger.get("trigger_type")) for trigger in dispatcher.triggers)
    command = ["--", sys.executable, *sys.orig_argv[1:]]
    return (
        f"{dispatcher.name} {dispatcher.version} is a Curupira extension. "
        f"Triggers: {names or 'none'}.\n"
        "The host starts it and talks to it over pipes. To try it yourself:\n"
        f"  {quote_command(['curupira-sdk', 'try', *command])}\n"
        f"  {quote_command(['curupira-sdk', 'conformance', *command])}"
    )
