"""Single tasks as the pages show them: in a list, in full, and found by key."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from ..._base.attempt import AttemptRecord
from ..._base.rules import state_folder
from ..._ledger import queue, reports, rows
from ..._ledger.scopes import Scope, find_scopes
from ..._ledger.store import Store
from ..._rules.row import Row
from ..operating.health import Health, survey
from ..operating.logs import log_of
from ..operating.selection import Filter, state_of
from ..operating.transcript import readable
from ..operating.why import Answer, answer_for

MOST_FOUND = 30
MOST_ATTEMPTS = 50
LAST_LINES = 200


@dataclass
class Task:
    scope: Scope
    row: Row
    answer: Answer | None = None
    claim: AttemptRecord | None = None

    @property
    def state(self) -> str:
        return state_of(self.row)

    @property
    def title(self) -> str:
        title = self.row.title or ""
        return "" if title == self.row.key else title


def row_of(store: Store, scope: str, key: str) -> Row | None:
    """None if the key is neither stored nor queued."""
    row = rows.get(store, scope, key)
    return row if row.revision else next(iter(queue.copies(store, scope, key)), None)


def in_full(
    store: Store, surveyed: Iterable[Health], scope: str, key: str
) -> tuple[Task, list[AttemptRecord]] | None:
    """With its attempts, the latest first. They outlast a task that has been forgotten. A survey
    reads a whole day of attempts, so only a scope that is new since the last one gets its own."""
    healths = chain(surveyed, survey(store, Filter(scope=scope)))
    health = next((one for one in healths if one.scope.id == scope), None)
    row, claims = row_of(store, scope, key), reports.last_of_key(store, scope, key, MOST_ATTEMPTS)
    if not health or not (row or claims):
        return None
    answer = answer_for(store, health, row) if row else None
    return Task(health.scope, row or Row(scope, key), answer), claims


def search(store: Store, text: str, *, everywhere: bool) -> list[Task]:
    """One more than is shown, if there are more. Only `everywhere` reads every key."""
    scopes, most = {scope.id: scope for scope in find_scopes(store)}, MOST_FOUND + 1
    found = [(id, key) for id in scopes for key in reports.keys_from(store, id, text, most)]
    found += (reports.every_key_with if everywhere else reports.recent_keys_with)(store, text, most)
    best = sorted(dict.fromkeys(found), key=lambda one: one[1] != text)[:most]
    return [
        Task(scopes[id], row)
        for id, key in best
        if id in scopes and (row := row_of(store, id, key))
    ]


def printed(claim: AttemptRecord, most: int | None = None) -> list[str] | None:
    """The last lines of an agent's output, or None if that is not on this machine. Other machines
    write to a shared ledger, so a path that leads out of the folder of logs is not followed."""
    path = log_of(claim)
    try:
        if path and os.path.samefile(os.path.dirname(path), os.path.join(state_folder(), "logs")):
            return [*deque(readable(path), most)]
    except OSError:
        pass
    return None
