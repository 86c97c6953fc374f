"""The life of a key, as pure functions. Each returns the new row, or None to refuse.

When in doubt a task is repeated, never lost.

    state        waits for       then
    offered      offered_until   its item is read afresh, and its pairs change
    started      lease_until     it is offered with the pairs that it started with
    vetoed       wait_until      it is offered as a new attempt
    retry        wait_until      the same, after a failure or at a user's request
    finishing    hook_at         on_finished runs; the agent does not
    undelivered  `tasks resume`  it is finishing again
    finished     `repeat_after`  it is offered again, and so is one that has failed
    skipped      nothing         it stays hidden, and so does one that was cancelled

A started, vetoed or retry row that holds pairs is *owed*: `on_started` may have hidden its item
from the source. It is offered from the ledger until it ends.

A running host ignores pairs that it has seen, and never says so. An offer therefore lasts ten
minutes, and the next one differs. Only a task whose agent may still be running keeps its pairs
longer, for a day, and it waits at the back of the batch meanwhile.
"""

from __future__ import annotations

from .._base.clock import DAY, HOUR, LONGEST_WAIT, MINUTE, SKEW
from .row import ENDED, WAITING, Row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .row import State

OFFER_SECONDS = 10 * MINUTE
RESERVATION_SECONDS = 30
MOST_DEATHS = 3
_SHORTEST_VETO = 2  # seconds


def is_owed(row: Row) -> bool:
    return row.state in WAITING and row.pairs is not None


def is_running(row: Row, now: float) -> bool:
    return row.state == "started" and row.lease_until > now


def kills_its_host(row: Row, now: float) -> bool:
    return row.state == "started" and row.lease_until <= now and row.unheard >= MOST_DEATHS


def is_on_offer(row: Row, now: float) -> bool:
    return row.pairs is not None and row.offered_until > now


def holds_its_lock(row: Row, now: float) -> bool:
    return row.locked and (row.state != "offered" or is_on_offer(row, now))


def can_resume(row: Row, now: float) -> bool:
    """Whether it keeps its pairs, with which a restarted host resumes the agent's conversation."""
    return row.state == "started" and row.confirmed and not (0 < row.resumed <= now - DAY)


def is_ignored(row: Row, now: float) -> bool:
    return can_resume(row, now) and 0 < row.resumed <= now - OFFER_SECONDS


def corrected(row: Row, now: float) -> Row:
    """Undo what a wrong clock, or a wait with no bound, has done to the timers."""
    if row.since > now + SKEW:
        timers = ("lease_until", "wait_until", "hook_at")
        row = row.but(since=now, **{x: max(now + getattr(row, x) - row.since, 0) for x in timers})
    for timer in ("wait_until", "hook_at"):
        if getattr(row, timer) > now + LONGEST_WAIT + SKEW:
            row = row.but(**{timer: now})
    if max(row.offered_until - OFFER_SECONDS, row.held_until, row.resumed) > now + SKEW:
        ended = min(row.offered_until, now)
        row = row.but(offered_until=ended, held_until=0, resumed=min(row.resumed, now))
    return row


def offer(row: Row, now: float, pairs: str) -> Row:
    """Begin an offer of `pairs`."""
    if can_resume(row, now):
        return row.but(offered_until=now + OFFER_SECONDS)
    if row.state in ENDED:
        kept = {name: getattr(row, name) for name in ("revision", "suffix", "claim")}
        row = Row(row.scope, row.key, attempt=row.attempt + 1, rested=row.since, **kept)
    elif row.revision and (row.state in ("offered", "started") or row.offered_until):
        # By the clock, so that it is new even if the row has been dropped and made again.
        row = row.but(offer=max(row.offer + 1, int(now // MINUTE)), confirmed=False)
    row = row if is_owed(row) else row.but(state="offered", since=now)
    return row.with_item(pairs).but(offered_until=now + OFFER_SECONDS)


def give_way(row: Row, now: float) -> Row:
    """To a fresh copy of its item. So its next offer has other pairs, and resumes nothing."""
    return row.but(confirmed=False, offered_until=min(row.offered_until, now))


def comes_first(row: Row) -> bool:
    """Whether an owed task heads the batch. The others wait for the source's fresh copy."""
    return row.state == "started" or row.looked_up or (row.offered_until > 0 and row.vetoes < 2)


def not_in_source(row: Row, now: float) -> Row | None:
    """The batch was full before the source gave a fresh copy. The kept one is good enough, unless
    it fails again and again: then the source gets an hour."""
    if row.looked_up or (row.vetoes > 1 and row.due > now - HOUR):
        return None
    return row.but(looked_up=True)


def with_lock(row: Row, lock: str) -> Row:
    """The row of an item that needs this lock. It no longer holds another."""
    return row if row.lock == lock else row.but(lock=lock, locked=False)


def claim(row: Row, now: float, attempt: int, offer: int, pairs: str, lease: float) -> Row | None:
    """Of a task that nothing holds back. The offer of an earlier attempt is void."""
    if row.revision and row.attempt != attempt:
        return None
    row = off_offer(row).with_item(pairs).but(state="started", attempt=attempt, offer=offer)
    row = row.but(locked=bool(row.lock), rested=0, urgent=False)
    return row.but(since=now, lease_until=now + lease, confirmed=False)


def confirm(row: Row, now: float, attempt: int) -> Row | None:
    """An agent is about to run."""
    if (row.state, row.attempt) != ("started", attempt):
        return None
    return row if row.confirmed else row.but(confirmed=True, unheard=row.unheard + 1)


def veto(row: Row, now: float, attempt: int, wait: float | None, remark: str) -> Row | None:
    """Undo a claim, and hide the key for a while so that it cannot fill the batch. `wait` is
    what the hook asked for. It has a floor, since each veto costs the host a worktree."""
    if (row.state, row.attempt) != ("started", attempt):
        return None
    floor = min(_SHORTEST_VETO << min(row.passed_over, 20), HOUR)
    until = now + (doubled(row.vetoes) if wait is None else max(wait, floor))
    row = row.but(vetoes=row.vetoes + 1 if wait is None else 0, passed_over=row.passed_over + 1)
    return next_attempt(row.but(wait_until=until), "vetoed", now, remark)


def skip_claim(row: Row, now: float, attempt: int, remark: str) -> Row | None:
    return skip(row, now, remark) if (row.state, row.attempt) == ("started", attempt) else None


def retry(row: Row, now: float) -> Row:
    """Run the key again at the next round, whatever its state."""
    row = row.but(locked=holds_its_lock(row, now), wait_until=now, rested=0, passed_over=0)
    row = row.but(vetoes=0, retries=0, spared=False, unheard=0, refusals=0)
    return next_attempt(row, "retry", now, "")


def resume(row: Row, now: float) -> Row | None:
    """End its wait, give an `on_finished` that was given up new tries, or accept its end."""
    if row.unjudged and row.state == "finished":
        return row.but(unjudged=False)
    if row.state == "undelivered":
        return row.but(state="finishing", hook_tries=0, hook_at=now)
    if row.hook_error and row.hook_at > now:
        return row.but(hook_at=now)
    return row.but(wait_until=now) if row.state in ("vetoed", "retry") and row.due > now else None


def skip(row: Row, now: float, remark: str) -> Row:
    row = _enter(row, "skipped", now, remark)
    return row.but(locked=False, urgent=False, unheard=0, refusals=0)


def next_attempt(row: Row, state: State, now: float, remark: str) -> Row:
    return _enter(row, state, now, remark).but(attempt=row.attempt + 1, offer=0)


def _enter(row: Row, state: State, now: float, remark: str) -> Row:
    row = off_offer(row).but(next_state=None, hook_error="", unjudged=False)
    return row.but(state=state, since=now, remark=storable(remark))


def off_offer(row: Row) -> Row:
    return row.but(offered_until=0, held_until=0, resumed=0, looked_up=False)


def doubled(times: int) -> float:
    return min(MINUTE * (1 << min(times, 20)), LONGEST_WAIT)


def storable(remark: str) -> str:
    return remark[:1000].replace("\0", " ").encode(errors="replace").decode()
