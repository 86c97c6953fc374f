"""What `curupira-sdk host` leaves on a machine: a run's folder, and a note for each agent."""

import json
import os
import shutil
from unittest import mock

from curupira_sdk._agents import notes, runs, watchers
from curupira_sdk._base.identity import worktree_suffix
from curupira_sdk._tools.operating import cancelling

from .history import tick

_EXIT_CODES = {"succeeded": 0, "failed": 1, "interrupted": -2}


class Launcher:
    """One run."""

    def __init__(self, machine, state, settings):
        self._machine, self._state, self._settings = machine, state, settings
        self.folder = os.path.join(state, f"run-{tick()}")
        os.makedirs(self.folder)
        os.makedirs(os.path.join(state, "notes"), exist_ok=True)
        runs.describe(self.folder, [], [], complete=False, settings=settings)
        machine.locked.add(os.path.join(self.folder, runs.ALIVE))

    @property
    def lives(self):
        return os.path.join(self.folder, runs.ALIVE) in self._machine.locked

    def mark_as_watching(self):
        watchers.mark(self._settings, self.folder)

    def stop(self):
        self._machine.locked.discard(os.path.join(self.folder, runs.ALIVE))

    def begin(self, run, skew):
        self._machine.locked.add(self._note(run))
        if run.table.get("task_must_change"):
            run.worktree = os.path.join(self.folder, f"worktree-{run.began}")
            os.mkdir(run.worktree)
        with open(os.path.join(self.folder, runs.STARTS), "a") as starts:
            starts.write(".")
        members = {"version": 1, "run": self.folder, "worktree": run.worktree}
        self._write(run, "w", members | {"started": run.since + skew})

    def end(self, run, skew):
        members = {"outcome": run.outcome, "exit_code": _EXIT_CODES[run.outcome]}
        members["ended"] = self._machine.now + skew
        members |= {"orphan": not self.lives, "refused": run.refused}
        members |= {"summary": run.summary, "cost": run.cost, "tokens": run.tokens}
        members["reason"] = run.ending if members["exit_code"] else None
        self._write(run, "a", members)
        self.let_go(run)

    def let_go(self, run):
        self._machine.locked.discard(self._note(run))

    def remove_worktree(self, run):
        if run.worktree:
            shutil.rmtree(run.worktree)

    def _note(self, run):
        name = f"{worktree_suffix(run.hash)}.{os.path.basename(self.folder)}"
        return os.path.join(self._state, "notes", name)

    def _write(self, run, mode, members):
        with open(self._note(run), mode, encoding="ascii") as file:
            file.write(json.dumps(members) + "\n")


def patches(world):
    """In place of the pipe to an agent's keeper."""

    def stop(task_id):
        node = world.machine.process.machine
        ours = [run for run in world.safety.runs if run.hash == task_id and run.host.node == node]
        heard = [run for run in ours if run.working and run.launcher]
        for run in heard:
            run.stopped = True
        return bool(heard)

    yield mock.patch.object(notes, "stop", stop)
    yield mock.patch.object(cancelling, "time", world.machine)
