"""`tasks cancel`: stop a task's agent, and have the task rest as cancelled."""

from __future__ import annotations

import time
from functools import partial

from ..._agents import notes
from ..._base.attempt import AttemptRecord
from ..._base.clock import MINUTE, now
from ..._display.text import count
from ..._ledger import history, queue, rows
from ..._ledger.store import Store
from ..._rounds import presence
from ..._rounds.process import this_machine
from ..._rules import endings, transitions
from ..._rules.row import ENDED, WAITING, Row
from ..._triggers.task_pair import Stamped
from .logs import as_seen_here
from .naming import Found
from .request import Request

_TRIES = 10  # a tenth of a second apart, for an agent that the host is just starting


def cancel(request: Request, found: Found) -> tuple[Found, str]:
    store = request.store
    done = [pair for pair in found if store.atomically(partial(_cancel, store, pair[1]))]
    agents = (one for _, row in done for one in history.agents_of(store, row))
    working = [one for one in agents if _may_be_working(one)]
    stopped = sum(_stop(request, one) for one in working)
    said = f"Cancelled {count(len(done), 'task')}."
    said += f" Stopping {count(stopped, 'agent')}." if stopped else ""
    return done, said + (" What has ended cannot be cancelled." if found and not done else "")


def _cancel(store: Store, seen: Row) -> bool:
    claims = history.agents_of(store, seen)
    working = [claim for claim in claims if _may_be_working(claim)]

    def rule(row: Row) -> Row | None:
        if row.state in ENDED and not working:
            return None
        if endings.is_cancelled(row):
            return row
        row = row if row.pairs or not seen.pairs else row.with_item(seen.pairs)
        if not (row.pairs and claims and (working or row.state in (*WAITING, "finishing"))):
            return transitions.skip(row, now(), endings.CANCELLED).but(state="cancelled")
        until = max(map(presence.lease_of, working), default=0)
        return endings.cancel(row, now(), claims[-1].serial, _for_the_hook(row), until)

    if rows.change(store, seen.scope, seen.key, rule) is None:
        return False
    queue.remove(store, seen.scope, [seen.key])
    for claim in (one for one in claims if one in working or one.outcome is None):
        history.save(store, endings.cancelled(as_seen_here(claim)))
    return True


def _may_be_working(claim: AttemptRecord) -> bool:
    return as_seen_here(claim).may_be_working(now())


def _for_the_hook(row: Row) -> str:
    """The item of a task that waits for its next attempt is not yet stamped as that attempt."""
    task = Stamped.from_stored(row.pairs)
    if not task.key or task.attempt != row.attempt:
        task = task.stamp((), scope=row.scope, key=row.key, attempt=row.attempt, offer=row.offer)
    return task.stored()


def _stop(request: Request, claim: AttemptRecord) -> bool:
    is_here = claim.machine == this_machine()
    for tries_left in range(_TRIES if is_here and now() - claim.started < MINUTE else 1, 0, -1):
        if notes.stop(claim.id):
            return True
        time.sleep(0.1 * (tries_left > 1))
    why = "It was started on another machine: run this command there too."
    if is_here:
        why = "If it is, its host is the bare one, so stop it by hand."
    request.warn(f"The agent of {claim.key} may still be working, and was not stopped. {why}")
    return False
