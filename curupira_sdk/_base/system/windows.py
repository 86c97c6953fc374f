"""Processes, pipes and interrupts on Windows. `posix` says what each name is for."""

from __future__ import annotations

import _thread
import ctypes
import signal
import sys
import time
from ctypes import byref, c_size_t, c_uint64, c_void_p, c_wchar, sizeof
from ctypes import c_uint32 as DWORD

from .commands import command_line, leave_to_run

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from subprocess import Popen
    from typing import IO, Any

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
_EXTENDED_LIMITS, _KILL_ON_JOB_CLOSE, _BREAKAWAY_OK = 9, 0x2000, 0x800
_SNAP_PROCESSES, _QUERY_PROCESS = 0x2, 0x1000
_PIPE_IS_CLOSED = (109, 233)  # ERROR_BROKEN_PIPE, ERROR_PIPE_NOT_CONNECTED
_ONE_AT_A_TIME = 0x20  # WT_EXECUTEINTIMERTHREAD
_AND_WAIT = c_void_p(-1)
# Windows has six signals. An author has no use for this one, and `abort()` ends a process anyway.
_SIGNAL = signal.SIGABRT


class _Handle(c_void_p):
    """ctypes would turn a plain pointer into an int, and pass that on as 32 bits."""


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags matter here."""

    _fields_ = (
        ("times", c_uint64 * 2),
        ("flags", DWORD),
        ("working_set", c_size_t * 2),
        ("processes", DWORD),
        ("affinity", c_size_t),
        ("classes", DWORD * 2),
        ("input_and_output", c_uint64 * 6),
        ("memory", c_size_t * 4),
    )


class _ProcessEntry(ctypes.Structure):
    """PROCESSENTRY32W."""

    _fields_ = (
        ("size", DWORD),
        ("usage", DWORD),
        ("pid", DWORD),
        ("heap", c_size_t),
        ("module", DWORD),
        ("threads", DWORD),
        ("parent", DWORD),
        ("priority_and_flags", DWORD * 2),
        ("file", c_wchar * 260),
    )


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)  # not `windll`, which the author shares
for _name in ("CreateJobObjectW", "CreateToolhelp32Snapshot", "OpenProcess"):
    getattr(_kernel, _name).restype = _Handle
_timer = _Handle()


class Group:
    """A job. Windows kills its members when this process ends, so it is always guarded."""

    def __init__(self, argv: Sequence[str], *, guarded: bool, **options: Any) -> None:
        from subprocess import Popen

        line = command_line(argv, options.get("env"))
        # It must start nothing before it is in the job.
        self.process: Popen[bytes] = Popen(line, creationflags=_CREATE_SUSPENDED, **options)
        process = _Handle(int(vars(self.process)["_handle"]))  # Popen has no public name for it
        self._job = _kernel.CreateJobObjectW(None, None)
        limits = _JobLimits(flags=_KILL_ON_JOB_CLOSE | _BREAKAWAY_OK)  # only `detach` asks to
        _kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, byref(limits), sizeof(limits))
        _kernel.AssignProcessToJobObject(self._job, process)
        ctypes.WinDLL("ntdll").NtResumeProcess(process)  # Popen has closed the thread's handle

    def kill(self) -> None:
        self.process.kill()  # a sandbox may have kept it out of the job
        if job := self._job:
            _kernel.TerminateJobObject(job, 1)

    def close(self) -> None:
        job, self._job = self._job, None
        if job:
            _kernel.CloseHandle(job)


def detach(argv: Sequence[str], given: bytes) -> None:
    import subprocess

    def start(flags: int) -> Popen[bytes]:
        flags |= subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, creationflags=flags
        )

    try:  # `uvx` and a virtual environment's python.exe each kill their job as they end
        process = start(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:  # a job that forbids it, as a service's may
        process = start(0)
    leave_to_run(process, given)


def has_children() -> bool:
    return True


def family() -> dict[int, list[int]]:
    parents = dict(_processes())
    born = {pid: _birth(pid) for pid in parents}
    children: dict[int, list[int]] = {}
    for pid, parent in parents.items():
        # An orphan keeps its parent's number, which a younger process may since have been given.
        if pid != parent and 0 < born.get(parent, 0) <= born[pid]:
            children.setdefault(parent, []).append(pid)
    return children


def _processes() -> Iterator[tuple[int, int]]:
    snapshot = _kernel.CreateToolhelp32Snapshot(_SNAP_PROCESSES, 0)
    entry = _ProcessEntry(size=sizeof(_ProcessEntry))
    try:
        found = _kernel.Process32FirstW(snapshot, byref(entry))
        while found:
            yield entry.pid, entry.parent
            found = _kernel.Process32NextW(snapshot, byref(entry))
    finally:
        _kernel.CloseHandle(snapshot)


def _birth(pid: int) -> int:
    """0 for a process that is not ours to look at."""
    times = [c_uint64() for _ in range(4)]
    if process := _kernel.OpenProcess(_QUERY_PROCESS, False, pid):
        _kernel.GetProcessTimes(process, *map(byref, times))
        _kernel.CloseHandle(process)
    return times[0].value


def host_has_gone(reader: IO[bytes], writer: IO[bytes]) -> bool:
    import msvcrt

    pipe = _Handle(msvcrt.get_osfhandle(reader.fileno()))
    while _kernel.PeekNamedPipe(pipe, None, 0, None, None, None):
        time.sleep(0.5)
    return ctypes.get_last_error() in _PIPE_IS_CLOSED


def start_ticks(handler: Callable[..., None], seconds: float) -> None:
    """The system's timer calls straight into Python's C function for a signal that has come,
    which needs no GIL. A 32-bit Python takes arguments another way, and so goes without."""
    signal.signal(_SIGNAL, handler)
    if not _timer and sys.maxsize > 2**32:
        trip, every = ctypes.pythonapi.PyErr_SetInterruptEx, round(seconds * 1000)
        _kernel.CreateTimerQueueTimer(
            byref(_timer), None, trip, c_void_p(_SIGNAL), every, every, _ONE_AT_A_TIME
        )


def stop_ticks() -> None:
    timer, _timer.value = _Handle(_timer.value), None
    if timer:
        _kernel.DeleteTimerQueueTimer(None, timer, _AND_WAIT)


def wake(main_thread: int) -> bool:
    """False, since no wait ends but `time.sleep`, which also waits for the event of Ctrl-C."""
    if not _timer:  # two senders would race for the socket by which a signal wakes an event loop
        _thread.interrupt_main(_SIGNAL)
    if event := getattr(ctypes.pythonapi, "_PyOS_SigintEvent", None):
        event.restype = _Handle
        _kernel.SetEvent(event())
    return False
