"""The host's rounds, workers and forgetfulness, for an author's tests."""

from __future__ import annotations

import os
import shutil
import signal
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from pathlib import Path
from time import time as real_time
from typing import Any

from .._agents import runs
from .._agents.notes import Note
from .._agents.readers.reader import SUMMARY
from .._base.rules import (
    CLOCK_VARIABLE,
    DEFAULT_TIMEOUT,
    NOTES_VARIABLE,
    RUN_VARIABLE,
    STATE_VARIABLE,
    TASK_PAIR,
    to_seconds,
)
from .._host.automations import Automation
from .._host.faults import HostError
from .._host.host import DEFAULT_BATCH, Host, Offer
from .._host.process import launcher
from .._host.targets import find_plugins, only
from .._values.dumping import fields_of, plain
from ..app import Curupira
from ._in_process import InProcess, registry_of, shut_down, typed_item
from ._noting_host import NotingHost
from ._workspace import Workspace

_MOST_TASKS = 1000  # in one run with no size, after which it is taken to be endless


@dataclass
class Task:
    """An item that the host took.

    With `outcomes=True`, your agent function may set the members from `summary` on, to report
    what a real agent would. Hooks get the first five in their `Attempt`.

    Attributes:
        automation: The name of its automation.
        item: Given an app, the item as a hook would get it: of the trigger's own type, with
            its numbers, dates and lists restored. Given a file, a folder or a command, whose
            types this process does not have, a dict of text that equals `values`.
        values: Its fields, as the text that the host got.
        prompt: What the agent is given.
        id: The host's identity for it.
        error: Why the host counts it as failed, or None.
        branch: With `worktrees=True`, the branch that the agent is on.
        worktree: With `worktrees=True`, the folder in which the agent works. It is removed
            after `on_finished`.
        summary: The agent's last message.
        reason: An error with which it ends. The attempt has then failed, whatever the exit code.
        cost: US dollars.
        tokens: Those read and written. For a refusal, 0 unless you set it.
        log: A file of yours, to stand for the agent's output.
        refused: The model's service refused the agent.
        denied: The agent was not allowed to write.
    """

    automation: str
    item: Any
    values: dict[str, str]
    prompt: str
    id: str
    error: str | None = None
    branch: str | None = None
    worktree: Path | None = None
    summary: str | None = None
    reason: str | None = None
    cost: float | None = None
    tokens: int | None = None
    log: Path | None = None
    refused: bool = False
    denied: bool = False


class _Killed(BaseException):
    pass


class _Interrupted(BaseException):
    pass


class FakeHost:
    """Does to an extension what the host does. Raises `HostError` where the host would stop.

    Given an app, it calls it inside this process, so mocks work. It then **cannot** expose
    code that relies on memory between the host's processes, because your globals live on.
    So that they stay usable, all steps share one event loop, and `on_shutdown` waits for `close`.
    Given a file, a project folder or a command, it starts real processes, and does.

    Args:
        extension: The app, or a path or command as the harness takes them.
        max_active_tasks: How many agents work at once.
        batch_size: The most items that one automation gives in a round.
        state: A folder or PostgreSQL URL for the ledger. By default, a scratch folder.
        outcomes: Be `curupira-sdk host`, so that hooks and retries know how each agent ended.
            Otherwise every outcome is unknown, as under a host that the SDK cannot find.
        worktrees: Give each task a real git worktree, in a scratch clone of `remote()`.

    Attributes:
        tasks: Every task that has reached the agent, oldest first.
        failures: Every task that failed: vetoed, or its agent raised or could not start.
    """

    def __init__(
        self,
        extension: Curupira | str | os.PathLike[str] | Sequence[str],
        *,
        max_active_tasks: int = 1,
        batch_size: int = DEFAULT_BATCH,
        state: str | os.PathLike[str] | None = None,
        outcomes: bool = False,
        worktrees: bool = False,
    ) -> None:
        self._scratch = tempfile.mkdtemp(prefix="curupira-sdk-")
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self._app = extension if isinstance(extension, Curupira) else None
        if isinstance(extension, (str, os.PathLike)):
            self._argv = only(find_plugins(os.fspath(extension))).argv
        elif not isinstance(extension, Curupira):
            self._argv = list(map(os.fspath, extension))
        self._workers, self._batch_size = max(max_active_tasks, 1), batch_size
        self._state = self._scratch if state is None else os.fspath(state)
        self._outcomes = outcomes
        self._workspace = Workspace(Path(self._scratch), "ext") if worktrees else None
        self._clock = 0.0
        self._automations: dict[str, Automation] = {}
        self._seen: set[str] = set()
        self.tasks: list[Task] = []
        self.failures: list[Task] = []

    def automation(
        self,
        name: str,
        trigger: Callable[..., Any] | str,
        /,
        *,
        prompt: str | None = None,
        repository: str = "api",
        **settings: Any,
    ) -> None:
        """Add or replace an automation, as an `[automations.<name>]` table does.

        Args:
            name: The automation's name. One that is in use is replaced, as by an edit.
            trigger: The trigger's name or, given an app, its function.
            prompt: The prompt's template. The default one lists every field.
            repository: The repository's alias.
            **settings: The table's other keys: the trigger's settings, and policies such as
                `task_retries`. One that is None is left out.
        """
        if not isinstance(trigger, str):
            specs = self._app.triggers() if self._app else []
            names = [spec.name for spec in specs if spec.func == trigger]
            if len(names) != 1:
                raise ValueError(f"{trigger!r} is not one trigger of this app. Give its name.")
            trigger = names[0]
        table = _as_toml(settings | {"prompt": prompt, "repository": repository})
        self._automations[name] = Automation(name, trigger, table, remote=f"acme/{repository}")

    def advance(self, duration: float | timedelta) -> None:
        """Move the SDK's clock on, for leases, waits and `repeat_after`; not your code's own."""
        self._clock += to_seconds(duration)

    def remote(self, repository: str = "api") -> Path:
        """The bare git repository that is the worktrees' `origin`, to see what was pushed."""
        if self._workspace is None:
            raise ValueError("There is no remote: make the FakeHost with worktrees=True.")
        return self._workspace.remote(repository)

    def close(self) -> None:
        """Run an app's `on_shutdown` functions. Real processes have each run their own."""
        if self._app:
            shut_down(self._app)

    def validate(self) -> None:
        """`curupira validate`."""
        with self._host(Host.check):
            pass

    def dry_run(self) -> list[Task]:
        """`curupira run --dry-run`. Returns the whole batch, of which the host prints one."""
        with self._host(Host.start_up) as host:
            return [self._task(offer) for offer in host.poll_round(preview=True)]

    def run(
        self,
        size: int | None = None,
        *,
        agent: Callable[[Task], object] | None = None,
        kill_at: int | None = None,
        restart: bool = True,
    ) -> list[Task]:
        """`curupira run`. Returns the tasks that reached the agent in this run.

        Args:
            size: Stop after admitting this many tasks.
            agent: Called with each task. If it raises, the agent has failed. With
                `outcomes=True`, `SystemExit(3)` is an exit code, and `KeyboardInterrupt` is
                Ctrl-C, which also ends the run. It reports more by setting members of the task.
            kill_at: Kill the host while the agent works on this run's nth task. The agent
                runs on to its end.
            restart: With False the last host goes on, as under `--watch`, and so ignores
                the items that it has seen.
        """
        first = len(self.tasks)

        def work(offer: Offer) -> None:
            self.tasks.append(task := self._task(offer, placed=True))
            note = self._call(agent, task)
            if self._outcomes:
                host.endings[offer.id] = note
            if len(self.tasks) - first == kill_at:
                raise _Killed
            if note.outcome == "interrupted":
                raise _Interrupted

        def failed(offer: Offer, fault: HostError) -> None:
            self.failures.append(replace(self._task(offer), error=fault.detail))

        most = _MOST_TASKS + 1 if size is None else size
        admitted = 0
        with self._host(Host.start_up) as host:
            host.seen = self._seen = set() if restart else self._seen
            try:
                admitted = host.drain(self._workers, most, work, failed)
            except _Killed:
                for offer in host.running:
                    host.write_note(offer)
            except _Interrupted:  # the host starts nothing new, but still sends `onFinished`
                for offer in list(host.running):
                    if fault := host.finish_task(offer):
                        failed(offer, fault)
        if admitted == most and size is None:
            raise HostError(
                "delivery/stable-fields",
                f"The run was still going after {_MOST_TASKS} tasks. If a field changes on "
                "every poll, give the trigger a key=; if there are that many, give size=.",
            )
        return self.tasks[first:]

    def _call(self, agent: Callable[[Task], object] | None, task: Task) -> Note:
        """Run the agent, and return what the launcher would note."""
        worktree = str(task.worktree) if task.worktree else None
        note = Note("succeeded", 0, real_time() + self._clock, None, task.branch, worktree)
        exits = (SystemExit, KeyboardInterrupt) if self._outcomes else ()
        try:
            if agent:
                agent(task)
        except AssertionError:
            raise  # the test's own
        except (Exception, *exits) as error:
            note.exit_code = _exit_code(error)
            if note.exit_code:
                note.outcome = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
                task.error = f"the agent failed: {error!r}"
                self.failures.append(task)
        note.ended = real_time() + self._clock
        _add_report(note, task)
        return note

    @contextmanager
    def _host(self, begin: Callable[[Host, Any], object]) -> Iterator[NotingHost]:
        if not self._automations:
            raise ValueError("There is nothing to run: call automation(name, trigger) first.")
        run = self._new_run()
        # Hosts that share a folder share their notes, as on one machine.
        folder = self._scratch if "://" in self._state else os.path.expanduser(self._state)
        places = {STATE_VARIABLE: self._state, NOTES_VARIABLE: os.path.join(folder, "notes")}

        def variables() -> dict[str, str]:  # an agent may move the clock in mid-run
            return places | {RUN_VARIABLE: run, CLOCK_VARIABLE: str(self._clock)}

        app = self._app
        with launcher([] if app else self._argv, {}, DEFAULT_TIMEOUT) as start:
            host = NotingHost(
                lambda: InProcess(app, variables()) if app else start(variables()),
                variables,
                self._workspace,
                self._batch_size,
            )
            begin(host, lambda _: [replace(one) for one in self._automations.values()])
            yield host

    def _new_run(self) -> str:
        """The folder that the launcher would make; none for the bare host."""
        if not (self._outcomes or self._workspace):
            return ""
        run = tempfile.mkdtemp(prefix="run-", dir=self._scratch)
        repositories = {one.remote.partition("/")[2] for one in self._automations.values()}
        roots = map(self._workspace.root, repositories) if self._workspace else ()
        runs.describe(run, map(str, roots), (), complete=self._outcomes)
        return run

    def _task(self, offer: Offer, *, placed: bool = False) -> Task:
        values = {key: text for key, text in offer.values.items() if key != TASK_PAIR}
        trigger = registry_of(self._app).triggers[offer.automation.trigger] if self._app else None
        item = typed_item(trigger, offer.values) if trigger else dict(values)
        task = Task(offer.automation.name, item, values, offer.prompt, offer.id)
        if placed and self._workspace:
            task.branch, task.worktree = self._workspace.place(offer)
        return task


def _add_report(note: Note, task: Task) -> None:
    """As if read from the agent's output."""
    note.summary, note.reason = task.summary and task.summary[:SUMMARY], task.reason
    note.tokens = 0 if task.refused and task.tokens is None and not task.cost else task.tokens
    note.cost = None if note.tokens and not task.cost else task.cost
    note.log = os.path.abspath(task.log) if task.log else None
    if task.denied:
        note.denied = "The agent was not allowed to write."
    if task.refused:
        note.refused, note.reason = True, task.reason or "The model's service refused."
    if note.reason and note.outcome == "succeeded":
        note.outcome = "failed"


def _exit_code(error: BaseException) -> int:
    """As a Python program that raised this would end."""
    if isinstance(error, KeyboardInterrupt):
        return -int(signal.SIGINT)
    code = error.code if isinstance(error, SystemExit) else 1
    return code if isinstance(code, int) else int(code is not None)


def _as_toml(value: Any) -> Any:
    """A test's Python value as a user would write it. TOML has no None: such keys are left out."""
    if isinstance(value, (date, time, float)):
        return value
    if hasattr(value, "get_secret_value"):
        return value.get_secret_value()
    if isinstance(value, list):
        return [_as_toml(part) for part in value]
    if (fields := fields_of(value)) is not None:
        return {plain(name): _as_toml(part) for name, part in fields.items() if part is not None}
    return plain(value)
