"""`tasks why`: why a key is not running, when it will, and the command that changes that."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice

from ..._base.clock import now
from ..._display.terminal import console
from ..._display.text import printable
from ..._ledger import facts, history, queue
from ..._ledger.store import Store
from ..._rounds import presence
from ..._rules import admission, endings, transitions
from ..._rules.admission import Facts, Obstacle
from ..._rules.automations import Sighting
from ..._rules.problems import stranding, tasks_command
from ..._rules.row import LIVE, QUEUED, Row
from . import output
from .health import Health, survey
from .output import MOST_ROWS, Entry, when
from .selection import Filter, open_ledger, released_state, state_of


@dataclass
class Reason:
    text: str
    runs_at: float | None = None
    action: str | None = None  # of the `tasks` command that changes it
    offer: str = ""  # the words before that command
    obstacle: str | None = None  # its kind in the rule book


def why(wanted: Filter, format: str) -> None:
    """With no key, it explains every task that has not ended."""
    unended = [replace(wanted, state=state) for state in (*LIVE, QUEUED)]
    filters = [wanted] if wanted.keys or wanted.state else unended
    with open_ledger(read_only=True) as store:
        scopes = [health for health in survey(store, wanted) if health.scope.id]
        answers = []
        for health in scopes:
            tasks = (row for one in filters for row in one.tasks(store, health.scope))
            for row in islice(tasks, None if format == "json" else MOST_ROWS):
                answers.append((health, _answer(health, row.key, row, of_row(store, health, row))))
        for key in (key for key in wanted.keys if not wanted.way_to(store, key)):
            in_use = (health for health in scopes if health.in_use)
            answers += ((one, _answer(one, key, None, _of_unseen(store, one))) for one in in_use)
    if format == "json":
        return output.print_json(answer for _, answer in answers)
    out, last = console(), None
    for health, answer in answers:
        if health is not last:
            out.print("\n" * bool(last) + output.describe(health.scope), style="bold")
        last, title = health, answer["title"]
        title = f" ({title})" if title and title != answer["key"] else ""
        out.print(printable(f"{answer['key']}{title}: {answer['why']}"))
        if answer["command"]:
            out.print(printable(f"  {answer['command']}"), soft_wrap=True)
    if not answers:
        out.print(printable(f"No task matches in the ledger {store.where}."), soft_wrap=True)


def held_back(health: Health) -> Reason | None:
    """The pause or limit that holds back a whole scope, whose items then have no row."""
    found = admission.closed(now(), health.facts)
    if not found or found.kind == "breaker" or not health.in_use:
        return None
    reason = _explain(found, Row(health.scope.id, ""), health.facts, health)
    return replace(reason, obstacle=found.kind)


def _answer(health: Health, key: str, row: Row | None, reason: Reason) -> Entry:
    named = key if row else None
    command = tasks_command(reason.action, health.scope.handle, named) if reason.action else ()
    if reason.obstacle == "paused" and (pause := health.facts.pause):
        command = ("tasks", "resume", *(("--scope", health.scope.handle) if pause.scope else ()))
    return {
        **output.scope_entry(health.scope),
        "key": key,
        "state": released_state(row) if row else None,
        "why": f"{reason.text} {reason.offer}".rstrip(),
        "obstacle": reason.obstacle,
        "runs_at": output.utc(reason.runs_at) if reason.runs_at else None,
        "command": output.command(command) if command else None,
        "exact_state": state_of(row) if row else None,
        "title": row.title if row else None,
    }


def of_row(store: Store, health: Health, row: Row) -> Reason:
    """The row must have its true lease."""
    claim = history.of_row(store, row) if row.state == "started" else None
    if claim and presence.is_at_work(claim):
        text = f"Its agent has been at work since {when(row.since)}."
        return Reason(text, None, "output", "To see what it does:", "started")
    every, copies = health.automations, queue.copies(store, row.scope, row.key)
    is_kept = transitions.is_owed(row) or bool(copies)
    kept = row if transitions.is_owed(row) or not copies else min(copies, key=every.strands)
    heirs = every.heirs(kept.scope, kept.feed)
    is_another = heirs and heirs[:1] != health.known[:1]
    own = facts.of_automation(store, every, heirs[0]) if is_another else health.facts
    machine = max(health.sightings, key=lambda one: one.seen, default=Sighting()).machine
    around = facts.around(store, every, row, own, machine)
    around.holders = [one for one in around.holders if not _has_gone(store, one)]
    is_left = is_kept or not health.in_use  # or the source may give it to another automation
    around.stranded = is_left and bool(health.known) and every.strands(kept)
    needs = "" if is_kept else ", if the source still offers it"
    last = f" Its last attempt did not go through ({row.remark})." if row.remark else ""
    free = Reason(f"Nothing holds it back. It runs when a host has a free worker{needs}.{last}")
    reason = _held(health, row, around, is_kept=is_kept) or free
    if row.state == "started" and not transitions.is_running(row, now()):
        reason.text = f"Its agent is no longer at work, and its end was not heard of. {reason.text}"
    return reason


def _has_gone(store: Store, holder: Row) -> bool:
    """Of a holder that stands for an agent, and is no stored row."""
    claims = () if holder.revision else history.agents_of(store, holder)
    leases = [presence.lease_of(one) for one in claims if one.ended is None]
    return bool(leases) and max(leases) <= now()


def _explain(found: Obstacle, row: Row, facts: Facts, health: Health) -> Reason:
    remark, until = f" ({output.note(row)})" if output.note(row) else "", found.until
    then = when(until) if until else ""
    match found.kind:
        case "finishing" if endings.awaits_its_agent(row):
            text = "It was cancelled. on_finished hears so when its agent has ended"
            return Reason(f"{text}, or else at the first poll after {then}.")
        case "finishing":
            return Reason(
                f"Its agent has ended, and on_finished has yet to succeed{remark}. That hook is "
                f"tried again after {then}."
            )
        case "undelivered":
            text = f"Its agent has ended, but its work was not delivered{remark}."
            return Reason(text, None, "resume", "This gives the hook new tries, with no agent:")
        case "started" if transitions.is_running(row, now()):
            after = "nothing with its lock runs before" if row.lock else "it runs again after"
            text = f"It started {when(row.since)}, and no end has been heard of."
            return Reason(f"{text} If its host has died, {after} {then}.", until)
        case "started":
            return Reason("Its host has died under it too often, so it will rest as failed.")
        case "vetoed" | "retry":
            cause = "on_started put it off" if row.state == "vetoed" else "Its last attempt failed"
            return Reason(
                f"{cause}{remark}. It runs again {then}.", until, "resume", "Or now with:"
            )
        case "stranded":
            return Reason(stranding(health.automations, row), None, "skip", "Or drop it with:")
        case "paused" if facts.pause:
            what = "This automation" if facts.pause.scope else "Everything"
            text = f"{what} is paused {output.until(facts.pause)}."
            return Reason(text, until, "resume", "To go on now:")
        case "breaker":
            text = f"The breaker holds tasks back until {then or 'one succeeds'}"
            return Reason(f"{text}, since {facts.breaker}.", until, "resume", "To go on now:")
        case "lock" if found.other and found.other.key == row.key:
            end = found.other.lease_until
            text = f"Its last agent may still be working, and holds its lock {row.lock}."
            return Reason(f"{text} It runs when that has ended, or else {when(end)}.", end)
        case "lock" if found.other:
            state = {"vetoed": "put off", "retry": "to be retried"}.get(found.other.state)
            state = "cancelled" if endings.is_cancelled(found.other) else state or found.other.state
            return Reason(
                f"{found.other.key}, which is {state}, holds its lock "
                f"{row.lock}. It runs after that task's final attempt."
            )
        case "turn" if found.other:
            return Reason(
                "Its host died, and such tasks run again one at a time. It is the turn of "
                f"{found.other.key}."
            )
        case "daily_cost":
            more = f" The next may start {then}." if until else ""
            text = f"Agents have reported the daily cost of {output.dollars(facts.cost_limit or 0)}"
            return Reason(f"{text}.{more} Raise task_daily_cost for more.", until)
        case "daily_limit":
            more = f"The next may start {then}." if until else "Tasks on offer hold the rest of it."
            text = f"The daily limit of {facts.limit} is used up. {more}"
            return Reason(f"{text} Raise task_daily_limit for more.", until)
        case "cancelled":
            remark = ""
    was = "was " * (found.kind in ("skipped", "cancelled"))
    said = f"It {was}{found.kind} {when(row.since)}{remark}"
    if until:
        text = f"{said}. It is due again {then} if the source still offers it."
        return Reason(text, until, "retry", "Or now with:")
    needs = "" if row.pairs else " if the source still offers it"
    text = f"{said}, and does not run again by itself."
    return Reason(text, None, "retry", f"This runs it{needs}:")


def _of_unseen(store: Store, health: Health) -> Reason:
    if held := _held(health, Row(health.scope.id, ""), health.facts, is_kept=False):
        return replace(held, text=f"No round has offered it. {held.text}")
    holders = facts.every_holder(store, health.automations, health.scope.id)
    named = ", ".join(f"{one.lock} by {one.key}" for one in holders[:5])
    more = f" and {len(holders) - 5:,} more" if holders[5:] else ""
    locks = f", or it waits for a lock that is held: {named}{more}" if holders else ""
    return Reason(
        f"No round has offered it. The source does not give it, or gives it behind a full batch"
        f"{locks}. `curupira-sdk try` shows what the source gives now."
    )


def _held(health: Health, row: Row, around: Facts, *, is_kept: bool) -> Reason | None:
    if found := admission.obstacle(row, now(), around):
        return replace(_explain(found, row, around, health), obstacle=found.kind)
    for wait in () if is_kept else health.waits:
        text = f"The source is left alone until {when(wait.until)}: {wait.reason.rstrip('.')}."
        return Reason(text, wait.until, "resume", "To ask now:")
    for problem in health.problems:  # no rule is in its way, but no host gets to it
        is_of_a_wait = problem.kind == "source" and health.waits
        if problem.kind in ("host_stopped", "nothing_starts", "source") and not is_of_a_wait:
            return Reason(problem.text)
    return None
