"""What the host talks to. An automation with a `task_key` goes through the SDK's delivery. For any
other, items go straight through, and hooks only gain what the launcher knows of the attempt."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cached_property, partial

from .._base.codec import decode
from .._base.identity import as_values
from .._base.redaction import redact
from .._base.rules import (
    ABOUT,
    CORE_KEYS,
    FAILED,
    HIDDEN,
    INVALID_PARAMS,
    KEY_KEY,
    POLICY_PREFIX,
    RETRY_FINISHED,
    RUN_VARIABLE,
    TASK_PAIR,
    did_you_mean,
    fields_in_prompt,
)
from .._rounds.methods import Methods
from .._runtime.child import ChildError
from .._runtime.dispatch import Dispatcher
from .._triggers.policy import DESCRIPTIONS, Policy
from .._triggers.registry import Registry
from .._triggers.task_pair import Stamped
from ..errors import RetryLater, RpcError, ValidationError
from ..framing import log
from .hooks import OWN_PAIRS
from .inner import members
from .trigger import WRAPPED_KEY, InnerSettings, InnerTrigger

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .inner import Inner


class Front:
    def __init__(self, inner: Inner) -> None:
        self._inner, self._registry = inner, Registry()
        self.dispatcher = dispatcher = Dispatcher(inner.name, inner.version, [], [])
        self._greet = dispatcher.handlers["initialize"]
        self._schemas: dict[str, tuple[Any, list[str]]] = {}
        self._registered: dict[str, tuple[Any, list[str]]] = {}
        self._unfilled: set[tuple[str, str]] = set()  # each prompt and name that has been logged
        dispatcher.runner.closers.append(inner.end)
        dispatcher.handlers.update(
            {
                "initialize": self._initialize,
                "describe": partial(inner.call, "describe"),
                "trigger/schema": self._give_schema,
                "trigger/validate": self._validate,
                "trigger/poll": self._poll,
                "trigger/onStarted": partial(self._hook, "trigger/onStarted"),
                "trigger/onFinished": partial(self._hook, "trigger/onFinished"),
                "shutdown": lambda _: inner.shut_down(),
                RETRY_FINISHED: partial(self._hook, RETRY_FINISHED),
                ABOUT: self._about,
                HIDDEN: lambda params: self._delivery.handlers[HIDDEN](params),
            }
        )

    @cached_property
    def _delivery(self) -> Methods:
        """Made once the extension's name is known, under which the ledger files its tasks."""
        return Methods(self._registry, self.dispatcher)

    def _initialize(self, params: Any) -> Any:
        # The next request gets the error. If that is onFinished, the ledger still has to hear it.
        with suppress(ChildError):
            self._inner.start()
        self.dispatcher.name, self.dispatcher.version = self._inner.name, self._inner.version
        return self._greet(params)

    def _give_schema(self, params: Any) -> Any:
        self._delivery.gave_a_schema = True
        return self._inner.call("trigger/schema", params)

    def _schema(self, name: str) -> tuple[Any, list[str]]:
        if name not in self._schemas:
            reply = self._inner.call("trigger/schema", {"trigger_type": name})
            schema, fields = members(reply, "schema", "prompt_fields")
            if type(fields) is not list or not all(type(field) is str for field in fields):
                raise ChildError(FAILED, f"trigger {name!r} has no list of prompt_fields")
            self._schemas[name] = schema, fields
        return self._schemas[name]

    def _validate(self, params: Any) -> Any:
        name, table = _read(params, "configuration")
        if type(table) is not dict or not any(key.startswith(POLICY_PREFIX) for key in table):
            return self._inner.call("trigger/validate", params)
        schema, fields = self._schema(name)
        settings = InnerSettings(name, schema)
        policy = Policy(table, settings)
        if problems := list(policy.problems(None, fields)):
            return {"ok": False, "error": str(settings.refusal(problems))}
        own = {key: value for key, value in table.items() if key in settings or key in CORE_KEYS}
        for key in own.keys() - settings.declared.keys() - DESCRIPTIONS.keys():
            if key.startswith(POLICY_PREFIX):
                hint = did_you_mean(key, DESCRIPTIONS)
                log(f"{self._inner.name}/{name}: {key} is no policy, so it is passed on.{hint}")
        reply = self._inner.call("trigger/validate", params | {"configuration": own})
        ok, configuration = members(reply, "ok", "configuration")
        if ok is not True or not policy.key:
            return reply
        wrapped = {"extension": self._inner.name, "schema": schema, "fields": fields}
        wrapped["configuration"] = own if configuration is None else configuration
        table = table | {WRAPPED_KEY: wrapped}
        self._register(name, schema, fields)
        try:
            self._delivery.refuse(self._registry.triggers[name], table)
        except ValidationError as error:
            return {"ok": False, "error": redact(str(error))}
        return {"ok": True, "configuration": table}

    def _poll(self, params: Any) -> Any:
        name, table = _read(params, "automation")
        try:
            if (table := self._keyed(name, table)) is None:
                return {"values": self._pass_on(name, params)}
        except (ChildError, RetryLater) as error:
            from .._agents.host import must_go_on

            will_pass = self._inner.timeout or isinstance(error, RetryLater)
            if params.get("preview") or not (will_pass or must_go_on(params.get("automation"))):
                raise
            log(f"{self._inner.name}/{name}: {str(error).rstrip('.')}. This round ends here.")
            return {"values": None}
        wrapped = table[WRAPPED_KEY]
        self.dispatcher.name = wrapped["extension"]
        self._register(name, wrapped["schema"], wrapped["fields"])
        return self._delivery.handlers["trigger/poll"](params | {"automation": table})

    def _pass_on(self, name: str, params: Any) -> Any:
        if (pairs := self._inner.poll(params)) is None:
            return None
        table = params.get("automation")
        if TASK_PAIR not in pairs and (unfilled := fields_in_prompt(table) - pairs.keys()):
            from .._rounds.placeholders import warn

            prompt = str(table["prompt"])
            new = [one for one in unfilled if (prompt, one) not in self._unfilled]
            self._unfilled.update((prompt, one) for one in new)
            warn(f"{self._inner.name}/{name}", prompt, new, pairs)
        return as_values(pairs.items())

    def _keyed(self, name: str, table: Any) -> Any:
        """The table with `_wrapped`, if its `task_key` is ours. A test may not have validated."""
        if type(table) is not dict or KEY_KEY not in table:
            return None
        if WRAPPED_KEY in table:
            return table
        if KEY_KEY in InnerSettings(name, self._schema(name)[0]):
            return None
        reply = self._validate({"trigger_type": name, "configuration": table})
        ok, validated, error = members(reply, "ok", "configuration", "error")
        if ok is not True:
            raise RpcError(FAILED, str(error))
        return validated

    def _hook(self, method: str, params: Any) -> Any:
        name, values = _read(params, "values")
        pairs = _as_pairs(values)
        if pairs and _is_ours(pairs):
            self._register(name, None, [])
            return self._delivery.handlers[method](params)
        # With a `_task` pair of its own, it reads the launcher's note itself.
        if pairs is None or TASK_PAIR in pairs or RUN_VARIABLE not in os.environ:
            return self._inner.call(method, params)
        from .._rounds.lifecycle import Lifecycle
        from .._rounds.process import Process

        process = Process(self._inner.name, self.dispatcher.runner)
        trigger = InnerTrigger(self._inner, name, None, [])
        lifecycle = Lifecycle(process, trigger, Stamped(pairs, {}), pairs)
        return lifecycle.start(None) if method == "trigger/onStarted" else lifecycle.finish(None)

    def _about(self, params: Any) -> Any:
        name, _ = _read(params, "")
        if InnerSettings(name, self._schema(name)[0]).has_a_ledger:
            return self._inner.call(ABOUT, params)
        self._register(name, *self._schema(name))
        return self._delivery.handlers[ABOUT](params)

    def _register(self, name: str, schema: Any, fields: list[str]) -> None:
        """One that a hook has made lacks the schema, so a later poll replaces it."""
        if self._registered.get(name) != (schema, fields):
            self._registered[name] = schema, fields
            self._registry.triggers[name] = InnerTrigger(self._inner, name, schema, fields)


def _read(params: Any, member: str) -> tuple[str, Any]:
    """The trigger's name, and one more member."""
    if type(params) is not dict or type(name := params.get("trigger_type")) is not str:
        raise RpcError(INVALID_PARAMS, "trigger_type is required")
    return name.rpartition("/")[2], params.get(member)


def _as_pairs(values: Any) -> dict[str, str] | None:
    try:
        return {one["key"]: one["value"] for one in values}
    except (TypeError, KeyError):
        return None  # the inner extension will refuse them


def _is_ours(pairs: dict[str, str]) -> bool:
    """An inner extension may have a `_task` pair of its own."""
    try:
        return OWN_PAIRS in decode(pairs[TASK_PAIR]).keys()  # noqa: SIM118
    except (TypeError, KeyError, ValueError, AttributeError):
        return False
