"""`tasks list` and `tasks log`: what the ledger holds now, and what has run."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from itertools import islice

from ..._base.attempt import AttemptRecord
from ..._display.terminal import console, table
from ..._display.text import printable
from ..._ledger import history, rows
from ..._ledger.scopes import Scope
from ..._ledger.store import Store
from . import output
from .output import MOST_ROWS, ScopeEntry
from .selection import Filter, open_ledger, state_of

_SHORTEST_ID = 8
_QUIET = ("skipped", "cancelled")
_MORE = "There are more. Narrow the filters, or use --format json."


class LogEntry(ScopeEntry):
    key: str
    attempt: int
    outcome: str | None
    exit_code: int | None
    started: str
    seconds: float | None
    branch: str | None
    id: str
    cost: float | None
    tokens: int | None
    reason: str | None
    summary: str | None
    commit: str | None
    changed: bool | None
    checkout: str | None
    log: str | None


def show(wanted: Filter, format: str) -> None:
    with open_ledger(read_only=True) as store:
        scopes = wanted.scopes(store)
        if format == "json":
            found = ((scope, row) for scope in scopes for row in wanted.tasks(store, scope))
            return output.print_json(output.task_entry(*pair) for pair in found)
        out, shown = console(), False
        for scope in scopes:
            tasks = list(islice(wanted.tasks(store, scope), MOST_ROWS + 1))
            if not tasks:
                continue
            out.print("\n" * shown + output.describe(scope), style="bold")
            cells = [
                [
                    *(row.key, state_of(row), row.attempt, output.local(row.since)),
                    output.local(row.due) if output.has_a_timer(row) else "",
                ]
                for row in tasks[:MOST_ROWS]
            ]
            out.print(table(["key", "state", "attempt", "since", "until"], cells))
            notes = [
                row for row in tasks[:MOST_ROWS] if output.note(row) and row.state not in _QUIET
            ]
            for row in notes:
                out.print(printable(f"{row.key}: {output.note(row)}", 300), style="dim")
            shown = True
            if len(tasks) > MOST_ROWS:
                out.print(_MORE)
        if not shown:
            out.print(printable(f"No task matches in the ledger {store.where}."), soft_wrap=True)


def log(wanted: Filter, format: str) -> None:
    with open_ledger(read_only=True) as store:
        found = _claims(store, wanted)
        if format == "json":
            return output.print_json(_entry(*pair) for pair in found)
        by_scope: dict[Scope, deque[AttemptRecord]] = {}
        for scope, claim in found:
            by_scope.setdefault(scope, deque(maxlen=MOST_ROWS + 1)).append(claim)
    out = console()
    for number, (scope, claims) in enumerate(by_scope.items()):
        out.print("\n" * bool(number) + output.describe(scope), style="bold")
        latest = list(claims)[-MOST_ROWS:]
        headings = ["started", "key", "attempt", "outcome", "took", "cost", "id"]
        out.print(table(headings, map(_cells, latest)))
        for claim in latest:  # what is too long for a column
            if wanted.keys:
                out.print("\n".join(["", *map(printable, _details(claim))]), soft_wrap=True)
            elif claim.reason:
                out.print(printable(f"{claim.key}: {claim.reason}", 300), style="dim")
        if len(claims) > MOST_ROWS:
            out.print(f"These are the last {MOST_ROWS}. {_MORE}")
    if not by_scope:
        out.print(printable(f"No attempt matches in the ledger {store.where}."), soft_wrap=True)


def _claims(store: Store, wanted: Filter) -> Iterator[tuple[Scope, AttemptRecord]]:
    scopes = {scope.id: scope for scope in wanted.scopes(store)}
    for claim in _of_keys(store, wanted) if wanted.keys else history.since(store, wanted.since):
        if claim.scope not in scopes or claim.started < wanted.since:
            continue
        if wanted.outcome not in (None, claim.outcome):
            continue
        if not wanted.state or wanted.admits_state(rows.get(store, claim.scope, claim.key)):
            yield scopes[claim.scope], claim


def _of_keys(store: Store, wanted: Filter) -> list[AttemptRecord]:
    found: list[AttemptRecord] = []
    for scope in wanted.scopes(store):
        for key in {*wanted.keys, *(row.key for row in wanted.stored(store, scope))}:
            found += history.of_key(store, scope.id, key)
    for hash in (key.rpartition(":")[2] for key in wanted.keys):  # as the host's identity ends
        if len(hash) >= _SHORTEST_ID:
            found += history.select(store, "id >= ? AND id < ?", (hash, f"{hash}g"))
    return sorted({one.serial: one for one in found}.values(), key=lambda one: one.started)


def _details(claim: AttemptRecord) -> Iterator[str]:
    yield f"Attempt {claim.number} of {claim.key}"
    yield f"id: {claim.id}"
    yield f"branch: {claim.branch or 'not known'}"
    if claim.commit:
        yield f"commit: {claim.commit}, in {claim.checkout}"
    for name in ("tokens", "reason", "summary"):
        if (value := getattr(claim, name)) is not None:
            yield f"{name}: {value}"


def _cells(claim: AttemptRecord) -> list[object]:
    outcome = claim.outcome or "not ended"
    return [
        *(output.local(claim.started), claim.key, claim.number),
        f"{outcome} ({claim.exit_code})" if outcome == "failed" and claim.exit_code else outcome,
        "" if claim.seconds is None else output.length(claim.seconds),
        "" if claim.cost is None else output.dollars(claim.cost),
        claim.id[:_SHORTEST_ID],
    ]


def _entry(scope: Scope, claim: AttemptRecord) -> LogEntry:
    return {
        **output.scope_entry(scope),
        "key": claim.key,
        "attempt": claim.number,
        "outcome": claim.outcome,
        "exit_code": claim.exit_code,
        "started": output.utc(claim.started),
        "seconds": None if claim.seconds is None else round(claim.seconds, 3),
        "branch": claim.branch,
        "id": claim.id,
        "cost": claim.cost,
        "tokens": claim.tokens,
        "reason": claim.reason,
        "summary": claim.summary,
        "commit": claim.commit,
        "changed": claim.changed,
        "checkout": claim.checkout,
        "log": claim.log,
    }
