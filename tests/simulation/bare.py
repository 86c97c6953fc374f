"""What the bare host leaves on its machine: worktrees, and its own record of its agents."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

from curupira_sdk._agents import leftovers, work
from curupira_sdk._agents.host import waiter
from curupira_sdk._base.identity import worktree_suffix


class Bare:
    """It outlasts the host's process, as its files do."""

    def __init__(self, home, name):
        self._database = os.path.join(home, f"{name}.sqlite3")
        self._worktrees = os.path.realpath(os.path.join(home, f"clones-{name}", "api.worktrees"))
        self._sql("CREATE TABLE running_sessions (task_key PRIMARY KEY, payload)")

    def check_out(self, run):
        name = f"ext-items-{worktree_suffix(run.hash)}"
        run.worktree = os.path.join(self._worktrees, run.offer.automation.name, name)
        os.makedirs(run.worktree, exist_ok=True)

    def begin(self, run):
        """A task that is resumed has a row already."""
        insert = 'INSERT OR IGNORE INTO running_sessions VALUES (?, \'{"session_id": "s"}\')'
        run.is_resumed = not self._sql(insert, run.offer.id)

    def remove_worktree(self, run):
        shutil.rmtree(run.worktree)

    def remove_row(self, run):
        self._sql("DELETE FROM running_sessions WHERE task_key = ?", run.offer.id)

    def _sql(self, statement, *values):
        with closing(sqlite3.Connection(self._database, isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute(statement, values).rowcount


def patches(world):
    """In place of git, for which a branch goes with its worktree, and of a detached process."""

    def keep(worktree, *_):
        run = next(run for run in reversed(world.safety.runs) if run.worktree == worktree)
        changed = run.has_changed_files if os.path.exists(worktree) else None
        return work.Work(changed=changed, checkout="the clone")

    def leave_a_waiter(task_id, *_):
        for run in world.safety.runs:
            run.has_a_waiter |= (run.hash, run.process.pid) == (
                task_id,
                world.machine.process.parent,
            )

    yield mock.patch.object(work, "keep", keep)
    yield mock.patch.multiple(work, resumed=_nothing, begin=_nothing)
    yield mock.patch.multiple(leftovers, watch=_nothing, mark=_nothing)
    yield mock.patch.object(subprocess, "run", lambda *_, **__: SimpleNamespace(returncode=1))
    yield mock.patch.object(waiter, "start", leave_a_waiter)


def _nothing(*_):
    pass
