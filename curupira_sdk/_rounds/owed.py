"""The tasks that the ledger holds for one automation, whatever its source gives."""

from __future__ import annotations

from itertools import chain, islice

from .._base.clock import HOUR, now
from .._ledger import rows
from .._ledger.scopes import scopes_of_trigger
from .._rules import transitions
from ..framing import log
from .offering import with_true_timers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._ledger.store import Store
    from .._rules.automations import Automations, Known
    from .._rules.row import Row, State
    from .automation import Automation
    from .process import Process

# So that a round does not grow with what is waiting.
_FRONT = 200  # of the tasks that are due: only these may head the batch
_MOST_READ = 1000  # of the rest, in all but one round an hour


class Owed:
    def __init__(
        self, process: Process, automation: Automation, store: Store, mine: Known, all: Automations
    ) -> None:
        self._process, self._automation, self._store = process, automation, store
        self._mine, self._automations = mine, all
        self._scopes = [  # its own, and those of the trigger that may have been left behind
            scope
            for scope in scopes_of_trigger(store, automation.family)
            if scope.id == mine.scope or all.has_lost_one(scope.id)
        ]
        self._owing = [one.id for one in self._scopes if rows.any_under_way(store, one.id)]
        self._awaiting_a_copy: list[Row] = []

    def settle(self, *, with_hooks: bool) -> None:
        """Deal with tasks whose `onFinished` never came, or failed, which needs no prompt."""
        under_way = [row for row in self._live("started", "finishing") if self._may_settle(row)]
        if under_way:
            from .recovery import recover

            recover(self._process, self._automation.trigger, under_way, with_hooks=with_hooks)

    def _may_settle(self, row: Row) -> bool:
        """Under another alias the hook may reach another source, so that one gets an hour."""
        known = self._automations.of_scope(row.scope)
        is_here = row.scope == self._mine.scope or any(x.site == self._mine.site for x in known)
        return is_here or row.until < now() - HOUR

    def due(self) -> tuple[list[Row], Iterator[Row]]:
        """Those that head the batch, and those that wait for the source to give a fresh copy."""
        lapsed = [row for row in self._live("started") if row.until <= now()]
        waiting = chain.from_iterable(map(self._waiting, self._my_scopes()))
        front = [*filter(self._is_mine, chain(lapsed, islice(waiting, _FRONT)))]
        first = [row for row in front if self._comes_first(row)]
        self._awaiting_a_copy = [row for row in front if row not in first]
        is_stuck = all(row.until < now() - HOUR for row in front)
        return (
            sorted(first, key=lambda row: not transitions.can_resume(row, now())),
            chain(self._awaiting_a_copy, self._the_rest(waiting, is_stuck)),
        )

    def _the_rest(self, waiting: Iterator[Row], is_stuck: bool) -> Iterator[Row]:
        yield from filter(self._is_mine, islice(waiting, _MOST_READ - _FRONT))
        if is_stuck and self._mine.is_time_for("owed", now()):
            yield from filter(self._is_mine, waiting)

    def _comes_first(self, row: Row) -> bool:
        if self._mine.has_another_prompt(row):
            return row.looked_up and not self._mine.lacks(row)
        return transitions.comes_first(row, self._mine.scope)

    def passed_by(self, considered: set[tuple[str, str]]) -> None:
        """The batch was full before the source had given these."""

        def mark() -> None:
            for row in unseen:
                rows.put(self._store, row)  # unless it has changed since

        marked = (transitions.not_in_source(row, now()) for row in self._awaiting_a_copy)
        if unseen := [row for row in marked if row and (row.scope, row.key) not in considered]:
            self._store.atomically(mark)

    def drop_lapsed_offers(self, considered: set[tuple[str, str]]) -> None:
        for row in rows.live(self._store, self._mine.scope, ["offered"]):
            row = with_true_timers(self._store, row)
            is_gone = (row.scope, row.key) not in considered and self._is_mine(row)
            if is_gone and not transitions.is_on_offer(row, now()):
                rows.drop_offer(self._store, row)

    def say_stranded(self) -> None:
        from .._ledger import stranded

        for scope in self._scopes:
            found = stranded.of_scope(self._store, self._automations, scope)
            if count := len([*islice(found, _MOST_READ)]):
                log(
                    f"{self._automation.label}: no automation offers {count:,}"
                    f"{' or more' * (count == _MOST_READ)} unfinished task(s) of the settings "
                    f"{scope.settings} in {scope.repository}. See "
                    f"`curupira-sdk tasks why --scope {scope.id}`."
                )

    def _my_scopes(self) -> list[str]:
        mine = {scope for scope, _ in self._automations.feeds_of(self._mine)}
        return sorted(mine.intersection(self._owing))

    def _waiting(self, scope: str) -> Iterator[Row]:
        for row in rows.waiting_too_long(self._store, scope, now()):
            with_true_timers(self._store, row)
        return rows.waiting(self._store, scope, now())

    def _live(self, *states: State) -> list[Row]:
        found = (row for scope in self._owing for row in rows.live(self._store, scope, states))
        return [with_true_timers(self._store, row) for row in found]

    def _is_mine(self, row: Row) -> bool:
        return row.feed == self._mine.feed or self._mine in self._automations.heirs(row)
