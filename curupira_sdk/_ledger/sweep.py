"""Deleting what is no longer needed. Each extension does a bounded share once an hour."""

from __future__ import annotations

from functools import partial

from .._base.clock import DAY, HOUR
from .._rules.automations import Known, Sighting
from . import rows
from .schema import TITLED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .store import Store

_HISTORY_KEPT = 90 * DAY
_ITEMS_KEPT = {"finished": 7 * DAY, "skipped": 7 * DAY, "cancelled": 7 * DAY, "failed": 90 * DAY}
_UNUSED_KEPT = 365 * DAY
_REPRIEVE = 30 * DAY  # so that one round with a wrong clock deletes no scope
_MOST = 5000


def sweep(store: Store, now: float, last_sweep: float) -> None:
    """It deletes only what was due at the sweep before, so one wrong clock erases nothing."""
    due = min(now, last_sweep)
    rows.drop_offers(store, "offered_until <= ?", [due - DAY])
    unended = "state IN ('started', 'finishing', 'undelivered') AND pairs IS NOT NULL"
    in_use = f"SELECT claim FROM curupira_tasks WHERE {unended} AND claim IS NOT NULL"
    old = f"started < ? AND serial NOT IN ({in_use})"
    _some(store, "DELETE FROM", "curupira_attempts", "", old, due - _HISTORY_KEPT)
    store.write("DELETE FROM curupira_totals WHERE hour < ?", [int((due - _HISTORY_KEPT) // HOUR)])
    _some(store, "DELETE FROM", "curupira_costs", "", "day < ?", int((due - _HISTORY_KEPT) // DAY))
    untitled = "SET title = NULL, url = NULL, claim = NULL"  # which last as long as its attempts
    _some(
        store, "UPDATE", "curupira_tasks", untitled, f"{TITLED} AND since < ?", due - _HISTORY_KEPT
    )
    for state, kept in _ITEMS_KEPT.items():
        old = f"pairs IS NOT NULL AND state = '{state}' AND since < ?"
        _some(store, "UPDATE", "curupira_tasks", "SET pairs = NULL", old, due - kept)
    unused = "id NOT IN (SELECT automation FROM curupira_sightings WHERE seen >= ?)"
    for known in store.select(Known, unused, [now - _UNUSED_KEPT]):
        store.atomically(partial(_retire, store, known, now))


def _some(store: Store, verb: str, table: str, change: str, where: str, value: object) -> bool:
    key = "serial" if table == "curupira_attempts" else "scope, key"
    share = f"SELECT {key} FROM {table} WHERE {where} LIMIT {_MOST}"
    return store.write(f"{verb} {table} {change} WHERE ({key}) IN ({share})", [value])


def _retire(store: Store, known: Known, now: float) -> None:
    if store.select(Sighting, "automation = ? AND seen >= ?", (known.id, now - _UNUSED_KEPT)):
        return  # it has just been polled
    if not known.condemned:
        store.save(known.but(condemned=now))
    elif known.condemned < now - _REPRIEVE and _drop_what_only_it_uses(store, known):
        store.drop(Known, known.id)
        store.drop(Sighting, known.id)
        store.write("DELETE FROM curupira_unstarted WHERE automation = ?", [known.id])


def _drop_what_only_it_uses(store: Store, known: Known) -> bool:
    """Whether all of it is gone."""
    others = store.select(Known, "scope = ? AND id <> ?", (known.scope, known.id))
    if all(other.feed != known.feed for other in others):
        store.write("DELETE FROM curupira_queue WHERE feed = ?", [known.feed])
        store.write("DELETE FROM curupira_feeds WHERE id = ?", [known.feed])
    if others:
        return True
    _some(store, "DELETE FROM", "curupira_tasks", "", "scope = ?", known.scope)
    if store.read("SELECT 1 FROM curupira_tasks WHERE scope = ? LIMIT 1", [known.scope]):
        return False
    for table in ("breakers", "pauses", "reservations", "counts"):
        store.write(f"DELETE FROM curupira_{table} WHERE scope = ?", [known.scope])
    store.write("DELETE FROM curupira_scopes WHERE id = ?", [known.scope])
    return True
