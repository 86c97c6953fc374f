"""What follows an agent's end: how it is judged, what comes next, and telling `on_finished`.

As in `transitions`, a function of a row returns the new row, or None to refuse.
"""

from __future__ import annotations

from .._base.clock import HOUR, MINUTE
from .transitions import MOST_DEATHS, doubled, next_attempt, off_offer, skip, storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .row import Ending, Row, State

HOOK_SECONDS = 5 * MINUTE  # after this, a process inside on_finished is taken for dead
_HOOK_WAITS = (0, 0, MINUTE, 10 * MINUTE, HOUR)  # before each further try of on_finished
_DEAR_REFUSALS = 3  # that a task is forgiven: it may be the task that is too large
CANCELLED = "cancelled by an operator"

# SDK 0.3.0 needs each of these members, and SDK 0.2.0 kept no ending.
UNKNOWN: Ending = {
    "outcome": "unknown",
    "exit_code": None,
    "started": None,
    "branch": None,
    "worktree": None,
    "then": "finished",
    "retry_at": 0,
}
DIED: Ending = UNKNOWN | {
    "outcome": "failed",
    "died": True,
    "reason": f"its host died under it {MOST_DEATHS} times in a row, or it outlived its lease",
}


def judged(ending: Ending, denied: str | None, *, must_change: bool) -> Ending:
    """An agent that could not write still exits with 0. `denied` says what to do about that."""
    if ending.get("changed") is not False or ending.get("refused"):
        return ending
    if denied and ending["outcome"] in ("succeeded", "failed"):
        return ending | {"outcome": "failed", "reason": denied}
    if must_change and ending["outcome"] == "succeeded":
        reason = "the agent changed no file, and task_must_change is set"
        return ending | {"outcome": "failed", "reason": reason}
    return ending


def reason_of(ending: Ending) -> str | None:
    """Why the attempt did not succeed."""
    outcome, code = ending.get("outcome"), ending.get("exit_code")
    if outcome not in ("failed", "interrupted"):
        return None
    if reason := ending.get("reason"):
        return reason
    if outcome == "interrupted":
        return "the agent was interrupted"
    if code is None:
        return "the agent could not be started, or was killed"
    return f"the agent exited with {code}" if code >= 0 else f"signal {-code} ended the agent"


def is_free(ending: Ending) -> bool:
    """Whether the attempt counts against no limit."""
    return bool(ending.get("refused")) and ending.get("tokens") == 0


def finish(
    row: Row, now: float, attempt: int, pairs: str, ending: Ending, retries: int, *, trial: bool
) -> Row | None:
    """The agent has ended, and `on_finished` is still to be told. `retries` is how many the
    automation allows, and a `trial` is the one task that an open breaker let through."""
    if awaits_its_agent(row):
        return row.but(attempt=attempt, pairs=pairs, ending=cancelled(ending), until=now)
    counts = row.attempt - row.passed_over <= attempt <= row.attempt
    if row.revision and not (counts and row.state in ("offered", "started", "vetoed")):
        return None  # it has ended already, or a later attempt is wanted and must still run
    if row.state == "started":
        ending = ending | {"started": row.since}
    row = _planned(_finishing(row, now, pairs), now, ending, retries, trial)
    return row.but(attempt=attempt)


def reject(
    row: Row, now: float, attempt: int, reason: str, retries: int, *, trial: bool
) -> Row | None:
    """`on_finished` has found the work wanting, and is about to hear of that failure."""
    if not _is_being_told(row, attempt):
        return None
    row = _planned(row, now, rejected(row.ending or UNKNOWN, reason), retries, trial)
    return row.but(hook_tries=1, until=now + HOOK_SECONDS)


def rejected(ending: Ending, reason: str) -> Ending:
    ending = ending | {"outcome": "failed", "reason": reason}
    ending.pop("then", None)  # that is to be planned again
    return ending


def _planned(row: Row, now: float, ending: Ending, retries: int, trial: bool) -> Row:
    """The row with its ending, and in that what is to follow the hook."""
    then: State = "retry"
    wait = 0.0
    if ending.get("refused") and not is_free(ending) and row.refusals >= _DEAR_REFUSALS:
        ending, trial = ending | {"refused": False}, False
    if ending.get("refused"):
        row = row.but(refusals=row.refusals + (not is_free(ending)))
    elif ending["outcome"] != "failed":
        then = "retry" if ending["outcome"] == "interrupted" else "finished"
    elif ending.get("died"):
        then = "failed"
    elif trial and not row.spared:
        row = row.but(spared=True)
    elif row.retries < retries:
        wait, row = doubled(row.retries), row.but(retries=row.retries + 1)
    else:
        then = "failed"
    return row.but(ending=ending | {"then": then, "retry_at": now + wait})


def cancel(row: Row, now: float, pairs: str, last: Ending, working_until: float) -> Row:
    """Of a task for which an agent has started. The hook hears of it once that agent has ended,
    or else at `working_until`."""
    row = _finishing(row, now, pairs)
    return row.but(ending=cancelled(last), until=max(now, working_until))


def cancelled(ending: Ending) -> Ending:
    """A failure, since a hook that is older than cancelling takes any other end for a success."""
    ending = UNKNOWN | ending | {"outcome": "failed", "reason": CANCELLED, "refused": False}
    return ending | {"cancelled": True, "then": "skipped"}


def is_cancelled(row: Row) -> bool:
    if row.ending:
        return row.ending.get("cancelled", False)
    return (row.state, row.remark) == ("skipped", CANCELLED)


def awaits_its_agent(row: Row) -> bool:
    return row.state == "finishing" and is_cancelled(row) and not row.hook_tries


def begin_notifying(row: Row, now: float) -> Row | None:
    if row.state != "finishing" or row.until > now:
        return None
    if row.hook_tries > len(_HOOK_WAITS):
        return _give_up(row, now, "it never returned")
    return row.but(hook_tries=row.hook_tries + 1, until=now + HOOK_SECONDS, remark="")


def notified(row: Row, now: float, attempt: int) -> Row | None:
    return settled(row, now) if _is_being_told(row, attempt) else None


def dropped(row: Row, now: float, attempt: int, remark: str) -> Row | None:
    """`on_finished` has found that the task is no longer wanted."""
    return skip(row, now, remark) if _is_being_told(row, attempt) else None


def not_notified(row: Row, now: float, attempt: int, wait: float | None, remark: str) -> Row | None:
    if not _is_being_told(row, attempt):
        return None
    if row.hook_tries > len(_HOOK_WAITS):
        return _give_up(row, now, remark)
    delay = _HOOK_WAITS[row.hook_tries - 1] if wait is None else wait
    return row.but(until=now + delay, remark=storable(remark))


def settled(row: Row, now: float, remark: str = "") -> Row:
    """Go on to what was planned: no hook is owed a word any more."""
    ending, row = row.ending or UNKNOWN, row.but(ending=None)
    remark = remark or _remark(ending)
    if ending["then"] == "retry":
        row = row.but(rested=now if ending.get("refused") else 0)  # so it goes to the back
        return next_attempt(row, "retry", now, ending["retry_at"], remark)
    return row.but(state=ending["then"], locked=False, refusals=0, remark=storable(remark))


def _give_up(row: Row, now: float, why: str) -> Row:
    """Nothing was delivered, so the task has failed, and keeps its ending for `tasks resume`."""
    ending, remark = row.ending or UNKNOWN, storable(f"on_finished was given up: {why}")
    if ending["then"] == "retry":
        return settled(row, now, remark)
    return row.but(state="failed", locked=False, ending=ending, remark=remark)


def _remark(ending: Ending) -> str:
    if ending["then"] in ("finished", "skipped"):
        return CANCELLED if ending.get("cancelled") else ""
    code = "" if ending["exit_code"] is None else f", with exit code {ending['exit_code']}"
    said = f"the agent's outcome: {ending['outcome']}{code}"
    return f"{said}: {reason}" if (reason := ending.get("reason")) else said


def _finishing(row: Row, now: float, pairs: str) -> Row:
    row = off_offer(row).but(state="finishing", pairs=pairs, since=now, until=now, holder="")
    return row.but(vetoes=0, passed_over=0, hook_tries=0, unheard=0, remark="")


def _is_being_told(row: Row, attempt: int) -> bool:
    return (row.state, row.attempt) == ("finishing", attempt) and row.hook_tries > 0
