"""An app inside the test's own process, standing in for the ones that the host starts."""

from __future__ import annotations

import asyncio
import atexit
import os
from collections.abc import Mapping
from functools import cache
from typing import Any
from unittest import mock

from .._agents.host import MODEL_VARIABLE
from .._runtime.loop import Loop
from .._runtime.runner import Runner
from .._triggers.registry import Registry
from .._triggers.task_pair import Stamped
from .._triggers.trigger import Trigger
from .._values.restoring import guess_hints, restore
from ..app import Curupira


class _LastingLoop(Loop):
    """A semaphore or a client made at import belongs to the first loop that uses it. So every
    step gets this one, and only the tasks that a step has left end with it."""

    def __init__(self) -> None:
        super().__init__()
        atexit.register(self._loop.close)

    def resume(self) -> Loop:
        asyncio.set_event_loop(self._loop)
        return self

    def close(self) -> None:
        try:
            self._cancel(asyncio.all_tasks(self._loop))
        finally:
            asyncio.set_event_loop(None)


_lasting_loop = cache(_LastingLoop)


def _lend_loop() -> Loop:
    return _lasting_loop().resume()


def registry_of(app: Curupira) -> Registry:
    return app._registry  # noqa: SLF001 (it stays out of the app's public names)


def shut_down(app: Curupira) -> None:
    """Run the `on_shutdown` functions."""
    runner = Runner()
    runner.lend_loop, runner.closers = _lend_loop, list(registry_of(app).closers)
    runner.close()


class InProcess:
    """Each has a new server, so the SDK itself remembers nothing. The author's globals stay, and
    since nothing would make them again, `on_shutdown` is not called to close them."""

    def __init__(self, app: Curupira, variables: Mapping[str, str]) -> None:
        self._dispatcher = app._dispatcher()  # noqa: SLF001
        self._variables = {**variables, MODEL_VARIABLE: "in-process"}
        runner, spared = self._dispatcher.runner, registry_of(app).closers
        runner.lend_loop = _lend_loop
        runner.closers = [closer for closer in runner.closers if closer not in spared]

    def exchange(self, request: bytes) -> bytes:
        with mock.patch.dict(os.environ, self._variables):
            return self._dispatcher.answer(request) or b""

    def stderr_tail(self) -> str:
        return ""  # it went to the test's own

    def close(self) -> None:
        with mock.patch.dict(os.environ, self._variables):
            self._dispatcher.close()


def typed_item(trigger: Trigger, values: dict[str, str]) -> Any:
    """The item as a hook would get it."""
    task = Stamped.from_pairs(values)
    declared = (trigger.returns, trigger.names)
    return restore(task.texts, task.members or guess_hints(task.texts, declared), [declared])
