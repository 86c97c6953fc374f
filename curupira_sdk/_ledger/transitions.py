"""The life of a key, as pure functions. Each returns the new row, or None to refuse.

When in doubt a task is repeated, never lost.

    state      `until` is             then
    offered    the snapshot's end     its pairs are read afresh
    started    the lease's end        it is offered with the pairs it started with
    vetoed     the end of its wait    it is offered as a new attempt
    retry      past                   the same, at a user's request
    finishing  on_finished's next try the hook runs; the agent does not
    finished   unused                 it stays hidden, unless `repeat_after` has passed

A started, vetoed or retry row that holds pairs is *owed*: its agent may have begun, and its hook
may have hidden it from the source. It is offered from the ledger until it finishes.
"""

from __future__ import annotations

from dataclasses import replace

from .row import Row

WAITING = ("started", "vetoed", "retry")

_SNAPSHOT_SECONDS = 10 * 60
_RESERVATION_SECONDS = 30
_FIRST_VETO_SECONDS, _LONGEST_VETO_SECONDS = 60, 24 * 60 * 60
_HOOK_SECONDS = 5 * 60  # after this, a process inside on_finished is taken for dead
_HOOK_WAITS = (0, 0, 60, 10 * 60, 60 * 60)  # before each further try of on_finished


def is_due(row: Row, now: float, host: str, repeat_after: float | None) -> bool:
    if row.state == "finishing" or (row.state in WAITING and row.until > now):
        return False
    if row.held_until > now and row.holder != host:
        return False
    return row.state != "finished" or (repeat_after is not None and row.since + repeat_after <= now)


def needs_snapshot(row: Row, now: float) -> bool:
    return row.pairs is None or (row.state == "offered" and row.until <= now)


def snapshot(row: Row, now: float, pairs: str) -> Row:
    if row.state == "finished":
        row = replace(row, attempt=row.attempt + 1, offer=0, vetoes=0, hook_tries=0, note="")
    # The host may have admitted the old snapshot and failed before `onStarted`.
    # It ignores pairs that it has seen, so the new ones must differ.
    offer = row.offer + (row.state == "offered" and row.revision != 0)
    until = now + _SNAPSHOT_SECONDS
    return replace(row, state="offered", offer=offer, pairs=pairs, since=now, until=until)


def reserve(row: Row, now: float, host: str) -> Row:
    return replace(row, holder=host, held_until=now + _RESERVATION_SECONDS)


def claim(row: Row, now: float, attempt: int, offer: int, pairs: str, lease: float) -> Row | None:
    free = row.state == "offered" or (row.state in WAITING and row.until <= now)
    if row.revision and not (free and row.attempt == attempt):
        return None
    row = replace(row, state="started", attempt=attempt, offer=offer, pairs=pairs)
    return replace(row, since=now, until=now + lease, held_until=0)


def veto(
    row: Row, now: float, attempt: int, before: Row, wait: float | None, note: str
) -> Row | None:
    """Undo a claim, and hide the key for a while so that it cannot fill the batch."""
    if (row.state, row.attempt) != ("started", attempt):
        return None
    if wait is None:
        wait = min(_FIRST_VETO_SECONDS << min(row.vetoes, 20), _LONGEST_VETO_SECONDS)
        row = replace(row, vetoes=row.vetoes + 1)
    pairs = before.pairs if before.state in WAITING else None
    return replace(_next_attempt(row, now, wait, note), state="vetoed", pairs=pairs)


def finish(row: Row, now: float, attempt: int, pairs: str | None) -> Row | None:
    """The agent has ended. With `pairs`, an `on_finished` hook is still to succeed."""
    if row.revision and row.attempt != attempt:
        return None  # a later attempt has been asked for, and must still run
    row = replace(row, state="finishing" if pairs else "finished", attempt=attempt, pairs=pairs)
    row = replace(row, since=now, until=now + _HOOK_SECONDS, holder="", held_until=0)
    return replace(row, vetoes=0, hook_tries=1, note="")


def notified(row: Row, attempt: int, note: str = "") -> Row | None:
    if (row.state, row.attempt) != ("finishing", attempt):
        return None
    return replace(row, state="finished", pairs=None, note=_storable(note))


def not_notified(row: Row, now: float, attempt: int, wait: float | None, note: str) -> Row | None:
    if (row.state, row.attempt) != ("finishing", attempt):
        return None
    if row.hook_tries > len(_HOOK_WAITS):
        return notified(row, attempt, f"on_finished was given up: {note}")
    delay = _HOOK_WAITS[row.hook_tries - 1] if wait is None else wait
    return replace(row, until=now + delay, note=_storable(note))


def notify_again(row: Row, now: float) -> Row | None:
    if row.state != "finishing" or row.until > now:
        return None
    if row.hook_tries > len(_HOOK_WAITS):
        return notified(row, row.attempt, "on_finished was given up: it never returned")
    return replace(row, hook_tries=row.hook_tries + 1, until=now + _HOOK_SECONDS)


def retry(row: Row, now: float) -> Row:
    """Run the key again at the next round, whatever its state."""
    pairs = row.pairs if row.state in WAITING else None
    return replace(_next_attempt(row, now, 0, ""), state="retry", vetoes=0, pairs=pairs)


def _next_attempt(row: Row, now: float, wait: float, note: str) -> Row:
    row = replace(row, attempt=row.attempt + 1, offer=0, note=_storable(note))
    return replace(row, since=now, until=now + wait, held_until=0)


def _storable(note: str) -> str:
    return note[:1000].replace("\0", " ").encode(errors="replace").decode()
