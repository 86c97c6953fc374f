"""Processes, pipes and interrupts on Linux and macOS."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would build its enums
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from subprocess import Popen
    from typing import IO, Any

assert sys.platform != "win32"

_GUARD = "read line; sleep 1; kill -s KILL 0"  # nothing is written, so `read` awaits our end


class Group:
    """A program and all that it starts, to be killed together.

    It gets a session of its own. If `guarded` it gets only a process group, in which a small
    guard kills the rest when this process has been killed.
    """

    def __init__(self, argv: Sequence[str], *, guarded: bool, **options: Any) -> None:
        from subprocess import DEVNULL, PIPE, Popen

        self._guard: Popen[bytes] | None = None
        self._number: int | None = None
        if guarded:  # until the guard is reaped, its number cannot be another group's
            guard = ["/bin/sh", "-c", _GUARD]
            self._guard = Popen(guard, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0)
            self._number = self._guard.pid
        try:
            self.process: Popen[bytes] = Popen(
                argv, process_group=self._number, start_new_session=not guarded, **options
            )
        except BaseException:
            self.close()
            raise
        self._number = self._number or self.process.pid

    def kill(self) -> None:
        self.process.kill()  # it may have left the group
        self._kill_group()

    def close(self) -> None:
        """Kill what is left."""
        self._kill_group()
        guard, self._guard, self._number = self._guard, None, None
        if guard:
            guard.communicate()

    def _kill_group(self) -> None:
        try:
            if number := self._number:
                os.killpg(number, _signal.SIGKILL)
        except OSError:
            return


def detach(argv: Sequence[str], given: bytes) -> None:
    """Start a program that outlives this process and its group, with `given` on its stdin."""
    from subprocess import DEVNULL, PIPE, Popen

    from .commands import leave_to_run

    leave_to_run(Popen(argv, stdin=PIPE, stdout=DEVNULL, start_new_session=True), given)


def has_children() -> bool:
    """False if there is surely none. One system call spares most rounds the process table."""
    try:
        if hasattr(os, "waitid"):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def family() -> dict[int, list[int]]:
    """The living children of each process."""
    children: dict[int, list[int]] = {}
    for pid, state, parent in _from_proc() if sys.platform == "linux" else _from_ps():
        if not state.startswith(b"Z"):
            children.setdefault(int(parent), []).append(int(pid))
    return children


def _from_proc() -> list[list[bytes]]:
    """Containers often have no `ps`."""
    rows = []
    for pid in filter(bytes.isdigit, os.listdir(b"/proc")):
        try:
            with open(b"/proc/%s/stat" % pid, "rb") as file:
                after_name = file.read().rpartition(b")")[2].split()
        except OSError:
            continue
        if after_name:
            rows.append([pid, *after_name[:2]])
    return rows


def _from_ps() -> list[list[bytes]]:
    import subprocess

    command = ["/bin/ps", "-A", "-o", "pid=", "-o", "state=", "-o", "ppid="]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as ps:
        rows = [line.split() for line in ps.communicate()[0].splitlines()]
    return [row for row in rows if int(row[0]) != ps.pid]


def host_has_gone(reader: IO[bytes], writer: IO[bytes]) -> bool:
    """Wait, without reading, until the other end of a pipe is closed. False if it cannot tell."""
    import select

    if not hasattr(select, "poll"):
        return False
    hang_up = select.poll()
    hang_up.register(reader, select.POLLHUP)
    hang_up.register(writer, select.POLLHUP)
    return bool(hang_up.poll())


def start_ticks(handler: Callable[..., None], seconds: float) -> None:
    """Run `handler` on the main thread every so often, even while it lets no other thread run.
    This timer counts CPU time, and so leaves SIGALRM to the author."""
    _signal.signal(_signal.SIGVTALRM, handler)
    _signal.setitimer(_signal.ITIMER_VIRTUAL, seconds, seconds)


def stop_ticks() -> None:
    _signal.setitimer(_signal.ITIMER_VIRTUAL, 0)


def wake(main_thread: int) -> bool:
    """Run that handler now. True, since a signal ends any wait."""
    _signal.pthread_kill(main_thread, _signal.SIGVTALRM)
    return True
