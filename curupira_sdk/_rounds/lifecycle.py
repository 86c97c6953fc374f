"""`onStarted` and `onFinished` for a trigger with a key or a typed hook."""

from __future__ import annotations

import json

from .._base.rules import FAILED, INVALID_PARAMS
from .._ledger import LedgerError
from .._runtime.runner import explain, summarize
from .._triggers.hooks import read_task
from ..errors import RetryLater, RpcError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

    from .._ledger.ledger import Ledger
    from .._triggers.spec import TriggerSpec
    from .methods import Service


class Lifecycle:
    """One task, as a hook's process sees it."""

    def __init__(self, service: Service, trigger: TriggerSpec, pairs: dict[str, str]) -> None:
        self._service, self._trigger, self._pairs = service, trigger, pairs
        task = read_task(pairs)
        self._keyed = trigger._key is not None and "key" in task
        self._id: tuple[str, str, int] = (
            task.get("scope", ""),
            task.get("key", ""),
            task.get("attempt", 1),
        )
        self._offer: int = task.get("offer", 0)
        self._label = f"{service.state.extension}/{trigger.name} {self._id[1]}".rstrip()

    @classmethod
    def from_params(cls, service: Service, trigger: TriggerSpec, params: Any) -> Lifecycle:
        try:
            pairs = {pair["key"]: pair["value"] for pair in params["values"]}
        except (TypeError, KeyError):
            raise RpcError(INVALID_PARAMS, "values must be a list of {key, value}") from None
        return cls(service, trigger, pairs)

    def start(self, then: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """An error reply is the only veto that the host knows."""
        previous = None
        if self._keyed:
            ledger = self._service.state.ledger()
            pairs, lease = json.dumps(self._pairs), self._trigger._lease
            if not (previous := ledger.claim(*self._id, self._offer, pairs, lease)):
                raise RpcError(FAILED, f"{self._label} is already claimed, so it runs only there")

        def veto(error: BaseException) -> NoReturn:
            if previous:
                ledger.veto(*self._id, previous, _wait(error), summarize(error))
            raise error

        try:
            self._call("on_started", veto)
            return then()
        except BaseException as error:
            veto(error)

    def finish(self, then: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        hooked = "on_finished" in self._trigger._hooks
        if self._keyed:
            try:  # before the hook, so that a kill inside it does not rerun the agent
                pairs = json.dumps(self._pairs) if hooked else None
                self._service.state.ledger().finish(*self._id, pairs)
            except LedgerError as error:
                log(f"{self._label}: {error} The task will run again when its lease ends.")
                self._keyed = False
        failure = self.notify(_refuse) if hooked else None
        result = then()
        return _refuse(failure) if failure else result

    def notify(self, instead: Callable[[str], Any]) -> str | None:
        """Run `on_finished`, and return why it failed. The host shows nothing, so we log it."""

        def failed(error: BaseException) -> str:
            reason = explain(error)
            outlook = ""
            if self._keyed:
                again = self._service.state.ledger().not_notified(*self._id, _wait(error), reason)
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
            self._service.state.ledger().notified(*self._id)
        return None

    def _call(self, event: str, instead: Callable[[BaseException], Any]) -> None:
        if hook := self._trigger._hooks.get(event):
            runner = self._service.runner
            if self._trigger._timeout:
                from .._runtime.deadline import Deadline

                deadline = Deadline(self._trigger._timeout, runner)
                deadline.spend(lambda: runner.settle(hook.call(self._pairs)), instead)
            else:
                runner.settle(hook.call(self._pairs))


def retry_finished(service: Service, trigger: TriggerSpec, ledger: Ledger) -> None:
    """Try again each `on_finished` whose time has come."""
    for task in ledger.take_unnotified(service.state.extension, trigger.name):
        Lifecycle(service, trigger, json.loads(task.pairs or "")).notify(lambda _: {"values": None})


def _wait(error: BaseException) -> float | None:
    return error.seconds if isinstance(error, RetryLater) else None


def _refuse(reason: str) -> NoReturn:
    raise RpcError(FAILED, reason)
