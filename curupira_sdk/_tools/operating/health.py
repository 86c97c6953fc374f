"""What is known of a scope as a whole, and the problems that the rule book finds in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..._agents import watchers
from ..._base.clock import now
from ..._ledger import facts, history, rows, stranded
from ..._ledger.scopes import Scope, automations, find_scopes
from ..._ledger.store import Store
from ..._rounds import pauses
from ..._rules import problems as rules
from ..._rules.admission import Facts
from ..._rules.automations import Automations, Known
from ..._rules.problems import Problem, Situation
from ..._rules.row import Row
from .selection import Filter

_NO_SCOPE = Scope("", "curupira", "host", "", "{}")  # for a problem of a host that has none


@dataclass
class Health:
    scope: Scope
    automations: Automations  # of every scope
    known: list[Known] = field(default_factory=list)  # those still in use; all, if none is
    in_use: bool = True
    is_keyed: bool = False
    pauses: list[pauses.Pause] = field(default_factory=list)
    facts: Facts = field(default_factory=Facts)  # of the latest automation
    problems: list[Problem] = field(default_factory=list)

    @property
    def failing(self) -> Known | None:
        return next((one for one in self.known if one.failing), None)

    @property
    def good(self) -> float:
        return max((one.good for one in self.known), default=0)

    @property
    def erred(self) -> Known | None:
        return max((x for x in self.known if x.error), key=lambda x: x.error_at, default=None)


def problems_in(found: Iterable[Health]) -> list[Problem]:
    """Oldest first. A host's problem is in each of its scopes, and is listed once."""
    unique = dict.fromkeys(problem for health in found for problem in health.problems)
    return sorted(unique, key=lambda problem: problem.since)


def survey(store: Store, wanted: Filter, max_age: float | None = None) -> Iterator[Health]:
    """The scopes that match, the waiting triggers that have no key, and the other hosts."""
    every, stopped = automations(store), {one.settings: one.since for one in watchers.stopped()}
    paused: dict[str, list[pauses.Pause]] = {}
    for pause in pauses.every_pause():
        paused.setdefault(_scope_of(pause).id, []).append(pause)
    scopes = find_scopes(store)
    unkeyed = [_scope_of(paused[id][0]) for id in paused.keys() - {scope.id for scope in scopes}]
    for scope in filter(wanted.admits, scopes + unkeyed):
        health = Health(scope, every, is_keyed=scope in scopes, pauses=paused.get(scope.id, []))
        own = every.of_scope(scope.id)
        current = [one for one in own if not every.was_removed(one)]
        health.known, health.in_use = current or own, bool(current or not own)
        health.facts = facts.of_automation(
            store, every, (health.known or [Known(scope=scope.id)])[0]
        )
        health.problems = rules.problems(
            _situation(store, health, stopped, max_age), now(), max_age
        )
        yield health
    if wanted.admits(_NO_SCOPE):
        polled = {one.settings_file for one in every.all if not every.was_removed(one)}
        others = [(since, file) for file, since in stopped.items() if file not in polled]
        situation = Situation("", every, stopped=others, is_empty=not scopes)
        if found := rules.problems(situation, now(), max_age):
            yield Health(_NO_SCOPE, every, problems=found)


def _situation(
    store: Store, health: Health, stopped: dict[str, float], max_age: float | None
) -> Situation:
    scope, every = health.scope, health.automations
    found = Situation(scope.id, every, undelivered=rows.undelivered(store, scope.id))
    found.stranded = [*islice(stranded.of_scope(store, every, scope), rules.MOST_STRANDED)]
    if not health.in_use and not _has_inherited_tasks(store, health):
        return found
    found.breaker, found.vetoed = health.facts.breaker, rows.vetoed(store, scope.id)
    if found.breaker and (claim := history.last(store, scope.id, "failed")):
        found.last_failure = claim.reason
    if found.vetoed:
        found.last_start = _last_start(store, scope.id)
    if not health.in_use:
        return found
    found.known = known = health.known
    found.stopped = [(at, x) for x, at in stopped.items() if x in {k.settings_file for k in known}]
    found.waits = [(one.since, one.reason or "its reason was not kept") for one in health.pauses]
    ids = {one.id for one in known}
    found.unstarted = [
        (one["since"], one["last"])
        for one in store.records("unstarted")
        if one["automation"] in ids
    ]
    if max_age is not None:
        found.last_work = _last_work(store, {one.machine for one in known}, now() - max_age)
    if any(one.daily_cost is not None for one in known):
        claim = history.last(store, scope.id, "succeeded")
        if claim and claim.machine and claim.cost is None and claim.tokens != 0:
            found.costless = claim.started
    return found


def _has_inherited_tasks(store: Store, health: Health) -> bool:
    owed: Iterator[Row] = islice(rows.waiting(store, health.scope.id, float("inf")), 1)
    return any(not health.automations.strands(row) for row in owed)


def _last_start(store: Store, scope: str) -> float:
    running = [row.since for row in rows.live(store, scope, ["started"]) if row.confirmed]
    ended = history.last(store, scope, "succeeded", "failed", "interrupted", "unknown")
    return max([*running, ended.started if ended else 0])


def _last_work(store: Store, machines: set[str], after: float) -> float:
    """An older SDK's claims are not seen here."""
    moment = now()
    return max(
        (
            moment if claim.may_be_working(moment) else claim.started + (claim.seconds or 0)
            for claim in history.leased_after(store, after)
            if claim.machine in machines and claim.started <= moment
        ),
        default=0,
    )


def _scope_of(pause: pauses.Pause) -> Scope:
    """SDK 0.2.0 left only the names of a folder and a file."""
    path = Path(pause.path)
    about = {"id": path.name, "extension": path.parent.name, "trigger": "?", "repository": "?"}
    about |= {"settings": "{}"} | pause.about
    return Scope(
        *(about[name] for name in ("id", "extension", "trigger", "repository", "settings"))
    )
