"""A round's first step, for tasks whose `onFinished` never came, failed, or had to wait."""

from __future__ import annotations

import os
import sys
from functools import partial

from .._base.clock import DAY, HOUR, MINUTE, now
from .._base.rules import RETRY_FINISHED, state_folder
from .._ledger import rows
from .._ledger.scopes import scopes_of_trigger
from .._rules import transitions
from .._triggers.task_pair import Stamped

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._rules.row import Row, State
    from .context import Context
    from .lifecycle import Lifecycle


def recover(context: Context) -> None:
    pending = os.path.join(state_folder(), "pending")
    if os.path.isdir(pending) and os.listdir(pending):  # most rounds need not load that module
        _take_verdicts(context)
    for row in [*_under_way(context)]:
        from .._rules import endings

        row = _with_true_lease(context, row)
        if row.state == "started" or endings.awaits_its_agent(row):
            row = _end(context, row) or row
        if row.state == "finishing" and row.hook_at <= now():
            _notify_again(context, row)


def _take_verdicts(context: Context) -> None:
    """By the files and not by the rows, since an operator may have moved a task on meanwhile."""
    from .._agents.host import pending

    for stamped in map(Stamped.from_pairs, pending.waiting(context.label)):
        if context.automations.of_scope(stamped.scope):  # or it is another ledger's
            _task(context, stamped).take_verdict(context.host, context.sighting.name)


def _task(context: Context, stamped: Stamped) -> Lifecycle:
    from .lifecycle import Lifecycle

    return Lifecycle.in_round(context.process, context.automation.trigger, stamped)


def _under_way(context: Context) -> Iterator[Row]:
    """Also in the trigger's scopes that nothing polls any more, since this needs no prompt. Under
    another alias the hook may reach another source, so such a scope gets an hour."""
    store, every = context.store, context.automations
    states: list[State] = ["started", "finishing"]
    yield from map(context.with_true_timers, rows.live(store, context.scope, states))
    is_first = context.process.is_first(context.label)
    for scope in scopes_of_trigger(store, context.automation.family) if is_first else ():
        if all(map(every.is_gone, known := every.of_scope(scope.id))):
            sites = {x.site for one in known for x in every.sightings_of(one)}
            for row in map(context.with_true_timers, rows.live(store, scope.id, states)):
                if context.sighting.site in sites or row.due < now() - HOUR:
                    yield row


def _with_true_lease(context: Context, row: Row) -> Row:
    """What this machine can tell is stored, so that the rule book and other machines go by it."""
    from .._agents import notes
    from .._ledger import history
    from .._rules import endings
    from .presence import lease_of

    def store_it() -> Row:
        if (claim := history.of_row(store, row)) and rows.put(store, new):
            store.save(claim.but(lease_until=lease, log=claim.log or notes.log_of(claim.id)))
        return rows.get(store, row.scope, row.key)

    store, claim = context.store, history.of_row(context.store, row)
    if not claim:
        return row
    lease, longest = lease_of(claim), now() + context.automation.trigger.lease
    if claim.ended is None and lease > longest + DAY:  # it was renewed by a clock that was ahead
        lease = longest
    if lease == claim.lease_until:
        return row
    new = row.but(**{"hook_at" if endings.awaits_its_agent(row) else "lease_until": lease})
    return store.atomically(store_it)


def _end(context: Context, row: Row) -> Row | None:
    """The row once its agent's end has been stored, if that is known."""
    from .._agents import notes

    task = _task(context, Stamped.from_stored(row.pairs))
    note = notes.left_behind(task.id, lease_over=row.due <= now())
    # An earlier agent's failure says nothing of the one that another host has started since.
    is_earlier = note and row.state == "started" and 0 < note.started < row.since - MINUTE
    if note and not (is_earlier and note.outcome not in ("succeeded", "unknown")):
        return task.end(note)
    return task.give_up() if transitions.kills_its_host(row, now()) else None


def _notify_again(context: Context, row: Row) -> None:
    from .._base.identity import as_values
    from .._rules import endings
    from .._runtime.child import Child, ChildError

    process, trigger = context.process, context.automation.trigger
    has_hook = "on_finished" in trigger.hooks  # a new version may have dropped it
    if has_hook and not context.asks_source:
        return
    begin = partial(endings.begin_notifying, now=now())
    taken = rows.change(context.store, row.scope, row.key, begin)
    if not taken or taken.state != "finishing":
        return
    task = _task(context, Stamped.from_stored(taken.pairs))
    if not has_hook or process.runner.take_over is None:  # or inside a test's own process
        task.notify_again()
        return
    # In a process of its own, as the host would run it: a crash inside a poll stops the host.
    params = {"trigger_type": trigger.name, "values": as_values(task.pairs.items())}
    argv = [sys.executable, *sys.orig_argv[1:]]
    try:
        with Child(argv, cwd=process.folder or None, timeout=endings.HOOK_SECONDS) as child:
            child.call(RETRY_FINISHED, params)
    except ChildError as error:
        task.hook_failed(error, taken)
