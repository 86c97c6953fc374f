"""Which items a round offers, for a trigger with a key or a typed hook."""

from __future__ import annotations

import json
from hashlib import blake2s

from .._base.codec import canonical
from .._base.rules import SCOPE_KEY, TASK_PAIR
from .._ledger import Scope
from .._triggers.hooks import read_task
from .._triggers.items import poll_result, to_pairs
from .._values.dumping import as_text, clean, plain
from ..errors import SerializationError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any

    from .._ledger.ledger import Ledger
    from .._triggers.spec import TriggerSpec
    from .round import Cursor, Found

_RESERVED_OFFERS = 4
_MOST_REPEATS = 1000
_LONGEST_KEY = 200  # an index entry in PostgreSQL has a limit


def scope_of(extension: str, trigger: TriggerSpec, table: dict[str, Any]) -> Scope:
    """Changing how this is computed would repeat every task of every user."""
    if trigger._key and SCOPE_KEY in table:
        settings = {SCOPE_KEY: table[SCOPE_KEY]}
    else:
        # `validate` has added the defaults. Leaving them out lets a new version add a setting.
        defaults = trigger._settings.table.defaults
        written = trigger._settings.without_secrets(table).items()
        settings = {k: v for k, v in written if k not in defaults or defaults[k] != v}
    parts = [extension, trigger.name, str(table.get("repository", ""))]
    parts.append(json.dumps(settings, sort_keys=True))
    return Scope(_digest(json.dumps(parts)), *parts)


def _digest(text: str) -> str:
    return blake2s(text.encode(), digest_size=10).hexdigest()


class Delivery:
    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._trigger = cursor, cursor.trigger
        self._scope = scope_of(cursor.service.state.extension, cursor.trigger, cursor.table)
        safe = self._trigger._settings.without_secrets(cursor.table)
        asked = {name for hook in self._trigger._hooks.values() for name in hook.settings}
        self._settings = {name: value for name, value in safe.items() if name in asked}
        self._ledger: Ledger | None = None
        self._offered = 0

    def offers(self, found: Iterator[Found]) -> Iterator[dict[str, str]]:
        if self._trigger._key is None:
            for _, fields in found:
                yield self._stamp(self._pairs(fields))
            return
        cursor = self._cursor
        self._warn_of_shared_scope()
        self._ledger = ledger = cursor.service.state.ledger(read_only=cursor.preview)
        ledger.register(self._scope)
        if not cursor.preview and "on_finished" in self._trigger._hooks:
            from .lifecycle import retry_finished

            retry_finished(cursor.service, self._trigger, ledger)
        # First what a killed host left: `on_started` may have hidden it from the source.
        owed = {task.key: json.loads(task.pairs or "") for task in ledger.owed(self._scope.id)}
        for key in owed:
            yield from self._offer(ledger, key, lambda key=key: owed[key])  # type: ignore[misc]
        seen: set[str] = set()
        repeats = 0
        for item, fields in found:
            key = self._key(item, fields)
            repeats = repeats + 1 if key in seen else 0
            if repeats and cursor.one_at_a_time:
                return
            if repeats == _MOST_REPEATS:
                log(f"{self._trigger.name}: {repeats} repeated keys in a row end this round.")
                return
            seen.add(key)
            if not repeats and key not in owed:
                yield from self._offer(ledger, key, lambda f=fields: self._pairs(f))  # type: ignore[misc]

    def close(self) -> None:
        if self._ledger and not self._cursor.preview:
            self._ledger.drop_old_snapshots(self._scope.id)

    def _offer(
        self, ledger: Ledger, key: str, fresh: Callable[[], dict[str, str]]
    ) -> Iterator[dict[str, str]]:
        def snapshot() -> str:
            poll_result(pairs := fresh())  # an item that cannot be sent must not be kept
            return json.dumps(pairs)

        reserve = self._offered < _RESERVED_OFFERS
        task = ledger.offer(self._scope.id, key, snapshot, self._trigger._repeat_after, reserve)
        if task:
            self._offered += 1
            pairs = json.loads(task.pairs or "")
            yield self._stamp(pairs, key=key, attempt=task.attempt, offer=task.offer)

    def _pairs(self, fields: Mapping[Any, Any]) -> dict[str, str]:
        pairs = to_pairs(fields, self._trigger.prompt_fields)
        if TASK_PAIR in pairs:
            raise SerializationError(f"the SDK needs the field name {TASK_PAIR!r}, so rename it.")
        text = {clean(plain(name)) for name, value in fields.items() if type(plain(value)) is str}
        return pairs | {TASK_PAIR: canonical({"json": [k for k in pairs if clean(k) not in text]})}

    def _stamp(self, pairs: dict[str, str], **identity: object) -> dict[str, str]:
        """Bring a snapshot up to date with the settings, and with fields declared since."""
        task: dict[str, Any] = (
            read_task(pairs) | {"scope": self._scope.id, "settings": self._settings} | identity
        )
        added = [name for name in self._trigger.prompt_fields if name not in pairs]
        task["json"] += added
        del pairs[TASK_PAIR]
        return pairs | dict.fromkeys(added, "null") | {TASK_PAIR: clean(canonical(task))}

    def _key(self, item: Any, fields: Mapping[Any, Any]) -> str:
        spec = self._trigger._key
        assert spec is not None
        if callable(spec):
            data = plain(self._cursor.service.runner.settle(spec(item)))
        elif missing := [name for name in spec if name not in fields]:
            raise SerializationError(f"an item lacks its key field {missing[0]!r}.")
        else:
            data = plain(fields[spec[0]] if len(spec) == 1 else [fields[name] for name in spec])
        if data is None or data == "":  # all such items would count as one
            raise SerializationError(f"an item's key is {data!r}; each item needs its own.")
        key = as_text(data)
        if len(key) > _LONGEST_KEY or clean(key) != key:
            return f"{clean(key[:100])}#{_digest(json.dumps(key))}"
        return key

    def _warn_of_shared_scope(self) -> None:
        cursor = self._cursor
        first = cursor.service.tables_by_scope.setdefault(self._scope.id, cursor.table)
        if first != cursor.table:
            log(
                f"{self._scope.extension}/{self._trigger.name}: two automations share one record "
                "of what has run, so each item goes to only one of them. To run it in both, "
                f'give one a {SCOPE_KEY} = "name" of its own.'
            )
