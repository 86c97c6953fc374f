"""What is known of a host that has been found.

The host reads its settings once, and then validates every automation. So that is when they are
read here too. For a host that runs tasks the facts are kept in `<state>/hosts/<token>`, which in
version 1 has the arguments of `Host`. The file counts
only while that very process lives.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ..._base.clock import DAY
from ..._base.rules import RUN_VARIABLE, state_folder
from ..._base.system import processes
from .. import stored
from .entries import Entry, matching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .settings import Arguments, Settings

_COMMANDS = ("run", "tui", "validate")


class Host:
    """With a `fault`, something that was needed could not be read or kept, and it says what."""

    def __init__(
        self,
        token: str,
        *,
        settings_file: str = "",
        home: str = "",
        runs_tasks: bool = True,  # it is `run` or `tui`, and no dry run
        dry_run: bool = False,
        finite: bool = True,  # it is neither `run --watch` nor `tui`
        workers: int = 1,
        database: str = "",
        automations: list[dict[str, Any]] | None = None,
    ) -> None:
        self.token, self.settings_file, self.home = token, settings_file, home
        self.runs_tasks, self.dry_run, self.finite = runs_tasks, dry_run, finite
        self.workers, self.database = workers, database
        self.automations = [Entry(**members) for members in automations or ()]
        self.fault = ""

    @property
    def pid(self) -> int:
        return int(self.token.partition("-")[0])

    @property
    def launched(self) -> bool:
        """By `curupira-sdk host`."""
        return bool(os.environ.get(RUN_VARIABLE))

    def automation(self, table: dict[str, Any]) -> Entry | None:
        return matching(self.automations, table)

    def worktree(self, task_id: str) -> str | None:
        """That task's, if it has one. Another automation may have left an older one."""
        found = filter(os.path.isdir, (entry.worktree(task_id) for entry in self.automations))
        return max(found, key=os.path.getmtime, default=None)

    def has_a_task(self) -> bool:
        """For a poll: whether stopping the host now might cost the work of any plugin's task. An
        agent that has just ended is no process any more, but it still has its worktree."""
        if self.workers == 1:
            return False
        from ..._base.system import family
        from ..runs import names_in

        ours = {os.getpid(), *(pid for pid, _, _ in processes.ancestors())}
        if not ours.issuperset(family().get(self.pid, ())):
            return True
        return any(names_in(entry.worktrees()) for entry in self.automations)

    def settings(self) -> Settings:
        """As the file is now, which after `validate` may not be as the host has it."""
        from .settings import Settings

        return Settings.read(self.settings_file, self.home)


def kept(token: str) -> Host | None:
    members = stored.read(path := os.path.join(_folder(), token))
    with suppress(OSError):
        os.utime(path)
    try:
        return Host(token, **members["facts"])
    except (KeyError, TypeError):
        return None


def look(pid: int, token: str, table: dict[str, Any] | None) -> Host | None:
    """None for another program of such a name, as an extension may be on Windows."""
    from .settings import Arguments

    host = Host(token)
    try:
        arguments = Arguments(*processes.invocation(pid))
    except OSError as error:
        host.fault = f"the host's arguments cannot be read ({error.strerror or error})"
        return host
    if arguments.command not in _COMMANDS:
        return None
    return host if table is None else _read(token, arguments, table)


def _read(token: str, arguments: Arguments, table: dict[str, Any]) -> Host:
    from .settings import Settings, Unreadable

    facts: dict[str, Any] = {
        name: getattr(arguments, name)
        for name in ("settings_file", "home", "runs_tasks", "dry_run")
    }
    host = Host(token, finite=not arguments.watches, **facts)
    try:
        settings = Settings.read(host.settings_file, host.home)
    except Unreadable as error:
        host.fault = str(error)
        return host
    if not matching(entries := settings.entries(), table):
        return host
    facts |= {"finite": host.finite, "workers": settings.workers, "database": settings.database}
    host = Host(token, **facts)
    host.automations = entries
    if host.runs_tasks:
        try:
            _keep(token, facts | {"automations": [*map(vars, entries)]})
            if not (host.finite or host.launched):  # the launcher has marked its own
                from .. import watchers

                watchers.mark(host.settings_file, token)
        except OSError as error:
            host.fault = f"nothing can be written in {_folder()} ({error.strerror})"
    return host


def is_abandoned(path: str, token: str) -> bool:
    """A host in another container seems to have gone, though it still uses its files."""
    return os.path.getmtime(path) < time.time() - DAY and not processes.is_alive(token)


def _keep(token: str, facts: dict[str, Any]) -> None:
    os.makedirs(state_folder(), 0o700, exist_ok=True)
    os.makedirs(folder := _folder(), 0o700, exist_ok=True)
    for name in os.listdir(folder):
        with suppress(OSError):
            if is_abandoned(path := os.path.join(folder, name), name):
                os.remove(path)
    stored.write(os.path.join(folder, token), facts=facts)


def _folder() -> str:
    return os.path.join(state_folder(), "hosts")
