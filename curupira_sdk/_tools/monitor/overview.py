"""One reading of the whole ledger. The home page, health, metrics and alerts are views of it, so
they agree with each other, and their viewers cost the ledger nothing."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from itertools import islice

from ..._base.clock import HOUR, now
from ..._base.digest import digest
from ..._ledger import browsing, history, queue, rows
from ..._ledger.store import Store
from ..._rounds import presence
from ..._rules import transitions
from ..._rules.admission import Pause
from ..._rules.problems import Problem
from ..._rules.row import QUEUED, Row
from ..operating import output, why
from ..operating.finding import row_of
from ..operating.health import Health, pause_of_all, problems_in, survey
from ..operating.scopes import Named
from ..operating.selection import Filter, count_states
from . import totals
from .tasks import Task
from .totals import PERIODS, Totals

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
_MOST_FAILED, _MOST_WAITING, _MOST_ENDED = 5, 8, 8
_QUIET = HOUR  # with no poll and no agent, after which "healthy" would be a guess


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
    words: tuple[str, ...] = ()  # of its command
    task: Task | None = None

    @property
    def heading(self) -> str:
        return HEADINGS[self.kind]

    @property
    def command(self) -> str | None:
        return output.command(self.words) if self.words else None


@dataclass
class Summary:
    """Of one scope."""

    health: Health
    counts: dict[str, int]
    last_day: Totals
    held_back: why.Reason | None
    is_partial: bool  # what counts against its daily cost
    is_quiet: bool  # its own hosts are, whatever others do


@dataclass
class Overview:
    taken: float
    troubles: list[Trouble]
    where: str = ""
    is_read: bool = False
    pause: Pause | None = None  # of everything
    scopes: list[Summary] = field(default_factory=list)
    failures: list[tuple[Named, Row]] = field(default_factory=list)  # for alerts, oldest first
    failed: list[Task] = field(default_factory=list)  # the latest few
    running: list[Task] = field(default_factory=list)
    waiting: list[Task] = field(default_factory=list)  # the first few
    waiting_count: int = 0
    ended: list[Task] = field(default_factory=list)
    periods: dict[str, Totals] = field(default_factory=dict)
    days: dict[date, Totals] = field(default_factory=dict)

    @property
    def failed_count(self) -> int:
        return sum(one.counts.get("failed", 0) for one in self.scopes)

    @property
    def last_good_round(self) -> float:
        return max((one.health.good for one in self.scopes), default=0)

    @property
    def is_quiet(self) -> bool:
        ends = (task.claim.ended or 0 for task in self.ended if task.claim)
        return not self.running and max([self.last_good_round, *ends]) < self.taken - _QUIET


def read(store: Store, max_age: float | None, failures_after: float | None = None) -> Overview:
    moment, surveyed = now(), [*survey(store, Filter(), max_age)]
    healths = {health.scope.id: health for health in surveyed if health.scope.id}
    troubles = [_trouble(store, problem, healths) for problem in problems_in(surveyed)]
    found = Overview(moment, troubles, store.where, is_read=True, pause=pause_of_all(store))
    found.days = totals.of_days(store, moment)
    for name, period in PERIODS.items():
        found.periods[name] = totals.of_period(store, found.days, moment, period)
    failed: list[Row] = []
    for id, health in sorted(healths.items(), key=lambda pair: not pair[1].in_use):
        counts, day = count_states(store, id), found.periods["day"]
        held_back, is_partial = why.held_back(health), health.has_a_partial_cost(day.tallies)
        is_quiet = _is_quiet(store, health, moment)
        found.scopes.append(
            Summary(health, counts, day.of_scope(id), held_back, is_partial, is_quiet)
        )
        failed += browsing.in_state(store, id, "failed", _MOST_FAILED)
        if failures_after is not None:
            recent = browsing.failed_since(store, id, failures_after)
            found.failures += ((health.scope, row) for row in recent)
        _add_unended(store, health, counts, found)
    found.running.sort(key=lambda task: task.row.since)
    found.failures.sort(key=lambda pair: pair[1].since)
    for row in sorted(failed, key=lambda row: -row.since)[:_MOST_FAILED]:
        found.failed.append(Task(healths[row.scope].scope, row, claim=history.of_row(store, row)))
    for claim in browsing.Attempts([*healths], totals.OUTCOMES, order="ended").page(
        store, _MOST_ENDED
    ):
        row = rows.get(store, claim.scope, claim.key)
        found.ended.append(Task(healths[claim.scope].scope, row, claim=claim))
    return found


def _is_quiet(store: Store, health: Health, moment: float) -> bool:
    """A host whose workers are all busy does not poll."""
    machines, since = {one.machine for one in health.sightings}, moment - _QUIET
    is_unpolled = health.in_use and bool(machines) and health.good < since
    return is_unpolled and not history.last_work(store, machines, since, moment)


def _trouble(store: Store, problem: Problem, healths: dict[str, Health]) -> Trouble:
    health, key = healths.get(problem.scope), problem.key
    return Trouble(
        *(problem.kind, problem.since, problem.text),
        id=digest(problem.kind, problem.scope, key),
        where=output.name_of(health.scope) if health else "",
        scope=problem.scope,
        key=key,
        words=problem.command,
        task=Task(health.scope, rows.get(store, problem.scope, key)) if health and key else None,
    )


def _add_unended(store: Store, health: Health, counts: dict[str, int], found: Overview) -> None:
    scope = health.scope
    started = [presence.as_seen_here(store, x) for x in rows.live(store, scope.id, ["started"])]
    running = [row for row in started if transitions.is_running(row, found.taken)]
    found.running += (Task(scope, row) for row in running)
    count, keys = browsing.unstarted(store, scope.id, _MOST_WAITING)
    keys = [row.key for row in started if row not in running] + keys
    found.waiting_count += len(started) - len(running) + count + counts.get(QUEUED, 0)
    for feed in sorted({one.feed for one in health.automations.of_scope(scope.id)}):
        heads = islice(queue.in_order(store, scope.id, feed, {}), 100)  # some may be on offer
        unstored = (row.key for row in heads if not rows.get(store, scope.id, row.key).revision)
        keys += islice(unstored, _MOST_WAITING)
    for key in islice(dict.fromkeys(keys), _MOST_WAITING):
        if row := row_of(store, scope.id, key):
            row = presence.as_seen_here(store, row)
            found.waiting.append(Task(scope, row, why.of_row(store, health, row)))
