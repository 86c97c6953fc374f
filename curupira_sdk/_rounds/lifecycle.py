"""`onStarted` and `onFinished` for a task with a key, a typed hook, or work to keep.

Wherever a method takes the task's `row`, None means that the ledger has no say: the task has no
key, this attempt no longer counts, or the ledger is away.
"""

from __future__ import annotations

from functools import cache, cached_property, partial

from .._agents import notes
from .._base.attempt import AttemptRecord
from .._base.clock import now, sleep
from .._base.faults import LedgerBusy, LedgerError
from .._base.identity import task_id
from .._base.rules import FAILED
from .._rules import endings, transitions
from .._runtime.runner import explain, summarize
from .._triggers.task_pair import Stamped
from ..errors import Failed, RpcError, Skip
from ..framing import log
from . import attempts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn, TypeVar

    from .._agents.host import Host
    from .._rules.row import Row
    from .._triggers.trigger import Trigger
    from .claims import Steps
    from .process import Process

    _T = TypeVar("_T")
    Pairs = dict[str, str]
    Handler = Callable[[], dict[str, Any]]  # one that the author gave to `app.on`
    Instead = Callable[[BaseException], Any]  # gives the reply, if a hook cannot be got back from

_PATIENCE = (0.25, 0.5, 1, 2, 4)  # seconds between tries of a busy ledger


class Lifecycle:
    """One task, as a hook's process sees it, or a round that takes up where one left off."""

    def __init__(
        self, process: Process, trigger: Trigger, task: Stamped, pairs: Pairs | None = None
    ) -> None:
        """`pairs` are the host's, where it got the item with no `_task` pair."""
        self._process, self._trigger, self._task = process, trigger, task
        self._patience: tuple[float, ...] = _PATIENCE
        self._label = f"{process.extension}/{trigger.name} {task.key}".rstrip()
        self._link: str | None = None
        self.pairs = task.pairs() if pairs is None else pairs
        self.id = task_id(self.pairs)

    @classmethod
    def in_round(cls, process: Process, trigger: Trigger, stamped: Stamped) -> Lifecycle:
        task = cls(process, trigger, stamped)
        task._patience = ()  # a round's ledger must stay open
        return task

    @cached_property
    def _host(self) -> Host | None:
        """One whose own record can tell how the agent ended. That needs the ledger's memory."""
        if not self._task.key:
            return None
        from .._agents import host

        return host.current()

    def start(self, handler: Handler | None) -> dict[str, Any]:
        """An error reply is the only veto that the host knows."""
        branch, worktree = notes.place(self.id)
        bare = self._host if self._host and not self._host.launched else None
        if bare and (worktree := bare.worktree(self.id)):
            branch = notes.branch_of(worktree)
        if worktree:
            from .._agents import leftovers

            leftovers.watch(worktree, self.id)
        record = AttemptRecord(number=self._task.attempt, started=now())
        record.branch, record.worktree = branch, worktree
        may_fail = bool(handler) or "on_started" in self._trigger.hooks
        veto = partial(self._veto, worktree)
        if self._task.key:
            from .presence import this_host

            terms = self._trigger.lease, this_host()
            if why := self._patiently(lambda steps: steps.claim(*terms, confirmed=not may_fail)):
                _refuse_to_start(worktree, RpcError(FAILED, f"{self._label} is {why}"))
        notes.discard(self.id)
        if worktree:
            from .._agents import work
            from .._agents.worktree import checkout_of

            if self._if_possible(lambda steps: steps.resumes_an_unknown_hosts()):
                work.take_over(worktree)
            earlier, record.checkout = work.resumed(worktree), checkout_of(worktree)
        try:
            if bare:
                self._make_room(bare, worktree)
            self._call("on_started", record, None, veto)
            result = handler() if handler else {}
        except BaseException as error:
            veto(error)
        if may_fail and self._if_possible(lambda steps: steps.confirm()) is False:
            veto(Skip(endings.CANCELLED))
        if worktree:
            work.begin(worktree, earlier)
        return result

    def _make_room(self, host: Host, worktree: str | None) -> None:
        from .._agents.host import pending

        try:
            pending.reserve(host, self.id, self.pairs, worktree)
        except OSError as error:
            why = f"no agent starts, since {pending.cannot_write(error)}"
            raise RpcError(FAILED, why) from None

    def _veto(self, worktree: str | None, error: BaseException) -> NoReturn:
        if isinstance(error, Skip):
            remark = _reason(error, "on_started raised Skip")
            self._if_possible(lambda steps: steps.no_agent(transitions.skip_claim, remark))
        else:
            wait, remark = self._wait(error), summarize(error)
            self._if_possible(lambda steps: steps.no_agent(transitions.veto, wait, remark))
        if self._host:
            from .._agents.host import pending

            pending.discard(self.id)
        _refuse_to_start(worktree, error)

    def finish(self, handler: Handler | None) -> dict[str, Any]:
        """The end is stored before the hook, so that a kill inside it does not rerun the agent."""
        failure = None
        if note := self._note():
            record, row = self._store(note) if self._task.key else (note, None)
            failure = self._notify(record, row, _raise)
        result = handler() if handler else {}
        return _raise(failure) if failure else result | ({"link": self._link} if self._link else {})

    def _note(self) -> notes.Note | None:
        """None if the host's verdict is still to come. The work is kept either way."""
        note = notes.read(self.id)
        if note.outcome != "unknown" or not (host := self._host):
            return self._judged(note)
        from .._agents.host import pending

        # Another host of this machine may have started the same pairs since.
        noted = pending.host_of(self.id) == host.token and pending.worktree_of(self.id)
        if worktree := noted or host.worktree(self.id):
            note = note.but(worktree=worktree, branch=notes.branch_of(worktree))
        at_best = vars(self._judged(note.but(outcome="succeeded", host=host.token)))
        name = self._trigger.name
        label = f"{self._process.extension}/{name}"
        if end := pending.leave(host, self.id, label, self.pairs, at_best):
            pending.discard(self.id)
            return notes.Note(**end)
        if host.finite and self._process.runner.take_over:  # or this is a test's own process
            from .._agents.host import waiter

            waiter.start(self.id, self._process.folder, name, self.pairs)
        return None

    def take_verdict(self, host: Host | None, polled: str) -> None:
        """For a round: store the end that `finish` left pending, once the host has decided it."""
        from .._agents.host import pending

        if end := pending.verdict(self.id, host, polled):
            self.end(notes.Note(**end))

    def settle(self) -> None:
        """For the waiter: the rest of `finish`, unless a round has been quicker."""
        from .._agents.host import pending

        if end := pending.verdict(self.id):
            record, row = self._patiently(lambda steps: steps.finish_for_hook(notes.Note(**end)))
            self._let_go()
            if row:
                self._notify(record, row, lambda _: {"values": None})

    def _judged(self, note: notes.Note) -> notes.Note:
        judged = attempts.judged(note, self._trigger, self._task, self.id)
        return judged.but(number=self._task.attempt)

    def _store(self, note: notes.Note) -> tuple[AttemptRecord, Row | None]:
        try:
            stored = self._patiently(lambda steps: steps.finish_for_hook(note))
        except LedgerError as error:
            kept = notes.leave(self.id, note)
            outlook = "A later round will learn that" if kept else "It may run again, although"
            log(f"{self._label}: {error} {outlook} its agent has ended.")
            return note, None
        notes.discard(self.id)
        return stored

    def end(self, note: notes.Note) -> Row | None:
        """For a round: no `onFinished` is to come."""
        judged = self._judged(note)
        row = self._patiently(lambda steps: steps.finish(judged))[1]
        self._let_go()
        return row

    def give_up(self) -> Row | None:
        """For a round: its hosts have kept dying."""
        end = AttemptRecord(outcome="failed", reason=endings.DIED)
        row = self._patiently(lambda steps: steps.finish(end, died=True))[1]
        self._let_go()
        return row

    def _let_go(self) -> None:
        """Its end is in the ledger, so nothing will resume in a worktree that its host has left."""
        from .._agents import leftovers
        from .._agents.host import pending

        pending.discard(self.id)
        notes.discard(self.id, may_be_read=True)
        leftovers.release(self.id)

    def notify_again(self) -> None:
        record, row = self._patiently(lambda steps: steps.being_told())
        if record and row.state == "finishing":
            self._notify(record, row, lambda _: {"values": None})

    def _notify(self, record: AttemptRecord, row: Row | None, instead: Instead) -> RpcError | None:
        """Run `on_finished`, and return the reply if it failed."""
        if row and endings.is_cancelled(row):
            record = endings.cancelled(record)
        final = attempts.is_final(record, row) if self._task.key else True
        try:
            self._call("on_finished", record, final, lambda x: instead(self.hook_failed(x, row)))
        except Skip as skip:
            self._after_hook(row, endings.dropped, _reason(skip, "on_finished raised Skip"))
            return None
        except Failed as failed:
            if record.outcome in ("succeeded", "unknown"):  # or it says nothing new
                reason = _reason(failed, "on_finished raised Failed")
                rejected = record.but(outcome="failed", reason=reason)
                row = row and self._if_possible(lambda steps: steps.reject(rejected))
                return self._notify(rejected, row, instead)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return self.hook_failed(error, row)
        if record.serial and (link := self._link):
            self._if_possible(lambda steps: steps.link(record.serial, link))
        self._after_hook(row, endings.notified)
        return None

    def hook_failed(self, error: BaseException, row: Row | None) -> RpcError:
        """The host shows nothing of it, so we log it."""
        reason, outlook = explain(error), ""
        after = self._after_hook(row, endings.not_notified, self._wait(error), reason)
        if row:
            again = after is None or after.state == "finishing"
            outlook = " It will be tried again." if again else " It will not be tried again."
        log(f"{self._label}: on_finished failed: {reason.rstrip('.')}.{outlook}")
        return error if isinstance(error, RpcError) else RpcError(FAILED, reason)

    def _after_hook(self, row: Row | None, rule: Callable[..., Any], *more: Any) -> Row | None:
        return row and self._if_possible(lambda steps: steps.after_hook(rule, *more))

    def _call(
        self, event: str, record: AttemptRecord, final: bool | None, instead: Instead
    ) -> None:
        if not (hook := self._trigger.hooks.get(event)):
            return
        has_failed = self._task.key and record.outcome not in (None, "succeeded", "unknown")
        if has_failed and not hook.hears_every_attempt:  # it would take that for a success
            return
        runner, task = self._process.runner, self._with_settings(hook.settings)
        attempt = cache(partial(attempts.for_hook, record, final))
        if self._trigger.timeout:
            from .._runtime.deadline import Deadline

            deadline = Deadline(self._trigger.timeout, runner)
            deadline.spend(lambda: runner.settle(hook.call(task, attempt)), instead)
        else:
            runner.settle(hook.call(task, attempt))
        if attempt.cache_info().currsize and type(link := attempt().link) is str:
            self._link = attempts.masked(link)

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

    def _wait(self, error: BaseException) -> float | None:
        from .waits import asked_for

        return asked_for(error, self._label)

    def _steps(self) -> Steps:
        from .claims import Steps

        return Steps(self._process.store(), self._task, self.id, self._process.machine)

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
            return self._patiently(step) if self._task.key else None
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
