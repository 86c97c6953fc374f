"""The host's rounds, workers and forgetfulness, for an author's tests."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from typing import Any

from .._base.rules import CLOCK_VARIABLE, DEFAULT_TIMEOUT, STATE_VARIABLE, TASK_PAIR, to_seconds
from .._host.automations import Automation
from .._host.faults import HostError
from .._host.host import DEFAULT_BATCH, Host, Offer
from .._host.process import launcher
from .._host.targets import find_plugins, only
from .._values.dumping import fields_of, plain
from ..app import Curupira
from ._in_process import InProcess, typed_item

_MOST_TASKS = 1000  # in one run with no size, after which it is taken to be endless


@dataclass
class Task:
    """An item that the host took.

    Attributes:
        automation: The name of its automation.
        item: The item as the trigger's own type; a dict of text for a real process.
        values: Its fields, as the text that the host got.
        prompt: What the agent is given.
        id: The host's identity for it.
        error: Why the host counts it as failed, or None.
    """

    automation: str
    item: Any
    values: dict[str, str]
    prompt: str
    id: str
    error: str | None = None


class _Killed(BaseException):
    pass


class FakeHost:
    """Does to an extension what the host does. Raises `HostError` where the host would stop.

    Given an app, it calls it inside this process, so mocks work. It then **cannot** expose
    code that relies on memory between the host's processes, because your globals live on.
    Given a file, a project folder or a command, it starts real processes, and does.

    Args:
        extension: The app, or a path or command as the harness takes them.
        max_active_tasks: How many agents work at once.
        batch_size: The most items that one automation gives in a round.
        state: A folder or PostgreSQL URL for the ledger. By default, a scratch folder.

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
    ) -> None:
        if state is None:
            state = tempfile.mkdtemp(prefix="curupira-sdk-")
            weakref.finalize(self, shutil.rmtree, state, ignore_errors=True)
        self._app = extension if isinstance(extension, Curupira) else None
        if isinstance(extension, (str, os.PathLike)):
            self._argv = only(find_plugins(os.fspath(extension))).argv
        elif not isinstance(extension, Curupira):
            self._argv = list(map(os.fspath, extension))
        self._workers, self._batch_size = max(max_active_tasks, 1), batch_size
        self._state = os.fspath(state)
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
        """Add or replace an `[automations.<name>]` table. The default prompt lists every field."""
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
            agent: Called with each task. If it raises, the agent has failed.
            kill_at: Kill the host while the agent works on this run's nth task.
            restart: With False the last host goes on, as under `--watch`, and so ignores
                the items that it has seen.
        """
        first = len(self.tasks)

        def work(offer: Offer) -> None:
            self.tasks.append(task := self._task(offer))
            try:
                if agent:
                    agent(task)
            except AssertionError:
                raise  # the test's own
            except Exception as error:
                task.error = f"the agent failed: {error!r}"
                self.failures.append(task)
            if len(self.tasks) - first == kill_at:
                raise _Killed

        def failed(offer: Offer, fault: HostError) -> None:
            self.failures.append(replace(self._task(offer), error=fault.detail))

        with self._host(Host.start_up) as host, suppress(_Killed):
            host.seen = self._seen = set() if restart else self._seen
            most = _MOST_TASKS + 1 if size is None else size
            if host.drain(self._workers, most, work, failed) == most and size is None:
                raise HostError(
                    "delivery/stable-fields",
                    f"The run was still going after {_MOST_TASKS} tasks. If a field changes on "
                    "every poll, give the trigger a key=; if there are that many, give size=.",
                )
        return self.tasks[first:]

    @contextmanager
    def _host(self, begin: Callable[[Host, Any], object]) -> Iterator[Host]:
        if not self._automations:
            raise ValueError("There is nothing to run: call automation(name, trigger) first.")

        def variables() -> dict[str, str]:  # an agent may move the clock in mid-run
            return {STATE_VARIABLE: self._state, CLOCK_VARIABLE: str(self._clock)}

        app = self._app
        with launcher([] if app else self._argv, {}, DEFAULT_TIMEOUT) as start:
            host = Host(
                lambda: InProcess(app, variables()) if app else start(variables()),
                batch_size=self._batch_size,
            )
            begin(host, lambda _: [replace(one) for one in self._automations.values()])
            yield host

    def _task(self, offer: Offer) -> Task:
        values = {key: text for key, text in offer.values.items() if key != TASK_PAIR}
        trigger = self._app._registry.triggers[offer.automation.trigger] if self._app else None
        item = typed_item(trigger, offer.values) if trigger else dict(values)
        return Task(offer.automation.name, item, values, offer.prompt, offer.id)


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
