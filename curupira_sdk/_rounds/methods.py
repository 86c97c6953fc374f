"""The `trigger/*` methods of one process."""

from __future__ import annotations

from .._base.redaction import redact
from .._base.rules import INVALID_PARAMS, SCOPE_KEY, UNKNOWN_TRIGGER, did_you_mean
from .._ledger import State
from ..errors import RegistrationError, RpcError, ValidationError
from ..framing import log
from .round import Cursor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._runtime.dispatch import Dispatcher
    from .._triggers.spec import TriggerSpec
    from ..app import Curupira

_STARTED, _FINISHED = "trigger/onStarted", "trigger/onFinished"


class Service:
    """Adds its handlers to `server`, and holds what they share."""

    def __init__(self, app: Curupira, dispatcher: Dispatcher) -> None:
        self._app = app
        self.runner = dispatcher.runner
        self.state = State(app.name)
        self.cursors: list[Cursor] = []
        self.tables_by_scope: dict[str, dict[str, Any]] = {}
        self.runner.closers += [self._close_cursors, *app._closers, self.state.close]
        handlers = {
            "trigger/schema": self._schema,
            "trigger/validate": self._validate,
            "trigger/poll": self._poll,
            **app._handlers,
            _STARTED: lambda params: self._hook(_STARTED, params),
            _FINISHED: lambda params: self._hook(_FINISHED, params),
        }
        dispatcher.handlers.update(handlers)

    def arguments(
        self, trigger: TriggerSpec, table: dict[str, Any], *, with_hooks: bool = False
    ) -> dict[str, Any]:
        """A table as the trigger's arguments. Raises ValidationError with every problem."""
        arguments, problems = trigger._settings.load(table)
        if trigger._key and not (type(scope := table.get(SCOPE_KEY, "-")) is str and scope):
            problems.append(((SCOPE_KEY,), "expected a string that is not empty."))
        if with_hooks:
            for hook in trigger._hooks.values():
                problems += [new for new in hook.problems(table) if new not in problems]
        if problems:
            raise trigger._settings.refusal(problems)
        if check := self._app._checks.get(trigger.name):
            self.runner.settle(check(arguments))
        return arguments

    def _find(self, params: Any) -> TriggerSpec:
        name, triggers = _trigger_name(params), self._app._triggers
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
        trigger = self._find(params)
        return {"schema": trigger.schema, "prompt_fields": list(trigger.prompt_fields)}

    def _validate(self, params: Any) -> dict[str, Any]:
        if _trigger_name(params) is None:
            raise RpcError(INVALID_PARAMS, "trigger_type is required")
        table = _table(params, "configuration")
        for name in self._app._checks.keys() - self._app._triggers.keys():
            hint = did_you_mean(name, self._app._triggers)
            log(f"{self._app.name}: param_check({name!r}) names no trigger and never runs.{hint}")
        try:
            trigger = self._find(params)
            self.arguments(trigger, table, with_hooks=True)
        except (ValidationError, RegistrationError, RpcError) as error:
            return {"ok": False, "error": redact(str(error))}
        # The host polls with what comes back, so what the user wrote goes back untouched.
        defaults = trigger._settings.table.defaults
        return {"ok": True, "configuration": table | (defaults | table)}

    def _poll(self, params: Any) -> Any:
        for cursor in self.cursors:
            if cursor.params == params:
                return cursor.poll(params)
        cursor = Cursor(self, self._find(params), _table(params, "automation"), params)
        self.cursors.append(cursor)
        return cursor.poll(params)

    def _hook(self, method: str, params: Any) -> dict[str, Any]:
        def call_handler() -> dict[str, Any]:
            handler = self._app._handlers.get(method)
            result = self.runner.settle(handler(params)) if handler else None
            return result if isinstance(result, dict) else {}

        trigger = self._app._triggers.get(_trigger_name(params) or "")
        if trigger is None or not trigger._tracked:
            return call_handler()
        from .lifecycle import Lifecycle

        task = Lifecycle.from_params(self, trigger, params)
        return task.start(call_handler) if method == _STARTED else task.finish(call_handler)

    def _close_cursors(self) -> None:
        for cursor in list(self.cursors):
            cursor.close()


def _trigger_name(params: Any) -> str | None:
    name = params.get("trigger_type") if isinstance(params, dict) else None
    return name.rpartition("/")[2] if isinstance(name, str) else None


def _table(params: dict[str, Any], member: str) -> dict[str, Any]:
    table = params.get(member) or {}
    if not isinstance(table, dict):
        raise RpcError(INVALID_PARAMS, f"{member} must be an object")
    return table
