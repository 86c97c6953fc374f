"""What the host starts in place of an agent.

    host - stand-in - keeper - agent - its tools

At its time limit the host sends SIGKILL to the stand-in alone. So the stand-in only tells its
keeper of signals and ends as it does, and the keeper does the work.

This runs from a copy in the run's folder, so that upgrading the SDK does not disturb a running
host. The copy may be removed while an agent outlives its host, so nothing of it is imported late.
"""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress

from ..._agents import runs, secrets
from ..._base.secrecy import without
from ..._runtime import descendants
from . import keeper, programs
from .noting import NoNote, Noting, in_a_worktree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import NoReturn

NAME = "stand-in"  # of the script that calls `StandIn.main`; each agent's name is a link to it
_RELAYED = (*keeper.STOPS, "SIGUSR1", "SIGUSR2")
_NOT_TASKS = (["--version"], ["session", "list"])  # the host's other calls of an agent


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
        settings: str,  # the host's file
    ) -> None:
        self._host, self._host_lock, self._search, self._links = host, host_lock, search, links
        self._hidden, self._notes, self._run = hidden, notes, run
        self._name, self._args = os.path.basename(sys.argv[0]), sys.argv[1:]
        self._parent = os.getppid()
        self._secrets, self._unmaskable = secrets.of_run(run, settings)

    def main(self) -> NoReturn:
        if self._name == NAME:
            sys.exit(0)  # the launcher is checking that the script can be run
        relayed = [getattr(signal, name) for name in _RELAYED]
        relayed = [number for number in relayed if signal.getsignal(number) != signal.SIG_IGN]
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, relayed)
        with suppress(OSError):
            if os.path.samestat(os.fstat(self._host_lock), os.stat(f"{self._run}/{runs.ALIVE}")):
                os.close(self._host_lock)

        def be_the_agent() -> NoReturn:
            if signal.SIGINT in relayed:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            self._exec_agent()

        if not self._is_task():
            be_the_agent()
        runs.count_a_start(self._run)
        programs.end_as(self._supervise(be_the_agent, relayed))

    def _supervise(self, be_the_agent: Callable[[], NoReturn], relayed: list[int]) -> int:
        descendants.adopt_orphans()
        hear, tell = os.pipe()
        if not (child := os.fork()):
            try:
                os.close(tell)
                programs.end_as(self._keep(hear, be_the_agent, relayed))
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                programs.end_as(-signal.SIGKILL)
        keeper.catch(relayed, tell)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == -signal.SIGKILL:  # perhaps the keeper's own end, which has left the agent to us
            ending = descendants.Descendants(keeper.GRACE, whole=True)
            ending.terminate()
            ending.kill()
        return code

    def _keep(self, hear: int, be_the_agent: Callable[[], NoReturn], relayed: list[int]) -> int:
        """No agent starts if its ending could not be told, or its output not be masked."""
        try:
            noting = Noting(self._notes, self._run, self._name, self._args, self._secrets)
        except NoNote as error:
            return self._refuse(str(error))
        if self._unmaskable:
            noting.refuse(f"no agent was started, since {self._unmaskable}")
            return self._refuse(self._unmaskable)
        return keeper.Keeper(hear, noting, self._name, self._secrets).run(be_the_agent, relayed)

    def _refuse(self, why: str) -> int:
        with suppress(OSError):
            print(f"{self._name} was not started, since {why}", file=sys.stderr, flush=True)
        return 1

    def _exec_agent(self) -> NoReturn:
        gone = {*self._hidden, *self._secrets.withheld(self._name)}
        variables = without(programs.inherited_environment(), gone)
        search = self._search
        if self._links in (path := os.environ.get("PATH", "").split(":")):
            path = [folder for folder in path if folder != self._links]
            variables["PATH"] = ":".join(path)
            if self._parent != self._host:  # an extension, say, whose PATH is its own
                search = path
        reason = "it is no longer on PATH"
        if program := programs.find(self._name, search):
            try:
                programs.become(program, self._args, variables)
            except OSError as error:
                reason = f"{program}: {error.strerror}"
        print(f"{self._name} cannot be started: {reason}", file=sys.stderr, flush=True)
        os._exit(127)

    def _is_task(self) -> bool:
        """The host starts a task's agent itself, and never at a terminal."""
        if os.isatty(0) or any(self._args[: len(words)] == words for words in _NOT_TASKS):
            return False
        if self._parent == self._host:
            return True
        parent = programs.name_of(self._parent)  # npm's `curupira` runs the host as its child
        if not parent and in_a_worktree():
            runs.admit_a_gap(self._run)
        return parent == "curupira"
