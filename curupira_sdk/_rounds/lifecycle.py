"""`onStarted` and `onFinished` for a task with a key or a typed hook."""

from __future__ import annotations

from functools import partial

from .._agents import notes
from .._base.clock import now, sleep
from .._base.faults import LedgerBusy, LedgerError
from .._base.identity import task_id
from .._base.rules import FAILED
from .._rules import transitions
from .._runtime.runner import explain, summarize
from .._triggers.context import Attempt
from .._triggers.task_pair import Stamped
from ..errors import RpcError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn, TypeVar

    from .._ledger.store import Store
    from .._rules.row import Ending, Row
    from .._triggers.trigger import Trigger
    from .process import Process

    _T = TypeVar("_T")
    Handler = Callable[[], dict[str, Any]]  # one that the author gave to `app.on`

_PATIENCE = (0.25, 0.5, 1, 2, 4)  # seconds between tries of a busy ledger


class Lifecycle:
    """One task, as a hook's process sees it, or a round that takes up where one left off."""

    def __init__(
        self, process: Process, trigger: Trigger, task: Stamped, *, in_round: bool = False
    ) -> None:
        self._process, self._trigger, self._task = process, trigger, task
        self._patience = () if in_round else _PATIENCE  # a round's ledger must stay open
        self._in_ledger = bool(task.key)
        self._label = f"{process.extension}/{trigger.name} {task.key}".rstrip()
        self.id = task_id(task.pairs())

    def start(self, handler: Handler | None) -> dict[str, Any]:
        """An error reply is the only veto that the host knows."""
        task, started = self._task, now()
        may_fail = bool(handler) or "on_started" in self._trigger.hooks
        if self._in_ledger:
            from . import claims

            claim = partial(
                claims.claim, self.id, self._process.host, self._trigger.lease, may_fail
            )
            if why := self._patiently(claim):
                raise RpcError(FAILED, f"{self._label} is {why}")
        notes.discard(self.id)

        def attempt() -> Attempt:
            place = (None, None) if task.terms.get("shared") else notes.place(self.id)
            return _attempt(
                task.attempt, {"started": started, "branch": place[0], "worktree": place[1]}
            )

        def veto(error: BaseException) -> NoReturn:
            self._change(transitions.veto, wait=self._wait(error), remark=summarize(error))
            raise error

        try:
            self._call("on_started", attempt, veto)
            result = handler() if handler else {}
        except BaseException as error:
            veto(error)
        if may_fail:
            self._change(transitions.confirm)
        return result

    def finish(self, handler: Handler | None) -> dict[str, Any]:
        note = notes.read(self.id, shared_checkout=self._task.terms.get("shared", False))
        row = None
        try:  # before the hook, so that a kill inside it does not rerun the agent
            if self._in_ledger:
                row = self.end(note, hooked=True)
                notes.discard(self.id)
        except LedgerError as error:
            kept = notes.leave(self.id, note)
            outlook = "A later round will note" if kept else "It may run again, although"
            log(f"{self._label}: {error} {outlook} its agent has ended.")
        self._in_ledger = row is not None
        failure = self._notify(row.ending if row else _ending(note), _refuse)
        result = handler() if handler else {}
        return _refuse(failure) if failure else result

    def end(self, note: notes.Note, *, hooked: bool = False) -> Row | None:
        """Tell the ledger how the agent ended. None if this attempt no longer counts."""
        from . import claims

        seconds = note.ended - note.started if note.started and note.ended else None
        return self._patiently(partial(claims.finish, self.id, _ending(note), seconds, hooked))

    def notify_again(self) -> None:
        from .._ledger import rows

        row = rows.get(self._process.store(), self._task.scope, self._task.key)
        self._notify(row.ending, lambda _: {"values": None})

    def hook_failed(self, error: BaseException) -> str:
        """The host shows nothing of it, so we log it."""
        reason, outlook = explain(error), ""
        row = self._change(transitions.not_notified, wait=self._wait(error), remark=reason)
        if self._in_ledger:
            again = row is None or row.state == "finishing"
            outlook = " It will be tried again." if again else " It will not be tried again."
        log(f"{self._label}: on_finished failed: {reason}.{outlook}")
        return reason

    def _notify(self, ending: Ending | None, instead: Callable[[str], Any]) -> str | None:
        """Run `on_finished`, and return why it failed. SDK 0.2.0 kept no ending."""
        task = self._task
        attempt = partial(_attempt, task.attempt, ending or {"outcome": "unknown"}, bool(task.key))
        try:
            self._call("on_finished", attempt, lambda error: instead(self.hook_failed(error)))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self.hook_failed(error)
        self._change(transitions.notified)
        return None

    def _change(self, rule: Callable[..., Row | None], **arguments: Any) -> Row | None:
        """For a step whose loss only makes a later round try again."""
        if not self._in_ledger:
            return None
        from . import claims

        try:
            return self._patiently(partial(claims.change, partial(rule, **arguments)))
        except LedgerError as error:
            log(f"{self._label}: {error}")
            return None

    def _call(
        self, event: str, attempt: Callable[[], Attempt], instead: Callable[[BaseException], Any]
    ) -> None:
        if hook := self._trigger.hooks.get(event):
            runner, task = self._process.runner, self._with_settings(hook.settings)
            if self._trigger.timeout:
                from .._runtime.deadline import Deadline

                deadline = Deadline(self._trigger.timeout, runner)
                deadline.spend(lambda: runner.settle(hook.call(task, attempt)), instead)
            else:
                runner.settle(hook.call(task, attempt))

    def _with_settings(self, names: list[str]) -> Stamped:
        """A hook that an upgrade has added may ask for settings that the task does not carry."""
        task, carried = self._task, self._task.settings
        if not task.key or carried.keys() >= set(names):
            return task
        from . import claims

        try:
            written = claims.written_for(self._process.store(), task)
        except LedgerError:
            return task
        return Stamped(task.texts, task.members | {"settings": written | carried})

    def _wait(self, error: BaseException) -> float | None:
        from .waits import asked_for

        return asked_for(error, self._label)

    def _patiently(self, step: Callable[[Store, Stamped], _T]) -> _T:
        """A poll can wait for the next round. The host sends a hook only once."""

        def once() -> _T:
            store = self._process.store()
            return store.atomically(partial(step, store, self._task))

        give_up = now() + sum(_PATIENCE)
        for seconds in self._patience:
            try:
                return once()
            except LedgerBusy:
                self._process.close()
                if now() > give_up:
                    raise
                sleep(seconds)
        return once()


def _ending(note: notes.Note) -> Ending:
    ending: Any = {name: value for name, value in vars(note).items() if name != "ended"}
    return ending  # type: ignore[no-any-return]


def _attempt(number: int, ending: Ending, is_keyed: bool = False) -> Attempt:
    from datetime import UTC, datetime
    from pathlib import Path

    attempt = Attempt(number=number, outcome=ending.get("outcome"), branch=ending.get("branch"))
    attempt.started = datetime.fromtimestamp(at, UTC) if (at := ending.get("started")) else None
    attempt.worktree = Path(path) if (path := ending.get("worktree")) else None
    attempt.exit_code = ending.get("exit_code")
    in_doubt = is_keyed and "then" not in ending and attempt.outcome in ("failed", "interrupted")
    attempt.final = ending.get("then") != "retry" if attempt.outcome and not in_doubt else None
    return attempt


def _refuse(reason: str) -> NoReturn:
    raise RpcError(FAILED, reason)
