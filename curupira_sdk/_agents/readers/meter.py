"""What one run of an agent used, apart from the earlier runs of its conversation."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping

from .facts import Used, total

Record = Callable[[str, Mapping[str, str]], Used | None]


class Meter:
    """Made before the agent starts. `resumed` is the session that it takes up, if any."""

    def __init__(self, record: Record | None, resumed: str | None) -> None:
        self._record, self._resumed = record, resumed
        self._before = self._recorded(resumed) if resumed else Used(0, 0)
        self._steps = Used(None)
        self._conversation: Used | None = None

    def add(self, used: Used) -> None:
        steps = self._steps
        if used.so_far:
            self._conversation, used = used, used.own or Used(None)
        steps.tokens, steps.cost = total(steps.tokens, used.tokens), total(steps.cost, used.cost)
        unpriced = bool(used.tokens) and used.cost == 0
        steps.partial |= used.partial or unpriced

    def read(self, session: str | None) -> Used:
        told = self._steps if self._resumed else self._conversation or self._steps
        before, after = self._before, self._recorded(session)
        if not (before and after):
            return told
        tokens = (after.tokens or 0) - (before.tokens or 0)
        cost = (after.cost or 0) - (before.cost or 0)
        if tokens <= 0 or tokens < (told.tokens or 0) or cost < (told.cost or 0) - 1e-9:
            return told  # the record is behind
        still_missing = told.partial and tokens == told.tokens
        return Used(tokens, cost, partial=after.partial or still_missing)

    def _recorded(self, session: str | None) -> Used | None:
        try:
            return self._record(session, os.environ) if self._record and session else None
        except (OSError, ValueError, ImportError):
            return None
