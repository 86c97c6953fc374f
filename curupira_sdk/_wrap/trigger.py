"""A trigger of the inner extension, in the form in which the SDK's delivery takes one.

`validate` adds `_wrapped` to an automation with a `task_key`, and the host polls with that. So the
table is still what the user wrote, which names the scope, and a round can offer what the ledger
owes even when the inner extension does not start:

    extension       its name
    schema, fields  its reply to `trigger/schema`
    configuration   what it is to be polled with
"""

from __future__ import annotations

from .._base.redaction import remember
from .._base.rules import CORE_KEYS, SCOPE_KEY, TASK_PAIR
from .._base.schemas import map_strings, replace_secrets, schemas_at
from .._runtime.child import ChildError
from .._triggers.context import Poll
from .._triggers.items import to_pairs
from .._triggers.policy import DESCRIPTIONS, Policy
from .._triggers.settings import Settings
from .._triggers.trigger import Trigger
from ..errors import SerializationError
from ..framing import log
from .hooks import OWN_PAIRS, InnerHook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from typing import Any

    from .._values.shapes import Problem
    from .inner import Inner

WRAPPED_KEY = "_wrapped"
_LIMIT = 100_000  # what it is told, so that one that honours `limit` is read past finished keys


class InnerSettings(Settings):
    """Every key is the inner extension's, but for the policies that its schema does not declare."""

    def __init__(self, trigger: str, schema: Any) -> None:
        super().__init__(trigger)
        self._schema = schema
        self.declared = {
            name: about if type(about) is dict else {}
            for one in schemas_at(schema, ())
            if type(properties := one.get("properties")) is dict
            for name, about in properties.items()
        }
        defaults = {name: one["default"] for name, one in self.declared.items() if "default" in one}
        self.table.defaults = replace_secrets(schema, defaults, lambda *_: None) or {}

    @property
    def has_a_ledger(self) -> bool:
        """It is a trigger of this SDK with a key, so it applies the policies itself."""
        return bool(self.declared.get(SCOPE_KEY, {}).get("description") == DESCRIPTIONS[SCOPE_KEY])

    def __contains__(self, name: object) -> bool:
        if name in DESCRIPTIONS:
            return name in self.declared or self.has_a_ledger
        return name not in CORE_KEYS and name != WRAPPED_KEY

    def load(self, table: dict[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
        return {"table": table}, []

    def without_secrets(self, table: dict[str, Any]) -> dict[str, Any]:
        def hide(_: object, secret: Any) -> None:
            map_strings(secret, remember)

        return replace_secrets(self._schema, super().without_secrets(table), hide) or {}


class InnerTrigger(Trigger):
    most_repeats = 100  # each may cost a request to a service; the host's default batch is as many

    def __init__(self, inner: Inner, name: str, schema: Any, fields: Sequence[str]) -> None:
        passing = (ChildError,) if inner.timeout else ()
        super().__init__(_nothing, {}, alias="inner", retry_on=passing)
        self.name, self.func, self.poll_parameters = name, self._read, ["poll"]
        self.settings = InnerSettings(name, schema)
        self._extension, self._fields = inner, tuple(fields)
        for event, method in {"on_started": "onStarted", "on_finished": "onFinished"}.items():
            self.hooks[event] = InnerHook(inner, self, f"trigger/{method}")

    def dump(self, item: Any, fields: Mapping[Any, Any]) -> tuple[dict[str, str], dict[str, Any]]:
        texts = to_pairs({k: v for k, v in fields.items() if k != TASK_PAIR}, self.prompt_fields)
        return texts, {OWN_PAIRS: [k if texts.get(k) == v else [k, v] for k, v in fields.items()]}

    def _read(self, table: dict[str, Any], poll: Poll) -> Iterator[dict[str, str]]:
        key = Policy(table, self.settings).key or []
        params = {
            "automation": table[WRAPPED_KEY]["configuration"],
            "limit": max(_LIMIT, poll.limit),
            "preview": poll.preview,
            "trigger_type": self.name,
        }
        count = 0
        for pairs in self._extension.read(params):
            if len(key) == 1 and pairs.get(key[0]) == "null":  # all such items would count as one
                raise SerializationError(f"an item's key {key[0]!r} is null; each needs its own.")
            count += 1
            yield pairs
        if count == params["limit"]:
            log(f"{self._extension.name}/{self.name}: only its first {count:,} items are read.")


def _nothing() -> None:
    """What `Trigger` reads in place of a function: the inner extension has its own signature."""
