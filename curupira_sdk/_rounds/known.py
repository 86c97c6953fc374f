"""Finding what the ledger knows of an automation, and saying when its scope is in doubt."""

from __future__ import annotations

import os
import sys
from functools import partial

from .._base.clock import now
from .._base.digest import digest
from .._base.rules import RUN_VARIABLE, SCOPE_KEY
from .._ledger.scopes import amend_automation, known_automations
from .._rules.automations import Automations, Known
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from .._ledger.store import Store
    from .automation import Automation
    from .process import Process

_TO_PART = f'give one a {SCOPE_KEY} = "name" of its own.'


def recognize(process: Process, automation: Automation, store: Store) -> tuple[Known, Automations]:
    """What is known of this automation, brought up to date, and of all."""
    policy, written = automation.policy, automation.table
    id = digest(automation.family, automation.written, policy.scope, policy.key)
    arguments, depends_on_folder = automation.trigger.settings.meaning(automation.written)
    every = {one.id: one for one in known_automations(store)}
    if (known := every.get(id)) is None:
        from .scoping import first_sight

        known = first_sight(process, automation, store, id, arguments)
    if not store.read_only:
        known = process.polled.setdefault(id, known)
        _keep_removals(store, known, every.values())

    alias = str(written.get("trigger_type", "")).rpartition("/")[0]
    launch = digest(alias, sys.argv[1:], depends_on_folder and process.folder)
    _say_doubts(process, automation, known, arguments, launch)
    known.arguments, known.launch = arguments, launch
    _learn_prompt(known, written)
    _learn_host(process, known, alias, is_preview=store.read_only)
    known.budget, known.daily_limit = automation.budget, policy.daily_limit
    known.daily_cost, known.must_change = policy.daily_cost, policy.must_change
    known.repeat_after, known.condemned = automation.trigger.repeat_after, 0
    process.recognized.add(id)
    if known.unannounced:
        from .scoping import announce

        process.after_round.append(partial(announce, process, automation, store, known))
    return known, Automations((every | {id: known}).values(), now())


def _keep_removals(store: Store, known: Known, others: Iterable[Known]) -> None:
    """What its last round showed would be lost if this round is another host's."""
    moment = now()
    for other in others:
        if known.shows_removal_of(other, moment) and not other.is_known_as_removed(moment):
            amend_automation(store, other, removed=known.polled)


def _learn_prompt(known: Known, written: dict[str, Any]) -> None:
    prompt = digest([written.get(name) for name in ("prompt", "profile", "checkout")])
    if known.prompt not in ("", prompt):
        known.prompt_since = now()
    if known.prompt != prompt or known.reads is None:
        known.prompt, known.reads, text = prompt, [], str(written.get("prompt"))
        if "{{" in text or "{%" in text:
            from .._rules.prompts import fields_read

            known.reads = fields_read(text)


def _learn_host(process: Process, known: Known, alias: str, *, is_preview: bool) -> None:
    before = known.machine, known.site, known.settings_file
    known.machine, known.retired = digest(process.host), False
    known.site = digest(alias, os.path.expanduser("~"), process.folder)
    known.launched = bool(os.environ.get(RUN_VARIABLE))
    if known.launched:
        from .._agents import runs

        known.settings_file = runs.settings_file()
    if before != (known.machine, known.site, known.settings_file):
        known.moved = now()
    if known.settings_file and not is_preview:
        from .._agents import watchers

        watchers.clear(known.settings_file)  # this host has not stopped


def _say_doubts(
    process: Process, automation: Automation, known: Known, arguments: dict[str, Any], launch: str
) -> None:
    label, named = automation.label, automation.policy.scope
    changed = [name for name, old in known.arguments.items() if arguments.get(name, old) != old]
    if changed and not named and known.is_time_for("arguments", now()):
        log(
            f"{label}: the automation is as it was, but it now gives the trigger another "
            f"{', '.join(changed)}. It keeps its scope. If that is another "
            f'source, add {SCOPE_KEY} = "name" to begin a new scope.'
        )
    if known.launch not in ("", launch) and not named and known.is_time_for("launch", now()):
        log(
            f"{label}: its scope was last used with another plugin alias, other "
            "args or another working folder. If the two read different sources, a key that has "
            f"run for one is skipped for the other: {_TO_PART}"
        )
    feed, first = process.first_in_scope.setdefault(known.scope, (known.feed, automation.table))
    by_design = automation.trigger.scope is not None and not named and feed != known.feed
    if first != automation.table and not by_design:
        log(
            f"{label}: two automations share one scope, so each item goes to "
            f"only one of them. To run it in both, {_TO_PART}"
        )
