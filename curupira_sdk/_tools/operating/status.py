"""`status`: is each scope healthy?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypedDict

from rich.table import Table as Grid
from rich.text import Text

from ..._base.clock import now
from ..._ledger import queue, rows
from ..._ledger.store import Store
from ..._rules import admission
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
        if entry["waits"] and health.in_use:
            out.print(
                f"  To go on now: {output.command('resume', health.scope.id)}", soft_wrap=True
            )
    if not found:
        out.print(printable(f"Nothing matches in the ledger {store.where}."), soft_wrap=True)
    return all(health.is_well for health, _ in found)


def _entry(store: Store, wanted: Filter, health: Health) -> StatusEntry:
    scope, limit = health.scope, health.facts.limit
    if wanted.keys or wanted.state:
        counts = Counter(state_of(row) for row in wanted.tasks(store, scope))
    else:
        counts = Counter(rows.count_states(store, scope.id))
        counts[QUEUED] = len(queue.waiting(store, scope.id))
    feeds = {known.feed: known.written for known in health.known}
    saved = [(written, store.record(scope.id, "feed", feed)) for feed, written in feeds.items()]
    return {
        **output.scope_entry(scope),
        "healthy": health.is_well,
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
            {"settings": s, "value": feed["cursor"]}
            for s, feed in saved
            if feed.get("cursor") is not None
        ],
        "daily_limit": None
        if limit is None
        else {"limit": limit, "used": len(health.facts.starts)},
    }


def _waits(health: Health) -> Iterator[tuple[str, str, float | None]]:
    for one in health.pauses:
        yield "source", one.reason or "its reason was not kept", one.until
    if found := health.facts.breaker:
        yield "breaker", str(found), found.until if found.waits(now()) else None


def _lines(health: Health, entry: StatusEntry) -> Iterator[tuple[str, str]]:
    if not health.in_use:
        yield "state", "no longer polled: its automation was edited or removed"
    elif entry["waits"]:
        yield "state", "waiting"
    else:
        yield "state", "its last round failed" if health.failing else "healthy"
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
    if limit := entry["daily_limit"]:
        found = admission.closed(now(), health.facts)
        more = f"; the next may start {output.when(found.until)}" if found and found.until else ""
        yield "daily limit", f"{limit['used']} of {limit['limit']} used{more}"
