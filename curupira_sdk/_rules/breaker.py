"""The breaker, which keeps an expired login from failing a whole backlog.

Failures of three different keys in a row open it, or one refusal by the model's service, and the
scope waits a minute. Then one task is tried. If that fails too, the wait doubles, up to an hour.
A task that does not fail closes it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._base.clock import HOUR, MINUTE
from .transitions import SKEW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .row import Ending

_FAILURES = 3


@dataclass(frozen=True)
class Breaker:
    keys: Sequence[str] = ()  # that have failed in a row
    wait: float = 0  # 0: closed
    until: float = 0
    trial: str = ""  # the key that was let through
    since: float = 0  # when it opened

    def waits(self, now: float) -> bool:
        return now < self.until <= now + self.wait + SKEW

    def __str__(self) -> str:
        if len(self.keys) < _FAILURES:
            return f"the model's service refused the agent of {self.keys[-1]}"
        return f"the agents of {', '.join(self.keys)} failed in a row"


def after(breaker: Breaker, now: float, key: str, ending: Ending) -> Breaker:
    if ending["outcome"] == "interrupted" or ending.get("cancelled"):
        return breaker
    if ending["outcome"] != "failed":
        return Breaker()
    if not breaker.wait:
        keys = list(dict.fromkeys([*breaker.keys, key]))
        if len(keys) < _FAILURES and not ending.get("refused"):
            return Breaker(keys)
        return Breaker([key] if ending.get("refused") else keys, MINUTE, now + MINUTE, since=now)
    if key != breaker.trial:  # it was running already when the breaker opened
        return breaker
    wait = min(breaker.wait * 2, HOUR)
    return replace(breaker, wait=wait, until=now + wait, trial="")
