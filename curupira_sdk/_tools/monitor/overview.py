"""One reading of the whole ledger. The home page, health, metrics and alerts are views of it, so
they agree with each other, and their viewers cost the ledger nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from itertools import islice

from ..._base.clock import DAY, SKEW, now
from ..._base.digest import digest
from ..._ledger import queue, reports, rows
from ..._ledger.reports import Tally
from ..._ledger.scopes import Scope
from ..._ledger.store import Store
from ..._rules import transitions
from ..._rules.problems import Problem
from ..._rules.row import QUEUED, Row
from ..operating import output
from ..operating.health import Health, problems_in, survey
from ..operating.selection import Filter
from ..operating.why import answer_for, used_up
from .tasks import Task, row_of

OUTCOMES = ("succeeded", "unknown", "interrupted", "failed")
HEADINGS = {
    "host_stopped": "The host has stopped",
    "no_round": "No host is polling",
    "source": "The source is not being read",
    "breaker": "The breaker is open",
    "nothing_starts": "Nothing starts",
    "undelivered": "Work is undelivered",
    "unjudged": "An outcome is unknown",
    "stranded": "Tasks are stranded",
    "limit_cannot_hold": "A limit cannot hold",
    "ledger": "The ledger cannot be read",
}
_DAYS = 14
_MOST_FAILED, _MOST_WAITING, _MOST_ENDED = 5, 8, 8


@dataclass(frozen=True)
class Trouble:
    """A problem of the rule book's, or the monitor's own: that it cannot read the ledger."""

    kind: str
    since: float
    text: str
    id: str = "ledger"
    where: str = ""
    scope: str = ""
    key: str | None = None
    command: str | None = None

    @property
    def heading(self) -> str:
        return HEADINGS[self.kind]


class Totals:
    """Of attempts that have ended. `cost` is None if none of them reported one."""

    def __init__(self, tallies: Iterable[Tally] = ()) -> None:
        self.outcomes: Counter[str] = Counter()
        self.cost: float | None = None
        self.uncounted = 0
        for one in tallies:
            self.outcomes[one.outcome if one.outcome in OUTCOMES else "failed"] += one.attempts
            self.uncounted += one.attempts - one.with_cost
            if one.with_cost:
                self.cost = (self.cost or 0) + one.cost


@dataclass
class Summary:
    """Of one scope."""

    health: Health
    counts: dict[str, int]
    last_day: Totals
    used_up: str | None


@dataclass
class Overview:
    taken: float
    troubles: list[Trouble]
    where: str = ""
    is_read: bool = False
    scopes: list[Summary] = field(default_factory=list)
    failures: list[tuple[Scope, Row]] = field(default_factory=list)  # the latest first
    failed: list[Task] = field(default_factory=list)  # the first few of those
    running: list[Task] = field(default_factory=list)
    waiting: list[Task] = field(default_factory=list)  # the first few
    waiting_count: int = 0
    ended: list[Task] = field(default_factory=list)
    last_day: Totals = field(default_factory=Totals)
    days: dict[date, Totals] = field(default_factory=dict)

    @property
    def last_good_round(self) -> float:
        return max((one.health.good for one in self.scopes), default=0)


def read(store: Store, max_age: float | None) -> Overview:
    moment, surveyed = now(), [*survey(store, Filter(), max_age)]
    healths = {health.scope.id: health for health in surveyed if health.scope.id}
    troubles = [_trouble(problem, healths) for problem in problems_in(surveyed)]
    found = Overview(moment, troubles, store.where, is_read=True)
    last_day = reports.tallies(store, moment - DAY, moment + SKEW)
    found.last_day, found.days = Totals(last_day), _days(store, moment)
    for id, health in sorted(healths.items(), key=lambda pair: not pair[1].in_use):
        counts = rows.count_states(store, id) | {QUEUED: queue.count_waiting(store, id)}
        totals = Totals(one for one in last_day if one.scope == id)
        limit = used_up(health) if health.in_use else None
        found.scopes.append(Summary(health, counts, totals, limit))
        found.failures += ((health.scope, one) for one in reports.failures(store, id))
        _add_unended(store, health, counts[QUEUED], found)
    found.running.sort(key=lambda task: task.row.since)
    found.failures.sort(key=lambda pair: -pair[1].since)
    for scope, row in found.failures[:_MOST_FAILED]:
        claim = next(iter(reports.last_of_key(store, scope.id, row.key, 1)), None)
        found.failed.append(Task(scope, row, answer_for(store, healths[scope.id], row), claim))
    for claim in reports.last_ended(store, _MOST_ENDED):
        if claim.scope in healths:
            row = rows.get(store, claim.scope, claim.key)
            found.ended.append(Task(healths[claim.scope].scope, row, claim=claim))
    return found


def _trouble(problem: Problem, healths: dict[str, Health]) -> Trouble:
    health = healths.get(problem.scope)
    return Trouble(
        *(problem.kind, problem.since, problem.text),
        id=digest(problem.kind, problem.scope, problem.key),
        where=output.name_of(health.scope) if health else "",
        scope=problem.scope,
        key=problem.key,
        command=output.command(problem.command) if problem.command else None,
    )


def _days(store: Store, moment: float) -> dict[date, Totals]:
    """By this machine's calendar, in which a day need not have 24 hours."""

    def start(day: date) -> float:
        return datetime.combine(day, time()).timestamp()

    days = [date.fromtimestamp(moment) - timedelta(back) for back in reversed(range(_DAYS))]
    return {x: Totals(reports.tallies(store, start(x), start(x + timedelta(1)))) for x in days}


def _add_unended(store: Store, health: Health, queued: int, found: Overview) -> None:
    scope, started = health.scope, rows.live(store, health.scope.id, ["started"])
    running = [row for row in started if transitions.is_running(row, found.taken)]
    found.running += (Task(scope, row) for row in running)
    count, keys = reports.unstarted(store, scope.id, _MOST_WAITING)
    keys = [row.key for row in started if row not in running] + keys
    found.waiting_count += len(started) - len(running) + count + queued
    for feed in sorted({one.feed for one in health.automations.of_scope(scope.id)}):
        heads = islice(queue.in_order(store, scope.id, feed, {}), 100)  # some may be on offer
        unstored = (row.key for row in heads if not rows.get(store, scope.id, row.key).revision)
        keys += islice(unstored, _MOST_WAITING)
    for key in islice(dict.fromkeys(keys), _MOST_WAITING):
        if row := row_of(store, scope.id, key):
            found.waiting.append(Task(scope, row, answer_for(store, health, row)))
