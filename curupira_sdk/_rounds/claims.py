"""What each step of a task writes to the ledger. Each function is one transaction's work."""

from __future__ import annotations

from .._base.clock import now
from .._ledger import facts, history, queue, rows
from .._ledger.scopes import automations, known_automations
from .._rules import breaker, transitions
from .._rules.admission import Facts, obstacle
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._ledger.store import Store
    from .._rules.row import Ending, Row
    from .._triggers.task_pair import Stamped


def claim(
    id: str, host: str, lease: float, may_fail: bool, store: Store, task: Stamped
) -> str | None:
    """Returns why the task cannot start. `may_fail` says that an author's code is still to run."""
    store.drop(task.scope, "host", host)  # it can start tasks, so it may reserve again
    terms, known = task.terms, automations(store)
    old = transitions.with_lock(rows.get(store, task.scope, task.key), terms.get("lock", ""))
    # An offer may have ended, and lost its share, while the host was cloning.
    counted = Facts()
    if "limit" in terms:
        counted.limit, counted.starts = (
            terms["limit"],
            history.starts(store, terms["budget"], now()),
        )
    found = obstacle(old, now(), facts.around(store, known, old, counted))
    row = transitions.claim(
        old, now(), task.attempt, task.offer, task.stored(), lease, confirmed=not may_fail
    )
    if row is None or (found and found.kind == old.state):
        return "already claimed, so it runs only there"
    if found:
        return f"{found}, and will be offered again"
    row = row.but(budget=terms.get("budget", row.budget), locked=bool(row.lock))
    if not rows.put(store, row):  # SDK 0.2.0 writes outside transactions
        return claim(id, host, lease, may_fail, store, task)
    history.begin(store, row, id)
    queue.remove(store, task.scope, [task.key])
    return None


def change(rule: Callable[..., Row | None], store: Store, task: Stamped) -> Row | None:
    """Apply a transition that counts only for this attempt."""
    row = rows.change(store, task.scope, task.key, lambda row: rule(row, now(), task.attempt))
    if row and row.state == "vetoed":
        history.veto(store, task.scope, task.key)
    return row


def finish(
    id: str, ending: Ending, seconds: float | None, hooked: bool, store: Store, task: Stamped
) -> Row | None:
    """With `hooked`, this process is about to call the hook."""
    moment, before = now(), facts.breaker(store, task.scope) or breaker.Breaker()
    history.end(store, rows.get(store, task.scope, task.key), id, ending, seconds, moment)
    trial = bool(before.wait) and before.trial == task.key
    retries = task.terms.get("retries", 0)

    def rule(row: Row) -> Row | None:
        if not row.revision:  # it was forgotten meanwhile, and a retry must wait for its lock
            row = row.but(lock=task.terms.get("lock", ""))
        new = transitions.finish(
            row, moment, task.attempt, task.stored(), ending, retries, trial=trial
        )
        return transitions.begin_notifying(new, moment) if new and hooked else new

    row = rows.change(store, task.scope, task.key, rule)
    if row and (after := breaker.after(before, moment, task.key, ending["outcome"])) != before:
        facts.save_breaker(store, task.scope, after)
        if after.wait > before.wait:
            log(
                f"No task of scope {task.scope} starts for {after.wait:.0f} s, since {after}. "
                "See `curupira-sdk status`."
            )
    return row


def written_for(store: Store, task: Stamped) -> dict[str, Any]:
    """The settings of the table that offered the task, if the ledger knows it."""
    feed = rows.get(store, task.scope, task.key).feed
    return next((table.written for table in known_automations(store) if table.feed == feed), {})
