"""What the ledger remembers of automations.

The host never names an automation, so one is known by what it writes, less its prompt, its secrets
and its policies. Those that give a trigger equal arguments are one *feed*, which owns a cursor, a
queue and the tasks that it began.

Nor can a successor be known. So when a feed is no longer polled, its tasks go only to an automation
that tells the same agent the same thing. With none they are *stranded*: kept, and said aloud.
"""

from __future__ import annotations

from .._base.clock import HOUR
from .._base.codec import decode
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
    prompt_since = 0.0  # when that was last edited
    reads: list[str] | None = None  # the fields without which its prompt stops the host
    machine = ""  # a digest of the host's machine and home
    site = ""  # a digest of the host's home and folder, and the plugin's alias
    settings_file = ""  # as it last was under the launcher
    moved = 0.0  # when one of those three last changed
    launched = True  # False under the bare host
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
    failing_since = 0.0
    retired = False  # an operator has said that no round is expected of it
    unannounced = False  # it has begun a new scope, and nothing has said so yet
    error = ""  # the last one
    error_at = 0.0
    removed = 0.0  # a whole round without it, of the host that had last polled it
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
        files = {self.settings_file, other.settings_file} - {""}
        return (self.machine, self.site) == (other.machine, other.site) and len(files) < 2

    def shows_removal_of(self, other: Known, now: float) -> bool:
        """Only until another host polls this one. A round from before its move was not theirs."""
        polled, moved = _latest(now, self.polled), _latest(now, self.moved)
        return self.is_on_host_of(other) and polled >= moved and polled > other.last_seen(now)

    def is_known_as_removed(self, now: float) -> bool:
        return _latest(now, self.removed) > self.last_seen(now)

    def has_another_prompt(self, row: Row) -> bool:
        """Than the one under which a row's item was kept. Queues and older SDKs store none."""
        if row.prompt:
            return row.prompt != self.prompt
        return row.since < self.prompt_since or row.feed not in ("", self.feed)

    def lacks(self, row: Row) -> list[str]:
        """The fields that its prompt reads, and that an item kept under another does not have."""
        if not (self.reads and row.pairs and self.has_another_prompt(row)):
            return []
        return sorted(set(self.reads) - decode(row.pairs).keys())


class Automations:
    """All that a ledger knows, at one moment. The latest comes first."""

    def __init__(self, known: Iterable[Known], now: float) -> None:
        self._now = now
        self.all = sorted(known, key=lambda one: -one.last_seen(now))
        self._heirs: dict[tuple[str, str], list[Known]] = {}

    def of_scope(self, scope: str) -> list[Known]:
        return [one for one in self.all if one.scope == scope]

    def has_lost_one(self, scope: str) -> bool:
        """Whether a scope may hold tasks that are not offered by the feed that began them."""
        known = self.of_scope(scope)
        return not known or any(map(self.is_gone, known))

    def was_removed(self, one: Known) -> bool:
        """Whether its host has had a whole round without it, as it does after an edit too."""
        return one.is_known_as_removed(self._now) or any(
            other.shows_removal_of(one, self._now) for other in self.all
        )

    def is_gone(self, one: Known) -> bool:
        """The same, or for an hour only other hosts have polled: a container changes its name."""
        polled = _latest(self._now, *(x.polled for x in self.all if _may_share_tasks(one, x)))
        return self.was_removed(one) or polled > one.last_seen(self._now) + HOUR

    def heirs(self, row: Row) -> list[Known]:
        """The automations that look after a row's task. A queued item stays in its scope."""
        found = self._heirs_of(row.scope, row.feed)
        return found if row.revision else [one for one in found if one.scope == row.scope]

    def strands(self, row: Row) -> bool:
        return all(heir.lacks(row) for heir in self.heirs(row))

    def feeds_of(self, mine: Known) -> list[tuple[str, str]]:
        """The scope and feed of all whose tasks it looks after. Its own come last."""
        own = (mine.scope, mine.feed)
        others = {(x.scope, x.feed) for x in self.all if _may_share_tasks(x, mine)} - {own}
        return [*(one for one in sorted(others) if mine in self._heirs_of(*one)), own]

    def last_chance(self, scope: str, family: str) -> float:
        """A task that was due by then is not waiting for a round to find it in the source."""
        if known := self.of_scope(scope):
            rounds = [one.good for one in known if not self.is_gone(one)]
            return _latest(self._now, *rounds) if rounds else float("inf")
        # SDK 0.2.0 leaves no sign of its rounds, so it has had an hour.
        return _latest(self._now, *(one.polled for one in self.all if one.family == family)) - HOUR

    def later_scopes(self, row: Row, family: str) -> set[str]:
        """Those that an edit may have begun in place of the row's. Ticket 1 of one project is not
        ticket 1 of another, so if several were edited, its own settings must be the nearest."""
        kin = [one for one in self.all if one.family == family and one.scope != row.scope]
        if not (began := self._began(row.scope, row.feed)):
            return {one.scope for one in kin}
        left = began[0].last_seen(self._now)
        beside = [x for x in kin if x.created < left <= x.last_seen(self._now) and self.is_gone(x)]
        return {
            one.scope
            for one in kin
            if one.created >= left
            and all(_edits(began[0], one) < _edits(other, one) for other in beside)
        }

    def _began(self, scope: str, feed: str) -> list[Known]:
        """A row that SDK 0.2.0 wrote has no feed."""
        return [one for one in self.of_scope(scope) if one.feed == feed] or self.of_scope(scope)

    def _heirs_of(self, scope: str, feed: str) -> list[Known]:
        if (scope, feed) not in self._heirs:
            began = self._began(scope, feed)
            alike = [x for x in self.all if began and _tells_the_same(x, began[0])]
            own, others = ([x for x in some if not self.is_gone(x)] for some in (began, alike))
            self._heirs[scope, feed] = own or others
        return self._heirs[scope, feed]

    def budgets(self, mine: Known) -> set[str]:
        """What counts against an automation's limits: its own starts, those of the limited ones
        beside it, and those of any that it may have replaced."""
        kin = [one for one in self.all if one.budget == mine.budget or one.scope == mine.scope]
        counted = [mine, *(one for one in kin if one.is_limited or self.is_gone(one))]
        return {name for one in counted for name in (one.budget, one.feed) if name}


def _edits(one: Known, other: Known) -> int:
    names = one.written.keys() | other.written.keys()
    return sum(one.written.get(name) != other.written.get(name) for name in names)


def _tells_the_same(one: Known, other: Known) -> bool:
    return one.prompt == other.prompt and _may_share_tasks(one, other)


def _may_share_tasks(one: Known, other: Known) -> bool:
    """Under another alias, the same trigger may read another source."""
    return one.scope == other.scope or (one.family, one.site) == (other.family, other.site)


def _latest(now: float, *moments: float) -> float:
    """A time from a wrong clock says nothing."""
    return max((moment for moment in moments if moment <= now + SKEW), default=0)
