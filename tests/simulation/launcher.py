"""What `curupira-sdk host` leaves on a machine: a run's folder, and a note for each agent."""

import json
import os
import shutil
from types import SimpleNamespace
from unittest import mock

from curupira_sdk._agents import notes, runs, watchers, work
from curupira_sdk._base.identity import worktree_suffix
from curupira_sdk._tools.operating import cancelling

from .history import tick

_EXIT_CODES = {"succeeded": 0, "failed": 1, "interrupted": -2}


class Launcher:
    """One run. Unless it `reads` what its agents print, it is the launcher of SDK 0.3.0."""

    def __init__(self, machine, home, settings, *, reads):
        self._machine, self._home, self._settings, self.reads = machine, home, settings, reads
        self.folder = os.path.join(home, f"run-{tick()}")
        os.makedirs(self.folder)
        os.makedirs(os.path.join(home, "notes"), exist_ok=True)
        runs.describe(self.folder, [], [], complete=False, settings=settings * reads)
        machine.locked.add(os.path.join(self.folder, runs.ALIVE))

    def mark_as_watching(self):
        if self.reads:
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
        members["orphan"] = os.path.join(self.folder, runs.ALIVE) not in self._machine.locked
        if self.reads:
            members |= {"summary": run.summary, "cost": run.cost, "tokens": run.tokens}
            members |= {
                "refused": run.refused,
                "reason": run.ending if members["exit_code"] else None,
            }
        self._write(run, "a", members)
        self.let_go(run)

    def let_go(self, run):
        self._machine.locked.discard(self._note(run))

    def remove_worktree(self, run):
        if run.worktree:
            shutil.rmtree(run.worktree)

    def _note(self, run):
        name = f"{worktree_suffix(run.hash)}.{os.path.basename(self.folder)}"
        return os.path.join(self._home, "notes", name)

    def _write(self, run, mode, members):
        with open(self._note(run), mode, encoding="ascii") as file:
            file.write(json.dumps(members) + "\n")


def patches(world):
    """In place of git, and of the pipe to an agent's keeper."""

    def keep(worktree, task_id):
        run = next(run for run in world.safety.runs if run.worktree == worktree)
        changed = run.ending != "changes nothing" if os.path.exists(worktree) else None
        return SimpleNamespace(commit=None, changed=changed, checkout=None)

    def stop(task_id):
        node = world.machine.process.machine
        ours = [run for run in world.safety.runs if run.hash == task_id and run.host.node == node]
        heard = [run for run in ours if run.working and run.launcher and run.launcher.reads]
        for run in heard:
            run.stopped = True
        return bool(heard)

    yield mock.patch.object(work, "keep", keep)
    yield mock.patch.object(notes, "stop", stop)
    yield mock.patch.object(cancelling, "time", world.machine)
