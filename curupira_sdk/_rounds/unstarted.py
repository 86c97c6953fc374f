"""Since when a host has been offered tasks and has started none. A failed clone sends no hook."""

from __future__ import annotations

from .._base.clock import HOUR, MINUTE, now
from .._rules.transitions import SKEW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._ledger.store import Store
    from .._rules.automations import Known
    from .._rules.row import Row


def after_round(store: Store, known: Known, offered: list[Row]) -> None:
    """Any claim by the host ends all its records."""
    record, moment = store.record(known.machine, "unstarted", known.id), now()
    if all(map(_is_at_work, offered)):
        if record:
            store.drop(known.machine, "unstarted", known.id)
        return
    if not record or record["last"] > moment + SKEW:
        record |= {"automation": known.id, "machine": known.machine, "since": moment}
    elif moment - record["last"] < MINUTE and moment - record["since"] < HOUR:
        return
    elif (starts := _starts()) and starts != record.get("starts"):
        record |= {"since": moment, "starts": starts}
    store.keep(known.machine, "unstarted", known.id, record | {"last": moment})


def _is_at_work(row: Row) -> bool:
    """An agent that has outlived its lease is offered again, and its host rightly ignores that."""
    if row.state != "started":
        return False
    from .._agents import notes
    from .._base.identity import task_id
    from .._triggers.task_pair import Stamped

    return notes.is_working(task_id(Stamped.from_stored(row.pairs).pairs()))


def _starts() -> str:
    """Changes whenever the launcher starts an agent, for a trigger with no key too."""
    from .._agents import runs

    return f"{runs.current()}:{count}" if (count := runs.starts()) else ""
