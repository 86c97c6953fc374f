"""Reading the facts on which the rule book decides whether a task may start."""

from __future__ import annotations

from .._base.clock import now
from .._rules import transitions
from .._rules.admission import Facts
from . import rows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._rules.automations import Automations, Known
    from .._rules.breaker import Breaker
    from .._rules.row import Row
    from .store import Store


def of_automation(store: Store, known: Known) -> Facts:
    facts = Facts()
    facts.repeat_after, facts.budget = known.repeat_after, known.budget
    if (found := breaker(store, known.scope)) and found.wait:
        facts.breaker = found
        facts.trial = rows.get(store, known.scope, found.trial) if found.trial else None
    if known.daily_limit is not None:
        from . import history

        facts.limit, facts.starts = known.daily_limit, history.starts(store, known.budget, now())
        latest = now() + transitions.OFFER_SECONDS + transitions.SKEW
        facts.offers = rows.count_offers(store, known.budget, now(), latest)
    return facts


def around(store: Store, automations: Automations, row: Row, of_automation: Facts) -> Facts:
    facts = Facts()
    vars(facts).update(vars(of_automation))
    facts.holders = [
        other
        for other in (rows.lock_holders(store, row.scope, row.lock) if row.lock else ())
        if other.key != row.key
        and transitions.holds_its_lock(other, now())
        and (transitions.is_running(other, now()) or automations.heirs(other))
    ]
    return facts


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
