"""What the host starts in place of an agent. It runs the real one, and notes how that ends.

The launcher copies this file and the codec, so that upgrading the SDK does not disturb a running
host. Every task pays for its imports, so it takes nothing else from the SDK. `_agents/notes.py`
describes the notes that it writes.

    host - stand-in - agent
                    ` keeper

At its time limit the host sends SIGKILL to the stand-in alone. The keeper then reads the end of
its pipe, and kills the agent. Unlike Linux's PR_SET_PDEATHSIG, that works on macOS too.
"""

from __future__ import annotations

import os
import sys
import time

from ..._base.codec import decode, spaced

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable
    from contextlib import suppress
    from typing import Any, NoReturn
else:  # the real two bring in enum, functools and collections: a third of the cost
    import _signal as signal

    class suppress:
        def __init__(self, *kinds: type[Exception]) -> None:
            self._kinds = kinds

        def __enter__(self) -> None:
            pass

        def __exit__(self, kind: object, error: object, traceback: object) -> bool:
            return isinstance(error, self._kinds)


NAME = "stand-in"  # of the script that calls `StandIn.main`; each agent's name is a link to it
_FORMAT = 1
_RELAYED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_NOT_TASKS = (["--version"], ["session", "list"])  # the host's other calls of an agent


def inherited_environment() -> dict[bytes, bytes]:
    """Without the LC_CTYPE that Python gives itself where no locale is set."""
    variables = dict(os.environb)
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        variables.pop(b"LC_CTYPE", None)
        if b"LC_CTYPE" in given:
            variables[b"LC_CTYPE"] = given[b"LC_CTYPE"]
    return variables


def become(program: str, args: list[str], variables: dict[bytes, bytes]) -> NoReturn:
    """Replace this process, without the two signals that Python ignores for itself."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, [program, *args], variables)


def find(name: str, folders: list[str]) -> str | None:
    paths = (os.path.join(folder, name) for folder in folders)
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


class StandIn:
    """The arguments are the launcher's. They are written into the script and not passed in the
    environment, which `[environment.vars]` may change."""

    def __init__(
        self,
        *,
        host: int,  # its process id
        host_lock: int,  # the descriptor that holds the run's lock, which children inherit
        search: list[str],  # the host's PATH, less the stand-ins
        links: str,  # the stand-ins' folder
        hidden: list[str],  # the launcher's variables
        notes: str,
        run: str,  # its folder, which `_agents/runs.py` describes
    ) -> None:
        self._host, self._host_lock, self._search, self._links = host, host_lock, search, links
        self._hidden, self._notes, self._run = hidden, notes, run
        self._name, self._args = os.path.basename(sys.argv[0]), sys.argv[1:]
        self._parent = os.getppid()
        self._path = ""  # of the note

    def main(self) -> NoReturn:
        if self._name == NAME:
            sys.exit(0)  # the launcher is checking that the script can be run
        relayed = [getattr(signal, name) for name in _RELAYED]
        relayed = [number for number in relayed if signal.getsignal(number) != signal.SIG_IGN]
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, relayed)
        with suppress(OSError):
            if os.path.samestat(os.fstat(self._host_lock), os.stat(f"{self._run}/alive")):
                os.close(self._host_lock)

        def be_the_agent() -> NoReturn:
            if signal.SIGINT in relayed:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            self._exec_agent()

        if not self._is_task():
            be_the_agent()
        with suppress(OSError), open(f"{self._run}/starts", "ab") as starts:
            starts.write(b".")
        note = self._begin_note()
        received: set[int] = set()
        code = _supervise(be_the_agent, relayed, received)
        self._end_note(note, code, received)
        _end_as(code)

    def _exec_agent(self) -> NoReturn:
        variables = inherited_environment()
        for name in self._hidden:
            variables.pop(name.encode(), None)
        search = self._search
        if self._links in (path := os.environ.get("PATH", "").split(":")):
            path = [folder for folder in path if folder != self._links]
            variables[b"PATH"] = os.fsencode(":".join(path))
            if self._parent != self._host:  # an extension, say, whose PATH is its own
                search = path
        reason = "it is no longer on PATH"
        if program := find(self._name, search):
            try:
                become(program, self._args, variables)
            except OSError as error:
                reason = f"{program}: {error.strerror}"
        print(f"{self._name} cannot be started: {reason}", file=sys.stderr, flush=True)
        os._exit(127)

    def _is_task(self) -> bool:
        """A task runs in a worktree, whose name ends in a hash, and never at a terminal."""
        try:
            suffix = os.getcwd().rpartition("-")[2]
        except OSError:
            return False
        if len(suffix) != 64 or suffix.strip("0123456789abcdef") or os.isatty(0):
            return False
        if any(self._args[: len(words)] == words for words in _NOT_TASKS):
            return False
        if self._parent == self._host:
            return True
        parent = _program_of(self._parent)  # npm's `curupira` runs the host as its child
        if not parent:
            self._admit_a_gap()
        return parent == "curupira"

    def _begin_note(self) -> int | None:
        """The note's descriptor, which holds its lock. The agent runs even if there is none."""
        worktree = os.getcwd()
        automation, name = worktree.split("/")[-2:]
        self._path = f"{self._notes}/{name[-64:]}.{os.urandom(4).hex()}"
        try:
            os.makedirs(self._notes, 0o700, exist_ok=True)
            self._sweep()
            note = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            os.lockf(note, os.F_LOCK, 0)
            about = {"worktree": worktree, "branch": f"curupira/{automation}/{name}"}
            begun = {"started": time.time(), "real_time": True}
            _write(note, {"version": _FORMAT, "run": self._run, **about, **begun})
        except OSError:
            self._drop_note()
            return None
        return note

    def _end_note(self, note: int | None, code: int, received: set[int]) -> None:
        if note is None:
            return
        outcome = "interrupted" if signal.SIGINT in received else "failed" if code else "succeeded"
        ended = {"outcome": outcome, "exit_code": code, "ended": time.time()}
        stopped = bool(received & {signal.SIGTERM, signal.SIGHUP})
        try:
            _write(note, ended | {"stopped": stopped, "orphan": os.getppid() != self._parent})
        except OSError:
            self._drop_note()

    def _drop_note(self) -> None:
        """As on a full disk. Half a note, or none, would otherwise read as a failure."""
        self._admit_a_gap()
        with suppress(OSError):
            os.remove(self._path)

    def _admit_a_gap(self) -> None:
        with suppress(OSError):
            os.remove(f"{self._run}/complete")

    def _sweep(self) -> None:
        """This run's notes that no extension took. A worktree goes after `onFinished`."""
        for name in os.listdir(self._notes):
            with suppress(OSError, ValueError, LookupError, TypeError):
                with open(path := f"{self._notes}/{name}", encoding="utf-8") as file:
                    begun = decode(file.readline().rstrip())
                if begun["run"] == self._run and not os.path.exists(begun["worktree"]):
                    os.remove(path)


def _write(note: int, members: dict[str, Any]) -> None:
    with open(note, "w", encoding="ascii", closefd=False) as file:
        file.write(spaced(members) + "\n")


def _program_of(pid: int) -> str:
    with suppress(OSError), open(f"/proc/{pid}/comm", errors="replace") as file:
        return file.read().strip()
    with os.popen(f"/bin/ps -o ucomm= -p {pid} 2>/dev/null") as ps:
        return ps.read().strip()


def _supervise(be_the_agent: Callable[[], NoReturn], relayed: list[int], received: set[int]) -> int:
    """Run the agent, and return its exit code. The `relayed` signals are blocked on entry."""
    hear, tell = os.pipe()
    if not (keeper := os.fork()):
        try:
            os.close(tell)
            _keep(hear)
        finally:
            os._exit(0)
    if not (agent := os.fork()):
        try:
            os.write(tell, b"%d\n" % os.getpid())
            be_the_agent()
        finally:
            os._exit(127)

    def relay(number: int, _: object) -> None:
        received.add(number)
        os.write(tell, b"-%d\n" % number)

    for number in relayed:
        signal.signal(number, relay)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, relayed)
    status = os.waitpid(agent, 0)[1]
    os.kill(keeper, signal.SIGKILL)
    os.waitpid(keeper, 0)
    return os.waitstatus_to_exitcode(status)


def _keep(hear: int) -> None:
    """Read the agent's id, and each signal that the stand-in gets as a negative number.

    A signal to the whole group, such as Ctrl-C, has reached the agent already, and a second one
    makes many agents quit by force. The keeper is in that group too, with its signals blocked,
    so it passes on only those that are not pending for itself.
    """
    os.closerange(0, 3)  # the host reads the agent's output until every copy is closed
    agent, signals = 0, []
    with open(hear, "rb") as pipe:
        for number in map(int, pipe):
            if number > 0:
                agent = number
            else:
                signals.append(-number)
            while agent and signals:
                time.sleep(0.05)  # a service manager signals the processes one by one
                if (sent := signals.pop(0)) in signal.sigpending():
                    signal.sigwait([sent])
                else:
                    os.kill(agent, sent)
    if agent:
        os.kill(agent, signal.SIGKILL)


def _end_as(code: int) -> NoReturn:
    """Exit as the agent did, or die of the same signal."""
    if code < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code if code >= 0 else 128 - code)
