"""`onStarted` and `onFinished` for a task with a key or a typed hook."""

from __future__ import annotations

from functools import partial

from .._agents import notes
from .._base.clock import now, sleep
from .._base.faults import LedgerBusy, LedgerError
from .._base.identity import task_id
from .._base.rules import FAILED
from .._rules import endings
from .._runtime.runner import explain, summarize
from .._triggers.task_pair import Stamped
from ..errors import Failed, RpcError, Skip
from ..framing import log
from . import attempts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn, TypeVar

    from .._rules.row import Ending, Row
    from .._triggers.trigger import Trigger
    from .claims import Steps
    from .process import Process

    _T = TypeVar("_T")
    Handler = Callable[[], dict[str, Any]]  # one that the author gave to `app.on`
    Instead = Callable[[BaseException], Any]  # gives the reply, if a hook cannot be got back from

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
        started = now()
        branch, worktree = (None, None) if self._is_shared else notes.place(self.id)
        so_far: Ending = {"started": started, "branch": branch, "worktree": worktree}
        may_fail = bool(handler) or "on_started" in self._trigger.hooks
        veto = partial(self._veto, worktree)
        if self._in_ledger:
            lease = self._trigger.lease
            if why := self._patiently(lambda steps: steps.claim(lease, confirmed=not may_fail)):
                _refuse_to_start(worktree, RpcError(FAILED, f"{self._label} is {why}"))
        notes.discard(self.id)
        if worktree:
            from .._agents import work
            from .._agents.worktree import checkout_of

            earlier, so_far["checkout"] = work.resumed(worktree), checkout_of(worktree)
        try:
            self._call("on_started", so_far, veto)
            result = handler() if handler else {}
        except BaseException as error:
            veto(error)
        if may_fail and self._if_possible(lambda steps: steps.confirm()) is False:
            veto(Skip(endings.CANCELLED))
        if worktree:
            work.begin(worktree, earlier)
        return result

    def _veto(self, worktree: str | None, error: BaseException) -> NoReturn:
        if isinstance(error, Skip):
            remark = _reason(error, "on_started raised Skip")
            self._if_possible(lambda steps: steps.skip(remark))
        else:
            wait, remark = self._wait(error), summarize(error)
            self._if_possible(lambda steps: steps.veto(wait, remark))
        _refuse_to_start(worktree, error)

    def finish(self, handler: Handler | None) -> dict[str, Any]:
        note = notes.read(self.id, shared_checkout=self._is_shared)
        ending = attempts.ending_of(note, self._trigger, self._task, self.id)
        if self._in_ledger:  # before the hook, so that a kill inside it does not rerun the agent
            ending = self._store_ending(ending, note)
        failure = self._notify(ending, _raise)
        result = handler() if handler else {}
        return _raise(failure) if failure else result

    def _store_ending(self, ending: Ending, note: notes.Note) -> Ending:
        """Returns it as the hook is to hear it. If the ledger has no say, it has no `then`."""
        try:
            row = self._end(ending, note, hooked=True)
            notes.discard(self.id)
            if row is None and endings.is_cancelled(self._patiently(lambda steps: steps.row())):
                ending = endings.cancelled(ending)
        except LedgerError as error:
            row, note.outcome, note.reason = None, ending["outcome"], ending.get("reason")
            kept = notes.leave(self.id, note)
            outlook = "A later round will learn that" if kept else "It may run again, although"
            log(f"{self._label}: {error} {outlook} its agent has ended.")
        self._in_ledger = row is not None
        return row.ending if row and row.ending else ending

    def end(self, note: notes.Note | None) -> Row | None:
        """For a round: no `onFinished` is to come. With no note, its hosts have kept dying."""
        if note is None:
            return self._end(endings.DIED, notes.Note(), hooked=False)
        return self._end(attempts.ending_of(note, self._trigger, self._task, self.id), note, False)

    def _end(self, ending: Ending, note: notes.Note, hooked: bool) -> Row | None:
        seconds = max(note.ended - note.started, 0) if note.started and note.ended else None
        return self._patiently(lambda steps: steps.finish(ending, seconds, hooked=hooked))

    def notify_again(self) -> None:
        row = self._patiently(lambda steps: steps.row())
        self._notify(row.ending or endings.UNKNOWN, lambda _: {"values": None})

    def _notify(self, ending: Ending, instead: Instead) -> RpcError | None:
        """Run `on_finished`, and return the reply if it failed."""
        try:
            self._call("on_finished", ending, lambda error: instead(self.hook_failed(error)))
        except Skip as skip:
            self._after_hook(endings.dropped, _reason(skip, "on_finished raised Skip"))
            return None
        except Failed as failed:
            if ending["outcome"] in ("succeeded", "unknown"):  # or it says nothing new
                reason = _reason(failed, "on_finished raised Failed")
                return self._notify(self._reject(ending, reason), instead)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self.hook_failed(error)
        self._after_hook(endings.notified)
        return None

    def _reject(self, ending: Ending, reason: str) -> Ending:
        row = self._if_possible(lambda steps: steps.reject(reason))
        self._in_ledger = row is not None  # or a later round asks the hook again
        return row.ending if row and row.ending else endings.rejected(ending, reason)

    def hook_failed(self, error: BaseException) -> RpcError:
        """The host shows nothing of it, so we log it."""
        reason, outlook = explain(error), ""
        row = self._after_hook(endings.not_notified, self._wait(error), reason)
        if self._in_ledger:
            again = row is None or row.state == "finishing"
            outlook = " It will be tried again." if again else " It will not be tried again."
        log(f"{self._label}: on_finished failed: {reason.rstrip('.')}.{outlook}")
        return error if isinstance(error, RpcError) else RpcError(FAILED, reason)

    def _after_hook(self, rule: Callable[..., Row | None], *arguments: Any) -> Row | None:
        return self._if_possible(lambda steps: steps.after_hook(rule, *arguments))

    def _call(self, event: str, ending: Ending, instead: Instead) -> None:
        if not (hook := self._trigger.hooks.get(event)):
            return
        runner, task = self._process.runner, self._with_settings(hook.settings)
        attempt = partial(attempts.for_hook, task.attempt, ending, is_keyed=bool(task.key))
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
        try:
            written = self._steps().written()
        except LedgerError:
            return task
        return Stamped(task.texts, task.members | {"settings": written | carried})

    @property
    def _is_shared(self) -> bool:
        return self._task.terms.get("shared", False)

    def _wait(self, error: BaseException) -> float | None:
        from .waits import asked_for

        return asked_for(error, self._label)

    def _steps(self) -> Steps:
        from .claims import Steps

        return Steps(self._process.store(), self._task, self.id, self._process.host)

    def _patiently(self, step: Callable[[Steps], _T]) -> _T:
        """A poll can wait for the next round. The host sends a hook only once."""

        def once() -> _T:
            return self._process.store().atomically(lambda: step(self._steps()))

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

    def _if_possible(self, step: Callable[[Steps], _T]) -> _T | None:
        """For a step whose loss only makes a later round try again."""
        try:
            return self._patiently(step) if self._in_ledger else None
        except LedgerError as error:
            log(f"{self._label}: {error}")
            return None


def _refuse_to_start(worktree: str | None, error: BaseException) -> NoReturn:
    """The host leaves the worktree of such a task behind."""
    if worktree:
        from .._agents import leftovers

        leftovers.mark(worktree)
    raise error


def _reason(error: Skip | Failed, default: str) -> str:
    return attempts.masked(str(error)) or default


def _raise(error: BaseException) -> NoReturn:
    raise error
