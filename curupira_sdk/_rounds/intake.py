"""Reading a source to its end, into the ledger: for a cursor, and to skip a backlog.

A cursor is saved only together with every item given so far, or after them. So whenever a reading
stops, an item is either in the ledger or still ahead of the saved cursor.
"""

from __future__ import annotations

from .._base.clock import now
from .._base.words import dotted
from .._ledger import queue, rows
from .._rules import transitions
from .._rules.row import Row
from .._triggers.context import Cursor
from .._values.dumping import plain
from .._values.shapes import Invalid
from ..errors import SerializationError, ValidationError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .candidates import Candidates, Keyed
    from .context import Context
    from .source import Source

_MOST_UNSAVED = 100_000
_BATCH = 1000


class _Saving(Cursor[object]):
    def __init__(self, value: object, save: Callable[[], None]) -> None:
        super().__init__(value)
        self._save = save

    def save(self) -> None:
        self._save()


class Intake:
    def __init__(self, context: Context, source: Source, found: Candidates) -> None:
        automation, store, known = context.automation, context.store, context.known
        self._automation, self._source, self._found = automation, source, found
        self._store, self._known = store, known
        self._pending: list[queue.Entry] = []
        self._skipped = 0
        self._version = 0  # of the cursor that this reading began from
        # What `save` was called with, and whether the function had yet to return anything.
        self._checkpoint: tuple[Any, bool] | None = None
        if known.skipping and not (self._feed().backlog and automation.policy.skips_backlog):
            self._end_backlog()
        self.is_needed = bool(automation.trigger.cursor or known.skipping) and not store.read_only

    def preview(self) -> Iterator[Keyed]:
        cursors = [self._cursor()] if self._automation.trigger.cursor else []
        return self._found.distinct(**dict(cursors))

    def read(self) -> None:
        if not self._automation.trigger.cursor:
            self._read_backlog()
        else:
            # A source may give one page at each call, so a backlog ends only with no new key.
            while self._read_from_cursor() and self._skipped < _MOST_UNSAVED:
                pass
        if self._known.skipping and self._skipped < _MOST_UNSAVED:  # or the next round goes on
            self._end_backlog()
            log(f"{self._automation.label}: the backlog is skipped. Items that come later run.")

    def _read_backlog(self) -> None:
        try:
            for keyed in self._found.distinct():
                self._take(keyed)
                if self._skipped >= _MOST_UNSAVED:
                    break
        finally:
            self.flush()

    def _read_from_cursor(self) -> bool:
        """Whether it skipped a key."""
        name, cursor = self._cursor()
        unsaved, before = 0, self._skipped
        try:
            for keyed in self._found.keyed(**{name: cursor}):
                unsaved = 0 if self._take(keyed) else unsaved + 1
                if unsaved > _MOST_UNSAVED:
                    raise SerializationError(
                        f"it gave {_MOST_UNSAVED:,} items without saving its cursor. Call "
                        "cursor.save() after each page, or return after a few pages."
                    )
            self._checkpoint = self._dump(cursor.value), False
        finally:
            self.flush()
        return self._skipped > before

    def _take(self, keyed: Keyed) -> bool:
        """Whether the cursor was saved with this item."""
        candidate = self._found.of(*keyed)
        assert candidate.copy
        self._pending.append((candidate.key, candidate.lock, candidate.copy()))
        saves = self._may_save()
        if saves or len(self._pending) == _BATCH:
            self.flush()
        return saves

    def _may_save(self) -> bool:
        """A function that builds a list has given none of it when it calls `save`."""
        if self._checkpoint and self._checkpoint[1]:
            returned_an_item = self._source.one_at_a_time and not self._source.in_call
            self._checkpoint = (self._checkpoint[0], False) if returned_an_item else None
        return self._checkpoint is not None

    def flush(self) -> None:
        self._may_save()
        entries, self._pending = self._pending, []
        checkpoint, self._checkpoint = self._checkpoint, None
        moved = checkpoint is not None and checkpoint[0] != self._feed().cursor

        def write() -> None:
            feed = self._feed()
            if self._known.skipping and feed.backlog:
                self._skip(entries)
            elif entries and self._automation.trigger.cursor:
                queue.add(self._store, self._known.scope, self._known.feed, entries, now())
            # Another host may have read further meanwhile, or a user may have reset it.
            if checkpoint and moved and feed.version == self._version:
                self._version += 1
                self._store.save(feed.but(cursor=checkpoint[0], version=self._version))

        if entries or moved:
            self._store.atomically(write)

    def _skip(self, entries: list[queue.Entry]) -> None:
        for key, lock, pairs in entries:
            row = Row(self._known.scope, key, feed=self._known.feed, lock=lock).with_item(pairs)
            self._skipped += rows.put(self._store, transitions.skip(row, now(), "the backlog"))

    def _end_backlog(self) -> None:
        self._known.skipping = False
        self._store.atomically(lambda: self._store.save(self._feed().but(backlog=False)))

    def _feed(self) -> queue.Feed:
        known = self._known
        new = queue.Feed(id=known.feed, scope=known.scope, backlog=known.skipping)
        return self._store.get(queue.Feed, known.feed) or new

    def _cursor(self) -> tuple[str, Cursor[object]]:
        """The parameter's name, and its argument."""
        assert self._automation.trigger.cursor
        name, shape = self._automation.trigger.cursor
        feed = self._feed()
        self._version, saved = feed.version, feed.cursor

        def save() -> None:
            self._checkpoint = self._dump(cursor.value), self._source.in_call

        try:
            cursor = _Saving(None if saved is None else shape.load(saved), save)
        except Invalid as invalid:
            raise ValidationError(
                f"{self._automation.label}: the saved cursor no longer fits its type "
                f"({_first(invalid)}) To read the source from its start, which repeats no key that "
                f"has run: curupira-sdk tasks reset-cursor --scope {self._known.scope}"
            ) from None
        return name, cursor

    def _dump(self, value: object) -> Any:
        assert self._automation.trigger.cursor
        try:
            if (data := plain(value)) is not None:
                self._automation.trigger.cursor[1].load(data)
        except Invalid as invalid:
            raise SerializationError(
                f"cursor.value does not fit its type: {_first(invalid)}"
            ) from None
        return data


def _first(invalid: Invalid) -> str:
    path, text = invalid.problems[0]
    return f"{dotted(path)}: {text}" if path else text
