"""`tasks cancel`: stop a task's agent, and have the task rest as skipped."""

from __future__ import annotations

import time
from functools import partial
from typing import TYPE_CHECKING, cast

from ..._agents import notes
from ..._base.clock import MINUTE, now
from ..._base.digest import digest
from ..._display.text import UsageError, count
from ..._ledger import history, queue, rows
from ..._ledger.history import Claim
from ..._ledger.store import Store
from ..._rounds.process import host_name
from ..._rules import endings, transitions
from ..._rules.row import ENDED, WAITING, Row
from ..._triggers.task_pair import Stamped
from . import output
from .naming import Found

if TYPE_CHECKING:
    from ..._rules.row import Ending

_TOLD = "exit_code started branch summary cost tokens log commit changed checkout"
_TRIES = 10  # a tenth of a second apart, for an agent that the host is just starting


def cancel(store: Store, found: Found) -> tuple[Found, str]:
    for _, row in found:
        claims = history.agents_of(store, row)
        if row.state == "started" and not (claims and claims[-1].machine):
            raise UsageError(
                f"{row.key} was claimed by an older SDK, which would run it again if its agent "
                "were stopped. Upgrade curupira-sdk in that extension. Nothing was changed; "
                "`curupira-sdk tasks skip` keeps the task from running again."
            )
    done = [pair for pair in found if store.atomically(partial(_cancel, store, pair[1]))]
    agents = (one for _, row in done for one in history.agents_of(store, row))
    working = [one for one in agents if one.may_be_working(now())]
    stopped = sum(map(_stop, working))
    said = f"Cancelled {count(len(done), 'task')}."
    said += f" Stopping {count(stopped, 'agent')}." if stopped else ""
    return done, said + (" What has ended cannot be cancelled." if found and not done else "")


def _cancel(store: Store, seen: Row) -> bool:
    claims = history.agents_of(store, seen)
    leases = [claim.until or 0 for claim in claims if claim.may_be_working(now())]

    def rule(row: Row) -> Row | None:
        if row.state in ENDED and not leases:
            return None
        if endings.is_cancelled(row):
            return row
        row = row if row.pairs else row.but(pairs=seen.pairs)
        if not (row.pairs and claims and (leases or row.state in (*WAITING, "finishing"))):
            return transitions.skip(row, now(), endings.CANCELLED)
        last = row.ending or _as_ending(claims[-1])
        return endings.cancel(row, now(), _for_the_hook(row), last, max(leases, default=0))

    queue.remove(store, seen.scope, [seen.key])
    return rows.change(store, seen.scope, seen.key, rule) is not None


def _as_ending(claim: Claim) -> Ending:
    return cast("Ending", {x: getattr(claim, x) for x in _TOLD.split()} | {"number": claim.attempt})


def _for_the_hook(row: Row) -> str:
    """The item of a task that waits for its next attempt is not yet stamped as that attempt."""
    task = Stamped.from_stored(row.pairs)
    if not task.key or task.attempt != row.attempt:
        task = task.stamp((), scope=row.scope, key=row.key, attempt=row.attempt, offer=row.offer)
    return task.stored()


def _stop(claim: Claim) -> bool:
    is_here = claim.machine == digest(host_name())
    for tries_left in range(_TRIES if is_here and now() - claim.started < MINUTE else 1, 0, -1):
        if notes.stop(claim.id):
            return True
        time.sleep(0.1 * (tries_left > 1))
    why = "It was started on another machine: run this command there too."
    if is_here:
        why = "If it is, its host is the bare one or has an older launcher, so stop it by hand."
    output.warn(f"The agent of {claim.key} may still be working, and was not stopped. {why}")
    return False
