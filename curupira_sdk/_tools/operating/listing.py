"""`tasks list` and `tasks log`: what the ledger holds now, and what has run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from rich.console import Console

from ..._base.attempt import AttemptRecord
from ..._base.clock import now
from ..._display.terminal import console
from ..._display.text import printable
from ..._ledger import browsing, history, rows
from ..._ledger.store import Store
from ..._rules.row import Row
from . import output
from .logs import as_seen_here
from .output import MOST_ROWS, Entry
from .scopes import Named
from .selection import Filter, open_ledger, state_of

_SHORTEST_ID = 8
_WIDEST = 32  # of a column. What is longer pushes only its own line aside
_QUIET = ("skipped", "cancelled")
_MORE = "There are more. Narrow the filters, or use --format json."


def _print_table(
    out: Console, headings: Sequence[str], lines: Iterable[tuple[Sequence[object], Iterable[str]]]
) -> None:
    """Each line has cells, and remarks that go below it. None is wrapped, so links stay whole."""
    table = [
        ([" ".join(printable(str(cell), 300).split()) for cell in cells], remarks)
        for cells, remarks in [(headings, ()), *lines]
    ]
    columns = zip(*(cells for cells, _ in table), strict=True)
    widths = [min(max(map(len, column)), _WIDEST) for column in columns]
    text = []
    for cells, remarks in table:
        text.append("  ".join(map(str.ljust, cells, widths)).rstrip())
        text += (f"  {' '.join(printable(one, 2000).split())}" for one in remarks)
    out.out("\n".join(text))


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
            lines = ((_task_cells(row), _task_remarks(row)) for row in tasks[:MOST_ROWS])
            _print_table(out, ["key", "state", "attempt", "since", "title"], lines)
            shown = True
            if len(tasks) > MOST_ROWS:
                out.print(_MORE)
        if not shown:
            out.print(printable(f"No task matches in the ledger {store.where}."), soft_wrap=True)


def _task_cells(row: Row) -> list[object]:
    return [row.key, state_of(row), row.attempt, output.local(row.since), output.title(row)]


def _task_remarks(row: Row) -> Iterator[str]:
    if row.url and row.url != row.key:
        yield row.url
    if row.state == "started":
        yield from ["Its agent is no longer at work."] if row.due <= now() else ()
    elif output.has_a_timer(row):
        yield f"until {output.local(row.due)}"
    if output.note(row) and state_of(row) not in _QUIET:
        yield printable(output.note(row), 300)


def log(wanted: Filter, format: str) -> None:
    with open_ledger(read_only=True) as store:
        scopes = wanted.scopes(store)
        if format == "json":
            return output.print_json(_entries(store, wanted, scopes))
        out, shown = console(), False
        for scope in scopes:
            if claims := _latest(store, wanted, scope):
                out.print("\n" * shown + output.describe(scope), style="bold")
                _print_attempts(out, store, claims[-MOST_ROWS:], in_full=bool(wanted.keys))
                shown = True
            if len(claims) > MOST_ROWS:
                out.print(f"These are the last {MOST_ROWS}. {_MORE}")
        if not shown:
            out.print(printable(f"No attempt matches in the ledger {store.where}."), soft_wrap=True)


def _print_attempts(
    out: Console, store: Store, claims: list[AttemptRecord], *, in_full: bool
) -> None:
    tasks = browsing.rows_of(store, ((one.scope, one.key) for one in claims))
    lines = [
        (
            [*_cells(one), output.title(tasks[one.scope, one.key])],
            [] if in_full else [printable(x, 300) for x in (one.reason, one.link) if x],
        )
        for one in claims
    ]
    headings = ["started", "key", "attempt", "outcome", "took", "cost", "id", "title"]
    _print_table(out, headings, lines)
    for one in claims if in_full else ():
        out.out("\n".join(["", *map(printable, _details(one, tasks[one.scope, one.key]))]))


def _latest(store: Store, wanted: Filter, scope: Named) -> list[AttemptRecord]:
    """Oldest first, and more than are shown if there are more."""
    if wanted.keys or wanted.state:
        return _of_tasks(store, wanted, [scope], MOST_ROWS + 1)
    return _of_scopes(wanted, [scope]).page(store, MOST_ROWS + 1)[::-1]


def _entries(store: Store, wanted: Filter, scopes: list[Named]) -> Iterator[Entry]:
    by_id = {scope.id: scope for scope in scopes}
    pages: Iterable[list[AttemptRecord]]
    if wanted.keys or wanted.state:
        found = _of_tasks(store, wanted, scopes, None)
        pages = (found[start : start + MOST_ROWS] for start in range(0, len(found), MOST_ROWS))
    else:
        pages = replace(_of_scopes(wanted, scopes), rising=True).pages(store)
    for page in pages:
        tasks = browsing.rows_of(store, ((one.scope, one.key) for one in page))
        yield from (_entry(by_id[one.scope], one, tasks[one.scope, one.key]) for one in page)


def _of_scopes(wanted: Filter, scopes: list[Named]) -> browsing.Attempts:
    every = browsing.Attempts([scope.id for scope in scopes], start=wanted.since)
    return replace(every, outcomes=[wanted.outcome]) if wanted.outcome else every


def _of_tasks(
    store: Store, wanted: Filter, scopes: list[Named], most: int | None
) -> list[AttemptRecord]:
    """Those of the tasks that match. Attempts outlast a task that has been forgotten."""
    of_tasks, found = replace(wanted, since=0, outcome=None), list[AttemptRecord]()
    for scope in scopes:
        claims = (
            one
            for row in of_tasks.tasks(store, scope)
            for one in history.of_key(store, scope.id, row.key)
        )
        found += islice((one for one in claims if _admits(wanted, one)), most)
        found += (one for key in wanted.keys for one in history.of_key(store, scope.id, key))
    for hash in (key.rpartition(":")[2] for key in wanted.keys):  # as the host's identity ends
        if len(hash) >= _SHORTEST_ID:
            found += history.select(store, "id >= ? AND id < ?", (hash, f"{hash}g"))
    ids = {scope.id for scope in scopes}
    unique = {one.serial: one for one in found if one.scope in ids and _admits(wanted, one)}
    if wanted.keys and wanted.state:
        unique = {
            n: x for n, x in unique.items() if wanted.admits_state(rows.get(store, x.scope, x.key))
        }
    return sorted(unique.values(), key=lambda one: (one.started, one.serial))


def _admits(wanted: Filter, claim: AttemptRecord) -> bool:
    return claim.started >= wanted.since and wanted.outcome in (None, claim.outcome)


def _details(claim: AttemptRecord, row: Row) -> Iterator[str]:
    yield f"Attempt {claim.number} of {claim.key}"
    yield from [f"url: {row.url}"] if row.url else ()
    yield f"id: {claim.id}"
    yield f"branch: {claim.branch or 'not known'}"
    if claim.commit:
        yield f"commit: {claim.commit}, in {claim.checkout}"
    for name in ("link", "tokens", "reason", "summary"):
        if (value := getattr(claim, name)) is not None:
            yield f"{name}: {value}"


def outcome_of(claim: AttemptRecord) -> str:
    """Also of one that has none yet."""
    return claim.outcome or ("running" if as_seen_here(claim).may_be_working(now()) else "lost")


def _cells(claim: AttemptRecord) -> list[object]:
    outcome = outcome_of(claim)
    return [
        *(output.local(claim.started), claim.key, claim.number),
        f"{outcome} ({claim.exit_code})" if outcome == "failed" and claim.exit_code else outcome,
        "" if claim.seconds is None else output.length(claim.seconds),
        "" if claim.cost is None else output.dollars(claim.cost, claim.cost_is_partial),
        claim.id[:_SHORTEST_ID],
    ]


def _entry(scope: Named, claim: AttemptRecord, row: Row) -> Entry:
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
        "title": row.title,
        "url": row.url,
        "link": claim.link,
        "base": claim.base,
        "cost_is_partial": claim.cost_is_partial,
    }
