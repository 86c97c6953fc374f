"""`status`: what needs a person, and how each scope is doing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from ..._base.clock import DAY, SKEW, now
from ..._display.terminal import console
from ..._display.text import count, printable
from ..._ledger import queue, reports, rows
from ..._ledger.store import Store
from ..._rounds import presence
from ..._rules import admission, transitions
from ..._rules.problems import Problem
from ..._rules.row import QUEUED, STATES
from . import output
from .health import Health, pause_of_all, problems_in, survey
from .output import Entry
from .scopes import Named
from .selection import BROADER, Filter, count_states, open_ledger, state_of

_MOST_OF_A_KIND = 5  # in one scope, in a terminal


def status(wanted: Filter, format: str, max_age: float | None = None) -> bool:
    """Whether there is no problem."""
    with open_ledger(read_only=True) as store:
        found = [(one, _entry(store, wanted, one)) for one in survey(store, wanted, max_age)]
        if wanted.scope and not found:
            raise wanted.no_such_scope(store)
        pause = pause_of_all(store)
    if wanted.keys or wanted.state:
        found = [(health, entry) for health, entry in found if entry["counts"]]
    problems = problems_in(health for health, _ in found)
    if format == "json":
        output.print_json(entry for _, entry in found)
        return not problems
    out, scopes = console(), [pair for pair in found if pair[0].scope.id]
    if pause:
        text = f"Everything is paused {output.until(pause)}. `curupira-sdk tasks resume` ends that."
        out.print(text + "\n" * bool(found), style="bold")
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


def _print_problems(out: Console, problems: list[Problem], scopes: dict[str, Named]) -> None:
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


def _entry(store: Store, wanted: Filter, health: Health) -> Entry:
    scope, limit = health.scope, health.facts.limit
    exact, pause = _counts(store, wanted, scope), health.facts.pause
    started = (presence.as_seen_here(store, x) for x in rows.live(store, scope.id, ["started"]))
    counts = Counter(exact)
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
        "daily_limit": None if limit is None else {"limit": limit, "used": health.facts.starts},
        "daily_cost": _cost_entry(health.facts),
        "daily_cost_is_partial": health.facts.cost_limit is not None
        and health.has_a_partial_cost(reports.tallies(store, now() - DAY, now() + SKEW)),
        "exact_counts": exact,
        "agents_gone": sum(not transitions.is_running(row, now()) for row in started),
        "paused": _pause_entry(pause) if pause else None,
    }


def _counts(store: Store, wanted: Filter, scope: Named) -> dict[str, int]:
    if wanted.keys:
        return Counter(map(state_of, wanted.tasks(store, scope)))
    counts = count_states(store, scope.id).items()
    return {state: n for state, n in counts if wanted.state in (None, state, BROADER.get(state))}


def _pause_entry(pause: admission.Pause) -> Entry:
    return {
        "since": output.utc(pause.since),
        "until": output.utc(pause.until) if pause.until else None,
    }


def _problem_entry(problem: Problem) -> Entry:
    return {
        "kind": problem.kind,
        "key": problem.key,
        "since": output.utc(problem.since),
        "text": problem.text,
        "command": output.command(problem.command) if problem.command else None,
    }


def _cost_entry(facts: admission.Facts) -> Entry | None:
    if facts.cost_limit is None:
        return None
    used = round(facts.spent, 6)
    return {"limit": facts.cost_limit, "used": used, "uncounted": facts.uncounted}


def _waits(health: Health) -> Iterator[tuple[str, str, float | None]]:
    for one in health.waits:
        yield "source", one.reason, one.until
    if found := health.facts.breaker:
        yield "breaker", str(found), found.until if found.waits(now()) else None


def _lines(health: Health, entry: Entry) -> Iterator[tuple[str, str]]:
    found = admission.closed(now(), health.facts)
    if not health.in_use:
        yield "state", "no longer polled: its automation was edited or removed"
    elif pause := health.facts.pause:
        yield "state", f"paused {output.until(pause)}"
    elif entry["waits"]:
        yield "state", "waiting"
    elif any(one.failing_since for one in health.sightings):
        yield "state", "its last poll failed"
    elif health.problems:
        yield "state", "it has a problem"
    else:
        yield "state", f"healthy, but {found}" if found else "healthy"
    if health.is_keyed:
        yield "last good poll", output.when(health.good) if health.good else "none is known"
    if erred := health.erred:
        yield "last error", f"{output.when(erred.error_at)}: {erred.error}"
    for kind, reason, until in _waits(health):
        end = f"until {output.when(until)}" if until else "one task is let through"
        yield "source waits" if kind == "source" else "breaker open", f"{end}: {reason}"
    if health.is_keyed:
        yield "tasks", ", ".join(f"{n:,} {x}" for x, n in entry["exact_counts"].items()) or "none"
    if gone := entry["agents_gone"]:
        yield "no longer at work", f"{count(gone, 'agent')} of the started tasks"
    for cursor in entry["cursors"]:
        whose = f" for {output.as_json(cursor['settings'])}" if entry["cursors"][1:] else ""
        yield "cursor", output.as_json(cursor["value"]) + whose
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
        used = output.dollars(cost["used"], entry["daily_cost_is_partial"])
        used += f" of {output.dollars(cost['limit'])} used"
        if cost["uncounted"]:
            used += f", and {count(cost['uncounted'], 'attempt')} uncounted"
        yield "daily cost", used + more.get("daily_cost", "")
