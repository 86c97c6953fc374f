"""Sums of attempts and of their cost, from tables that spare reading each attempt."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .._base.clock import DAY, HOUR

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .store import Store


class Tally(NamedTuple):
    scope: str
    outcome: str
    attempts: int
    cost: float
    with_cost: int  # the attempts that reported one
    partial: int  # those of them that reported only a part


def tallies(store: Store, start: float, end: float) -> list[Tally]:
    """Of the agents that started between two times, and have ended. Whole hours are stored, so
    only the attempts between each time and the nearest hour are read, and added or taken away."""
    first, last = round(start / HOUR), round(end / HOUR)
    hours = "SELECT scope, outcome, attempts, cost, with_cost, partial FROM curupira_totals"
    parts = [f"{hours} WHERE hour >= ? AND hour < ?"]
    values: list[float] = [first, last]
    for since, until in ((start, first * HOUR), (last * HOUR, end)):
        if since != until:
            parts.append(f"{_each(1 if since < until else -1)} WHERE started >= ? AND started < ?")
            values += sorted((since, until))
    return _summed(store, " UNION ALL ".join(parts), values)


def of_task(store: Store, scope: str, key: str) -> list[Tally]:
    return _summed(store, f"{_each(1)} WHERE scope = ? AND key = ?", (scope, key))


def _each(sign: int) -> str:
    return (
        "SELECT scope, outcome || '' AS outcome, "  # so that no index of it is chosen
        f"{sign} AS attempts, {sign} * cost AS cost, "
        f"{sign} * CAST(cost IS NOT NULL AS INTEGER) AS with_cost, "
        f"{sign} * CAST(cost_is_partial AS INTEGER) AS partial FROM curupira_attempts"
    )


def _summed(store: Store, parts: str, values: Iterable[object]) -> list[Tally]:
    found = store.read(
        "SELECT scope, outcome, sum(attempts), coalesce(sum(cost), 0), sum(with_cost), sum(partial)"
        f" FROM ({parts}) parts WHERE outcome <> 'vetoed' GROUP BY 1, 2",
        [*values],
    )
    # What is taken away may leave a speck, which would show as "under $0.01".
    return [
        Tally(a, b, int(n), abs(round(cost, 9)), int(x), int(y))
        for a, b, n, cost, x, y in found
        if n
    ]


def dearest(store: Store, start: float, end: float, most: int) -> list[tuple[str, str]]:
    """The scope and key of the tasks that have cost most in all, of those that ran since then."""
    days = range(int(start // DAY), int(end // DAY) + 1)
    of_a_day = (
        "SELECT * FROM (SELECT cost, scope, key FROM curupira_costs WHERE day = ? AND last >= ? "
        f"ORDER BY cost DESC LIMIT {most}) one"
    )
    sql = f"{' UNION ALL '.join([of_a_day] * len(days))} ORDER BY 1 DESC, 2, 3 LIMIT {most}"
    found = store.read(sql, [value for day in days for value in (day, start)])
    return [(scope, key) for _, scope, key in found]
