"""The tasks that a command is to act on. An ambiguous request names none."""

from __future__ import annotations

from dataclasses import replace

from ..._display.text import UsageError, printable
from ..._ledger.scopes import Scope
from ..._ledger.store import Store
from ..._rules.endings import is_cancelled
from ..._rules.row import Row
from . import output
from .selection import Filter

Found = list[tuple[Scope, Row]]


def named(store: Store, action: str, wanted: Filter, everything: bool) -> Found:
    scopes = wanted.scopes(store)
    if not wanted.keys:
        if not everything:
            raise UsageError(
                f"name a KEY, or add --all to {action} every task that the filters match."
            )
        return [pair for pair in _matches(store, scopes, wanted) if _is_meant(pair[1], wanted)]
    found: dict[tuple[str, str], tuple[Scope, Row]] = {}
    for key in wanted.keys:
        matches = _of_key(store, scopes, wanted, key) or _unseen(store, action, scopes, wanted, key)
        if len(matches) > 1 and not everything:
            listed = "\n".join(f"  {output.describe(scope)}" for scope, _ in matches)
            either = "" if action == "output" else ", or --all"
            raise UsageError(f"several scopes have that key. Add --scope{either}:\n{listed}")
        found |= {(scope.id, row.key): (scope, row) for scope, row in matches}
    return [*found.values()]


def _is_meant(row: Row, wanted: Filter) -> bool:
    """--all takes what was cancelled, or whose work has yet to be delivered, only by its name."""
    if wanted.stranded or wanted.state == row.state:
        return True
    if is_cancelled(row):
        return wanted.outcome == "cancelled" or not wanted.is_narrowed
    return row.next_state in (None, "retry", "failed")


def _matches(store: Store, scopes: list[Scope], wanted: Filter) -> Found:
    return [(scope, row) for scope in scopes for row in wanted.tasks(store, scope)]


def _of_key(store: Store, scopes: list[Scope], wanted: Filter, key: str) -> Found:
    """The whole key wins. Otherwise a part stands for the one compound key that has it."""
    near = _matches(store, scopes, replace(wanted, keys=[key]))
    if whole := [(scope, row) for scope, row in near if row.key == key]:
        return whole
    if len(keys := dict.fromkeys(row.key for _, row in near)) > 1:
        raise UsageError(f"name the whole key, which is one of: {printable(', '.join(keys), 600)}")
    return near


def _unseen(store: Store, action: str, scopes: list[Scope], wanted: Filter, key: str) -> Found:
    """A key may be skipped before any round has offered it."""
    if action == "skip" and wanted.scope and len(scopes) == 1 and not wanted.is_narrowed:
        return [(scopes[0], Row(scopes[0].id, key))]
    early = " To skip a key before it is offered, add --scope." if action == "skip" else ""
    raise UsageError(
        f"no matching task has the key {key} in the ledger {store.where}. "
        f"See `curupira-sdk tasks list`.{early}"
    )
