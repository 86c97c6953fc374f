"""Tasks as the pages show them: one in full, and those that a search or a filter gives."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from ..._base.attempt import AttemptRecord
from ..._base.clock import SKEW, now
from ..._ledger import browsing, queue, reports, rows
from ..._ledger.store import Store
from ..._rounds import presence
from ..._rules import transitions
from ..._rules.row import QUEUED, Row
from ..operating import finding, output, why
from ..operating.health import Health, survey
from ..operating.logs import as_seen_here
from ..operating.scopes import Named
from ..operating.selection import Filter, state_of
from .totals import Totals

MOST_FOUND, MOST_LISTED, MOST_ATTEMPTS, MOST_DEAR = 30, 25, 50, 10


@dataclass
class Task:
    scope: Named
    row: Row  # with its true lease
    reason: why.Reason | None = None
    claim: AttemptRecord | None = None
    totals: Totals | None = None  # over all its attempts

    @property
    def state(self) -> str:
        """`state_of`'s, with two more."""
        if self.row.state == "started" and not transitions.is_running(self.row, now()):
            return "lost"
        return state_of(self.row) if self.row.revision or self.row.pairs else "forgotten"

    @property
    def title(self) -> str:
        return output.title(self.row)


def in_full(
    store: Store, surveyed: Iterable[Health], scope: str, key: str
) -> tuple[Task, list[AttemptRecord]] | None:
    """With its attempts, the latest first. They outlast a task that has been forgotten. A survey
    reads a whole day of attempts, so only a scope that is new since the last one gets its own."""
    healths = chain(surveyed, survey(store, Filter(scope=scope)))
    health = next((one for one in healths if one.scope.id == scope), None)
    row = finding.row_of(store, scope, key)
    claims = browsing.last_of_key(store, scope, key, MOST_ATTEMPTS)
    if not health or not (row or claims):
        return None
    task = Task(health.scope, presence.as_seen_here(store, row or Row(scope, key)))
    task.reason = why.of_row(store, health, task.row) if row else None
    task.totals = Totals(reports.of_task(store, scope, key))
    return task, [*map(as_seen_here, claims)]


def search(store: Store, scopes: Sequence[Named], text: str) -> tuple[list[Task], bool]:
    found, has_more = finding.search_for(text, store, scopes, MOST_FOUND)
    return _tasks(store, scopes, found), has_more


def in_state(
    store: Store, scopes: Sequence[Named], state: str, before: tuple[float, str] | None
) -> list[Task]:
    """The latest first, or a queue's front. One more than is shown, if there are more."""
    most = MOST_LISTED + 1
    if state == QUEUED:
        queued = (row for scope in scopes for row in queue.waiting(store, scope.id))
        return _tasks(store, scopes, islice(queued, most))
    found = [row for x in scopes for row in browsing.in_state(store, x.id, state, most, before)]
    if state == "cancelled" and not before:
        found += (row for x in scopes for row in rows.live(store, x.id, ["finishing"]))
    found.sort(key=lambda row: (row.since, row.key), reverse=True)
    return _tasks(store, scopes, [row for row in found if state_of(row) == state][:most])


def attempts(
    store: Store,
    scopes: Sequence[Named],
    wanted: browsing.Attempts,
    after: tuple[float, int] | None,
) -> list[Task]:
    """One for each attempt, and one more than is shown if there are more."""
    claims, by_id = wanted.page(store, MOST_LISTED + 1, after), {x.id: x for x in scopes}
    found = browsing.rows_of(store, ((one.scope, one.key) for one in claims))
    return [Task(by_id[one.scope], found[one.scope, one.key], claim=one) for one in claims]


def dearest(store: Store, scopes: Sequence[Named], seconds: float) -> list[Task]:
    names = reports.dearest(store, now() - seconds, now() + SKEW, MOST_DEAR)
    found = _tasks(store, scopes, browsing.rows_of(store, names).values())
    for task in found:
        task.totals = Totals(reports.of_task(store, task.row.scope, task.row.key))
    return found


def _tasks(store: Store, scopes: Sequence[Named], found: Iterable[Row]) -> list[Task]:
    by_id = {scope.id: scope for scope in scopes}
    return [
        Task(by_id[x.scope], presence.as_seen_here(store, x)) for x in found if x.scope in by_id
    ]
