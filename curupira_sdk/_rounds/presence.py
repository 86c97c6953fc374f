"""Whether an agent is at work. Its own machine can often tell; otherwise its lease decides."""

from __future__ import annotations

import os

from .._agents import host, notes, runs
from .._base.clock import MINUTE, now
from .._ledger import history
from .process import this_machine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._base.attempt import AttemptRecord
    from .._ledger.store import Store
    from .._rules.row import Row

_RENEWAL = 10 * MINUTE


def this_host() -> str:
    """For an attempt's `host`: the folder of the launcher's run, or the bare host's token."""
    if run := runs.current():
        return run if _lives(run) else ""
    return found.token if (found := host.current()) else ""


def is_at_work(claim: AttemptRecord) -> bool:
    """Whether that is known, and not only possible."""
    if claim.ended is not None or claim.machine != this_machine():
        return False
    return notes.is_working(claim.id) or (claim.may_be_working(now()) and _lives(claim.host))


def lease_of(claim: AttemptRecord) -> float:
    """It lasts while the agent's keeper does, and ends once the keeper and the host have gone."""
    if claim.ended is not None or claim.machine != this_machine():
        return claim.lease_until
    if notes.is_working(claim.id):
        return claim.lease_until if claim.lease_until > now() + _RENEWAL / 2 else now() + _RENEWAL
    is_over = os.path.isabs(claim.host) and not _lives(claim.host)
    started = min(claim.started, now())  # the clock may have been ahead
    # A minute, for a keeper that was just starting as its host died.
    return min(claim.lease_until, started + MINUTE) if is_over else claim.lease_until


def as_seen_here(store: Store, row: Row) -> Row:
    """The row with its true lease."""
    claim = history.of_row(store, row) if row.state == "started" else None
    if claim and (lease := lease_of(claim)) != claim.lease_until:
        return row.but(lease_until=lease)
    return row


def _lives(its_host: str) -> bool:
    if os.path.isabs(its_host):
        return runs.is_locked(os.path.join(its_host, runs.ALIVE))
    return host.is_alive(its_host)
