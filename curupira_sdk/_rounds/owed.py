"""The tasks that the ledger holds for one automation, whatever its source gives."""

from __future__ import annotations

from functools import partial

from .._base.clock import HOUR, now
from .._ledger import rows
from .._ledger.scopes import scopes_of_trigger
from .._rules import transitions
from .._rules.row import WAITING
from ..framing import log
from .offering import with_true_timers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._ledger.store import Store
    from .._rules.automations import Automations, Known
    from .._rules.row import Row, State
    from .automation import Automation
    from .process import Process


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
        self._later: list[Row] = []

    def settle(self, *, with_hooks: bool) -> None:
        """Deal with tasks whose `onFinished` never came, or failed, which needs no prompt."""
        if self._mine.polled and self._mine.is_time_for("heirs", now()):
            self._say_stranded()
        under_way = [
            row
            for row in self._live(("started", "finishing"))
            if row.scope == self._mine.scope or self._is_mine(row) or row.until < now() - HOUR
        ]
        if under_way:
            from .recovery import recover

            recover(self._process, self._automation.trigger, under_way, with_hooks=with_hooks)

    def due(self) -> tuple[list[Row], list[Row]]:
        """Those that head the batch, and those that wait for the source to give a fresh copy."""
        due = [row for row in self._live(WAITING) if row.until <= now() and self._is_mine(row)]
        first = [row for row in due if transitions.comes_first(row, self._mine.scope)]
        self._later = [row for row in due if not transitions.comes_first(row, self._mine.scope)]
        return sorted(first, key=lambda row: not transitions.can_resume(row, now())), self._later

    def passed_by(self, considered: set[tuple[str, str]]) -> None:
        """The batch was full before the source had given these."""
        for row in self._later:
            if (row.scope, row.key) not in considered:
                rule = partial(transitions.not_in_source, now=now())
                rows.change(self._store, row.scope, row.key, rule)

    def drop_lapsed_offers(self, considered: set[tuple[str, str]]) -> None:
        for row in rows.live(self._store, self._mine.scope, ["offered"]):
            row = with_true_timers(self._store, row)
            is_gone = (row.scope, row.key) not in considered and self._is_mine(row)
            if is_gone and not transitions.is_on_offer(row, now()):
                rows.drop_offer(self._store, row)

    def _live(self, states: tuple[State, ...]) -> list[Row]:
        found = (row for scope in self._scopes for row in rows.live(self._store, scope.id, states))
        return [with_true_timers(self._store, row) for row in found]

    def _is_mine(self, row: Row) -> bool:
        return row.feed == self._mine.feed or self._mine in self._automations.heirs(row)

    def _say_stranded(self) -> None:
        for scope in self._scopes:
            owed = rows.live(self._store, scope.id, WAITING)
            left = [row for row in owed if row.until < now() - HOUR]
            if stranded := [row for row in left if not self._automations.heirs(row)]:
                log(
                    f"{self._automation.label}: no automation offers {len(stranded)} unfinished "
                    f"task(s) of the settings {scope.settings} in {scope.repository}. See "
                    f"`curupira-sdk tasks why --scope {scope.id}`."
                )
