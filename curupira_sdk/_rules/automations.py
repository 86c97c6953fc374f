"""What the ledger remembers of automations.

The host never names an automation, so one is known by what it writes, less its prompt, its secrets
and its policies. Those that give a trigger equal arguments are one *feed*, which owns a cursor, a
queue and the tasks that it began.
"""

from __future__ import annotations

from .._base.clock import HOUR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class Known:
    """What the ledger remembers of an automation. Members that a later SDK adds are kept."""

    # Fixed when it is first seen.
    id = family = scope = feed = ""
    written: dict[str, Any]
    task_scope: str | None = None
    task_key: list[str] | None = None
    created = 0.0

    # As its last round found them.
    arguments: dict[str, Any]
    prompt = ""  # a digest of what the agent is told, and of which agent it is
    machine = ""  # a digest of the host's machine and home
    site = ""  # a digest of the host's home and folder, and the plugin's alias
    launch = ""  # a digest of what else may choose the source: alias, command line, folder
    budget = ""
    daily_limit: int | None = None
    repeat_after: float | None = None
    skipping = False  # its feed may still be skipping a backlog

    polled = 0.0  # the end of the host's last whole round with it
    good = 0.0  # its last round with no error
    failing = False  # its last round had an error
    error = ""  # the last one
    error_at = 0.0
    inherited: Sequence[str] = ()  # scopes of SDK 0.2.0 whose owed tasks it has taken on
    condemned = 0.0  # when a sweep found it unused for a year
    done_at: dict[str, float]  # when each hourly message or chore was last due

    def __init__(self, **members: Any) -> None:
        self.written, self.arguments, self.done_at = {}, {}, {}
        vars(self).update(members)

    def is_due_for(self, chore: str, now: float) -> bool:
        return abs(now - self.done_at.get(chore, 0)) >= HOUR

    def is_time_for(self, chore: str, now: float) -> bool:
        """True once an hour."""
        if due := self.is_due_for(chore, now):
            self.done_at[chore] = now
        return due

    @property
    def last_seen(self) -> float:
        return max(self.created, self.polled, self.good, self.error_at)

    def is_on_host_of(self, other: Known) -> bool:
        return (self.machine, self.site) == (other.machine, other.site)
