"""What an operator has asked to be changed, in a command or with a button."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from ..._ledger.store import Store
from ..._rules.row import Row
from .selection import Filter

_BATCH = 500  # a host waits while one is written


@dataclass
class Request:
    store: Store
    wanted: Filter
    warn: Callable[[str], None]
    everything: bool = False  # --all
    seconds: float | None = None  # of a pause

    def __post_init__(self) -> None:
        self.wanted.is_strict = True

    def for_each(self, tasks: Sequence[Row], work: Callable[[Row], object]) -> None:
        def batch(start: int) -> None:
            for row in tasks[start : start + _BATCH]:
                work(row)

        for start in range(0, len(tasks), _BATCH):
            self.store.atomically(partial(batch, start))
