"""Sums of attempts, over the periods that the pages show."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from ..._base.clock import DAY
from ..._ledger import reports
from ..._ledger.reports import Tally
from ..._ledger.store import Store
from ..operating import output

OUTCOMES = ("succeeded", "unknown", "cancelled", "interrupted", "refused", "failed")
DAYS = 30


class Period(NamedTuple):
    name: str
    seconds: float


PERIODS = {
    "day": Period("24 hours", DAY),
    "week": Period("7 days", 7 * DAY),
    "month": Period(f"{DAYS} days", DAYS * DAY),
}


class Totals:
    """Of attempts that have ended. `cost` is None if none of them reported one."""

    def __init__(self, tallies: Iterable[Tally] = ()) -> None:
        self.tallies = [*tallies]
        self.outcomes: Counter[str] = Counter()
        self.cost: float | None = None
        self.uncounted, self.is_partial = 0, False
        for one in self.tallies:
            self.outcomes[one.outcome] += one.attempts
            self.uncounted += one.attempts - one.with_cost
            self.is_partial |= one.partial > 0
            if one.with_cost:
                self.cost = (self.cost or 0) + one.cost

    def of_scope(self, scope: str) -> Totals:
        return Totals(one for one in self.tallies if one.scope == scope)

    @property
    def amount(self) -> str:
        if self.cost is None and self.uncounted:
            return "not known"
        return output.dollars(self.cost or 0, self.is_partial)


def bounds(day: date) -> tuple[float, float]:
    """By this machine's calendar, in which a day need not have 24 hours."""
    start = datetime.combine(day, time())
    return start.timestamp(), (start + timedelta(1)).timestamp()


def of_days(store: Store, moment: float) -> dict[date, Totals]:
    days = (date.fromtimestamp(moment) - timedelta(back) for back in reversed(range(DAYS)))
    return {day: Totals(reports.tallies(store, *bounds(day))) for day in days}


def of_period(store: Store, days: dict[date, Totals], moment: float, period: Period) -> Totals:
    """Only its first hours are read, since `days` has the rest."""
    start = moment - period.seconds
    whole = [day for day in days if bounds(day)[0] >= start]
    first = reports.tallies(store, start, bounds(whole[0])[0] if whole else moment)
    return Totals([*first, *(one for day in whole for one in days[day].tallies)])
