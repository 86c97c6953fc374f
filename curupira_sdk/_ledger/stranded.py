"""Finding the tasks that are owed or queued, and that no automation will offer."""

from __future__ import annotations

from itertools import chain

from .._base.clock import now
from .._base.digest import digest
from .._rules import transitions
from . import queue, rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._rules.automations import Automations
    from .._rules.row import Row
    from .scopes import Scope
    from .store import Store


def of_scope(store: Store, automations: Automations, scope: Scope) -> Iterator[Row]:
    """A key that has since run under the edited settings is left out."""
    known = automations.of_scope(scope.id)
    if not automations.has_lost_one(scope.id) and not any(
        x.prompt_since and x.reads for x in known
    ):
        return
    family = digest((scope.extension, scope.trigger, scope.repository))
    for row in chain(
        _owed(store, automations, scope.id, family), _queued(store, automations, scope)
    ):
        later = (rows.get(store, one, row.key) for one in automations.later_scopes(row, family))
        if not any(one.state in ("finished", "failed") and one.since > row.since for one in later):
            yield row


def _owed(store: Store, automations: Automations, scope: str, family: str) -> Iterator[Row]:
    due_by = automations.last_chance(scope, family)
    for row in chain(rows.live(store, scope, ["started"]), rows.waiting(store, scope, due_by)):
        is_due = max(row.until, row.held_until) <= due_by and not transitions.is_running(row, now())
        if is_due and automations.strands(row):
            yield row


def _queued(store: Store, automations: Automations, scope: Scope) -> Iterator[Row]:
    for feed in sorted({one.feed for one in automations.of_scope(scope.id)}):
        for row in queue.in_order(store, scope.id, feed, {}):
            if automations.strands(row) and rows.get(store, scope.id, row.key).state == "offered":
                copies = queue.copies(store, scope.id, row.key)
                if feed == min(one.feed for one in copies) and all(
                    map(automations.strands, copies)
                ):
                    yield row
