"""The breaker, which keeps an expired login from failing a whole backlog.

Failures of three different keys in a row open it, or one refusal, and the scope waits a minute.
Then one task is tried. If that fails too, the wait doubles, up to an hour. A task that does not
fail closes it.
"""

from __future__ import annotations

from .._base.clock import HOUR, MINUTE, SKEW
from .._base.record import Record

_FAILURES = 3


class Breaker(Record):
    """A scope has one from its first failure on."""

    TABLE, KEY = "curupira_breakers", "scope"

    scope: str = ""
    keys: list[str] = []  # noqa: RUF012  # that have failed in a row
    wait: float = 0  # 0: closed
    until: float = 0
    trial: str = ""  # the key that was let through
    since: float = 0  # when it opened

    def waits(self, now: float) -> bool:
        return now < self.until <= now + self.wait + SKEW

    def after_failure(self, now: float, key: str, *, refused: bool) -> Breaker:
        if not self.wait:
            keys = [key] if refused else [*dict.fromkeys([*self.keys, key])]
            if len(keys) < _FAILURES and not refused:
                return self.but(keys=keys)
            return self.but(keys=keys, wait=MINUTE, until=now + MINUTE, since=now)
        if key != self.trial:  # it was running already when the breaker opened
            return self
        wait = min(self.wait * 2, HOUR)
        return self.but(wait=wait, until=now + wait, trial="")

    def __str__(self) -> str:
        if len(self.keys) < _FAILURES:
            return f"the agent of {self.keys[-1]} was refused"
        return f"the agents of {', '.join(self.keys)} failed in a row"
