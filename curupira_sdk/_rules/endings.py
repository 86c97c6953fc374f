"""What follows an agent's end: how it is judged, what comes next, and telling `on_finished`.

As in `transitions`, a function of a row returns the new row, or None to refuse.
"""

from __future__ import annotations

from .._base.attempt import OF_ITS_END
from .._base.clock import HOUR, MINUTE
from .transitions import MOST_DEATHS, doubled, next_attempt, off_offer, skip, storable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._base.attempt import AttemptRecord
    from .row import Row

HOOK_SECONDS = 5 * MINUTE  # after this, a process inside on_finished is taken for dead
_HOOK_WAITS = (0, 0, MINUTE, 10 * MINUTE, HOUR)  # before each further try of on_finished
_DEAR_REFUSALS = 3  # that a task is forgiven: it may be the task that is too large
CANCELLED = "cancelled by an operator"
DIED = f"its host died under it {MOST_DEATHS} times in a row, or it ran for too long"


def fault(record: AttemptRecord, denied: str | None, *, must_change: bool) -> str | None:
    """An agent that could not write still exits with 0. `denied` says what to do about that."""
    if record.changed is not False or record.outcome not in ("succeeded", "failed"):
        return None
    if must_change and record.outcome == "succeeded" and not denied:
        return "the agent changed no file, and task_must_change is set"
    return denied


def reason_of(record: AttemptRecord) -> str | None:
    """Why the attempt did not succeed."""
    if record.outcome in ("succeeded", "unknown"):
        return record.reason if record.outcome == "unknown" else None
    if record.reason or record.outcome == "interrupted":
        return record.reason or "the agent was interrupted"
    if (code := record.exit_code) is None:
        return "the agent could not be started, or was killed"
    return f"the agent exited with {code}" if code >= 0 else f"signal {-code} ended the agent"


def ended(claim: AttemptRecord, end: AttemptRecord, row: Row) -> AttemptRecord:
    """The record of a claim, once its agent's end is known."""
    record = claim.but(**{name: getattr(end, name) for name in OF_ITS_END})
    if claim.outcome == "cancelled" or is_cancelled(row):
        return cancelled(record)
    if record.outcome == "refused" and record.tokens == 0:
        return record.but(budget="")
    is_at_fault = record.outcome == "refused" and row.refusals >= _DEAR_REFUSALS
    return record.but(outcome="failed") if is_at_fault else record


def cancelled(record: AttemptRecord) -> AttemptRecord:
    return record.but(outcome="cancelled", reason=CANCELLED)


def finish(
    row: Row, now: float, record: AttemptRecord, pairs: str, retries: int, *, trial: bool
) -> Row | None:
    """The agent has ended, and `on_finished` is still to be told. `retries` is how many the
    automation allows, and a `trial` is the one task that an open breaker let through."""
    its = {"attempt": record.number, "claim": record.serial, "pairs": pairs}
    if awaits_its_agent(row):
        return row.but(hook_at=now, **its)
    counts = row.attempt - row.passed_over <= record.number <= row.attempt
    if row.revision and not (counts and row.state in ("offered", "started", "vetoed")):
        return None  # it has ended already, or a later attempt is wanted and must still run
    return _planned(_finishing(row, now).but(**its), now, record, retries, trial)


def reject(row: Row, now: float, record: AttemptRecord, retries: int, *, trial: bool) -> Row | None:
    """`on_finished` has found the work wanting, and is about to hear of that failure."""
    if not _is_being_told(row, record.number):
        return None
    row = row.but(unjudged=False)
    return _planned(row, now, record, retries, trial).but(hook_tries=1, hook_at=now + HOOK_SECONDS)


def _planned(row: Row, now: float, record: AttemptRecord, retries: int, trial: bool) -> Row:
    """The row with what is to follow the hook."""
    if record.outcome in ("succeeded", "unknown"):
        why = storable(record.reason or "")  # a host that was found says why it does not know
        return row.but(next_state="finished", unjudged=bool(why), remark=why)
    code = "" if record.exit_code is None else f", with exit code {record.exit_code}"
    is_said = record.reason == f"the agent exited with {record.exit_code}"
    why = "" if is_said else f": {record.reason}"
    remark = storable(f"the agent's outcome: {record.outcome}{code}{why}")
    row = row.but(next_state="retry", wait_until=now, remark=remark)
    if record.outcome == "refused":  # it goes to the back
        return row.but(refusals=row.refusals + (record.tokens != 0), rested=now)
    if record.outcome == "interrupted":
        return row
    if trial and not row.spared and row.refusals < _DEAR_REFUSALS:
        return row.but(spared=True)
    if row.retries < retries:
        return row.but(retries=row.retries + 1, wait_until=now + doubled(row.retries))
    return row.but(next_state="failed")


def cancel(row: Row, now: float, claim: int, pairs: str, working_until: float) -> Row:
    """Of a task for which an agent has started. The hook hears of it once that agent has ended,
    or else at `working_until`."""
    row = _finishing(row, now).but(claim=claim, pairs=pairs, remark=CANCELLED)
    return row.but(next_state="cancelled", hook_at=max(now, working_until))


def is_cancelled(row: Row) -> bool:
    return "cancelled" in (row.state, row.next_state)


def awaits_its_agent(row: Row) -> bool:
    return row.state == "finishing" and is_cancelled(row) and not row.hook_tries


def begin_notifying(row: Row, now: float) -> Row | None:
    if row.state != "finishing" or row.hook_at > now:
        return None
    if row.hook_tries > len(_HOOK_WAITS):
        return _give_up(row, now, "it never returned")
    return row.but(hook_tries=row.hook_tries + 1, hook_at=now + HOOK_SECONDS, hook_error="")


def notified(row: Row, now: float, attempt: int) -> Row | None:
    return _settled(row, now, row.remark) if _is_being_told(row, attempt) else None


def dropped(row: Row, now: float, attempt: int, remark: str) -> Row | None:
    """`on_finished` has found that the task is no longer wanted."""
    if is_cancelled(row):
        return notified(row, now, attempt)
    return skip(row, now, remark) if _is_being_told(row, attempt) else None


def not_notified(row: Row, now: float, attempt: int, wait: float | None, error: str) -> Row | None:
    if not _is_being_told(row, attempt):
        return None
    if row.hook_tries > len(_HOOK_WAITS):
        return _give_up(row, now, error)
    delay = _HOOK_WAITS[row.hook_tries - 1] if wait is None else wait
    return row.but(hook_at=now + delay, hook_error=storable(error))


def _settled(row: Row, now: float, remark: str) -> Row:
    """Go on to what was planned: no hook is owed a word any more."""
    if row.next_state == "retry":
        return next_attempt(row, "retry", now, remark)
    return row.but(state=row.next_state, next_state=None, locked=False, refusals=0)


def _give_up(row: Row, now: float, why: str) -> Row:
    error = storable(f"on_finished was given up: {why}")
    if row.next_state == "retry":
        return _settled(row, now, error)
    return row.but(state="undelivered", locked=False, hook_error=error)


def _finishing(row: Row, now: float) -> Row:
    row = off_offer(row).but(state="finishing", since=now, remark="", rested=0, urgent=False)
    return row.but(vetoes=0, passed_over=0, unheard=0, hook_at=now, hook_tries=0, hook_error="")


def _is_being_told(row: Row, attempt: int) -> bool:
    return (row.state, row.attempt) == ("finishing", attempt) and row.hook_tries > 0
