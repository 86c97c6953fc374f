"""What each step of a task writes to the ledger. Each method is one transaction's work."""

from __future__ import annotations

from .._base.clock import now
from .._base.digest import digest
from .._ledger import facts, history, queue, rows
from .._ledger.scopes import automations, known_automations
from .._rules import admission, endings, transitions
from .._rules.automations import Known
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._ledger.store import Store
    from .._rules.admission import Obstacle
    from .._rules.row import Ending, Row
    from .._triggers.task_pair import Stamped


class Steps:
    """`id` is the host's hash of the task's pairs."""

    def __init__(self, store: Store, task: Stamped, id: str, host: str) -> None:
        self._store, self._task, self._id = store, task, id
        self._host, self._machine = host, digest(host)

    def row(self) -> Row:
        return rows.get(self._store, self._task.scope, self._task.key)

    def claim(self, lease: float, *, confirmed: bool) -> str | None:
        """Returns why the task cannot start. It is `confirmed` if no author's code is to run."""
        store, task = self._store, self._task
        store.drop(task.scope, "host", self._host)  # it can start tasks, so it may reserve again
        store.drop_all(self._machine, "unstarted")
        old = transitions.with_lock(self.row(), task.terms.get("lock", ""))
        found = self._obstacle(old)
        row = transitions.claim(old, now(), task.attempt, task.offer, task.stored(), lease)
        if row is None or (found and found.kind == old.state):
            return "already claimed, so it runs only there"
        if found:
            return f"{found}, and will be offered again"
        row = row.but(budget=task.terms.get("budget", row.budget), locked=bool(row.lock))
        if not rows.put(store, transitions.confirmed(row) if confirmed else row):
            return self.claim(lease, confirmed=confirmed)  # SDK 0.2.0 writes outside transactions
        facts.give_turn(store, self._machine, old)
        history.begin(store, row, self._id, self._machine)
        queue.remove(store, task.scope, [task.key])
        return None

    def _obstacle(self, row: Row) -> Obstacle | None:
        """An offer may have ended, and lost its lock or its share, while the host was cloning.
        The host has paid for this task, so it does not give way to offers or to the breaker."""
        every, terms = automations(self._store), self._task.terms
        known = Known(scope=row.scope, feed=row.feed, budget=terms.get("budget", row.budget))
        known.daily_limit, known.daily_cost = terms.get("limit"), terms.get("cost")
        limits = facts.of_limits(self._store, every, known)
        around = facts.around(self._store, every, row, limits, self._machine)
        return admission.obstacle(row, now(), around)

    def confirm(self) -> bool:
        """`on_started` has returned. False if an operator has cancelled the task meanwhile."""
        return bool(self._change(transitions.confirm)) or not endings.is_cancelled(self.row())

    def veto(self, wait: float | None, remark: str) -> None:
        self._no_agent(transitions.veto, wait, remark)

    def skip(self, remark: str) -> None:
        self._no_agent(transitions.skip_claim, remark)

    def _no_agent(self, rule: Callable[..., Row | None], *arguments: Any) -> None:
        history.veto(self._store, self._task.scope, self._task.key, self._id)
        if not self._change(rule, *arguments) and endings.awaits_its_agent(row := self.row()):
            rows.put(self._store, row.but(until=now()))

    def finish(self, ending: Ending, seconds: float | None, *, hooked: bool) -> Row | None:
        """None if this attempt no longer counts. With `hooked`, on_finished is called next."""
        task, before = self._task, self.row()
        claim = history.find(self._store, before, self._id, self._machine, ending["started"])

        def rule(row: Row, moment: float, attempt: int) -> Row | None:
            if not row.revision:  # it was forgotten meanwhile, and a retry must wait for its lock
                row = row.but(lock=task.terms.get("lock", ""))
            new = endings.finish(
                row, moment, attempt, task.stored(), ending, self._retries, trial=self._is_trial()
            )
            return endings.begin_notifying(new, moment) if new and hooked else new

        row = self._change(rule)
        if claim:
            if seconds is None and not ending.get("died"):
                seconds = max(now() - claim.started, 0)
            told = endings.cancelled(ending) if endings.is_cancelled(before) else ending
            history.end(self._store, claim, told, seconds)
        # The hook may yet find a success wanting, so the breaker hears of that from the hook.
        if row and row.ending and (row.ending["outcome"] == "failed" or not hooked):
            self._tell_breaker(row.ending)
        return row

    def reject(self, reason: str) -> Row | None:
        row = self._change(endings.reject, reason, self._retries, trial=self._is_trial())
        if row and row.ending:
            self._tell_breaker(row.ending)
            started = row.ending["started"]
            if claim := history.find(self._store, row, self._id, self._machine, started):
                history.end(self._store, claim, row.ending, claim.seconds)
        return row

    def after_hook(self, rule: Callable[..., Row | None], *arguments: Any) -> Row | None:
        before, row = self.row(), self._change(rule, *arguments)
        if row and before.hook_tries == 1 and before.ending and before.ending["then"] == "finished":
            self._tell_breaker(before.ending)
        return row

    def written(self) -> dict[str, Any]:
        """The settings of the automation that offered the task, if the ledger knows it."""
        feed = self.row().feed
        return next((x.written for x in known_automations(self._store) if x.feed == feed), {})

    @property
    def _retries(self) -> int:
        return self._task.terms.get("retries", 0)

    def _is_trial(self) -> bool:
        found = facts.breaker(self._store, self._task.scope)
        return bool(found and found.wait and found.trial == self._task.key)

    def _tell_breaker(self, ending: Ending) -> None:
        scope = self._task.scope
        if not (before := facts.breaker(self._store, scope)) and ending["outcome"] != "failed":
            return
        from .._rules.breaker import Breaker, after

        before = before or Breaker()
        if (new := after(before, now(), self._task.key, ending)) != before:
            facts.save_breaker(self._store, scope, new)
        if new.wait > before.wait:
            log(
                f"No task of scope {scope} starts for {new.wait:.0f} s, since {new}: "
                f"{str(endings.reason_of(ending)).rstrip('.')}. See `curupira-sdk status`."
            )

    def _change(self, rule: Callable[..., Row | None], *more: Any, **named: Any) -> Row | None:
        """Apply a transition that counts only for this attempt."""
        task = self._task
        return rows.change(
            self._store,
            task.scope,
            task.key,
            lambda x: rule(x, now(), task.attempt, *more, **named),
        )
