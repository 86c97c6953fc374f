"""Finding a program and taking its place, or its ending, so that nobody can tell."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def find(name: str, folders: list[str]) -> str | None:
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def inherited_environment() -> dict[str, str]:
    """Without the LC_CTYPE that Python gives itself where no locale is set."""
    variables = dict(os.environ)
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        variables.pop("LC_CTYPE", None)
        if b"LC_CTYPE" in given:
            variables["LC_CTYPE"] = os.fsdecode(given[b"LC_CTYPE"])
    return variables


def become(program: str, args: list[str], variables: dict[str, str]) -> NoReturn:
    """Replace this process, without the two signals that Python ignores for itself."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, [program, *args], variables)


def end_as(code: int) -> NoReturn:
    """Exit with a child's status, or die of the same signal."""
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)


def name_of(pid: int) -> str:
    with suppress(OSError), open(f"/proc/{pid}/comm", errors="replace") as file:
        return file.read().strip()
    with os.popen(f"/bin/ps -o ucomm= -p {pid} 2>/dev/null") as ps:
        return ps.read().strip()
