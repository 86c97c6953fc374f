"""A round's last step: noting what it has seen, and deleting what is no longer needed."""

from __future__ import annotations

from itertools import islice

from .._base.clock import HOUR, MINUTE, SKEW, now
from .._ledger import rows
from .._ledger.facts import Unstarted
from .._rules import transitions
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .choosing import Choosing
    from .context import Context
    from .offering import Offering

_MOST_COUNTED = 1000


def tidy(context: Context, choosing: Choosing, offering: Offering) -> None:
    store, sighting, considered = context.store, context.sighting, offering.considered
    marked = (transitions.not_in_source(row, now()) for row in choosing.awaiting_a_copy)
    if unseen := [row for row in marked if row and row.key not in considered]:
        store.atomically(lambda: [rows.put(store, row) for row in unseen])
    _note_offers(context, has_offered=bool(offering.sent))
    if not context.asks_source:
        return
    sighting.good, sighting.failing_since = now(), 0
    # A row that was dropped too soon would come back with pairs that the host has seen.
    offers = rows.live(store, context.scope, ["offered"]) if choosing.has_read_all else []
    for row in map(context.with_true_timers, offers):
        was_passed_over = row.lock in offering.taken  # without being considered
        is_gone = row.key not in considered and not was_passed_over and choosing.is_mine(row)
        if is_gone and not transitions.is_on_offer(row, now()):
            one = row.scope, row.key, row.revision
            rows.drop_offers(store, "scope = ? AND key = ? AND revision = ?", one)
    if context.process.is_first("chores") and sighting.polled:
        _do_chores(context)


def _note_offers(context: Context, *, has_offered: bool) -> None:
    """A failed clone sends no hook, so only offers show it. Any claim ends the record."""
    store, key, moment = context.store, (context.process.machine, context.known.id), now()
    record = store.get(Unstarted, *key)
    if not has_offered:
        if record:
            store.drop(Unstarted, *key)
    elif not record or record.last > moment + SKEW:
        store.save(Unstarted(machine=key[0], automation=key[1], since=moment, last=moment))
    elif moment - record.last >= MINUTE or moment - record.since >= HOUR:
        from .._agents import runs

        if runs.starts() and (starts := f"{runs.current()}:{runs.starts()}") != record.starts:
            record = record.but(since=moment, starts=starts)
        store.save(record.but(last=moment))


def _do_chores(context: Context) -> None:
    store, last_sweep = context.store, context.sighting.done_at.get("sweep")
    if not context.is_time_for("sweep"):
        return
    from .._agents import logs
    from .._ledger import stranded
    from .._ledger.scopes import find_scopes
    from .._ledger.sweep import sweep

    for scope in (one for one in find_scopes(store) if one.extension == context.process.extension):
        found = stranded.of_scope(store, context.automations, scope.id)
        if count := len([*islice(found, _MOST_COUNTED)]):
            log(
                f"{scope.extension}/{scope.trigger}: no automation offers {count:,}"
                f"{' or more' * (count == _MOST_COUNTED)} unfinished task(s) of the settings "
                f"{scope.settings} in {scope.repository}. See "
                f"`curupira-sdk tasks why --scope {scope.id}`."
            )
    if last_sweep:
        sweep(store, now(), last_sweep)
        logs.sweep()
