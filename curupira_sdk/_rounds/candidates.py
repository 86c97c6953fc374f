"""The source's items, each with its key and its lock."""

from __future__ import annotations

from functools import partial

from .._base.faults import LedgerError
from .._ledger import rows
from .._runtime.runner import summarize
from .._triggers.keys import key_text, lock_text, lost_bytes, pick
from ..errors import RetryLater, SerializationError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from typing import Any

    from .._ledger.store import Store
    from .._rules.row import Row
    from .._triggers.context import Poll
    from .._triggers.keys import Fields
    from .automation import Automation
    from .source import Source

    Keyed = tuple[str, Any, Mapping[Any, Any]]  # a key, an item and its fields

_LARGEST_LIMIT = 100_000


class Candidate:
    """A key that might be offered. `pairs` gives a fresh copy of its item from the source, and
    `queued` is one from a queue. With neither, its row's own copy is all there is."""

    def __init__(
        self,
        scope: str,
        key: str,
        lock: str = "",
        pairs: Callable[[], str] | None = None,
        queued: Row | None = None,
    ) -> None:
        self.scope, self.key, self.lock, self.pairs, self.queued = scope, key, lock, pairs, queued

    @classmethod
    def from_queue(cls, row: Row) -> Candidate:
        return cls(row.scope, row.key, row.lock, partial(str, row.pairs), row)


class Candidates:
    def __init__(
        self, automation: Automation, source: Source, store: Store, scope: str, poll: Poll
    ) -> None:
        self._poll = poll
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
        """Each key once. A source that gives just `poll.limit` items would hide its later keys
        behind those that have run, so it is asked again with a larger limit."""
        names, limit = self._automation.trigger.poll_parameters, self._poll.limit
        seen: set[str] = set()
        yield from self._unseen(seen, more_arguments)
        while names and not more_arguments and 0 < limit == len(seen) < _LARGEST_LIMIT:
            from copy import copy

            poll = copy(self._poll)
            poll.limit = limit = limit * 4
            try:
                yield from self._unseen(seen, dict.fromkeys(names, poll))
            except (RetryLater, LedgerError, SerializationError):
                raise
            except Exception as error:  # a service may allow no larger page
                why = f"it gives only poll.limit items, and failed with a limit of {limit}"
                raise RetryLater(reason=f"{why}: {summarize(error)}. Yield every item") from error

    def _unseen(self, seen: set[str], more_arguments: dict[str, Any]) -> Iterator[Keyed]:
        """It ends a source that has begun to repeat itself."""
        repeats = -len(seen)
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
