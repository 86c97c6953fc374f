"""From a note to an attempt's record, and from that to what a hook is given."""

from __future__ import annotations

from .._base.attempt import OF_ITS_END
from .._base.redaction import redact
from .._rules import endings
from .._triggers.context import Attempt
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._agents.notes import Note
    from .._base.attempt import AttemptRecord
    from .._rules.row import Row
    from .._triggers.task_pair import Stamped
    from .._triggers.trigger import Trigger

_LONGEST = 8000
_PATHS = ("worktree", "log", "checkout")


def judged(note: Note, trigger: Trigger, task: Stamped, id: str) -> Note:
    """It also keeps the agent's work, since the host is about to delete the worktree."""
    if note.is_judged:
        return note
    from .._agents import secrets

    known = secrets.known(trigger)
    note = note.but(is_judged=True, outcome="refused" if note.refused else note.outcome)
    if note.started and note.ended:
        note = note.but(seconds=max(note.ended - note.started, 0))
    flaw = None
    if note.worktree:
        from .._agents import work

        kept = work.keep(note.worktree, id, trigger)
        flaw = kept.flaw
        if kept.remark:
            log(f"{trigger.name} {task.key}".rstrip() + f": {known.mask(kept.remark)}.")
        note = note.but(**{x: getattr(kept, x) for x in ("commit", "base", "changed", "checkout")})
    if fault := endings.fault(note, note.denied, must_change=task.terms.get("must_change", False)):
        note = note.but(outcome="failed", reason=flaw or fault)
    elif flaw and note.outcome in ("succeeded", "unknown"):
        note = note.but(outcome="failed", reason=flaw)
    elif flaw:
        note = note.but(reason=f"{endings.reason_of(note)}; {flaw}")
    said = {"summary": note.summary, "reason": endings.reason_of(note)}
    return note.but(
        **{k: known.mask(text)[:_LONGEST] if text else None for k, text in said.items()}
    )


def masked(text: str | None) -> str | None:
    return redact(text)[:_LONGEST] if text else None


def is_final(record: AttemptRecord, row: Row | None) -> bool | None:
    """With no `row`, the ledger has no say in what follows."""
    if row:
        return row.next_state != "retry"
    return True if record.outcome in ("succeeded", "unknown", "cancelled") else None


def for_hook(record: AttemptRecord, final: bool | None) -> Attempt:
    """A hook knows four outcomes, and takes any but a failure's for a reason to deliver."""
    from datetime import UTC, datetime
    from pathlib import Path

    attempt = Attempt(number=record.number, final=final)
    for name in vars(attempt).keys() & OF_ITS_END:
        value = getattr(record, name)
        setattr(attempt, name, Path(value) if value and name in _PATHS else value)
    if record.outcome in ("refused", "cancelled"):
        attempt.outcome = "failed"
    attempt.started = datetime.fromtimestamp(record.started, UTC) if record.started else None
    return attempt
