"""What each step of a task writes to the ledger. Each method is one transaction's work."""

from __future__ import annotations

from .._base.attempt import AttemptRecord
from .._base.clock import now
from .._ledger import facts, history, queue, rows
from .._ledger.scopes import automations
from .._rules import admission, endings, transitions
from .._rules.automations import Known
from .._rules.breaker import Breaker
from ..framing import log
from . import presence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .._ledger.store import Store
    from .._rules.admission import Obstacle
    from .._rules.row import Row
    from .._triggers.task_pair import Stamped


class Steps:
    """`id` is the host's hash of the task's pairs."""

    def __init__(self, store: Store, task: Stamped, id: str, machine: str) -> None:
        self._store, self._task, self._id, self._machine = store, task, id, machine
        self._retries = task.terms.get("retries", 0)

    def row(self) -> Row:
        return rows.get(self._store, self._task.scope, self._task.key)

    def claim(self, lease: float, host: str, *, confirmed: bool) -> str | None:
        """Returns why the task cannot start. It is `confirmed` if no author's code is to run."""
        store, task = self._store, self._task
        store.drop(facts.Reservation, self._machine, task.scope)  # so that it may reserve again
        store.drop(facts.Unstarted, self._machine)
        old = transitions.with_lock(self.row(), task.terms.get("lock", ""))
        found = self._obstacle(old)
        row = transitions.claim(old, now(), task.attempt, task.offer, task.stored(), lease)
        # Its row may have been forgotten, or no round may have renewed its lease.
        is_at_work = any(map(presence.is_at_work, history.agents_of(store, old)))
        if old.state in ("skipped", "cancelled"):
            return f"{old.state}, so it does not run"
        if row is None or is_at_work or (found and found.kind == old.state):
            return "already claimed, so it runs only there"
        if found:
            return f"{found}, and will be offered again"
        self._release_worktrees(row)
        row = row.but(budget=task.terms.get("budget", row.budget))
        rows.put(store, row.but(claim=self._begin(row, host).serial))
        if confirmed:
            self.confirm()
        facts.give_turn(store, self._machine, old)
        queue.remove(store, task.scope, [task.key])
        return None

    def resumes_an_unknown_hosts(self) -> bool:
        """Whether an agent had these pairs under a host that was not recorded, as before an
        upgrade. Nothing may then have noted what that agent was given."""
        earlier = history.agents_of(self._store, self.row())[:-1]
        return any(one.id == self._id and not one.host for one in earlier)

    def _obstacle(self, row: Row) -> Obstacle | None:
        """An offer may have ended, and lost its lock or its share, while the host was cloning.
        The host has paid for this task, so it does not give way to offers or to the breaker."""
        every, terms = automations(self._store), self._task.terms
        known = Known(scope=row.scope, feed=row.feed, budget=terms.get("budget", row.budget))
        known.daily_limit, known.daily_cost = terms.get("limit"), terms.get("cost")
        limits = facts.of_limits(self._store, every, known)
        around = facts.around(self._store, every, row, limits, self._machine)
        return admission.obstacle(row, now(), around)

    def _release_worktrees(self, row: Row) -> None:
        """Of earlier agents that never ended. With other pairs, the task resumes in none."""
        for earlier in history.agents_of(self._store, row) if row.claim else ():
            if earlier.ended is None and earlier.id != self._id:
                from .._agents import leftovers

                leftovers.release(earlier.id)

    def _begin(self, row: Row, host: str = "") -> AttemptRecord:
        its = {x: getattr(row, x) for x in ("scope", "key", "budget", "lock", "lease_until")}
        claim = AttemptRecord(number=self._task.attempt, id=self._id, started=now(), **its)
        return history.begin(self._store, claim.but(machine=self._machine, host=host))

    def confirm(self) -> bool:
        """`on_started` has returned. False if an operator has cancelled the task meanwhile."""
        return bool(self._change(transitions.confirm)) or not endings.is_cancelled(self.row())

    def no_agent(self, rule: Callable[..., Row | None], *arguments: Any) -> None:
        """`on_started` has raised."""
        claim = history.of_agent(self._store, self.row(), self._id, self._machine, now())
        if claim and claim.ended is None:
            history.save(self._store, claim.but(outcome="vetoed", ended=now(), budget=""))
        if not self._change(rule, *arguments) and endings.awaits_its_agent(row := self.row()):
            rows.put(self._store, row.but(hook_at=now()))

    def finish(self, end: AttemptRecord, *, died: bool = False) -> tuple[AttemptRecord, Row | None]:
        """The attempt's record, and the task's row if this attempt still counts."""
        store, task, row = self._store, self._task, self.row()
        if not row.revision:  # it was forgotten meanwhile, and a retry must wait for its lock
            row = row.but(lock=task.terms.get("lock", ""))
        started = end.started or now()
        claim = history.of_agent(store, row, self._id, self._machine, started, end.host)
        claim = claim or self._begin(row)  # a power cut has undone that write
        seconds = end.seconds if died or end.seconds is not None else max(now() - claim.started, 0)
        record = endings.ended(claim, end.but(seconds=seconds, ended=end.ended or now()), row)
        retries, trial = (0, False) if died else (self._retries, self._is_trial())
        new = endings.finish(row, now(), record, task.stored(), retries, trial=trial)
        if new or claim.seconds is None:  # or it has been stored, and a hook may have judged it
            history.save(store, record)
        if new:
            rows.put(store, new)
            self._tell_breaker(record)
        return record, new

    def finish_for_hook(self, end: AttemptRecord) -> tuple[AttemptRecord, Row | None]:
        record, row = self.finish(end)
        return record, row and self._change(lambda x, at, _: endings.begin_notifying(x, at))

    def being_told(self) -> tuple[AttemptRecord | None, Row]:
        return history.of_row(self._store, row := self.row()), row

    def reject(self, record: AttemptRecord) -> Row | None:
        row = endings.reject(self.row(), now(), record, self._retries, trial=self._is_trial())
        if row:
            rows.put(self._store, row)
            history.save(self._store, record)
            self._tell_breaker(record)
        return row

    def after_hook(self, rule: Callable[..., Row | None], *arguments: Any) -> Row | None:
        """Only now does the breaker hear of a success, which the hook might have rejected."""
        before, row = self.row(), self._change(rule, *arguments)
        if row and (before.hook_tries, before.next_state) == (1, "finished"):
            self._store.drop(Breaker, row.scope)
        return row

    def link(self, serial: int, link: str) -> None:
        if record := self._store.get(AttemptRecord, serial):
            self._store.save(record.but(link=link))

    def written(self) -> dict[str, Any]:
        """The settings of the automation that offered the task, if the ledger knows it."""
        found = self._store.select(Known, "feed = ?", [self.row().feed])
        return found[0].written if found else {}

    def _breaker(self) -> Breaker:
        return self._store.get(Breaker, self._task.scope) or Breaker(scope=self._task.scope)

    def _is_trial(self) -> bool:
        return self._breaker().trial == self._task.key

    def _tell_breaker(self, record: AttemptRecord) -> None:
        if record.outcome not in ("failed", "refused"):
            return
        before = self._breaker()
        new = before.after_failure(now(), record.key, refused=record.outcome == "refused")
        self._store.save(new)
        if new.wait > before.wait:
            log(
                f"No task of scope {new.scope} starts for {new.wait:.0f} s, since {new}: "
                f"{str(record.reason).rstrip('.')}. See `curupira-sdk status`."
            )

    def _change(self, rule: Callable[..., Row | None], *more: Any) -> Row | None:
        """Apply a transition that counts only for this attempt."""
        scope, key, attempt = self._task.scope, self._task.key, self._task.attempt
        return rows.change(self._store, scope, key, lambda row: rule(row, now(), attempt, *more))
