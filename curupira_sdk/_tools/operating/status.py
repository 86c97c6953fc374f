"""`status`: what needs a person, and how each scope is doing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypedDict

from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from ..._base.clock import now
from ..._display.terminal import console
from ..._display.text import count, printable
from ..._ledger import queue, rows
from ..._ledger.scopes import Scope
from ..._ledger.store import Store
from ..._rules import admission
from ..._rules.problems import Problem
from ..._rules.row import QUEUED, STATES
from . import output
from .health import Health, problems_in, survey
from .output import ScopeEntry
from .selection import BROADER, Filter, open_ledger, state_of

_MOST_OF_A_KIND = 5  # in one scope, in a terminal


class ErrorEntry(TypedDict):
    message: str
    at: str


class WaitEntry(TypedDict):
    kind: str
    reason: str
    until: str | None


class CursorEntry(TypedDict):
    settings: dict[str, Any]
    value: Any


class LimitEntry(TypedDict):
    limit: int
    used: int


class CostEntry(TypedDict):
    limit: float
    used: float
    uncounted: int  # attempts that reported no cost


class ProblemEntry(TypedDict):
    kind: str
    key: str | None
    since: str
    text: str
    command: str | None


class StatusEntry(ScopeEntry):
    healthy: bool
    problems: list[ProblemEntry]
    in_use: bool
    last_good_round: str | None
    last_error: ErrorEntry | None
    waits: list[WaitEntry]
    counts: dict[str, int]
    cursors: list[CursorEntry]
    daily_limit: LimitEntry | None
    daily_cost: CostEntry | None


def status(wanted: Filter, format: str, max_age: float | None = None) -> bool:
    """Whether there is no problem."""
    with open_ledger(read_only=True) as store:
        found = [(one, _entry(store, wanted, one)) for one in survey(store, wanted, max_age)]
    if wanted.keys or wanted.state:
        found = [(health, entry) for health, entry in found if entry["counts"]]
    problems = problems_in(health for health, _ in found)
    if format == "json":
        output.print_json(entry for _, entry in found)
        return not problems
    out, scopes = console(), [pair for pair in found if pair[0].scope.id]
    if problems:
        _print_problems(out, problems, {health.scope.id: health.scope for health, _ in scopes})
    for number, (health, entry) in enumerate(sorted(scopes, key=lambda pair: not pair[0].in_use)):
        out.print("\n" * bool(number or problems) + output.describe(health.scope), style="bold")
        grid = Grid.grid(padding=(0, 2))
        grid.add_column(min_width=17)
        grid.add_column(overflow="fold")
        for name, text in _lines(health, entry):
            grid.add_row(f"  {name}", Text(printable(text, 600)))
        out.print(grid)
    if not found:
        out.print(printable(f"Nothing matches in the ledger {store.where}."), soft_wrap=True)
    return not problems


def _print_problems(out: Console, problems: list[Problem], scopes: dict[str, Scope]) -> None:
    out.print(count(len(problems), "problem"), style="bold red")
    shown: Counter[tuple[str, str]] = Counter()
    for problem in problems:
        shown[problem.kind, problem.scope] += 1
        if shown[problem.kind, problem.scope] <= _MOST_OF_A_KIND:
            scope = scopes.get(problem.scope)
            where = output.name_of(scope) if scope else "host"
            out.print(printable(f"\n{where}, since {output.when(problem.since)}"), style="bold")
            out.print(Padding(Text(printable(problem.text, 1000)), (0, 0, 0, 2), expand=False))
            if problem.command:
                out.print(printable(f"  {output.command(problem.command)}"), soft_wrap=True)
    if hidden := sum(max(many - _MOST_OF_A_KIND, 0) for many in shown.values()):
        out.print(f"\n{hidden:,} more are like those. Leave out the key to mend a whole scope.")


def _entry(store: Store, wanted: Filter, health: Health) -> StatusEntry:
    scope, limit = health.scope, health.facts.limit
    if wanted.keys or wanted.state:
        counts = Counter(state_of(row) for row in wanted.tasks(store, scope))
    else:
        counts = Counter(rows.count_states(store, scope.id))
        counts[QUEUED] = queue.count_waiting(store, scope.id)
    for state, broader in BROADER.items():
        counts[broader] += counts.pop(state, 0)
    feeds = {known.feed: known.written for known in health.known}
    saved = [(written, store.get(queue.Feed, feed)) for feed, written in feeds.items()]
    return {
        **output.scope_entry(scope),
        "healthy": not health.problems,
        "problems": [*map(_problem_entry, health.problems)],
        "in_use": health.in_use,
        "last_good_round": output.utc(health.good) if health.good else None,
        "last_error": (
            {"message": erred.error, "at": output.utc(erred.error_at)}
            if (erred := health.erred)
            else None
        ),
        "waits": [
            {"kind": kind, "reason": reason, "until": output.utc(until) if until else None}
            for kind, reason, until in _waits(health)
        ],
        "counts": {state: counts[state] for state in (QUEUED, *STATES) if counts[state]},
        "cursors": [
            {"settings": s, "value": x.cursor} for s, x in saved if x and x.cursor is not None
        ],
        "daily_limit": None
        if limit is None
        else {"limit": limit, "used": len(health.facts.starts)},
        "daily_cost": _cost_entry(health.facts),
    }


def _problem_entry(problem: Problem) -> ProblemEntry:
    return {
        "kind": problem.kind,
        "key": problem.key,
        "since": output.utc(problem.since),
        "text": problem.text,
        "command": output.command(problem.command) if problem.command else None,
    }


def _cost_entry(facts: admission.Facts) -> CostEntry | None:
    if facts.cost_limit is None:
        return None
    used = round(sum(cost for _, cost in facts.costs), 6)
    return {"limit": facts.cost_limit, "used": used, "uncounted": facts.uncounted}


def _waits(health: Health) -> Iterator[tuple[str, str, float | None]]:
    for one in health.waits:
        yield "source", one.reason, one.until
    if found := health.facts.breaker:
        yield "breaker", str(found), found.until if found.waits(now()) else None


def _lines(health: Health, entry: StatusEntry) -> Iterator[tuple[str, str]]:
    if not health.in_use:
        yield "state", "no longer polled: its automation was edited or removed"
    elif entry["waits"]:
        yield "state", "waiting"
    elif any(one.failing_since for one in health.sightings):
        yield "state", "its last round failed"
    else:
        yield "state", "it has a problem" if health.problems else "healthy"
    if health.is_keyed:
        yield "last good round", output.when(health.good) if health.good else "none is known"
    if erred := health.erred:
        yield "last error", f"{output.when(erred.error_at)}: {erred.error}"
    for kind, reason, until in _waits(health):
        end = f"until {output.when(until)}" if until else "one task is let through"
        yield "source waits" if kind == "source" else "breaker open", f"{end}: {reason}"
    if health.is_keyed:
        yield "tasks", ", ".join(f"{n:,} {state}" for state, n in entry["counts"].items()) or "none"
    for cursor in entry["cursors"]:
        whose = f" for {output.as_json(cursor['settings'])}" if entry["cursors"][1:] else ""
        yield "cursor", output.as_json(cursor["value"]) + whose
    found = admission.closed(now(), health.facts)
    more = (
        {found.kind: f"; the next may start {output.when(found.until)}"}
        if found and found.until
        else {}
    )
    if limit := entry["daily_limit"]:
        yield (
            "daily limit",
            f"{limit['used']} of {limit['limit']} used{more.get('daily_limit', '')}",
        )
    if cost := entry["daily_cost"]:
        used = f"{output.dollars(cost['used'])} of {output.dollars(cost['limit'])} used"
        if cost["uncounted"]:
            used += f", and {count(cost['uncounted'], 'attempt')} uncounted"
        yield "daily cost", used + more.get("daily_cost", "")
