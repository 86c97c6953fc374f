"""The `trigger/*` methods of one process."""

from __future__ import annotations

import os
from functools import partial

from .._base.redaction import redact
from .._base.rules import (
    ABOUT,
    HIDDEN,
    INVALID_PARAMS,
    KEY_KEY,
    POLICY_PREFIX,
    RETRY_FINISHED,
    RUN_VARIABLE,
    TASK_PAIR,
    UNKNOWN_TRIGGER,
    did_you_mean,
)
from .._triggers.context import Poll
from ..errors import RegistrationError, RpcError, ValidationError
from ..framing import log
from .process import Process
from .round import Round

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._agents.host import Host
    from .._ledger.store import Store
    from .._runtime.dispatch import Dispatcher
    from .._triggers.registry import Registry
    from .._triggers.trigger import Trigger
    from .lifecycle import Lifecycle

_STARTED, _FINISHED = "trigger/onStarted", "trigger/onFinished"


class Methods:
    def __init__(self, registry: Registry, dispatcher: Dispatcher) -> None:
        self._registry, self._runner = registry, dispatcher.runner
        self._process = process = Process(dispatcher.name, dispatcher.runner)
        self._rounds: list[tuple[Any, Round]] = []  # each with the params that ask for it
        self.gave_a_schema = False  # only the first of the host's two validations asks for one
        self._runner.closers += [
            self._close_rounds,
            lambda: process.save_automations(whole_round=dispatcher.stopped),
            *registry.closers,
            process.close,
        ]
        self.handlers: dict[str, Callable[[Any], Any]] = {
            "trigger/schema": self._schema,
            "trigger/validate": self._validate,
            "trigger/poll": self._poll,
            ABOUT: self._about,
            HIDDEN: lambda _: {"hidden": process.hidden},
            RETRY_FINISHED: self._finish_later,
            **registry.handlers,
            _STARTED: lambda params: self._hook(_STARTED, params),
            _FINISHED: lambda params: self._hook(_FINISHED, params),
        }

    def _arguments(
        self, trigger: Trigger, table: dict[str, Any], *, whole: bool = False
    ) -> dict[str, Any]:
        """A table as the trigger's arguments. Raises ValidationError with every problem."""
        arguments, problems = trigger.settings.load(table)
        if whole and any(name.startswith(POLICY_PREFIX) for name in table):
            from .._triggers.policy import Policy

            policy = Policy(table, trigger.settings)
            problems += policy.problems(trigger.key, trigger.prompt_fields)
        for hook in trigger.hooks.values() if whole else ():
            problems += [new for new in hook.problems(table, arguments) if new not in problems]
        if problems:
            raise trigger.settings.refusal(problems)
        if check := self._registry.checks.get(trigger.name):
            self._runner.settle(check(arguments))
        return arguments

    def _find(self, params: Any) -> Trigger:
        name, triggers = _trigger_name(params), self._registry.triggers
        if name is None:
            raise RpcError(INVALID_PARAMS, "trigger_type is required")
        if name not in triggers:
            raise RpcError(
                UNKNOWN_TRIGGER,
                f"unsupported trigger_type {name!r}.{did_you_mean(name, triggers)} "
                f"This extension has: {', '.join(triggers) or 'none'}.",
            )
        return triggers[name]

    def _schema(self, params: Any) -> dict[str, Any]:
        trigger, self.gave_a_schema = self._find(params), True
        return {"schema": trigger.schema, "prompt_fields": list(trigger.prompt_fields)}

    def _validate(self, params: Any) -> dict[str, Any]:
        if _trigger_name(params) is None:
            raise RpcError(INVALID_PARAMS, "trigger_type is required")
        table = _table(params, "configuration")
        for name in self._registry.checks.keys() - self._registry.triggers.keys():
            hint = did_you_mean(name, self._registry.triggers)
            where = f"{self._process.extension}: param_check({name!r})"
            log(f"{where} names no trigger and never runs.{hint}")
        try:
            trigger = self._find(params)
            self._arguments(trigger, table, whole=True)
            keyed = bool(trigger.key) or KEY_KEY in table.keys() - trigger.settings.table.shapes
            if keyed:
                self.refuse(trigger, table)
        except (ValidationError, RegistrationError, RpcError) as error:
            return {"ok": False, "error": redact(str(error))}
        # A scope must not depend on a default, which may be the time of day.
        return {"ok": True, "configuration": trigger.settings.with_defaults(table, marked=keyed)}

    def refuse(self, trigger: Trigger, table: dict[str, Any]) -> None:
        """Raises ValidationError if a keyed automation may not start under this host."""
        from .._base.faults import LedgerBusy, LedgerError, OtherFormat

        process, found = self._process, self._process.host(table)
        if found and found.dry_run and self.gave_a_schema:
            found = None  # the second validation announces, so that it is said once
        try:
            store = process.store(read_only=True)
            return _check(found, process, trigger, table, store) if found else None
        except LedgerError as error:
            if isinstance(error, OtherFormat) or not isinstance(error, LedgerBusy):
                raise ValidationError(str(error)) from None
        return _check(found, process, trigger, table, None) if found else None

    def _about(self, params: Any) -> dict[str, Any]:
        from .._triggers.about import about

        return about(self._find(params))

    def _poll(self, params: Any) -> Any:
        for asked, round in self._rounds:
            if asked == params and not round.over:
                return round.next_reply(params.get("automation") or {})
        trigger, table = self._find(params), _table(params, "automation")
        poll = Poll(
            preview=bool(params.get("preview")),
            limit=params["limit"] if type(params.get("limit")) is int else 0,
            repository=str(table.get("repository", "")),
            prompt=str(table.get("prompt", "")),
            keyed=bool(trigger.key) or (KEY_KEY in table and KEY_KEY not in trigger.settings),
        )
        round = Round(self._process, trigger, table, poll, partial(self._arguments, trigger))
        self._rounds = [*(one for one in self._rounds if not one[1].over), (params, round)]
        return round.next_reply(table)

    def _hook(self, method: str, params: Any) -> dict[str, Any]:
        def call_handler() -> dict[str, Any]:
            result = self._runner.settle(self._registry.handlers[method](params))
            return result if isinstance(result, dict) else {}

        handler = call_handler if method in self._registry.handlers else None
        trigger = self._registry.triggers.get(_trigger_name(params) or "")
        if trigger and (trigger.tracked or _has_key(params)):
            task = self._task(trigger, params)
        elif trigger and os.environ.get(RUN_VARIABLE):  # only so that its work is kept
            from .._triggers.task_pair import Stamped
            from .lifecycle import Lifecycle

            task = Lifecycle(self._process, trigger, Stamped({}, {}), _pairs(params))
        else:
            return handler() if handler else {}
        return task.start(handler) if method == _STARTED else task.finish(handler)

    def _finish_later(self, params: Any) -> None:
        """A round asks only for the hook. A waiter also has the task's verdict to store."""
        task = self._task(self._find(params), params)
        return task.settle() if params.get("settle") else task.notify_again()

    def _task(self, trigger: Trigger, params: Any) -> Lifecycle:
        from .._triggers.task_pair import Stamped
        from .lifecycle import Lifecycle

        return Lifecycle(self._process, trigger, Stamped.from_pairs(_pairs(params)))

    def _close_rounds(self) -> None:
        for _, round in self._rounds:
            if not round.over:
                round.close()


def _check(
    host: Host, process: Process, trigger: Trigger, table: dict[str, Any], store: Store | None
) -> None:
    """With no `store` the ledger is busy, and the round asks about an edit once it is back."""
    from .._agents.host import refusals
    from .automation import Automation
    from .edits import question

    automation = Automation(process.extension, trigger, table)
    edits = question(process, automation, store, host) if store and not host.fault else ()
    refusals.check(host, table, automation.policy, edits)


def _trigger_name(params: Any) -> str | None:
    name = params.get("trigger_type") if isinstance(params, dict) else None
    return name.rpartition("/")[2] if isinstance(name, str) else None


def _pairs(params: Any) -> dict[str, str]:
    try:
        return {pair["key"]: pair["value"] for pair in params["values"]}
    except (TypeError, KeyError):
        raise RpcError(INVALID_PARAMS, "values must be a list of {key, value}") from None


def _has_key(params: Any) -> bool:
    """Whether the task's table gave it one with `task_key`."""
    try:
        if TASK_PAIR not in (pairs := _pairs(params)):
            return False
    except RpcError:
        return False
    from .._triggers.task_pair import Stamped

    return Stamped.has_key(pairs)


def _table(params: dict[str, Any], member: str) -> dict[str, Any]:
    table = params.get(member) or {}
    if not isinstance(table, dict):
        raise RpcError(INVALID_PARAMS, f"{member} must be an object")
    return table
