"""One row for each time that a task was claimed. `id` is the host's hash of its pairs."""

from __future__ import annotations

from dataclasses import dataclass

from .._base.clock import DAY
from .._rules.transitions import SKEW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._rules.row import Ending, Row
    from .store import Store

_OPEN = "WHERE scope = ? AND key = ? AND outcome IS NULL"
_PAGE = 5000


@dataclass(repr=False, eq=False)
class Claim:
    """Its `outcome` is None until it ends, and `vetoed` if no agent was started."""

    started: float
    scope: str
    key: str
    attempt: int
    id: str
    seconds: float | None
    outcome: str | None
    exit_code: int | None
    branch: str | None


def begin(store: Store, row: Row, id: str) -> None:
    """An earlier claim that is still open has been given up, with no word of how it ended."""
    store.write(f"UPDATE curupira_history SET outcome = 'unknown' {_OPEN}", (row.scope, row.key))
    claim = {"scope": row.scope, "key": row.key, "id": id, "started": row.since}
    store.insert("curupira_history", claim | {"attempt": row.attempt, "budget": row.budget})


def veto(store: Store, scope: str, key: str) -> None:
    store.write(f"UPDATE curupira_history SET outcome = 'vetoed' {_OPEN}", (scope, key))


def end(store: Store, row: Row, id: str, ending: Ending, seconds: float | None, now: float) -> None:
    """`row` is as it was before the agent ended."""
    one = "WHERE scope = ? AND key = ? AND id = ?"
    values = (row.scope, row.key, id)
    (started,) = store.read(f"SELECT max(started) FROM curupira_history {one}", values)[0]
    if started is None:
        if row.state != "started":
            return
        begin(store, row, id)  # SDK 0.2.0 claimed it
        started = row.since
    took = max(now - started if seconds is None else seconds, 0)
    store.write(
        "UPDATE curupira_history SET seconds = ?, outcome = ?, exit_code = ?, branch = ? "
        f"{one} AND started = ?",
        (took, ending["outcome"], ending["exit_code"], ending["branch"], *values, started),
    )


def starts(store: Store, budget: str, now: float) -> list[float]:
    """When agents were started in the last 24 hours, oldest first."""
    found = store.read(
        "SELECT started FROM curupira_history WHERE budget = ? AND started > ? AND started < ? "
        "AND coalesce(outcome, '') <> 'vetoed' ORDER BY started",
        (budget, now - DAY, now + SKEW),
    )
    return [started for (started,) in found]


def claims(store: Store, since: float) -> Iterator[Claim]:
    """Of every scope, oldest first, a page at a time."""
    order = "started, scope, key, attempt"
    columns = f"{order}, id, seconds, outcome, exit_code, branch"
    sql = f"SELECT {columns} FROM curupira_history WHERE ({order}) > (?, ?, ?, ?)"
    last = (since, "", "", 0)
    while page := store.read(f"{sql} ORDER BY {order} LIMIT {_PAGE}", last):
        yield from (Claim(*found) for found in page)
        last = page[-1][:4]
