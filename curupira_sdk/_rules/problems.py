"""What needs a person. `status` and the monitor's page, health, metrics and alerts show this list.

A false alarm is a fault, and so is a problem that nothing can clear: each ends by itself when its
cause does, or by its command. One is known by its kind, scope and key.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from .._base.clock import HOUR

if TYPE_CHECKING:
    from .automations import Automations, Known, Sighting
    from .breaker import Breaker
    from .row import Row

Kind = Literal[
    "host_stopped",
    "no_round",
    "source",
    "breaker",
    "nothing_starts",
    "undelivered",
    "unjudged",
    "stranded",
    "limit_cannot_hold",
]
_VETOES = 3
MOST_STRANDED = 1000  # that are counted


@dataclass(frozen=True)
class Problem:
    kind: Kind
    scope: str  # empty for a host's, whose key is its settings file
    key: str | None
    since: float
    text: str
    command: tuple[str, ...]  # the arguments of `curupira-sdk`; none if the mend is an edit


@dataclass
class Situation:
    """The facts of one scope. Each time is paired with what happened then."""

    scope: str
    automations: Automations
    handle: str = ""  # what its commands give `--scope`
    is_paused: bool = False  # so its hosts are not meant to run
    known: Sequence[Known] = ()  # its automations that are in use
    sightings: Sequence[Sighting] = ()  # each machine's latest of those
    stopped: Sequence[tuple[float, str]] = ()  # watching hosts that have gone, by settings file
    is_empty: bool = False  # the whole ledger is
    last_work: float = 0  # until when an agent of its hosts was, or may be, at work
    waits: Sequence[tuple[float, str]] = ()  # of the source, with the reason
    breaker: Breaker | None = None  # if it is open
    last_failure: str | None = None
    unstarted: Sequence[tuple[float, float]] = ()  # each host's first and last offer in vain
    vetoed: Sequence[Row] = ()  # whose on_started has raised
    last_start: float = 0
    undelivered: Sequence[Row] = ()
    unjudged: Sequence[Row] = ()
    stranded: Sequence[Row] = ()
    costless: float | None = None  # when the last success began, if it reported no cost


def problems(facts: Situation, now: float, max_age: float | None = None) -> list[Problem]:
    return [
        *_stopped(facts),
        *_no_round(facts, now, max_age),
        *_source(facts),
        *_breaker(facts),
        *_nothing_starts(facts),
        *_undelivered(facts),
        *_unjudged(facts),
        *_stranded(facts),
        *_limit_cannot_hold(facts),
    ]


def _stopped(facts: Situation) -> Iterator[Problem]:
    for since, file in () if facts.is_paused else facts.stopped:
        text = (
            f"The host that was watching {file} has stopped, so no task starts. Start it again. "
            "If it is meant to stay stopped, `curupira-sdk tasks pause` says so."
        )
        yield Problem("host_stopped", "", file, since, text, _launch(file))


def _no_round(facts: Situation, now: float, max_age: float | None) -> Iterator[Problem]:
    """A host whose workers are all busy does not poll."""
    if max_age is None or facts.stopped or facts.is_paused:
        return
    if facts.is_empty:
        text = "No host has polled with this ledger. Start one, or check CURUPIRA_SDK_STATE."
        yield Problem("no_round", "", None, now - max_age, text, _launch(""))
    rounds = [facts.automations.last_seen(one) for one in facts.known]
    if rounds and (since := max(min(rounds), facts.last_work)) < now - max_age:
        text = (
            "There has been no poll within --max-age, and no agent is at work: the host has "
            "stopped or hangs. Start it again, or say with `curupira-sdk tasks pause` that it is "
            "meant to be stopped."
        )
        yield Problem("no_round", facts.scope, None, since, text, _launch(_file(facts)))


def _source(facts: Situation) -> Iterator[Problem]:
    """An error with no wait may have stopped the host, so only a good poll ends that."""
    failing = (one for one in facts.sightings if one.failing_since)
    failed = min(failing, key=lambda one: one.failing_since, default=None)
    if facts.waits:
        since = min(min(facts.waits)[0], failed.failing_since if failed else float("inf"))
        text = f"The source is being left alone: {facts.waits[0][1]}"
        yield Problem("source", facts.scope, None, since, text, _resume(facts))
    elif failed and not facts.is_paused:
        text = (
            f"The last poll failed: {failed.error.rstrip('.')}. The next good one ends this. If "
            "the host has stopped, mend the cause and start it again."
        )
        command = _launch(failed.settings_file)
        yield Problem("source", facts.scope, None, failed.failing_since, text, command)


def _breaker(facts: Situation) -> Iterator[Problem]:
    if found := facts.breaker:
        last = f" The last reason: {facts.last_failure}" if facts.last_failure else ""
        text = f"Tasks are held back, and tried one at a time, since {found}.{last}"
        yield Problem("breaker", facts.scope, None, found.since, text, _resume(facts))


def _nothing_starts(facts: Situation) -> Iterator[Problem]:
    in_a_row = [x for x in facts.vetoed if x.vetoes >= _VETOES or x.since > facts.last_start]
    if sum(row.vetoes for row in in_a_row) >= _VETOES:
        last = max(in_a_row, key=lambda row: row.since)
        since = min(row.since for row in in_a_row)
        text = f"on_started keeps raising, last for {last.key}: {last.remark}"
    elif in_vain := [first for first, last in facts.unstarted if last - first >= HOUR]:
        since = min(in_vain)
        text = (
            "For over an hour a host has been offered tasks, and has started none. It may be "
            "unable to clone: see the `fail` lines in its output."
        )
    else:
        return
    yield Problem("nothing_starts", facts.scope, None, since, text, _resume(facts))


def _undelivered(facts: Situation) -> Iterator[Problem]:
    for row in facts.undelivered:
        text = f"The work of {row.key} has not been delivered, since {row.hook_error}"
        command = _resume(facts, row.key)
        yield Problem("undelivered", facts.scope, row.key, row.since, text, command)


def _unjudged(facts: Situation) -> Iterator[Problem]:
    for row in facts.unjudged:
        text = (
            f"{row.key} counts as finished, but its agent may have failed: {row.remark}. Look at "
            "its work, and run it again with `curupira-sdk tasks retry`, or accept it."
        )
        command = _resume(facts, row.key)
        yield Problem("unjudged", facts.scope, row.key, row.since, text, command)


def _stranded(facts: Situation) -> Iterator[Problem]:
    if found := facts.stranded:
        keys = ", ".join(row.key for row in found[:3])
        more = f" and {'at least ' * (len(found) >= MOST_STRANDED)}{len(found) - 3:,} more"
        text = (
            f"No automation will offer {keys}{more if found[3:] else ''}. "
            f"{stranding(facts.automations, found[0])} Or drop what is stranded."
        )
        command = (*tasks_command("skip", facts.handle or facts.scope), "--stranded", "--all")
        yield Problem("stranded", facts.scope, None, min(x.since for x in found), text, command)


def stranding(automations: Automations, row: Row) -> str:
    """Why no automation will offer a task, and the way back."""
    heirs = automations.heirs(row.scope, row.feed)
    if lacking := [name for heir in heirs for name in heir.lacks(row)]:
        return (
            f"The item that the ledger has kept lacks {lacking[0]}, which the prompt now reads, "
            f"so it would stop the host. Write `{lacking[0]} | default('')` in the prompt."
        )
    return (
        "The automation that began it has been edited or removed, and no other can take it over. "
        "Put the old settings back, with any prompt, until it has run."
    )


def _limit_cannot_hold(facts: Situation) -> Iterator[Problem]:
    capped = [one.prompt_since for one in facts.known if one.daily_cost is not None]
    if capped and facts.costless and facts.costless > min(capped):
        text = (
            "task_daily_cost cannot hold, since no cost was reported for the last agent. Replace "
            "that line with task_daily_limit, or use the launcher and an agent that reports one."
        )
        yield Problem("limit_cannot_hold", facts.scope, None, facts.costless, text, ())


def tasks_command(action: str, scope: str, key: str | None = None) -> tuple[str, ...]:
    keys = [] if key is None else ["--", key] if key.startswith("-") else [key]
    return ("tasks", action, "--scope", scope, *keys)


def _resume(facts: Situation, key: str | None = None) -> tuple[str, ...]:
    return tasks_command("resume", facts.handle or facts.scope, key)


def _file(facts: Situation) -> str:
    return next((one.settings_file for one in facts.sightings if one.settings_file), "")


def _launch(settings_file: str) -> tuple[str, ...]:
    return ("host", *(("--config", settings_file) if settings_file else ()), "run", "--watch")
