"""A trigger's function as one stream of items, whichever way it gives them."""

from __future__ import annotations

from functools import partial

from .._values.dumping import fields_of
from ..errors import SerializationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator, Mapping
    from typing import Any

    from .._runtime.deadline import Deadline
    from .._runtime.runner import Runner

    Found = tuple[Any, Mapping[Any, Any]]  # an item, and its fields


class Source:
    """`call` is the trigger's function, with its settings. All that runs here draws on one
    `timeout`, and `stuck` gives the reply if the author's code cannot be got back from."""

    def __init__(
        self,
        call: Callable[..., Any],
        runner: Runner,
        timeout: float | None,
        stuck: Callable[[BaseException], Any],
    ) -> None:
        self.one_at_a_time = False  # it returns a single item from each call
        self.in_call = False  # the function is running, and has yet to return anything
        self._call, self._runner, self._timeout, self._stuck = call, runner, timeout, stuck
        self._deadline = self._new_deadline()
        self._items: Generator[Found, None, None] | None = None

    def _new_deadline(self) -> Deadline | None:
        if not self._timeout:
            return None
        from .._runtime.deadline import Deadline

        return Deadline(self._timeout, self._runner)

    def read(self, **more_arguments: Any) -> Iterator[Found]:
        self._items = items = self._read(partial(self._call, **more_arguments))
        if self._deadline is None:
            return items
        return iter(partial(self._deadline.spend, partial(next, items, None), self._abandon), None)

    def apply(self, function: Callable[[Any], Any], item: Any) -> Any:
        """Run an author's function of an item, such as `key=`."""

        def call() -> Any:
            return self._runner.settle(function(item))

        return self._deadline.spend(call, self._abandon) if self._deadline else call()

    def close(self, reply: str) -> None:
        """Finish the author's generator. `reply` is sent anyway if that hangs."""
        items, self._items = self._items, None
        if items and (deadline := self._new_deadline()):
            self._runner.attempt(lambda: deadline.spend(items.close, lambda _: reply))
        elif items:
            self._runner.attempt(items.close)

    def _abandon(self, error: BaseException) -> Any:
        self._items = None  # it is running on another thread, so it cannot be closed
        return self._stuck(error)

    def _read(self, call: Callable[[], Any]) -> Generator[Found, None, None]:
        runner = self._runner
        while True:
            self.in_call = True
            result = runner.settle(call())
            self.in_call = False
            if result is None:
                return
            if (fields := fields_of(result)) is None:
                break
            self.one_at_a_time = True
            yield result, fields
        self.one_at_a_time = False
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


def _not_an_item(value: object) -> SerializationError:
    return SerializationError(
        f"give each item as a dict, a dataclass or a pydantic model, not {type(value).__name__}."
    )
