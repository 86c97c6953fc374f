"""The tasks that a command is to act on. An ambiguous request names none."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from ..._display.text import UsageError, printable
from ..._ledger.store import Store
from ..._rules.endings import is_cancelled
from ..._rules.row import Row
from . import output
from .scopes import Named
from .selection import Filter

Found = list[tuple[Named, Row]]
_MOST_NAMED = 20


def named(store: Store, action: str, wanted: Filter, everything: bool) -> Found:
    if not (scopes := wanted.scopes(store)) and wanted.scope:
        raise wanted.no_such_scope(store)
    if not wanted.keys:
        if not everything:
            raise UsageError(
                f"name a KEY, or add --all to {action} every task that the filters match."
            )
        matching = ((scope, row) for scope in scopes for row in wanted.tasks(store, scope))
        return [(scope, row) for scope, row in matching if _is_meant(row, wanted, action)]
    found: dict[tuple[str, str], tuple[Named, Row]] = {}
    for key in wanted.keys:
        matches = _of_key(store, scopes, wanted, key) or _unseen(store, action, scopes, wanted, key)
        if len(matches) > 1 and not everything:
            listed = "\n".join(f"  {output.describe(x)}" for x, _ in matches)
            either = ", or --all" if wanted.is_strict else ""
            raise UsageError(f"several scopes have that key. Add --scope{either}:\n{listed}")
        found |= {(scope.id, row.key): (scope, row) for scope, row in matches}
    return [*found.values()]


def _is_meant(row: Row, wanted: Filter, action: str) -> bool:
    """--all takes what was cancelled, or whose work has yet to be delivered, only by its name."""
    if wanted.stranded or wanted.state == row.state:
        return True
    if is_cancelled(row):
        is_cleared = action == "forget" and row.state == "cancelled" and not wanted.is_narrowed
        return wanted.outcome == "cancelled" or is_cleared
    return row.next_state in (None, "retry", "failed")


def _of_key(store: Store, scopes: list[Named], wanted: Filter, key: str) -> Found:
    """The whole key wins. Otherwise what was given must find only one key."""
    near = _near(store, scopes, replace(wanted, keys=[key]))
    if whole := [(scope, row) for scope, row in near if row.key == key]:
        return whole
    if len({row.key for _, row in near}) > 1:
        raise UsageError(f"name the whole key, which is one of: {_keys(near)}")
    return near


def _near(store: Store, scopes: list[Named], wanted: Filter) -> Found:
    return [(x, row) for x in scopes for row in islice(wanted.tasks(store, x), _MOST_NAMED)]


def _keys(found: Found) -> str:
    return printable(", ".join(dict.fromkeys(row.key for _, row in found)), 600)


def _unseen(store: Store, action: str, scopes: list[Named], wanted: Filter, key: str) -> Found:
    """A key may be skipped before any round has offered it."""
    if action == "skip" and wanted.scope and len(scopes) == 1 and not wanted.is_narrowed:
        return [(scopes[0], Row(scopes[0].id, key))]
    if near := _near(store, scopes, replace(wanted, keys=[key], is_strict=False)):
        raise UsageError(f"{key} is no task's key. Name the whole key, such as: {_keys(near)}")
    early = " To skip a key before it is offered, add --scope." if action == "skip" else ""
    raise UsageError(
        f"no matching task has the key {key} in the ledger {store.where}. "
        f"See `curupira-sdk tasks list`.{early}"
    )
