"""Reading the facts on which the rule book decides whether a task may start."""

from __future__ import annotations

from .._base.clock import SKEW, now
from .._base.record import Record
from .._rules import transitions
from .._rules.admission import Facts, Pause
from .._rules.breaker import Breaker
from .._rules.row import Row
from . import rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._rules.automations import Automations, Known
    from .store import Store


class Reservation(Record):
    """Since when a machine has been reserving a scope's tasks, and has claimed none."""

    TABLE, KEY = "curupira_reservations", "machine, scope"

    machine: str = ""
    scope: str = ""
    since: float = 0


class Turn(Record):
    """The task that a machine last let run again after its host had died."""

    TABLE, KEY = "curupira_turns", "machine"

    machine: str = ""
    scope: str = ""
    key: str = ""
    unheard: int = 0
    since: float = 0


class Unstarted(Record):
    """Since when a machine has been offered tasks and has started none."""

    TABLE, KEY = "curupira_unstarted", "machine, automation"

    machine: str = ""
    automation: str = ""
    since: float = 0
    last: float = 0
    starts: str = ""  # changes whenever the launcher starts an agent, for a trigger with no key too


def of_automation(store: Store, automations: Automations, known: Known) -> Facts:
    facts = of_limits(store, automations, known)
    facts.repeat_after = known.repeat_after
    if (found := store.get(Breaker, known.scope)) and found.wait:
        facts.breaker = found
        facts.trial = rows.get(store, known.scope, found.trial) if found.trial else None
    if facts.limit is not None:
        latest = now() + transitions.OFFER_SECONDS + SKEW
        facts.offers = rows.count_offers(store, {*facts.budgets}, now(), latest)
    return facts


def of_limits(store: Store, automations: Automations, known: Known) -> Facts:
    """With the operator's pause, which holds back a claim as they do."""
    facts, lasting = Facts(), "scope IN ('', ?) AND (until IS NULL OR until > ?)"
    pauses = store.select(Pause, lasting, (known.scope, now()))
    facts.pause = max(pauses, key=lambda one: one.until or float("inf"), default=None)
    if known.is_limited:
        from . import history

        facts.limit, facts.cost_limit = known.daily_limit, known.daily_cost
        facts.budgets = budgets = automations.budgets(known)
        facts.starts, facts.spent, facts.uncounted = history.sums_of_the_day(store, budgets, now())
        if facts.has_used_its_starts or facts.has_used_its_cost:
            facts.day = history.of_the_day(store, budgets, now())
    return facts


def around(store: Store, automations: Automations, row: Row, base: Facts, machine: str) -> Facts:
    """Those of `base`, and those of one row on one machine."""
    facts = Facts()
    vars(facts).update(vars(base))
    if row.lock:
        from . import history

        agents = history.working(store, row.scope, now(), row.lock)
        facts.holders = [
            *(Row(x.scope, x.key, "started", lease_until=x.lease_until) for x in agents),
            *(x for x in every_holder(store, automations, row.scope, row.lock) if x.key != row.key),
        ]
    turn = store.get(Turn, machine) if row.unheard else None
    if turn and (turn.scope, turn.key) != (row.scope, row.key):
        facts.turn, facts.turn_since = rows.get(store, turn.scope, turn.key), turn.since
    return facts


def every_holder(store: Store, automations: Automations, scope: str, lock: str = "") -> list[Row]:
    """The rows that hold this lock, or any. A stranded task holds none."""
    return [
        row
        for row in rows.lock_holders(store, scope, lock)
        if transitions.holds_its_lock(row, now())
        and (
            row.state in ("offered", "finishing")
            or transitions.is_running(row, now())
            or not automations.strands(row)
        )
    ]


def give_turn(store: Store, machine: str, row: Row) -> None:
    """To a task whose host died, as it is offered or claimed. Offering it again renews nothing."""
    if row.unheard:
        turn = store.get(Turn, machine) or Turn(machine=machine)
        if (new := turn.but(scope=row.scope, key=row.key, unheard=row.unheard)) is not turn:
            store.save(new.but(since=now()))
