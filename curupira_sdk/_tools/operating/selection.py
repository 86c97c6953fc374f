"""The filters that every command of an operator takes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field

from ..._display.text import UsageError
from ..._ledger import browsing, history, queue, rows, stranded
from ..._ledger.location import open_database
from ..._ledger.store import Store
from ..._rounds import presence
from ..._rules.endings import is_cancelled
from ..._rules.row import QUEUED, STATES, Row
from . import finding
from .scopes import Named, directory

# What `--state` also takes these for, and what JSON's `state` calls them.
BROADER = {"undelivered": "failed", "cancelled": "skipped"}


def open_ledger(*, read_only: bool, create: bool = False) -> closing[Store]:
    return closing(Store(open_database(create=create), read_only=read_only))


def state_of(row: Row) -> str:
    """An item that is only in a cursor's queue has no stored row. A task is cancelled from that
    command on, though its hook has yet to hear."""
    if row.state == "finishing" and is_cancelled(row):
        return "cancelled"
    return row.state if row.revision else QUEUED


def released_state(row: Row) -> str:
    return BROADER.get(row.state, row.state) if row.revision else QUEUED


def count_states(store: Store, scope: str) -> dict[str, int]:
    """Of each state as `state_of` has it, in their order."""
    counts = rows.count_states(store, scope) | {QUEUED: queue.count_waiting(store, scope)}
    if counts.get("finishing"):
        cancelled = sum(map(is_cancelled, rows.live(store, scope, ["finishing"])))
        counts["finishing"] -= cancelled
        counts["cancelled"] = counts.get("cancelled", 0) + cancelled
    return {state: counts[state] for state in (QUEUED, *STATES) if counts.get(state, 0) > 0}


@dataclass
class Filter:
    keys: list[str] = field(default_factory=list)
    extension: str | None = None
    trigger: str | None = None
    scope: str | None = None
    state: str | None = None
    stranded: bool = False
    # Of a task's last attempt.
    since: float = 0
    outcome: str | None = None
    is_strict: bool = False  # its keys are for a change, so no word of a title will do

    def __post_init__(self) -> None:
        self._ways: dict[str, finding.Way | None] = {}

    @property
    def is_narrowed(self) -> bool:
        """By more than keys and scopes."""
        return bool(self.state or self.stranded or self.since or self.outcome)

    @property
    def names_scopes(self) -> bool:
        return (self.extension, self.trigger, self.scope) != (None, None, None)

    def admits(self, scope: Named) -> bool:
        names = (None, scope.id, *scope.aliases)
        is_ours = self.extension in (None, scope.extension) and self.scope in names
        return is_ours and self.trigger in (None, scope.trigger)

    def admits_state(self, row: Row) -> bool:
        return self.state in (None, state_of(row), released_state(row))

    def scopes(self, store: Store) -> list[Named]:
        return [scope for scope in directory(store)[1] if self.admits(scope)]

    def no_such_scope(self, store: Store) -> UsageError:
        """A mistyped name must not pass for a healthy automation, or for a change that is made."""
        known = ", ".join(scope.handle for scope in directory(store)[1]) or "none yet"
        return UsageError(
            "no automation that has a key and has been polled matches. "
            f"The ledger {store.where} knows: {known}."
        )

    def tasks(self, store: Store, scope: Named) -> Iterator[Row]:
        """Each with its true lease."""
        for row in self._candidates(store, scope):
            if self.admits_state(row) and self._admits_its_attempt(store, row):
                yield presence.as_seen_here(store, row)

    def of_keys(self, store: Store, scope: Named) -> Iterator[Row]:
        """Whatever their state."""
        seen = set()
        for way in filter(None, (self.way_to(store, key) for key in self.keys)):
            for row in way(store, [scope]):
                if row.key not in seen:
                    seen.add(row.key)
                    yield row

    def way_to(self, store: Store, key: str) -> finding.Way | None:
        """The first that finds a task in any scope, so that a key hides a mere word elsewhere."""
        if self.is_strict:
            return finding.to_change(key)
        if key not in self._ways:
            scopes, ways = self.scopes(store), (*finding.to_show(key), *finding.guesses(key))
            self._ways[key] = next((x for x in ways if next(x(store, scopes), None)), None)
        return self._ways[key]

    def _candidates(self, store: Store, scope: Named) -> Iterator[Row]:
        """From the index that reads the least in vain."""
        if self.stranded:
            named = {row.key for row in self.of_keys(store, scope)}
            found = stranded.of_scope(store, directory(store)[0], scope.id)
            yield from (row for row in found if not self.keys or row.key in named)
        elif self.keys:
            yield from self.of_keys(store, scope)
        elif self.outcome and self.state in (None, "finished"):
            yield from self._of_outcome(store, scope)
        else:
            for state in filter(self._may_admit, STATES) if self.is_narrowed else ():
                yield from browsing.all_in_state(store, scope.id, state, self.since)
            yield from () if self.is_narrowed else rows.of_scope(store, scope.id)
            if self.state in (None, QUEUED) and not self.since:
                yield from queue.waiting(store, scope.id)

    def _may_admit(self, state: str) -> bool:
        is_cancelling = (self.state, state) == ("cancelled", "finishing")
        return is_cancelling or self.state in (None, state, BROADER.get(state))

    def _of_outcome(self, store: Store, scope: Named) -> Iterator[Row]:
        for page in browsing.Attempts([scope.id], [self.outcome], self.since).pages(store):
            found = browsing.rows_of(store, ((one.scope, one.key) for one in page))
            serials = {one.serial for one in page}
            yield from (row for _, row in sorted(found.items()) if row.claim in serials)
        if self.outcome == "unknown":
            yield from browsing.unclaimed(store, scope.id, self.since)

    def _admits_its_attempt(self, store: Store, row: Row) -> bool:
        if not (self.since or self.outcome):
            return True
        if row.claim and (claim := history.of_row(store, row)):
            started, outcome = claim.started, claim.outcome
        elif row.state == "finished":  # too long ago
            started, outcome = row.since, "unknown"
        else:
            return False
        return started >= self.since and self.outcome in (None, outcome)
