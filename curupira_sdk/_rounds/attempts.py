"""From the launcher's note to an ending, and from that to what a hook is given."""

from __future__ import annotations

from .._base.redaction import redact
from .._rules import endings
from .._triggers.context import Attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._agents.notes import Note
    from .._rules.row import Ending
    from .._triggers.task_pair import Stamped
    from .._triggers.trigger import Trigger

_LONGEST = 8000


def ending_of(note: Note, trigger: Trigger, task: Stamped, id: str) -> Ending:
    """It also keeps the agent's work, since the host is about to delete the worktree."""
    if note.summary or note.reason:
        _learn_secrets(trigger)
    ending: Ending = {
        "outcome": note.outcome,
        "exit_code": note.exit_code,
        "started": note.started,
        "branch": note.branch,
        "worktree": note.worktree,
        "summary": masked(note.summary),
        "reason": masked(note.reason),
        "cost": note.cost,
        "tokens": note.tokens,
        "log": note.log,
        "refused": note.refused,
    }
    if note.worktree:
        from .._agents import work

        kept = work.keep(note.worktree, id)
        ending |= {"commit": kept.commit, "changed": kept.changed, "checkout": kept.checkout}
    return endings.judged(ending, note.denied, must_change=task.terms.get("must_change", False))


def masked(text: str | None) -> str | None:
    return redact(text)[:_LONGEST] if text else None


def _learn_secrets(trigger: Trigger) -> None:
    """Reading a secret has it masked. Those that the environment holds can be read here."""
    trigger.settings.load({})
    for hook in trigger.hooks.values():
        hook.problems({}, {})


def for_hook(number: int, ending: Ending, *, is_keyed: bool) -> Attempt:
    """Before the agent, `ending` has no outcome."""
    from datetime import UTC, datetime
    from pathlib import Path

    def path(text: str | None) -> Path | None:
        return Path(text) if text else None

    outcome, started = ending.get("outcome"), ending.get("started")
    in_doubt = is_keyed and "then" not in ending and outcome in ("failed", "interrupted")
    return Attempt(
        number=ending.get("number", number),
        outcome=outcome,
        exit_code=ending.get("exit_code"),
        final=ending.get("then") != "retry" if outcome and not in_doubt else None,
        started=None if started is None else datetime.fromtimestamp(started, UTC),
        branch=ending.get("branch"),
        worktree=path(ending.get("worktree")),
        summary=ending.get("summary"),
        reason=endings.reason_of(ending),
        cost=ending.get("cost"),
        tokens=ending.get("tokens"),
        log=path(ending.get("log")),
        commit=ending.get("commit"),
        changed=ending.get("changed"),
        checkout=path(ending.get("checkout")),
    )
