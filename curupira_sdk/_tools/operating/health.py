"""What is known of a scope as a whole, and the problems that the rule book finds in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..._agents import watchers
from ..._base.clock import now
from ..._ledger import facts, history, rows, stranded
from ..._ledger.facts import Unstarted
from ..._ledger.reports import Tally
from ..._ledger.store import Store
from ..._rounds.waits import Wait, every_wait
from ..._rules import problems as rules
from ..._rules.admission import Facts, Pause
from ..._rules.automations import Automations, Known, Sighting
from ..._rules.problems import Problem, Situation
from .scopes import Named, directory, in_use
from .selection import Filter

_NO_SCOPE = Named(extension="curupira", trigger="host")  # for a problem of a host that has none


@dataclass
class Health:
    scope: Named
    automations: Automations  # of every scope
    known: list[Known] = field(default_factory=list)  # those still in use; all, if none is
    sightings: list[Sighting] = field(default_factory=list)  # each machine's latest of those
    in_use: bool = True
    is_keyed: bool = False
    waits: list[Wait] = field(default_factory=list)
    facts: Facts = field(default_factory=Facts)  # of the latest automation
    problems: list[Problem] = field(default_factory=list)

    @property
    def good(self) -> float:
        return max((one.good for one in self.sightings), default=0)

    @property
    def erred(self) -> Sighting | None:
        return max((x for x in self.sightings if x.error), key=lambda x: x.error_at, default=None)

    def has_a_partial_cost(self, last_day: Iterable[Tally]) -> bool:
        """Whether what counts against its daily cost is only a lower bound."""
        kin = (x for x in self.automations.all.values() if x.counts_in in self.facts.budgets)
        scopes = {one.scope for one in kin}
        return any(one.partial and one.scope in scopes for one in last_day)


def problems_in(found: Iterable[Health]) -> list[Problem]:
    """Oldest first. A host's problem is in each of its scopes, and is listed once."""
    unique = dict.fromkeys(problem for health in found for problem in health.problems)
    return sorted(unique, key=lambda problem: problem.since)


def survey(store: Store, wanted: Filter, max_age: float | None = None) -> Iterator[Health]:
    """The scopes that match, the waiting triggers that have no key, and the other hosts."""
    every, scopes = directory(store)
    stopped = {one.settings: one.since for one in watchers.stopped()}
    keyed = {scope.id: scope for scope in scopes}
    waits = [(_scope_of(wait), wait) for wait in every_wait()]
    unkeyed = {scope.id: scope for scope, _ in waits if scope.id not in keyed}
    for scope in filter(wanted.admits, (keyed | unkeyed).values()):
        health = Health(scope, every, is_keyed=scope.id in keyed)
        health.waits = [wait for its, wait in waits if its.id == scope.id]
        own = every.of_scope(scope.id)
        current = [one for one in own if in_use(every, one)]
        health.known, health.in_use = current or own, bool(current or not own)
        # What a machine that has been replaced last met is no longer news.
        for known in [*filter(every.current, health.known)] or health.known:
            seen = every.current(known) or in_use(every, known) or every.sightings_of(known)
            health.sightings += {x.machine: x for x in sorted(seen, key=lambda x: x.seen)}.values()
        latest = next(iter(health.known), Known(scope=scope.id))
        health.facts = facts.of_automation(store, every, latest)
        situation = _situation(store, health, stopped, max_age)
        health.problems = rules.problems(situation, now(), max_age)
        yield health
    if wanted.admits(_NO_SCOPE):
        polled = {x.settings_file for one in every.all.values() for x in in_use(every, one)}
        others = [(since, file) for file, since in stopped.items() if file not in polled]
        situation = Situation("", every, stopped=others, is_empty=not keyed)
        situation.is_paused = pause_of_all(store) is not None
        if found := rules.problems(situation, now(), max_age):
            yield Health(_NO_SCOPE, every, problems=found)


def pause_of_all(store: Store) -> Pause | None:
    pause = store.get(Pause, "")
    return pause if pause and (pause.until is None or pause.until > now()) else None


def _situation(
    store: Store, health: Health, stopped: dict[str, float], max_age: float | None
) -> Situation:
    scope, every = health.scope.id, health.automations
    found = Situation(scope, every, undelivered=rows.live(store, scope, ["undelivered"]))
    found.handle, found.is_paused = health.scope.handle, health.facts.pause is not None
    found.unjudged = rows.unjudged(store, scope)
    found.stranded = [*islice(stranded.of_scope(store, every, scope), rules.MOST_STRANDED)]
    if not health.in_use:
        return found
    found.known, found.sightings = health.known, health.sightings
    found.breaker, found.vetoed = health.facts.breaker, rows.vetoed(store, scope)
    if found.breaker and (claim := history.last(store, scope, "failed", "refused")):
        found.last_failure = claim.reason
    if found.vetoed:
        found.last_start = _last_start(store, scope)
    files = {x.settings_file for one in health.known for x in in_use(every, one)}
    found.stopped = [(since, file) for file, since in stopped.items() if file in files]
    found.waits = [(one.since, one.reason) for one in health.waits]
    unstarted = (store.get(Unstarted, one.machine, one.automation) for one in health.sightings)
    found.unstarted = [(one.since, one.last) for one in unstarted if one]
    if max_age is not None and health.sightings:
        machines = {one.machine for one in health.sightings}
        found.last_work = history.last_work(store, machines, now() - max_age, now())
    if any(one.daily_cost is not None for one in health.known):
        claim = history.last(store, scope, "succeeded", "unknown")
        if claim and claim.ended and claim.cost is None and claim.tokens != 0:
            found.costless = claim.started
    return found


def _last_start(store: Store, scope: str) -> float:
    running = [row.since for row in rows.live(store, scope, ["started"]) if row.confirmed]
    ended = history.last(store, scope, "succeeded", "failed", "refused", "interrupted", "unknown")
    return max([*running, ended.started if ended else 0])


def _scope_of(wait: Wait) -> Named:
    """The oldest files have only their own name and their folder's."""
    path = Path(wait.path)
    scope = Named(id=path.name, extension=path.parent.name, trigger="?", repository="?")
    return scope.but(**{name: text for name, text in wait.about.items() if hasattr(scope, name)})
