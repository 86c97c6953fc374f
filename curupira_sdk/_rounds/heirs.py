"""Who offers an owed task when the table that began it has been edited or removed.

A task belongs to its feed, since another automation may have another prompt. Once a feed is no
longer polled, its tasks go to a table beside it that has the same prompt or has replaced it.
"""

from __future__ import annotations

from .._base.clock import HOUR, now
from .._ledger import rows
from .._ledger.scopes import find_scopes, known_automations
from .._rules import transitions
from .._rules.row import WAITING
from ..framing import log
from .offering import with_true_timers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._ledger.store import Store
    from .._rules.automations import Known
    from .._rules.row import Row
    from .automation import Automation

_UNFINISHED = (*WAITING, "finishing")


def rows_of(
    automation: Automation, store: Store, mine: Known, tables: list[Known], in_scope: list[Row]
) -> list[Row]:
    """The live rows that a table looks after, given all those of its own scope."""
    others = [table for table in tables if table.feed != mine.feed]
    not_mine = {table.feed for table in others if not inherits(mine, table, others)}
    scopes = {table.scope for table in others if table.feed not in not_mine}
    found = []
    if mine.polled and mine.is_time_for("heirs", now()):
        found = _look_for_orphans(automation, store, mine, scopes, not_mine)
    for scope in sorted(scopes.union(mine.inherited) - {mine.scope}):
        found += [with_true_timers(store, row) for row in rows.live(store, scope, _UNFINISHED)]
    return [row for row in found + in_scope if row.feed not in not_mine or row.state == "finishing"]


def is_replaced(table: Known, by: Known) -> bool:
    """Whether a host has polled `by` since, and `table` no more."""
    return _unless_ahead(by.polled) > _last_seen(table) + (0 if table.is_on_host_of(by) else HOUR)


def inherits(mine: Known, other: Known, fellows: list[Known]) -> bool:
    if other.site != mine.site and other.scope != mine.scope:
        return False
    if not is_replaced(other, mine):
        # In its first round it cannot know yet which other tables the host still has.
        return not mine.polled and other.prompt == mine.prompt and _last_seen(other) < now() - HOUR
    if other.prompt == mine.prompt:
        return True
    # Several tables may have been edited at once.
    has_an_heir = any(one.prompt == other.prompt and not is_replaced(one, mine) for one in fellows)
    return mine.created >= _last_seen(other) and not has_an_heir


def _last_seen(table: Known) -> float:
    return max(map(_unless_ahead, (table.created, table.polled, table.good, table.error_at)))


def _unless_ahead(moment: float) -> float:
    """A time from a wrong clock says nothing."""
    return 0 if moment > now() + transitions.SKEW else moment


def _look_for_orphans(
    automation: Automation, store: Store, mine: Known, inherited: set[str], not_mine: set[str]
) -> list[Row]:
    """Take on or report what nobody has offered for an hour. Returns the rows that lack only
    their `on_finished`, which needs no prompt."""
    tables, long_ago = known_automations(store), now() - HOUR
    fellows = [one for one in tables if one.family == mine.family and one.feed != mine.feed]
    is_alone = all(is_replaced(one, mine) for one in fellows)
    hooks: list[Row] = []
    for scope in find_scopes(store, "extension = ? AND trigger_name = ?", automation.family[:2]):
        its_own = [one for one in tables if one.scope == scope.id]
        polled = {one.feed for one in its_own if not is_replaced(one, mine)}
        looked_after = scope.id in (mine.scope, *inherited, *mine.inherited)
        left = [
            row
            for row in rows.live(store, scope.id, _UNFINISHED)
            if max(row.until, row.offered_until, row.held_until) < long_ago
            and (row.feed not in polled if row.feed else not polled)
            and (row.feed in not_mine or not looked_after)
        ]
        owed = [row for row in left if row.state != "finishing"]
        if owed and not its_own and is_alone and scope.repository == automation.family[2]:
            mine.inherited = [*mine.inherited, scope.id]  # SDK 0.2.0 kept no record of tables
            continue
        if owed:
            log(
                f"{automation.label}: no automation offers {len(owed)} unfinished task(s) of the "
                f"settings {scope.settings} in {scope.repository}. See "
                f"`curupira-sdk tasks why --scope {scope.id}`."
            )
        hooks += [row for row in left if row.state == "finishing" and not looked_after]
    return hooks
