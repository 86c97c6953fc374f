"""Deleting what is no longer needed. Each automation does a bounded share once an hour."""

from __future__ import annotations

from .._base.clock import DAY
from . import rows
from .scopes import amend_automation, known_automations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._rules.automations import Known
    from .store import Store

_HISTORY_KEPT = 90 * DAY
_UNUSED_KEPT = 365 * DAY
_REPRIEVE = 30 * DAY  # so that one round with a wrong clock deletes no scope
_MOST = 5000


def sweep(store: Store, now: float, last_sweep: float) -> None:
    """It deletes only what was due at the sweep before, so one wrong clock erases nothing."""
    due = min(now, last_sweep)
    rows.drop_offers(store, due - DAY)
    for table in ("curupira_history", "curupira_attempts"):
        if last := _last(store, table, "started", due - _HISTORY_KEPT):
            store.write(f"DELETE FROM {table} WHERE started <= ?", [last])
    if last := _last(store, "curupira_details", "expires", due):
        store.write("DELETE FROM curupira_details WHERE expires <= ? AND ended_as IS NULL", [last])
        sql = "UPDATE curupira_details SET item = NULL, expires = NULL WHERE expires <= ?"
        store.write(sql, [last])
    for known in known_automations(store):
        if known.last_seen(float("inf")) < now - _UNUSED_KEPT:
            _retire(store, known, now)


def _last(store: Store, table: str, column: str, before: float) -> float | None:
    """The time of the last row in one share of those that are older than `before`."""
    oldest = f"SELECT {column} FROM {table} WHERE {column} < ? ORDER BY {column} LIMIT {_MOST}"
    last: float | None = store.read(f"SELECT max({column}) FROM ({oldest}) old", [before])[0][0]
    return last


def _retire(store: Store, known: Known, now: float) -> None:
    def remove() -> None:
        if store.record(known.family, "table", known.id) != vars(known):
            return  # it has just been polled
        if not known.condemned:
            amend_automation(store, known, condemned=now)
        elif known.condemned < now - _REPRIEVE and _drop_what_only_it_uses(store, known):
            store.drop(known.family, "table", known.id)
            store.drop(known.machine, "unstarted", known.id)

    store.atomically(remove)


def _drop_what_only_it_uses(store: Store, known: Known) -> bool:
    """Whether all of it is gone."""
    others = [other for other in known_automations(store) if other.id != known.id]
    if all(other.feed != known.feed for other in others):
        store.write("DELETE FROM curupira_queue WHERE feed = ?", [known.feed])
        store.drop(known.scope, "feed", known.feed)
    if any(known.scope == other.scope for other in others):
        return True
    for name in ("curupira_extras", "curupira_details", "curupira_tasks"):
        share = f"SELECT key FROM {name} WHERE scope = ? LIMIT {_MOST}"
        store.write(f"DELETE FROM {name} WHERE scope = ? AND key IN ({share})", [known.scope] * 2)
    if store.read("SELECT 1 FROM curupira_tasks WHERE scope = ? LIMIT 1", [known.scope]):
        return False
    store.write("DELETE FROM curupira_records WHERE owner = ?", [known.scope])
    store.write("DELETE FROM curupira_scopes WHERE scope = ?", [known.scope])
    return True
