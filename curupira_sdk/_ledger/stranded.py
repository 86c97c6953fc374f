"""Finding the tasks that are owed or queued, and that no automation will offer."""

from __future__ import annotations

from itertools import chain

from .._base.clock import HOUR, now
from .._rules import transitions
from . import queue, rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._rules.automations import Automations
    from .._rules.row import Row
    from .store import Store


def of_scope(store: Store, automations: Automations, scope: str) -> Iterator[Row]:
    known, due_by = automations.of_scope(scope), automations.last_chance(scope)
    if not any(automations.is_gone(one) or (one.prompt_since and one.reads) for one in known):
        return
    if all(map(automations.is_gone, known)):  # any round of its trigger would have tried the hook
        yield from (x for x in rows.live(store, scope, ["finishing"]) if x.due < now() - 2 * HOUR)
    for row in chain(rows.live(store, scope, ["started"]), rows.waiting(store, scope, due_by)):
        is_due = max(row.due, row.held_until) <= due_by and not transitions.is_running(row, now())
        if is_due and automations.strands(row):
            yield row
    for feed in sorted({one.feed for one in known}):
        for row in queue.in_order(store, scope, feed, {}):
            if automations.strands(row) and rows.get(store, scope, row.key).state == "offered":
                copies = queue.copies(store, scope, row.key)
                if feed == min(x.feed for x in copies) and all(map(automations.strands, copies)):
                    yield row
