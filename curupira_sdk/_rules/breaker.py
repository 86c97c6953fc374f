"""The breaker, which keeps an expired login from failing a whole backlog.

Failures of three different keys in a row open it, and the scope waits a minute. Then one task is
tried. If that fails too, the wait doubles, up to an hour. A task that does not fail closes it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._base.clock import HOUR, MINUTE
from .transitions import SKEW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .row import Outcome

_FAILURES = 3


@dataclass(frozen=True)
class Breaker:
    keys: Sequence[str] = ()  # that have failed in a row
    wait: float = 0  # 0: closed
    until: float = 0
    trial: str = ""  # the key that was let through

    def waits(self, now: float) -> bool:
        return now < self.until <= now + self.wait + SKEW

    def __str__(self) -> str:
        return f"the agents of {', '.join(self.keys)} failed in a row"


def after(breaker: Breaker, now: float, key: str, outcome: Outcome) -> Breaker:
    if outcome == "interrupted":
        return breaker
    if outcome != "failed":
        return Breaker()
    if not breaker.wait:
        keys = list(dict.fromkeys([*breaker.keys, key]))
        return Breaker(keys, MINUTE, now + MINUTE) if len(keys) >= _FAILURES else Breaker(keys)
    if key != breaker.trial:  # it was running already when the breaker opened
        return breaker
    wait = min(breaker.wait * 2, HOUR)
    return replace(breaker, wait=wait, until=now + wait, trial="")
