"""`tasks why`: why a key is not running, when it will, and the command that changes that."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice
from typing import TypedDict

from ..._base.clock import now
from ..._display.terminal import console
from ..._display.text import printable
from ..._ledger import facts, queue
from ..._ledger.store import Store
from ..._rules import admission, endings, transitions
from ..._rules.admission import Facts, Obstacle
from ..._rules.problems import stranding, tasks_command
from ..._rules.row import ENDED, Row
from . import output
from .health import Health, survey
from .output import MOST_ROWS, ScopeEntry, when
from .selection import Filter, open_ledger, state_of


class Answer(TypedDict):
    key: str
    state: str | None
    why: str
    obstacle: str | None
    runs_at: str | None
    command: str | None


class ScopedAnswer(ScopeEntry, Answer):
    pass


@dataclass
class _Reason:
    text: str
    runs_at: float | None = None
    action: str | None = None  # of the `tasks` command that changes it
    obstacle: str | None = None  # its kind in the rule book


def why(wanted: Filter, format: str) -> None:
    """With no key, it explains every task that has not ended."""
    with open_ledger(read_only=True) as store:
        scopes = [health for health in survey(store, wanted) if health.scope.id]
        answers = []
        for health in scopes:
            tasks = wanted.tasks(store, health.scope)
            if not (wanted.keys or wanted.state):
                tasks = (row for row in tasks if row.state not in ENDED)
            for row in islice(tasks, None if format == "json" else MOST_ROWS):
                answers.append((health, answer_for(store, health, row)))
        found = [answer["key"] for _, answer in answers]
        for key in wanted.keys:
            if not any(replace(wanted, keys=[key]).finds(one) for one in found):
                in_use = [health for health in scopes if health.in_use]
                answers += [_answer(one, key, None, _of_unseen(store, one)) for one in in_use]
    if format == "json":
        return output.print_json(answer for _, answer in answers)
    out, last = console(), None
    for health, answer in answers:
        if health is not last:
            out.print("\n" * bool(last) + output.describe(health.scope), style="bold")
        last = health
        out.print(printable(f"{answer['key']}: {answer['why']}"))
        if answer["command"]:
            out.print(printable(f"  {answer['command']}"), soft_wrap=True)
    if not answers:
        out.print(printable(f"No task matches in the ledger {store.where}."), soft_wrap=True)


def answer_for(store: Store, health: Health, row: Row) -> ScopedAnswer:
    return _answer(health, row.key, state_of(row), _of_row(store, health, row))[1]


def used_up(health: Health) -> str | None:
    """The daily limit or cost that holds back a whole scope, whose items then have no row."""
    found = admission.closed(now(), health.facts)
    if not found or found.kind == "breaker":
        return None
    return _explain(found, Row(health.scope.id, ""), health.facts, health).text


def _answer(
    health: Health, key: str, state: str | None, reason: _Reason
) -> tuple[Health, ScopedAnswer]:
    named = key if state else None
    return health, {
        **output.scope_entry(health.scope),
        "key": key,
        "state": state,
        "why": reason.text,
        "obstacle": reason.obstacle,
        "runs_at": output.utc(reason.runs_at) if reason.runs_at else None,
        "command": reason.action
        and output.command(tasks_command(reason.action, health.scope.id, named)),
    }


def _of_row(store: Store, health: Health, row: Row) -> _Reason:
    every, copies = health.automations, queue.copies(store, row.scope, row.key)
    is_kept = transitions.is_owed(row) or bool(copies)
    kept = row if transitions.is_owed(row) or not copies else min(copies, key=every.strands)
    heirs = every.heirs(kept.scope, kept.feed)
    is_another = heirs and heirs[:1] != health.known[:1]
    own = facts.of_automation(store, every, heirs[0]) if is_another else health.facts
    machine = health.sightings[0].machine if health.sightings else ""
    around = facts.around(store, every, row, own, machine)
    is_left = is_kept or not health.in_use  # or the source may give it to another automation
    around.stranded = is_left and bool(health.known) and every.strands(kept)
    if held := _held(health, row, around, is_kept=is_kept):
        return held
    needs = "" if is_kept else ", if the source still offers it"
    last = f" Its last attempt did not go through ({row.remark})." if row.remark else ""
    return _Reason(f"Nothing holds it back. It runs when a host has a free worker{needs}.{last}")


def _explain(found: Obstacle, row: Row, facts: Facts, health: Health) -> _Reason:
    remark, until = f" ({output.note(row)})" if output.note(row) else "", found.until
    then = when(until) if until else ""
    match found.kind:
        case "finishing" if endings.awaits_its_agent(row):
            text = "It was cancelled. on_finished hears so when its agent has ended"
            return _Reason(f"{text}, or else in the first round after {then}.")
        case "finishing":
            return _Reason(
                f"Its agent has ended, and on_finished has yet to succeed{remark}. That hook is "
                f"tried again after {then}."
            )
        case "undelivered":
            text = f"Its agent has ended, but its work was not delivered{remark}."
            return _Reason(f"{text} This gives the hook new tries, with no agent:", None, "resume")
        case "started" if row.lock or not transitions.is_running(row, now()):
            text = (
                f"It started {when(row.since)}, and no end has been heard of. Its lease ends "
                f"{then}, and if its host has died, nothing with its lock runs before that."
                if transitions.is_running(row, now())
                else "Its host has died under it too often, so the next round rests it as failed."
            )
            return _Reason(text, until if row.lock else None)
        case "started":
            text = (
                f"It started {when(row.since)}, and no end has been heard of. If its host has "
                f"died, it runs again when its lease ends, {then}, or now with:"
            )
            return _Reason(text, until, "retry")
        case "vetoed" | "retry":
            cause = "on_started vetoed it" if row.state == "vetoed" else "Its last attempt failed"
            return _Reason(f"{cause}{remark}. It runs again {then}, or now with:", until, "resume")
        case "stranded":
            return _Reason(f"{stranding(health.automations, row)} Or drop it with:", action="skip")
        case "breaker":
            text = f"The breaker holds tasks back until {then or 'one succeeds'}"
            return _Reason(f"{text}, since {facts.breaker}. To go on now:", until, "resume")
        case "lock" if found.other and found.other.key == row.key:
            end = found.other.lease_until
            text = f"Its last agent may still be working, and holds its lock {row.lock}."
            return _Reason(f"{text} It runs when that has ended, or else {when(end)}.", end)
        case "lock" if found.other:
            return _Reason(
                f"{found.other.key}, which is {found.other.state}, holds its lock {row.lock}. It "
                "runs after that task's final attempt."
            )
        case "turn" if found.other:
            return _Reason(
                "Its host died, and such tasks run again one at a time. It is the turn of "
                f"{found.other.key}."
            )
        case "daily_cost":
            more = f" The next may start {then}." if until else ""
            text = f"Agents have reported the daily cost of ${facts.cost_limit:g}.{more}"
            return _Reason(f"{text} Raise task_daily_cost for more.", until)
        case "daily_limit":
            more = f"The next may start {then}." if until else "Tasks on offer hold the rest of it."
            text = f"The daily limit of {facts.limit} is used up. {more}"
            return _Reason(f"{text} Raise task_daily_limit for more.", until)
    was = "was " * (found.kind in ("skipped", "cancelled"))
    said = f"It {was}{found.kind} {when(row.since)}{remark}"
    if until:
        text = f"{said}. It is due again {then} if the source still offers it, or now with:"
        return _Reason(text, until, "retry")
    needs = "" if row.pairs else " if the source still offers it"
    return _Reason(f"{said}, and does not run again by itself. This runs it{needs}:", None, "retry")


def _of_unseen(store: Store, health: Health) -> _Reason:
    if held := _held(health, Row(health.scope.id, ""), health.facts, is_kept=False):
        return replace(held, text=f"No round has offered it. {held.text}")
    holders = facts.every_holder(store, health.automations, health.scope.id)
    named = ", ".join(f"{one.lock} by {one.key}" for one in holders[:5])
    more = f" and {len(holders) - 5:,} more" if holders[5:] else ""
    locks = f", or it waits for a lock that is held: {named}{more}" if holders else ""
    return _Reason(
        f"No round has offered it. The source does not give it, or gives it behind a full batch"
        f"{locks}. `curupira-sdk try` shows what the source gives now."
    )


def _held(health: Health, row: Row, around: Facts, *, is_kept: bool) -> _Reason | None:
    if found := admission.obstacle(row, now(), around):
        return replace(_explain(found, row, around, health), obstacle=found.kind)
    for wait in () if is_kept else health.waits:
        text = f"The source is left alone until {when(wait.until)}: {wait.reason.rstrip('.')}."
        return _Reason(f"{text} To ask now:", wait.until, "resume")
    for problem in health.problems:  # no rule is in its way, but no host gets to it
        is_of_a_wait = problem.kind == "source" and health.waits
        if problem.kind in ("host_stopped", "nothing_starts", "source") and not is_of_a_wait:
            return _Reason(problem.text)
    return None
