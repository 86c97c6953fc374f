"""`onStarted` and `onFinished` for a trigger with a key or a typed hook."""

from __future__ import annotations

from functools import partial

from .._base.clock import now
from .._base.faults import LedgerError
from .._base.rules import FAILED
from .._ledger import transitions
from .._runtime.runner import explain, summarize
from .._triggers.task_pair import Stamped
from ..errors import RetryLater, RpcError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from .._ledger.row import Row
    from .._ledger.store import Store
    from .._triggers.trigger import Trigger
    from .process import Process


class Lifecycle:
    """One task, as a hook's process sees it."""

    def __init__(self, process: Process, trigger: Trigger, task: Stamped) -> None:
        self._process, self._trigger, self._task = process, trigger, task
        self._keyed = trigger.key is not None and bool(task.key)
        self._label = f"{process.extension}/{trigger.name} {task.key}".rstrip()

    def _change(self, rule: Callable[[Row], Row | None]) -> Row | None:
        return self._process.store().change(self._task.scope, self._task.key, rule)

    def start(self, then: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """An error reply is the only veto that the host knows."""
        task, lease = self._task, self._trigger.lease
        read: list[Row] = []

        def claim(row: Row) -> Row | None:
            read.append(row)
            return transitions.claim(row, now(), task.attempt, task.offer, task.stored(), lease)

        if self._keyed and not self._change(claim):
            raise RpcError(FAILED, f"{self._label} is already claimed, so it runs only there")

        def veto(error: BaseException) -> NoReturn:
            if read:
                why = (read[-1], _wait(error), summarize(error))
                self._change(lambda row: transitions.veto(row, now(), task.attempt, *why))
            raise error

        try:
            self._call("on_started", veto)
            return then()
        except BaseException as error:
            veto(error)

    def finish(self, then: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        hooked = "on_finished" in self._trigger.hooks
        if self._keyed:
            try:  # before the hook, so that a kill inside it does not rerun the agent
                pairs = self._task.stored() if hooked else None
                self._change(lambda row: transitions.finish(row, now(), self._task.attempt, pairs))
            except LedgerError as error:
                log(f"{self._label}: {error} The task will run again when its lease ends.")
                self._keyed = False
        failure = self.notify(_refuse) if hooked else None
        result = then()
        return _refuse(failure) if failure else result

    def notify(self, instead: Callable[[str], Any]) -> str | None:
        """Run `on_finished`, and return why it failed. The host shows nothing, so we log it."""
        attempt = self._task.attempt

        def failed(error: BaseException) -> str:
            reason = explain(error)
            outlook = ""
            if self._keyed:
                why = (_wait(error), reason)
                row = self._change(lambda row: transitions.not_notified(row, now(), attempt, *why))
                again = row is not None and row.state == "finishing"
                outlook = " It will be tried again." if again else " It will not be tried again."
            log(f"{self._label}: on_finished failed: {reason}.{outlook}")
            return reason

        try:
            self._call("on_finished", lambda error: instead(failed(error)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return failed(error)
        if self._keyed:
            self._change(lambda row: transitions.notified(row, attempt))
        return None

    def _call(self, event: str, instead: Callable[[BaseException], Any]) -> None:
        if hook := self._trigger.hooks.get(event):
            runner = self._process.runner
            if self._trigger.timeout:
                from .._runtime.deadline import Deadline

                deadline = Deadline(self._trigger.timeout, runner)
                deadline.spend(lambda: runner.settle(hook.call(self._task)), instead)
            else:
                runner.settle(hook.call(self._task))


def retry_finished(process: Process, trigger: Trigger, store: Store) -> None:
    """Try again each `on_finished` whose time has come."""
    due = store.due(["finishing"], now())
    scopes = store.scopes() if due else []
    ours = {s.id for s in scopes if (s.extension, s.trigger) == (process.extension, trigger.name)}
    for row in (row for row in due if row.scope in ours):
        taken = store.change(row.scope, row.key, partial(transitions.notify_again, now=now()))
        if taken and taken.state == "finishing":
            task = Stamped.from_stored(taken.pairs)
            Lifecycle(process, trigger, task).notify(lambda _: {"values": None})


def _wait(error: BaseException) -> float | None:
    return error.seconds if isinstance(error, RetryLater) else None


def _refuse(reason: str) -> NoReturn:
    raise RpcError(FAILED, reason)
