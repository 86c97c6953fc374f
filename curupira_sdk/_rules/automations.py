"""What the ledger remembers of automations.

The host never names an automation, so one is known by what it writes, less its prompt, its secrets
and its policies. Those that give a trigger equal arguments are one *feed*, which owns a cursor, a
queue and the tasks that it began.

Nor can a successor be known. So when a feed is no longer polled, its tasks go only to an automation
that tells the same agent the same thing. With none they are *stranded*: kept, and said aloud.
"""

from __future__ import annotations

from .._base.clock import HOUR
from .transitions import SKEW

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .row import Row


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
    budget = ""  # names the automations that count their starts together
    daily_limit: int | None = None
    daily_cost: float | None = None
    must_change = False
    repeat_after: float | None = None
    skipping = False  # its feed may still be skipping a backlog

    polled = 0.0  # the end of the host's last whole round with it
    good = 0.0  # its last round with no error
    failing = False  # its last round had an error
    error = ""  # the last one
    error_at = 0.0
    condemned = 0.0  # when a sweep found it unused for a year
    done_at: dict[str, float]  # when each hourly message or chore was last due

    def __init__(self, **members: Any) -> None:
        self.written, self.arguments, self.done_at = {}, {}, {}
        vars(self).update(members)

    def is_time_for(self, chore: str, now: float) -> bool:
        """True once an hour."""
        if due := abs(now - self.done_at.get(chore, 0)) >= HOUR:
            self.done_at[chore] = now
        return due

    @property
    def is_limited(self) -> bool:
        return self.daily_limit is not None or self.daily_cost is not None

    @property
    def counts_in(self) -> str:
        """What its starts are filed under. With no limit, it uses up nobody else's."""
        return self.budget if self.is_limited else self.feed

    def last_seen(self, now: float) -> float:
        return _latest(now, self.created, self.polled, self.good, self.error_at)

    def is_on_host_of(self, other: Known) -> bool:
        return (self.machine, self.site) == (other.machine, other.site)


class Automations:
    """All that a ledger knows, at one moment. The latest comes first."""

    def __init__(self, known: Iterable[Known], now: float) -> None:
        self._now = now
        self.all = sorted(known, key=lambda one: -one.last_seen(now))

    def of_scope(self, scope: str) -> list[Known]:
        return [one for one in self.all if one.scope == scope]

    def has_lost_one(self, scope: str) -> bool:
        """Whether a scope may hold tasks that are not offered by the feed that began them."""
        known = self.of_scope(scope)
        return not known or any(map(self.is_gone, known))

    def was_removed(self, one: Known) -> bool:
        """Whether its host has had a whole round without it, as it does after an edit too."""
        return self._polled_after(one, 0, filter(one.is_on_host_of, self.all))

    def is_gone(self, one: Known) -> bool:
        """The same, or for an hour only other hosts have polled: a container changes its name."""
        fellows = (other for other in self.all if _may_share_tasks(one, other))
        return self.was_removed(one) or self._polled_after(one, HOUR, fellows)

    def heirs(self, row: Row) -> list[Known]:
        """The automations that offer a row's task. None do if it is stranded."""
        in_scope = self.of_scope(row.scope)
        began = [one for one in in_scope if one.feed == row.feed] or in_scope
        return [one for one in began if not self.is_gone(one)] or [
            one
            for one in self.all
            if began and one.prompt == began[0].prompt and _may_share_tasks(one, began[0])
            if not self.is_gone(one)
        ]

    def budgets(self, mine: Known) -> set[str]:
        """What counts against an automation's limits: its own starts, those of the limited ones
        beside it, and those of any that it may have replaced."""
        kin = [one for one in self.all if one.budget == mine.budget or one.scope == mine.scope]
        counted = [mine, *(one for one in kin if one.is_limited or self.is_gone(one))]
        return {name for one in counted for name in (one.budget, one.feed) if name}

    def _polled_after(self, one: Known, seconds: float, others: Iterable[Known]) -> bool:
        polled = _latest(self._now, *(other.polled for other in others))
        return polled > one.last_seen(self._now) + seconds


def _may_share_tasks(one: Known, other: Known) -> bool:
    """Under another alias, the same trigger may read another source."""
    return one.scope == other.scope or (one.family, one.site) == (other.family, other.site)


def _latest(now: float, *moments: float) -> float:
    """A time from a wrong clock says nothing."""
    return max((moment for moment in moments if moment <= now + SKEW), default=0)
