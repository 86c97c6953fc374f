"""What the steps of a keyed round share: its automation, as the ledger knows it."""

from __future__ import annotations

import os
import sys

from .._base.clock import now
from .._base.digest import digest
from .._base.rules import SCOPE_KEY
from .._ledger import rows
from .._rules import transitions
from .._rules.automations import Known, Sighting
from ..errors import ValidationError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._rules.row import Row
    from .automation import Automation
    from .process import Process

_TO_PART = f'give one a {SCOPE_KEY} = "name" of its own.'


class Context:
    """Making one brings `known` and `sighting` up to date. The process saves them as it ends."""

    def __init__(self, process: Process, automation: Automation, *, preview: bool) -> None:
        self.process, self.automation = process, automation
        self.store = process.store(read_only=preview)
        self.automations = process.automations(self.store)
        self.host = process.host(automation.table)
        self.asks_source = True  # until that waits or fails
        arguments, depends_on_folder = automation.meaning
        if automation.id not in self.automations.all:
            self.automations.add(self._first_sight())
        self.known = known = self.automations.all[automation.id]
        self.scope, self.label, policy = known.scope, automation.label, automation.policy
        alias = str(automation.table.get("trigger_type", "")).rpartition("/")[0]
        seen_before = len(self.automations.sightings_of(known))
        self.sighting = self._sighting(alias)
        launch = digest(alias, sys.argv[1:], depends_on_folder and process.folder)
        self._say_doubts(arguments, launch)
        self._learn_prompt()
        known.arguments, known.launch, known.condemned = arguments, launch, 0
        known.budget, known.repeat_after = automation.budget, automation.trigger.repeat_after
        known.daily_limit, known.daily_cost = policy.daily_limit, policy.daily_cost
        if not preview:
            process.polled[known.id] = known, self.sighting
        if len(self.automations.sightings_of(known)) > seen_before:
            # At once: if this round were killed, its tasks would seem to have no automation.
            self.store.atomically(lambda: [*map(self.store.save, (known, self.sighting))])

    def is_time_for(self, chore: str) -> bool:
        return self.sighting.is_time_for(chore, now())

    def with_true_timers(self, row: Row) -> Row:
        """The row as it is stored, once what a wrong clock did to it has been undone."""
        corrected = transitions.corrected(row, now())
        if corrected is row or self.store.read_only:
            return corrected
        log(f"The wait of task {row.key} came from a wrong clock or number, so it is cut short.")
        rows.change(self.store, row.scope, row.key, lambda x: transitions.corrected(x, now()))
        return rows.get(self.store, row.scope, row.key)

    def _first_sight(self) -> Known:
        from .edits import question
        from .scoping import first_sight

        process, automation, store = self.process, self.automation, self.store
        if self.host and not (self.host.fault or store.read_only):
            for text in question(process, automation, store, self.host):  # if `validate` could not
                raise ValidationError(f"{automation.label}: {text}")
        known = first_sight(process, automation, store)
        if store.read_only and automation.policy.skips_backlog and not known.skipping:
            log(
                f"{automation.label}: task_backlog skipped only what the first settings gave. "
                "Items that match only since this edit are no backlog, so they will all run."
            )
        return known

    def _sighting(self, alias: str) -> Sighting:
        entry = self.host.automation(self.automation.table) if self.host else None
        file = self.host.settings_file if self.host else ""
        if file and not self.store.read_only and self.process.is_first("watchers"):
            from .._agents import watchers

            watchers.clear(file)  # this host has not stopped
        site = digest(alias, os.path.expanduser("~"), self.process.folder)
        here = {"machine": self.process.machine, "site": site, "settings_file": file}
        every = self.automations.sightings_of(self.known)
        if not (found := next((one for one in every if one.but(**here) is one), None)):
            every.append(found := Sighting(automation=self.known.id, **here))
        found.seen, found.removed, found.name = now(), False, entry.name if entry else ""
        return found

    def _learn_prompt(self) -> None:
        known, table = self.known, self.automation.table
        prompt = digest([table.get(name) for name in ("prompt", "profile", "checkout")])
        if known.prompt not in ("", prompt):
            known.prompt_since = now()
        if known.prompt != prompt or known.reads is None:
            known.prompt, known.reads, text = prompt, [], str(table.get("prompt"))
            if "{{" in text or "{%" in text:
                from .._rules.prompts import fields_read

                known.reads = self.automation.without_defaults(fields_read(text))

    def _say_doubts(self, arguments: dict[str, Any], launch: str) -> None:
        known, automation, named = self.known, self.automation, self.automation.policy.scope
        changed = [name for name, old in known.arguments.items() if arguments.get(name, old) != old]
        if changed and not named and self.is_time_for("arguments"):
            log(
                f"{self.label}: the automation is as it was, but it now gives the trigger another "
                f"{', '.join(changed)}. It keeps its scope. If that is another "
                f'source, add {SCOPE_KEY} = "name" to begin a new scope.'
            )
        if known.launch not in ("", launch) and not named and self.is_time_for("launch"):
            log(
                f"{self.label}: its scope was last used with another plugin alias, other "
                "args or another working folder. If the two read different sources, a key that has "
                f"run for one is skipped for the other: {_TO_PART}"
            )
        feed, first = self.process.first_in_scope.setdefault(
            self.scope, (known.feed, automation.table)
        )
        by_design = automation.trigger.scope is not None and not named and feed != known.feed
        if first != automation.table and not by_design:
            log(
                f"{self.label}: two automations share one scope, so each item goes to "
                f"only one of them. To run it in both, {_TO_PART}"
            )
