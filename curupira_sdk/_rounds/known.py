"""Finding the ledger's record of a table, and saying when its scope is in doubt."""

from __future__ import annotations

import os
import sys

from .._base.clock import now
from .._base.digest import digest
from .._base.rules import SCOPE_KEY
from .._ledger.scopes import known_automations
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._ledger.store import Store
    from .._rules.automations import Known
    from .automation import Automation
    from .process import Process

_TO_PART = f'give one a {SCOPE_KEY} = "name" of its own.'


def recognize(process: Process, automation: Automation, store: Store) -> tuple[Known, list[Known]]:
    """The table's record, brought up to date, and all those of its trigger and repository."""
    policy, written = automation.policy, automation.table
    id = digest(automation.family, automation.written, policy.scope, policy.key)
    arguments, depends_on_folder = automation.trigger.settings.meaning(automation.written)
    tables = known_automations(store, digest(automation.family))
    table = next((one for one in tables if one.id == id), None)
    if table is None:
        from .scoping import first_sight

        table = first_sight(process, automation, store, id, arguments)
        tables = known_automations(store, table.family)
    if not store.read_only:
        table = process.polled.setdefault(id, table)

    alias = str(written.get("trigger_type", "")).rpartition("/")[0]
    launch = digest(alias, sys.argv[1:], depends_on_folder and process.folder)
    _say_doubts(process, automation, table, arguments, launch)
    table.arguments, table.launch = arguments, launch
    table.prompt = digest([written.get(name) for name in ("prompt", "profile", "checkout")])
    table.machine = digest(process.host)
    table.site = digest(alias, os.path.expanduser("~"), process.folder)
    table.budget, table.daily_limit = automation.budget, policy.daily_limit
    table.repeat_after, table.condemned = automation.trigger.repeat_after, 0
    return table, tables


def _say_doubts(
    process: Process, automation: Automation, table: Known, arguments: dict[str, Any], launch: str
) -> None:
    label, named = automation.label, automation.policy.scope
    changed = [name for name, old in table.arguments.items() if arguments.get(name, old) != old]
    if changed and not named and table.is_time_for("arguments", now()):
        log(
            f"{label}: the automation is as it was, but it now gives the trigger another "
            f"{', '.join(changed)}. It keeps its scope. If that is another "
            f'source, add {SCOPE_KEY} = "name" to begin a new scope.'
        )
    if table.launch not in ("", launch) and not named and table.is_time_for("launch", now()):
        log(
            f"{label}: its scope was last used with another plugin alias, other "
            "args or another working folder. If the two read different sources, a key that has "
            f"run for one is skipped for the other: {_TO_PART}"
        )
    feed, first = process.first_in_scope.setdefault(table.scope, (table.feed, automation.table))
    by_design = automation.trigger.scope is not None and not named and feed != table.feed
    if first != automation.table and not by_design:
        log(
            f"{label}: two automations share one scope, so each item goes to "
            f"only one of them. To run it in both, {_TO_PART}"
        )
