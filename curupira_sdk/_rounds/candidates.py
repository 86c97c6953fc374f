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

    from .._rules.row import Row
    from .._triggers.context import Poll
    from .._triggers.keys import Fields
    from .context import Context
    from .source import Source

    Keyed = tuple[str, Any, Mapping[Any, Any]]  # a key, an item and its fields

_LARGEST_LIMIT = 100_000


class Candidate:
    """A key that might be offered. `copy` gives its item from the source or from a queue. With
    none, its row's own is all there is."""

    def __init__(self, key: str, lock: str, copy: Callable[[], str] | None = None) -> None:
        self.key, self.lock, self.copy = key, lock, copy
        self.may_wait = True  # at the back of the batch

    @classmethod
    def owed(cls, row: Row) -> Candidate:
        return cls(row.key, "" if row.locked else row.lock)


class Candidates:
    def __init__(self, context: Context, source: Source, poll: Poll) -> None:
        self._automation, self._store, self._scope = (
            context.automation,
            context.store,
            context.scope,
        )
        self._source, self._poll = source, poll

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
        return Candidate(key, lock, partial(self._automation.to_keep, item, dict(fields)))

    def _value(self, spec: Fields, option: str, item: Any, fields: Mapping[Any, Any]) -> Any:
        if isinstance(spec, tuple):
            return pick(spec, fields, option)
        return self._source.apply(spec, item)

    def _binary_key(self, text: str, suffix: str) -> str:
        """An old row may have the text alone. It belongs to the first key that asks for it."""
        row = rows.get(self._store, self._scope, text)
        if row.revision and not row.suffix:
            rows.change(self._store, row.scope, text, lambda x: x.but(suffix=x.suffix or suffix))
            row = rows.get(self._store, self._scope, text)
        return text if row.revision and row.suffix in ("", suffix) else text + suffix
