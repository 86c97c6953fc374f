"""`tasks why`: why a key is not running, when it will, and the command that changes that."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import islice
from typing import TypedDict

from ..._base.clock import now
from ..._ledger import queue, rows
from ..._ledger.store import Store
from ..._rules import transitions
from ..._rules.row import ENDED, Row
from ..display.terminal import console
from ..display.text import count, printable
from . import output
from .health import Health, survey
from .output import MOST_ROWS, ScopeEntry, when
from .selection import Filter, open_ledger, state_of


class Answer(TypedDict):
    key: str
    state: str | None
    why: str
    runs_at: str | None
    command: str | None


class ScopedAnswer(ScopeEntry, Answer):
    pass


@dataclass
class _Reason:
    text: str
    runs_at: float | None = None
    action: str | None = None  # of the `tasks` command that changes it


def why(wanted: Filter, format: str) -> None:
    """With no key, it explains every task that has not ended."""
    with open_ledger(read_only=True) as store:
        scopes = list(survey(store, wanted))
        answers = []
        for health in scopes:
            tasks = wanted.tasks(store, health.scope)
            if not (wanted.keys or wanted.state):
                tasks = (row for row in tasks if row.state not in ENDED)
            for row in islice(tasks, None if format == "json" else MOST_ROWS):
                answers.append(_answer(health, row.key, state_of(row), _of_row(store, health, row)))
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


def _answer(
    health: Health, key: str, state: str | None, reason: _Reason
) -> tuple[Health, ScopedAnswer]:
    named = key if state else None
    return health, {
        **output.scope_entry(health.scope),
        "key": key,
        "state": state,
        "why": reason.text,
        "runs_at": output.utc(reason.runs_at) if reason.runs_at else None,
        "command": reason.action and output.command(reason.action, health.scope.id, named),
    }


def _of_row(store: Store, health: Health, row: Row) -> _Reason:
    note = f" ({row.remark})" if row.remark else ""
    if row.state in ENDED:
        return _of_ended(health, row, note)
    if row.state == "finishing":
        return _Reason(
            f"Its agent has ended, and on_finished has yet to succeed{note}. That hook is tried "
            f"again after {when(row.until)}."
        )
    if row.state == "started" and row.until > now():
        return _Reason(
            f"It started {when(row.since)}, and no end has been noted. If its host has died, it "
            f"runs again when its lease ends, {when(row.until)}, or now with:",
            row.until,
            "retry",
        )
    if row.state in ("vetoed", "retry") and row.until > now():
        cause = "on_started vetoed it" if row.state == "vetoed" else "Its last attempt failed"
        text = f"{cause}{note}. It runs again {when(row.until)}, or now with:"
        return _Reason(text, row.until, "resume")
    if not health.in_use:
        return _Reason(
            "The automation that began it has been edited or removed. One that replaced it, or "
            "that has the same prompt, takes it over if it had started. Otherwise put the old "
            "settings back, or drop it with:",
            action="skip",
        )
    is_kept = transitions.is_owed(row) or queue.holds(store, row.scope, row.key)
    if held := _of_scope(health, needs_source=not is_kept):
        return held
    for holder in rows.lock_holders(store, row.scope, row.lock) if row.lock else ():
        if holder.key != row.key and transitions.holds_its_lock(holder, now()):
            return _Reason(
                f"{holder.key}, which is {holder.state}, holds its lock {row.lock}. It runs "
                "after that task's final attempt."
            )
    needs = "" if is_kept else ", if the source still offers it"
    last = f" Its last attempt did not go through{note}." if note else ""
    return _Reason(f"Nothing holds it back. It runs when a host has a free worker{needs}.{last}")


def _of_ended(health: Health, row: Row, note: str) -> _Reason:
    past = {"finished": "It finished", "failed": "It failed", "skipped": "It was skipped"}
    said = f"{past[row.state]} {when(row.since)}{note}"
    repeat_after = health.tables[0].repeat_after if health.tables else None
    if repeat_after and row.state != "skipped":
        due = row.since + repeat_after
        text = f"{said}. It is due again {when(due)} if the source still offers it, or now with:"
        return _Reason(text, due, "retry")
    needs = "" if row.pairs else " if the source still offers it"
    return _Reason(f"{said}, and does not run again by itself. This runs it{needs}:", None, "retry")


def _of_unseen(store: Store, health: Health) -> _Reason:
    if held := _of_scope(health, needs_source=True):
        return _Reason(f"No round has offered it. {held.text}", held.runs_at, held.action)
    holders = [r for r in rows.live(store, health.scope.id) if transitions.holds_its_lock(r, now())]
    locks = f", or it waits for one of the {count(len(holders), 'lock')} in use" if holders else ""
    return _Reason(
        f"No round has offered it. The source does not give it, or gives it behind a full batch"
        f"{locks}. `curupira-sdk try` shows what the source gives now."
    )


def _of_scope(health: Health, *, needs_source: bool) -> _Reason | None:
    for wait in health.waits:
        if wait.kind == "breaker":
            end = f"until {when(wait.until)}" if wait.until else "until one succeeds"
            text = f"The breaker holds tasks back {end}, since {wait.reason}. To go on now:"
            return _Reason(text, wait.until, "resume")
        if needs_source and wait.until:
            text = f"The source is left alone until {when(wait.until)}: {wait.reason}. To ask now:"
            return _Reason(text, wait.until, "resume")
    if (budget := health.budget) and budget.used >= budget.limit:
        more = f" The next may start {when(budget.next_start)}." if budget.next_start else ""
        text = (
            f"The daily limit of {budget.limit} is used up.{more} Raise task_daily_limit for more."
        )
        return _Reason(text, budget.next_start)
    if (failing := health.failing) and not health.waits:
        return _Reason(f"The last round failed, {when(failing.error_at)}: {failing.error}")
    return None
