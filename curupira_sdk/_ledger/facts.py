"""Reading the facts on which the rule book decides whether a task may start."""

from __future__ import annotations

from .._base.clock import now
from .._rules import transitions
from .._rules.admission import Facts
from .._rules.row import Row
from . import rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._rules.automations import Automations, Known
    from .._rules.breaker import Breaker
    from .store import Store


def of_automation(store: Store, automations: Automations, known: Known) -> Facts:
    facts = of_limits(store, automations, known)
    facts.repeat_after = known.repeat_after
    _add_breaker(store, facts, known.scope)
    if facts.limit is not None:
        latest = now() + transitions.OFFER_SECONDS + transitions.SKEW
        facts.offers = sum(rows.count_offers(store, one, now(), latest) for one in facts.budgets)
    return facts


def of_limits(store: Store, automations: Automations, known: Known) -> Facts:
    facts = Facts()
    if known.is_limited:
        from . import history

        facts.limit, facts.cost_limit = known.daily_limit, known.daily_cost
        facts.budgets = automations.budgets(known)
        day = history.of_the_day(store, facts.budgets, now())
        facts.starts = [started for started, _ in day]
        facts.costs = [(started, cost) for started, cost in day if cost is not None]
    return facts


def around(store: Store, automations: Automations, row: Row, base: Facts, machine: str) -> Facts:
    """Those of `base`, and those of one row on one machine."""
    facts = Facts()
    vars(facts).update(vars(base))
    is_inherited = facts.scope not in (None, row.scope)
    if is_inherited and not (facts.breaker and facts.breaker.waits(now())):
        _add_breaker(store, facts, row.scope)  # the one that will hear how it ends
    if row.lock:
        facts.holders = _holders(store, automations, row)
    if row.unheard and (turn := store.record(machine, "turn")):
        facts.turn, facts.turn_since = rows.get(store, turn["scope"], turn["key"]), turn["since"]
    return facts


def _add_breaker(store: Store, facts: Facts, scope: str) -> None:
    facts.scope, facts.breaker, facts.trial = scope, None, None
    if (found := breaker(store, scope)) and found.wait:
        facts.breaker = found
        facts.trial = rows.get(store, scope, found.trial) if found.trial else None


def _holders(store: Store, automations: Automations, row: Row) -> list[Row]:
    from . import history

    working = history.with_lock(store, row.scope, row.lock, now())
    return [
        *(Row(claim.scope, claim.key, "started", until=claim.until) for claim in working),
        *(x for x in every_holder(store, automations, row.scope, row.lock) if x.key != row.key),
    ]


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


def give_trial(store: Store, facts: Facts, row: Row) -> None:
    if facts.breaker and facts.scope:
        record = store.record(facts.scope, "breaker")
        store.keep(facts.scope, "breaker", "", record | {"trial": row.key})


def give_turn(store: Store, machine: str, row: Row) -> None:
    """To a task whose host died, as it is offered or claimed. Offering it again renews nothing."""
    if row.unheard:
        turn, mine = store.record(machine, "turn"), [row.scope, row.key, row.unheard]
        if [turn.get(name) for name in ("scope", "key", "unheard")] != mine:
            new = {"scope": row.scope, "key": row.key, "unheard": row.unheard, "since": now()}
            store.keep(machine, "turn", "", turn | new)


def breaker(store: Store, scope: str) -> Breaker | None:
    """A scope has one from its first failure on."""
    if not (record := store.record(scope, "breaker")):
        return None
    from .._rules.breaker import Breaker

    return Breaker(**{k: v for k, v in record.items() if k in Breaker.__dataclass_fields__})


def save_breaker(store: Store, scope: str, breaker: Breaker) -> None:
    if breaker.keys:
        store.keep(scope, "breaker", "", store.record(scope, "breaker") | vars(breaker))
    else:
        store.drop(scope, "breaker")
