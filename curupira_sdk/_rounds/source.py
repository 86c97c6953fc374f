"""A trigger's function as one stream of items, whichever way it gives them."""

from __future__ import annotations

from .._values.dumping import fields_of
from ..errors import SerializationError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Mapping
    from typing import Any

    from .._runtime.runner import Runner

    Found = tuple[Any, Mapping[Any, Any]]  # an item, and its fields


class Source:
    """One reading. `call` is the trigger's function, with its arguments."""

    def __init__(self, call: Callable[[], Any], runner: Runner) -> None:
        self.one_at_a_time = False  # it returns a single item from each call
        self.items = self._read(call, runner)

    def _read(self, call: Callable[[], Any], runner: Runner) -> Generator[Found, None, None]:
        while True:
            if (result := runner.settle(call())) is None:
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
