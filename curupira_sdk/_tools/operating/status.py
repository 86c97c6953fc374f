"""`status`: is each scope healthy?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypedDict

from rich.table import Table as Grid
from rich.text import Text

from ..._ledger import queue, rows
from ..._ledger.store import Store
from ..._rules.row import QUEUED, STATES
from ..display.terminal import console
from ..display.text import printable
from . import output
from .health import Health, survey
from .output import ScopeEntry
from .selection import Filter, open_ledger, state_of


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


class StatusEntry(ScopeEntry):
    healthy: bool
    in_use: bool
    last_good_round: str | None
    last_error: ErrorEntry | None
    waits: list[WaitEntry]
    counts: dict[str, int]
    cursors: list[CursorEntry]
    daily_limit: LimitEntry | None


def status(wanted: Filter, format: str) -> bool:
    """Whether all is well."""
    with open_ledger(read_only=True) as store:
        found = [(one, _entry(store, wanted, one)) for one in survey(store, wanted)]
    if wanted.keys or wanted.state:
        found = [(health, entry) for health, entry in found if entry["counts"]]
    if format == "json":
        output.print_json(entry for _, entry in found)
        return all(health.is_well for health, _ in found)
    out = console()
    for number, (health, entry) in enumerate(sorted(found, key=lambda pair: not pair[0].in_use)):
        out.print("\n" * bool(number) + output.describe(health.scope), style="bold")
        grid = Grid.grid(padding=(0, 2))
        grid.add_column(min_width=17)
        grid.add_column(overflow="fold")
        for name, text in _lines(health, entry):
            grid.add_row(f"  {name}", Text(printable(text, 600)))
        out.print(grid)
        if health.waits and health.in_use:
            out.print(
                f"  To go on now: {output.command('resume', health.scope.id)}", soft_wrap=True
            )
    if not found:
        out.print(printable(f"Nothing matches in the ledger {store.where}."), soft_wrap=True)
    return all(health.is_well for health, _ in found)


def _entry(store: Store, wanted: Filter, health: Health) -> StatusEntry:
    scope, budget = health.scope, health.budget
    if wanted.keys or wanted.state:
        counts = Counter(state_of(row) for row in wanted.tasks(store, scope))
    else:
        counts = Counter(rows.count_states(store, scope.id))
        counts[QUEUED] = len(queue.waiting(store, scope.id))
    good = max((table.good for table in health.tables), default=0)
    erred = max(health.tables, key=lambda table: table.error_at, default=None)
    feeds = {table.feed: table.written for table in health.tables}
    saved = [(written, store.record(scope.id, "feed", feed)) for feed, written in feeds.items()]
    return {
        **output.scope_entry(scope),
        "healthy": health.is_well,
        "in_use": health.in_use,
        "last_good_round": output.utc(good) if good else None,
        "last_error": (
            {"message": erred.error, "at": output.utc(erred.error_at)}
            if erred and erred.error
            else None
        ),
        "waits": [
            {"kind": w.kind, "reason": w.reason, "until": output.utc(w.until) if w.until else None}
            for w in health.waits
        ],
        "counts": {state: counts[state] for state in (QUEUED, *STATES) if counts[state]},
        "cursors": [
            {"settings": s, "value": feed["cursor"]}
            for s, feed in saved
            if feed.get("cursor") is not None
        ],
        "daily_limit": {"limit": budget.limit, "used": budget.used} if budget else None,
    }


def _lines(health: Health, entry: StatusEntry) -> Iterator[tuple[str, str]]:
    if not health.in_use:
        yield "state", "no longer polled: its automation was edited or removed"
    elif health.waits:
        yield "state", "waiting"
    else:
        yield "state", "its last round failed" if health.failing else "healthy"
    if health.is_keyed:
        good = max((table.good for table in health.tables), default=0)
        yield "last good round", output.when(good) if good else "none is known"
    if erred := [table for table in health.tables if table.error]:
        last = max(erred, key=lambda table: table.error_at)
        yield "last error", f"{output.when(last.error_at)}: {last.error}"
    for wait in health.waits:
        end = f"until {output.when(wait.until)}" if wait.until else "one task is let through"
        yield "source waits" if wait.kind == "source" else "breaker open", f"{end}: {wait.reason}"
    if health.is_keyed:
        yield "tasks", ", ".join(f"{n:,} {state}" for state, n in entry["counts"].items()) or "none"
    for cursor in entry["cursors"]:
        whose = f" for {output.as_json(cursor['settings'])}" if entry["cursors"][1:] else ""
        yield "cursor", output.as_json(cursor["value"]) + whose
    if budget := health.budget:
        more = f"; the next may start {output.when(budget.next_start)}" if budget.next_start else ""
        yield "daily limit", f"{budget.used} of {budget.limit} used{more}"
