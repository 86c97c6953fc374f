"""The source's items, each with its key and its lock."""

from __future__ import annotations

from functools import partial

from .._ledger import rows
from .._triggers.keys import key_text, lock_text, lost_bytes, pick
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any

    from .._ledger.store import Store
    from .._triggers.keys import Fields
    from .automation import Automation
    from .source import Source

    Keyed = tuple[str, Any, Mapping[Any, Any]]  # a key, an item and its fields


class Candidate:
    """A key that might be offered. With no `pairs`, the ledger's own copy is all there is."""

    def __init__(
        self, scope: str, key: str, lock: str = "", pairs: Callable[[], str] | None = None
    ) -> None:
        self.scope, self.key, self.lock, self.pairs = scope, key, lock, pairs


class Candidates:
    def __init__(self, automation: Automation, source: Source, store: Store, scope: str) -> None:
        self._automation, self._source, self._store, self._scope = automation, source, store, scope

    def keyed(self, **more_arguments: Any) -> Iterator[Keyed]:
        spec = self._automation.key
        assert spec is not None
        for item, fields in self._source.read(**more_arguments):
            value = self._value(spec, "key", item, fields)
            key = key_text(value)
            if (len(key) > 100 or not key.isascii()) and (suffix := lost_bytes(value)):
                key = self._binary_key(key, suffix)
            yield key, item, fields

    def distinct(self, **more_arguments: Any) -> Iterator[Keyed]:
        """Each key once. It ends a source that has begun to repeat itself."""
        seen: set[str] = set()
        repeats = 0
        for keyed in self.keyed(**more_arguments):
            if keyed[0] not in seen:
                seen.add(keyed[0])
                repeats = 0
                yield keyed
            elif self._source.one_at_a_time:
                return
            elif (repeats := repeats + 1) == self._automation.trigger.most_repeats:
                log(f"{self._automation.label}: {repeats} repeated keys in a row end this round.")
                return

    def of(self, key: str, item: Any, fields: Mapping[Any, Any]) -> Candidate:
        spec = self._automation.trigger.lock
        lock = lock_text(self._value(spec, "lock", item, fields)) if spec else ""
        # A copy, since a source may fill one dict again and again.
        pairs = partial(self._automation.to_keep, item, dict(fields))
        return Candidate(self._scope, key, lock, pairs)

    def _value(self, spec: Fields, option: str, item: Any, fields: Mapping[Any, Any]) -> Any:
        if isinstance(spec, tuple):
            return pick(spec, fields, option)
        return self._source.apply(spec, item)

    def _binary_key(self, text: str, suffix: str) -> str:
        """SDK 0.2.0 stored the text alone. Such a row belongs to the first key that asks for it."""
        store, scope = self._store, self._scope

        def owner() -> str:
            if not store.record(scope, "key", text):
                store.keep(scope, "key", text, {"suffix": suffix})
            return str(store.record(scope, "key", text).get("suffix", suffix))

        known = store.record(scope, "key", text).get("suffix")
        if known is None and rows.get(store, scope, text).revision:
            known = store.atomically(owner)
        return text if known == suffix else text + suffix
