"""One automation's share of a poll round.

The host asks for one item at a time, until it gets `null` or `limit` items. Any error that it
is sent stops every automation, so wherever that would cost work, it ends only the reading of the
source.
"""

from __future__ import annotations

import os
from functools import cached_property

from .._base.rules import KEY_KEY, fields_in_prompt, pause_folder, state_folder
from .._runtime.dispatch import Encoded
from .._runtime.runner import explain
from .._triggers.items import poll_result, to_pairs
from ..errors import SerializationError
from ..framing import log
from .source import Source

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .._triggers.context import Poll
    from .._triggers.trigger import Trigger
    from .automation import Automation
    from .delivery import Delivery
    from .process import Process

_NO_ITEM = Encoded('{"values":null}')
_KEYED_TIMEOUT = 600  # seconds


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
        self._sent = 0
        self._in_prompt = fields_in_prompt(table)
        # Inside a test's own process, a debugger may hold a poll for longer.
        default = _KEYED_TIMEOUT if poll.keyed and process.runner.take_over else None
        self._source = Source(self._call, process.runner, trigger.timeout or default, self._after)
        self._pairs: Iterator[dict[str, str]] = self._offers()
        self._delivery: Delivery | None = None

    @cached_property
    def _automation(self) -> Automation:
        from .automation import Automation

        return Automation(self._process.extension, self._trigger, self._table)

    def _call(self, **more: Any) -> Any:
        polls = dict.fromkeys(self._trigger.poll_parameters, self._poll)
        return self._trigger.func(**self._arguments(self._table), **polls | more)

    def next_reply(self, table: dict[str, Any]) -> str:
        self._table = table  # equal, though 1 may have become true
        try:
            pairs = next(self._pairs, None)
            result = _NO_ITEM if pairs is None else Encoded(poll_result(pairs))
        except BaseException as error:
            return self._after(error)
        if pairs is not None and (unfilled := self._in_prompt.difference(pairs)):
            from .placeholders import warn

            label = f"{self._process.extension}/{self._trigger.name}"
            warn(label, str(table["prompt"]), unfilled, pairs)
            self._in_prompt -= unfilled
        self._sent += 1
        if self._sent == self._poll.limit:
            self._sent = 0
            # With nothing held open, there is nothing to restart when the host moves on.
            if not self._source.one_at_a_time or self._delivery or self._trigger.timeout:
                self.close(result)
        if pairs is None and not self.over:
            self.close(result)
        return result

    def close(self, result: str = _NO_ITEM) -> None:
        self.over = True
        if self._delivery:
            self._process.runner.attempt(self._delivery.close)
        self._source.close(result)
        self._pairs = iter(())  # a generator that is left would slow the exit

    def _offers(self) -> Iterator[dict[str, str]]:
        self._remove_leftovers()
        trigger, is_waiting = self._trigger, self._is_waiting()
        if (trigger.key or KEY_KEY in self._table) and self._automation.key:
            from .context import Context
            from .delivery import Delivery

            context = Context(self._process, self._automation, preview=self._poll.preview)
            context.asks_source = not is_waiting
            self._delivery = Delivery(context, self._source, self._poll)
            yield from self._delivery.offers()
        elif is_waiting or self._is_paused():
            return
        elif trigger.hooks:
            for item, fields in self._source.read():
                yield self._automation.unkeyed_task(item, fields)
        else:
            declared = trigger.prompt_fields
            for _, fields in self._source.read():
                yield to_pairs(fields, declared)

    def _remove_leftovers(self) -> None:
        """The worktrees that hosts have left. First, since one may be reused for a new offer."""
        folder = os.path.join(state_folder(), "leftovers")
        if not self._poll.preview and os.path.isdir(folder) and os.listdir(folder):
            from .._agents import leftovers

            leftovers.remove()

    def _is_paused(self) -> bool:
        if self._poll.preview or not os.path.exists(os.path.join(state_folder(), "paused.json")):
            return False
        from . import waits

        return waits.all_is_paused()

    def _is_waiting(self) -> bool:
        folder = pause_folder(self._process.extension, self._trigger.name)
        if self._poll.preview or not os.path.isdir(folder):
            return False
        from . import waits

        return waits.is_waiting(self._automation)

    def _after(self, error: BaseException) -> str:
        """The reply once reading has failed, or is stuck on another thread."""
        from .._base.faults import LedgerBusy

        delivery = self._delivery
        if isinstance(error, LedgerBusy) and not self._poll.preview:
            log(f"{self._automation.label}: {error} This round ends here; no task is lost.")
            self._delivery = None
            self._process.give_up_on_the_ledger()
            self.close()
            return _NO_ITEM
        if isinstance(error, SerializationError):
            error = SerializationError(f"trigger {self._trigger.name!r}: {error}")
        was_asking = bool(delivery and delivery.context.asks_source)
        if delivery:
            delivery.source_failed(error)
        if not self._begins_a_wait(error):
            self._process.runner.attempt(lambda: self._process.save_automations(False))
            self.close()
            raise error  # and the host kills this process
        self._pairs = delivery.offers() if delivery and was_asking else iter(())
        return self.next_reply(self._table)

    def _begins_a_wait(self, error: BaseException) -> bool:
        from . import waits

        if self._poll.preview or isinstance(error, KeyboardInterrupt):
            return False
        if (seconds := waits.seconds_after(self._automation, error)) is None:
            from .._agents import host

            if not host.must_go_on(self._table):
                return False
            explain(error)  # which logs it whole
        scope = self._delivery.context.scope if self._delivery else ""
        waits.begin(self._automation, error, seconds, scope)
        return True
