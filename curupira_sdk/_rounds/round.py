"""One automation's share of a poll round.

The host asks for one item at a time, until it gets `null` or `limit` items. Any error that it
is sent stops every automation, so an error that will pass ends only the round.
"""

from __future__ import annotations

from .._ledger import LedgerBusy
from .._runtime.dispatch import Encoded
from .._runtime.runner import summarize
from .._triggers.items import poll_result, to_pairs
from .._triggers.spec import Poll
from .._values.dumping import fields_of
from ..errors import RetryLater, SerializationError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator, Iterator, Mapping
    from typing import Any

    from .._runtime.deadline import Deadline
    from .._triggers.spec import TriggerSpec
    from .delivery import Delivery
    from .methods import Service

    Found = tuple[Any, Mapping[Any, Any]]  # an item, and its fields

_NO_ITEM = Encoded('{"values":null}')
_DEFAULT_PAUSE = 60.0


class Cursor:
    def __init__(
        self, service: Service, trigger: TriggerSpec, table: dict[str, Any], params: dict[str, Any]
    ) -> None:
        self.service, self.trigger, self.table, self.params = service, trigger, table, params
        self.preview = bool(params.get("preview"))
        self.limit = params["limit"] if type(params.get("limit")) is int else 0
        self.one_at_a_time = False  # the trigger returns a single item from each call
        self._label = f"{service.state.extension}/{trigger.name}"
        self._sent = 0
        self._source = self._read_source()
        self._pairs: Iterator[dict[str, str]] = self._offers()
        self._delivery: Delivery | None = None
        self._deadline: Deadline | None = None
        if trigger._timeout:
            from .._runtime.deadline import Deadline

            self._deadline = Deadline(trigger._timeout, service.runner)

    def poll(self, params: dict[str, Any]) -> str:
        self.table = params.get("automation") or {}  # equal, though 1 may have become true
        try:
            pairs = next(self._pairs, None)
            result = _NO_ITEM if pairs is None else Encoded(poll_result(pairs))
        except BaseException as error:
            return self._fail(error)
        self._sent += 1
        # With nothing held open, there is nothing to restart when the host moves on.
        stateless = self.one_at_a_time and not self._delivery and not self._deadline
        if pairs is None or (self._sent == self.limit and not stateless):
            self.close(result)
        return result

    def close(self, result: str = _NO_ITEM) -> None:
        """Finish the author's generator. `result` is sent anyway if that hangs."""
        self._forget()
        attempt = self.service.runner.attempt
        if self._deadline:
            fresh = type(self._deadline)(self.trigger._timeout or 0, self.service.runner)
            attempt(lambda: fresh.spend(self._source.close, lambda _: result))
        else:
            attempt(self._source.close)
        if self._delivery:
            attempt(self._delivery.close)

    def _forget(self) -> None:
        if self in self.service.cursors:
            self.service.cursors.remove(self)

    def _offers(self) -> Iterator[dict[str, str]]:
        if not self.preview and self.service.state.may_be_paused(self.trigger.name):
            from .._ledger import pauses

            if seconds := pauses.remaining(self.service.state, self.trigger.name, self._scope()):
                log(f"{self._label}: not asking the source for another {seconds:.0f} s.")
                return
        found = iter(self._next_in_time, None) if self._deadline else self._source
        if self.trigger._tracked:
            from .delivery import Delivery

            self._delivery = Delivery(self)
            yield from self._delivery.offers(found)
        else:
            declared = self.trigger.prompt_fields
            for _, fields in found:
                yield to_pairs(fields, declared)

    def _next_in_time(self) -> Found | None:
        assert self._deadline
        found: Found | None = self._deadline.spend(lambda: next(self._source, None), self._abandon)
        return found

    def _read_source(self) -> Generator[Found, None, None]:
        trigger, runner = self.trigger, self.service.runner
        while True:
            arguments = self.service.arguments(trigger, self.table)
            for name in trigger._poll_parameters:
                repository = str(self.table.get("repository", ""))
                arguments[name] = Poll(
                    preview=self.preview, limit=self.limit, repository=repository
                )
            result = runner.settle(trigger.func(**arguments))
            if result is None:
                return
            if (fields := fields_of(result)) is None:
                break
            self.one_at_a_time = True
            yield result, fields
        self.one_at_a_time, self._sent = False, self._sent % (self.limit or self._sent + 1)
        if hasattr(result, "__aiter__"):
            result = runner.loop.iterate(result)
        elif isinstance(result, (str, bytes)) or not hasattr(result, "__iter__"):
            raise _not_an_item(result)
        items = iter(result)
        try:
            for item in items:
                if item is not None:
                    if (fields := fields_of(item)) is None:
                        raise _not_an_item(item)
                    yield item, fields
        finally:
            if close := getattr(items, "close", None):
                close()

    def _fail(self, error: BaseException) -> str:
        try:
            return self._end_quietly(error)
        finally:
            self.close()

    def _abandon(self, error: BaseException) -> str:
        """The source is stuck on another thread, so it cannot be closed."""
        self._forget()
        return self._end_quietly(error)

    def _end_quietly(self, error: BaseException) -> str:
        """Raise `error`, unless it is one that will pass."""
        if isinstance(error, SerializationError):
            raise SerializationError(f"trigger {self.trigger.name!r}: {error}") from None
        if self.preview:
            raise error
        if isinstance(error, LedgerBusy):
            log(f"{self._label}: {error} This round ends here; no task is lost.")
            return _NO_ITEM
        if (seconds := self._pause_for(error)) is None:
            raise error
        from .._ledger import pauses

        log(f"{self._label}: {summarize(error)}. Asking the source again in {seconds:g} s.")
        pauses.begin(self.service.state, self.trigger.name, self._scope(), seconds)
        return _NO_ITEM

    def _pause_for(self, error: BaseException) -> float | None:
        if isinstance(error, RetryLater):
            return error.seconds
        if isinstance(error, self.trigger._retry_on):
            return _DEFAULT_PAUSE
        if isinstance(error, BaseExceptionGroup):  # from a task group
            waits = [self._pause_for(part) for part in error.exceptions]
            return None if None in waits else max(wait or 0 for wait in waits)
        from .._runtime.deadline import TimedOut

        return _DEFAULT_PAUSE if isinstance(error, TimedOut) else None

    def _scope(self) -> str:
        from .delivery import scope_of

        return scope_of(self.service.state.extension, self.trigger, self.table).id


def _not_an_item(value: object) -> SerializationError:
    return SerializationError(
        f"an item must be a mapping, dataclass or pydantic model, not {type(value).__name__}."
    )
