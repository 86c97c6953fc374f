"""Which items a round offers, for a trigger with a key or a typed hook."""

from __future__ import annotations

import os
from functools import partial
from hashlib import blake2s

from .._base.clock import DAY, now
from .._base.codec import spaced, spaced_sorted
from .._base.rules import SCOPE_KEY
from .._ledger import transitions
from .._ledger.row import Row, Scope
from .._triggers.items import poll_result, to_pairs
from .._triggers.task_pair import Stamped
from .._values.dumping import as_text, clean, plain
from .._values.restoring import hints_for
from ..errors import SerializationError
from ..framing import log
from .lifecycle import retry_finished

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any

    from .._ledger.store import Store
    from .._triggers.trigger import Trigger
    from .process import Process
    from .source import Found, Source

_RESERVED_OFFERS = 4
_MOST_REPEATS = 1000
_LONGEST_KEY = 200  # an index entry in PostgreSQL has a limit


def scope_of(extension: str, trigger: Trigger, table: dict[str, Any]) -> Scope:
    """Changing how this is computed would repeat every task of every user."""
    if trigger.key and SCOPE_KEY in table:
        settings = {SCOPE_KEY: table[SCOPE_KEY]}
    else:
        # `validate` has added the defaults. Leaving them out lets a new version add a setting.
        defaults = trigger.settings.table.defaults
        written = trigger.settings.without_secrets(table).items()
        settings = {k: v for k, v in written if k not in defaults or defaults[k] != v}
    parts = [extension, trigger.name, str(table.get("repository", ""))]
    parts.append(spaced_sorted(settings))
    return Scope(_digest(spaced(parts)), *parts)


def _digest(text: str) -> str:
    return blake2s(text.encode(), digest_size=10).hexdigest()


class Delivery:
    def __init__(
        self, process: Process, trigger: Trigger, table: dict[str, Any], preview: bool
    ) -> None:
        self._process, self._trigger, self._table, self._preview = process, trigger, table, preview
        self._scope = scope_of(process.extension, trigger, table)
        safe = trigger.settings.without_secrets(table)
        asked = {name for hook in trigger.hooks.values() for name in hook.settings}
        self._settings = {name: value for name, value in safe.items() if name in asked}
        machine = os.uname().nodename if hasattr(os, "uname") else os.getenv("COMPUTERNAME")
        self._host = ascii(f"{machine}:{os.path.expanduser('~')}")
        self._store: Store | None = None
        self._offered = 0

    def offers(self, found: Iterator[Found], source: Source) -> Iterator[dict[str, str]]:
        if self._trigger.key is None:
            for item, fields in found:
                yield self._stamp(self._dump(item, fields))
            return
        self._warn_of_shared_scope()
        self._store = store = self._process.store(read_only=self._preview)
        store.add_scope(self._scope)
        if not self._preview and "on_finished" in self._trigger.hooks:
            retry_finished(self._process, self._trigger, store)
        # First what a killed host left: `on_started` may have hidden it from the source.
        due = sorted(store.due(transitions.WAITING, now()), key=lambda row: row.since)
        owed = {row.key: row.pairs for row in due if row.scope == self._scope.id}
        for key, pairs in owed.items():
            yield from self._offer(store, key, partial(Stamped.from_stored, pairs))
        seen: set[str] = set()
        repeats = 0
        for item, fields in found:
            key = self._key(item, fields)
            repeats = repeats + 1 if key in seen else 0
            if repeats and source.one_at_a_time:
                return
            if repeats == _MOST_REPEATS:
                log(f"{self._trigger.name}: {repeats} repeated keys in a row end this round.")
                return
            seen.add(key)
            if not repeats and key not in owed:
                yield from self._offer(store, key, partial(self._dump, item, fields))

    def close(self) -> None:
        """Another scope's round may be about to renew its snapshots, so those get a day's grace."""
        if self._store and not self._preview:
            self._store.drop_snapshots(self._scope.id, now(), now() - DAY)

    def _offer(
        self, store: Store, key: str, fresh: Callable[[], Stamped]
    ) -> Iterator[dict[str, str]]:
        def offer(row: Row) -> Row | None:
            moment = now()
            if not transitions.is_due(row, moment, self._host, self._trigger.repeat_after):
                return None
            if transitions.needs_snapshot(row, moment):
                item = fresh()
                poll_result(item.pairs())  # an item that cannot be sent must not be kept
                row = transitions.snapshot(row, moment, item.stored())
            reserves = self._offered < _RESERVED_OFFERS
            return transitions.reserve(row, moment, self._host) if reserves else row

        if row := store.change(self._scope.id, key, offer):
            self._offered += 1
            item = Stamped.from_stored(row.pairs)
            yield self._stamp(item, key=key, attempt=row.attempt, offer=row.offer)

    def _dump(self, item: Any, fields: Mapping[Any, Any]) -> Stamped:
        trigger = self._trigger
        texts = to_pairs(fields, trigger.prompt_fields)
        hooks = [hook.declared[0] for hook in trigger.hooks.values()]
        declared = (trigger.returns, trigger.names)
        return Stamped(texts, hints_for(item, fields, texts, declared, hooks))

    def _stamp(self, item: Stamped, **identity: object) -> dict[str, str]:
        declared, scope = self._trigger.prompt_fields, self._scope.id
        return item.stamp(declared, scope=scope, settings=self._settings, **identity).pairs()

    def _key(self, item: Any, fields: Mapping[Any, Any]) -> str:
        spec = self._trigger.key
        assert spec is not None
        if callable(spec):
            data = plain(self._process.runner.settle(spec(item)))
        elif missing := [name for name in spec if name not in fields]:
            raise SerializationError(f"an item lacks its key field {missing[0]!r}.")
        else:
            data = plain(fields[spec[0]] if len(spec) == 1 else [fields[name] for name in spec])
        if data is None or data == "":  # all such items would count as one
            raise SerializationError(f"an item's key is {data!r}; each item needs its own.")
        key = as_text(data)
        if len(key) > _LONGEST_KEY or clean(key) != key:
            return f"{clean(key[:100])}#{_digest(spaced(key))}"
        return key

    def _warn_of_shared_scope(self) -> None:
        first = self._process.tables_by_scope.setdefault(self._scope.id, self._table)
        if first != self._table:
            log(
                f"{self._scope.extension}/{self._trigger.name}: two automations share one record "
                "of what has run, so each item goes to only one of them. To run it in both, "
                f'give one a {SCOPE_KEY} = "name" of its own.'
            )
