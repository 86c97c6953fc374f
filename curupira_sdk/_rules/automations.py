"""What the ledger remembers of automations.

One is known by what it writes, less its prompt, its secrets and its policies. Those that give a
trigger equal arguments are one *feed*, which owns a cursor, a queue and the tasks that it began.

A task never leaves its scope. When its feed is no longer polled, it goes only to an automation
there that tells the same agent the same thing. With none it is *stranded*: kept, and said aloud.
"""

from __future__ import annotations

from .._base.clock import HOUR, SKEW
from .._base.codec import decode
from .._base.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .row import Row

_ANYONE = ("anyone",)  # the group of all hosts


class Known(Record):
    TABLE, KEY = "curupira_automations", "id"

    # Fixed when it is first seen.
    id: str = ""
    family: str = ""  # a digest of its extension, trigger and repository
    scope: str = ""
    feed: str = ""
    written: dict[str, Any] = {}  # noqa: RUF012
    task_scope: str | None = None
    task_key: list[str] | None = None
    created: float = 0

    # As its last round found them.
    arguments: dict[str, Any] = {}  # noqa: RUF012
    prompt: str = ""  # a digest of what the agent is told, and of which agent it is
    prompt_since: float = 0  # when that was last edited
    reads: list[str] | None = None  # the fields without which its prompt stops the host
    launch: str = ""  # a digest of what else may choose the source: alias, command line, folder
    budget: str = ""  # names the automations that count their starts together
    daily_limit: int | None = None
    daily_cost: float | None = None
    repeat_after: float | None = None
    skipping: bool = False  # its feed may still be skipping a backlog
    condemned: float = 0  # when a sweep found it unused for a year

    @property
    def is_limited(self) -> bool:
        return self.daily_limit is not None or self.daily_cost is not None

    @property
    def counts_in(self) -> str:
        """What its starts are filed under. With no limit, it uses up nobody else's."""
        return self.budget if self.is_limited else self.feed

    def has_another_prompt(self, row: Row) -> bool:
        """Than the one under which a row's item was kept. A queue stores none."""
        if row.prompt:
            return row.prompt != self.prompt
        return row.since < self.prompt_since or row.feed not in ("", self.feed)

    def lacks(self, row: Row) -> list[str]:
        """The fields that its prompt reads, and that an item kept under another does not have."""
        if not (self.reads and row.pairs and self.has_another_prompt(row)):
            return []
        return sorted(set(self.reads) - decode(row.pairs).keys())


class Sighting(Record):
    """An automation as one host has polled it."""

    TABLE, KEY = "curupira_sightings", "automation, machine, site, settings_file"

    automation: str = ""
    machine: str = ""  # a digest of the host's machine and home
    site: str = ""  # a digest of the host's home and folder, and the plugin's alias
    settings_file: str = ""
    name: str = ""  # the automation's in that file
    seen: float = 0  # its last round
    polled: float = 0  # the end of the host's last whole round with it
    removed: bool = False  # it is known to have left that file since
    good: float = 0  # its last round with no error
    failing_since: float = 0  # 0: its last round had none
    error: str = ""  # the last one
    error_at: float = 0
    done_at: dict[str, float] = {}  # noqa: RUF012  # when each hourly chore was last due

    def is_time_for(self, chore: str, now: float) -> bool:
        """True once an hour."""
        if due := abs(now - self.done_at.get(chore, 0)) >= HOUR:
            self.done_at = self.done_at | {chore: now}
        return due


class Automations:
    """All that a ledger knows. No question here costs more as other scopes are added."""

    def __init__(self, known: Iterable[Known], sightings: Iterable[Sighting], now: float) -> None:
        self._now = now
        self.all: dict[str, Known] = {}
        self._scopes: dict[str, list[Known]] = {}
        self._sightings: dict[str, list[Sighting]] = {}
        self._polled: dict[tuple[str, ...], float] = {}  # the last whole round of each group
        for one in known:
            self.add(one)
        for sighting in sightings:
            if owner := self.all.get(sighting.automation):
                self.sightings_of(owner).append(sighting)
                anywhere = (sighting.machine, sighting.site, "any"), _ANYONE
                for group in (_hosts(sighting)[0], *_kin(owner, sighting), *anywhere):
                    latest = max(self._polled.get(group, 0), self._true(sighting.polled))
                    self._polled[group] = latest

    def add(self, known: Known) -> None:
        self.all[known.id] = known
        self._scopes.setdefault(known.scope, []).append(known)

    def sightings_of(self, known: Known) -> list[Sighting]:
        return self._sightings.setdefault(known.id, [])

    def last_seen(self, known: Known) -> float:
        return max((self._true(one.seen) for one in self.sightings_of(known)), default=0)

    def of_scope(self, scope: str) -> list[Known]:
        """The latest comes first."""
        return sorted(self._scopes.get(scope, ()), key=self.last_seen, reverse=True)

    def was_removed(self, sighting: Sighting) -> bool:
        """Whether its host has had a whole round without it, as it does after an edit too."""
        hosts = _hosts(sighting) if sighting.machine else [_ANYONE]  # a migrated one may have none
        return sighting.removed or self._last_round(hosts) > self._true(sighting.seen)

    def current(self, known: Known) -> list[Sighting]:
        """Those of hosts that have not removed it, unless for an hour only other hosts have
        polled: a container changes its name."""
        return [
            one
            for one in self.sightings_of(known)
            if not self.was_removed(one)
            and self._last_round(_kin(known, one)) <= self._true(one.seen) + HOUR
        ]

    def is_gone(self, known: Known) -> bool:
        return not self.current(known)

    def heirs(self, scope: str, feed: str) -> list[Known]:
        """The automations that look after a feed's tasks. A row that no round made has no feed."""
        every = self.of_scope(scope)
        began = [one for one in every if one.feed == feed] or every
        alike = [one for one in every if _tells_the_same(one, began[0])]
        own, others = ([x for x in some if not self.is_gone(x)] for some in (began, alike))
        return own or others

    def feeds_of(self, mine: Known) -> list[str]:
        """All whose tasks it looks after. Its own comes last."""
        others = {one.feed for one in self.of_scope(mine.scope)} - {mine.feed}
        return [*(x for x in sorted(others) if mine in self.heirs(mine.scope, x)), mine.feed]

    def strands(self, row: Row) -> bool:
        return all(heir.lacks(row) for heir in self.heirs(row.scope, row.feed))

    def last_chance(self, scope: str) -> float:
        """A task that was due by then is not waiting for a round to find it in the source."""
        rounds = (self._true(x.good) for one in self.of_scope(scope) for x in self.current(one))
        return max(rounds, default=float("inf"))

    def budgets(self, mine: Known) -> set[str]:
        """What counts against an automation's limits: its own starts, those of the limited ones
        beside it, and those of any that it may have replaced."""
        kin = [x for x in self.all.values() if x.budget == mine.budget or x.scope == mine.scope]
        counted = [mine, *(one for one in kin if one.is_limited or self.is_gone(one))]
        return {name for one in counted for name in (one.budget, one.feed) if name}

    def _last_round(self, groups: Iterable[tuple[str, ...]]) -> float:
        return max(self._polled.get(group, 0) for group in groups)

    def _true(self, moment: float) -> float:
        """A time from a wrong clock says nothing."""
        return moment if moment <= self._now + SKEW else 0


def _hosts(sighting: Sighting) -> list[tuple[str, ...]]:
    """Whose rounds are its host's. One whose settings file is not known may be any at its site."""
    place, file = (sighting.machine, sighting.site), sighting.settings_file
    return [(*place, file), (*place, "" if file else "any")]


def _kin(known: Known, sighting: Sighting) -> list[tuple[str, ...]]:
    """Who may have taken its host's place. Under another alias, a trigger has another source."""
    return [("scope", known.scope), ("family", known.family, sighting.site)]


def _tells_the_same(one: Known, other: Known) -> bool:
    return one.prompt == other.prompt
