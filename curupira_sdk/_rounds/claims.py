"""What each step of a task writes to the ledger. Each function is one transaction's work."""

from __future__ import annotations

from functools import partial

from .._base.clock import now
from .._ledger import breakers, history, queue, rows
from .._ledger.scopes import known_automations
from .._rules import breaker, transitions
from ..framing import log
from .gates import late_refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._agents.notes import Note
    from .._ledger.store import Store
    from .._rules.row import Row
    from .._triggers.task_pair import Stamped


def claim(
    id: str, host: str, lease: float, may_fail: bool, store: Store, task: Stamped
) -> str | None:
    """Returns why the task cannot start. `may_fail` says that an author's code is still to run."""
    store.drop(task.scope, "host", host)  # it can start tasks, so it may reserve again
    terms = task.terms
    while True:
        old = rows.get(store, task.scope, task.key)
        row = transitions.claim(
            old, now(), task.attempt, task.offer, task.stored(), lease, confirmed=not may_fail
        )
        if row is None:
            return "already claimed, so it runs only there"
        if why := late_refusal(store, old, terms):
            return f"{why}, and will be offered again"
        budget, lock = terms.get("budget", row.budget), terms.get("lock", "")
        row = transitions.take_place(row, row.feed, budget, lock)
        if rows.put(store, row):
            history.begin(store, row, id)
            queue.remove(store, task.scope, [task.key])
            return None


def confirm(store: Store, task: Stamped) -> None:
    rows.change(store, task.scope, task.key, partial(transitions.confirm, attempt=task.attempt))


def veto(wait: float | None, remark: str, store: Store, task: Stamped) -> None:
    rule = partial(transitions.veto, now=now(), attempt=task.attempt, wait=wait, remark=remark)
    rows.change(store, task.scope, task.key, rule)
    history.veto(store, task.scope, task.key)


def finish(
    id: str, agent: Note, hooked: bool, notifying: bool, store: Store, task: Stamped
) -> Row | None:
    """`notifying` says that this process is about to call the hook."""
    moment, before = now(), breakers.load(store, task.scope)
    history.end(store, rows.get(store, task.scope, task.key), id, agent, moment)
    trial = bool(before.wait) and before.trial == task.key
    retries = task.terms.get("retries", 0)

    def rule(row: Row) -> Row | None:
        if not row.revision:  # it was forgotten meanwhile, and a retry must wait for its lock
            row = row.but(lock=task.terms.get("lock", ""))
        new = transitions.finish(
            row, moment, task.attempt, task.stored(), agent, retries, trial=trial
        )
        if new and not hooked:
            return transitions.notified(new, moment, task.attempt)
        return transitions.begin_notifying(new, moment) if new and notifying else new

    row = rows.change(store, task.scope, task.key, rule)
    if row and (after := breaker.after(before, moment, task.key, agent.outcome)) != before:
        breakers.save(store, task.scope, after)
        if after.wait > before.wait:
            log(
                f"The agents of {', '.join(after.keys)} have failed in a row, so no task of scope "
                f"{task.scope} starts for {after.wait:.0f} s. See `curupira-sdk status`."
            )
    return row


def written_for(store: Store, task: Stamped) -> dict[str, Any]:
    """The settings of the table that offered the task, if the ledger knows it."""
    feed = rows.get(store, task.scope, task.key).feed
    return next((table.written for table in known_automations(store) if table.feed == feed), {})


def notified(store: Store, task: Stamped) -> None:
    rule = partial(transitions.notified, now=now(), attempt=task.attempt)
    rows.change(store, task.scope, task.key, rule)


def not_notified(wait: float | None, remark: str, store: Store, task: Stamped) -> Row | None:
    rule = partial(
        transitions.not_notified, now=now(), attempt=task.attempt, wait=wait, remark=remark
    )
    return rows.change(store, task.scope, task.key, rule)
