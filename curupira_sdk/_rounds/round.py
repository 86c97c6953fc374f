"""One automation's share of a poll round.

The host asks for one item at a time, until it gets `null` or `limit` items. Any error that it
is sent stops every automation, so an error that will pass ends only the round.
"""

from __future__ import annotations

import os

from .._base.faults import LedgerBusy
from .._ledger.location import pause_folder
from .._runtime.dispatch import Encoded
from .._runtime.runner import summarize
from .._triggers.context import Poll
from .._triggers.items import poll_result, to_pairs
from ..errors import RetryLater, SerializationError
from ..framing import log
from .source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .._runtime.deadline import Deadline
    from .._triggers.trigger import Trigger
    from .delivery import Delivery
    from .process import Process
    from .source import Found

_NO_ITEM = Encoded('{"values":null}')
_DEFAULT_PAUSE = 60.0


class Round:
    def __init__(
        self,
        process: Process,
        trigger: Trigger,
        table: dict[str, Any],
        poll: Poll,
        arguments: Callable[[dict[str, Any]], dict[str, Any]],
    ) -> None:
        self._process, self._trigger, self._table, self._poll = process, trigger, table, poll
        self._arguments = arguments
        self.over = False
        self._label = f"{process.extension}/{trigger.name}"
        self._sent = 0
        self._source = Source(self._call, process.runner)
        self._pairs: Iterator[dict[str, str]] = self._offers()
        self._delivery: Delivery | None = None
        self._deadline = self._new_deadline()

    def _new_deadline(self) -> Deadline | None:
        if not self._trigger.timeout:
            return None
        from .._runtime.deadline import Deadline

        return Deadline(self._trigger.timeout, self._process.runner)

    def _call(self) -> Any:
        polls = dict.fromkeys(self._trigger.poll_parameters, self._poll)
        return self._trigger.func(**self._arguments(self._table), **polls)

    def next_reply(self, table: dict[str, Any]) -> str:
        self._table = table  # equal, though 1 may have become true
        try:
            pairs = next(self._pairs, None)
            result = _NO_ITEM if pairs is None else Encoded(poll_result(pairs))
        except BaseException as error:
            return self._fail(error)
        self._sent += 1
        if self._sent == self._poll.limit:
            self._sent = 0
            # With nothing held open, there is nothing to restart when the host moves on.
            if not self._source.one_at_a_time or self._delivery or self._deadline:
                self.close(result)
        if pairs is None and not self.over:
            self.close(result)
        return result

    def close(self, result: str = _NO_ITEM) -> None:
        """Finish the author's generator. `result` is sent anyway if that hangs."""
        self.over = True
        attempt, close = self._process.runner.attempt, self._source.items.close
        if deadline := self._new_deadline():
            attempt(lambda: deadline.spend(close, lambda _: result))
        else:
            attempt(close)
        if self._delivery:
            attempt(self._delivery.close)

    def _offers(self) -> Iterator[dict[str, str]]:
        if not self._poll.preview and os.path.isdir(self._pause_folder()):
            from .._ledger import pauses

            if seconds := pauses.remaining(self._pause_folder(), self._scope()):
                log(f"{self._label}: not asking the source for another {seconds:.0f} s.")
                return
        found = iter(self._next_in_time, None) if self._deadline else self._source.items
        if self._trigger.tracked:
            from .delivery import Delivery

            self._delivery = Delivery(self._process, self._trigger, self._table, self._poll.preview)
            yield from self._delivery.offers(found, self._source)
        else:
            declared = self._trigger.prompt_fields
            for _, fields in found:
                yield to_pairs(fields, declared)

    def _next_in_time(self) -> Found | None:
        assert self._deadline
        items = self._source.items
        found: Found | None = self._deadline.spend(lambda: next(items, None), self._abandon)
        return found

    def _pause_folder(self) -> str:
        return pause_folder(self._process.extension, self._trigger.name)

    def _fail(self, error: BaseException) -> str:
        try:
            return self._end_quietly(error)
        finally:
            self.close()

    def _abandon(self, error: BaseException) -> str:
        """The source is stuck on another thread, so it cannot be closed."""
        self.over = True
        return self._end_quietly(error)

    def _end_quietly(self, error: BaseException) -> str:
        """Raise `error`, unless it is one that will pass."""
        if isinstance(error, SerializationError):
            raise SerializationError(f"trigger {self._trigger.name!r}: {error}") from None
        if self._poll.preview:
            raise error
        if isinstance(error, LedgerBusy):
            log(f"{self._label}: {error} This round ends here; no task is lost.")
            return _NO_ITEM
        if (seconds := self._pause_for(error)) is None:
            raise error
        from .._ledger import pauses

        log(f"{self._label}: {summarize(error)}. Asking the source again in {seconds:g} s.")
        pauses.begin(self._pause_folder(), self._scope(), seconds)
        return _NO_ITEM

    def _pause_for(self, error: BaseException) -> float | None:
        if isinstance(error, RetryLater):
            return error.seconds
        if isinstance(error, self._trigger.retry_on):
            return _DEFAULT_PAUSE
        if isinstance(error, BaseExceptionGroup):  # from a task group
            waits = [self._pause_for(part) for part in error.exceptions]
            return None if None in waits else max(wait or 0 for wait in waits)
        from .._runtime.deadline import TimedOut

        return _DEFAULT_PAUSE if isinstance(error, TimedOut) else None

    def _scope(self) -> str:
        from .delivery import scope_of

        return scope_of(self._process.extension, self._trigger, self._table).id
