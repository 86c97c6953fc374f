"""A dry run's round, with everything that the host would not show."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

from ..._base.redaction import redact
from ..._base.rules import HOST_FIELDS, TASK_PAIR
from ..._base.spelling import never_given
from ..._display.text import count, printable
from ..._host.automations import Automation
from ..._host.faults import HostError
from ..._host.host import Offer, agent_fault
from ..._host.plugins import Plugin, find_trigger
from ..._host.prompts import length_warning, placeholders, render
from ..._host.session import Session
from . import registry
from .questions import ask_hidden

_LONGEST = 4000  # of a value or a prompt, as shown
_BRIEF = 200  # the same, where one item alone is more than a reply may hold


class Item(TypedDict):
    values: dict[str, str]
    prompt: str | None  # None when the user gave no template


class Preview(TypedDict):
    automation: str
    error: str | None
    items: list[Item]
    warnings: list[str]
    hidden: dict[str, int]  # how many items the ledger kept back, by reason


def preview(
    plugins: list[Plugin],
    trigger: str | None,
    typed: Mapping[str, str],
    prompt: str | None,
    timeout: float,
    *,
    table: Mapping[str, Any] | None = None,
    poll: bool = True,
) -> list[Preview]:
    """An entry for each automation. Without `poll`, its settings are only validated."""
    if trigger and len(plugins) > 1:
        aliases = registry.aliases_with(plugins, trigger, timeout)
        plugins = [plugin for plugin in plugins if plugin.alias in aliases] or plugins
    found = []
    for plugin in plugins:

        def choose(exposed: list[str], plugin: Plugin = plugin) -> list[Automation]:
            if trigger and table is not None:  # these settings, and not the user's automations
                name = find_trigger(trigger, exposed)
                own = {} if prompt is None else {"prompt": prompt}
                chosen = [Automation(name, name, {**table, **own})]
            else:
                chosen = plugin.choose(exposed, trigger, typed, prompt)
            for automation in chosen:
                automation.optional = True  # a refusal is shown, and the others go on
            return chosen

        found += _preview_plugin(plugin, choose, timeout, poll)
    return found


def _preview_plugin(
    plugin: Plugin, choose: Callable[[list[str]], list[Automation]], timeout: float, poll: bool
) -> list[Preview]:
    entries: dict[str, Preview] = {}
    templates: dict[str, str] = {}
    counted: Counter[str] = Counter()

    def note_hidden(session: Session, automation: Automation) -> None:
        new = Counter(ask_hidden(session, automation)) - counted  # automations share a process
        entries[automation.name]["hidden"] = dict(new.most_common())
        counted.update(new)

    with plugin.host(timeout) as host:
        try:
            for automation in host.check(choose):
                entries[automation.name] = entry = _entry(automation.name, automation.refusal)
                if fault := host.checkout_fault(automation):
                    entry["warnings"].append(fault.detail)
                # A template could tell an item's secret in a way that no mask knows, as by
                # spelling it backwards or by failing. So it meets only masked values.
                templates[automation.name] = automation.prompt
                automation.sent = automation.sent | {"prompt": ""}
            for offer in host.poll_round(preview=True, polled=note_hidden) if poll else ():
                name = offer.automation.name
                _add(entries[name], _rendered(offer, templates[name]), templates[name])
        except HostError as error:
            failure = _entry(plugin.label, registry.explain_failure(error))
            return [*(one for one in entries.values() if one["items"] or one["error"]), failure]
    for automation in host.automations:
        entry = entries[automation.name]
        values = [item["values"] for item in entry["items"]]
        entry["warnings"] += map(printable, never_given(automation.fields, values))
        if len(entry["items"]) == host.batch_size:
            entry["warnings"].append(f"The batch of {host.batch_size} is full; there may be more.")
    return list(entries.values())


def shortened(found: list[Preview], most: int) -> list[Preview]:
    """With as many items as fit in about `most` characters of JSON. A warning counts the rest."""
    for entry in found:
        items, entry["items"] = entry["items"], []
        room = most // len(found) - len(json.dumps(entry))
        shown = iter(items)
        if items and len(json.dumps(items[0])) > room:
            entry["warnings"].append(f"Each text is cut to {_BRIEF} characters, to fit this reply.")
            shown = map(_brief, items)
        for item in shown:
            if (room := room - len(json.dumps(item))) < 0:
                left = count(len(items) - len(entry["items"]), "more item")
                entry["warnings"].append(f"{left} did not fit. `curupira-sdk try` shows them all.")
                break
            entry["items"].append(item)
    return found


def _brief(item: Item) -> Item:
    values = {name: printable(text, _BRIEF) for name, text in item["values"].items()}
    return {"values": values, "prompt": item["prompt"] and printable(item["prompt"], _BRIEF)}


def _entry(name: str, error: str | None) -> Preview:
    return {
        "automation": name,
        "error": error and printable(error, 2 * _LONGEST),
        "items": [],
        "warnings": [],
        "hidden": {},
    }


def _rendered(offer: Offer, template: str) -> Offer:
    masked = {name: redact(text, even_plain=False) for name, text in offer.values.items()}
    own = {"automation": offer.automation.name, "repository": offer.automation.remote}
    try:
        return replace(offer, prompt=render(template, masked | own))
    except HostError as error:
        error.where = f"an item of {offer.automation.name}"
        raise


def _add(entry: Preview, offer: Offer, template: str) -> None:
    automation, warnings = offer.automation, []
    values = {k: printable(v, _LONGEST) for k, v in offer.values.items() if k != TASK_PAIR}
    has_prompt = "prompt" in automation.table or "prompt" in automation.typed
    prompt = printable(offer.prompt, _LONGEST) if has_prompt else None
    entry["items"].append({"values": values, "prompt": prompt})
    if fault := agent_fault(offer):
        warnings.append(f"{fault.detail} Its agent could not start.")
    elif warning := length_warning(offer.prompt):
        warnings.append(warning)
    if missing := [name for name in automation.fields if name not in offer.values]:
        warnings.append(
            f"It lacks the declared {', '.join(missing)}; in Jinja that stops the host."
        )
    known = {*offer.values, *HOST_FIELDS, *missing}
    if unknown := [name for name in placeholders(template) if name not in known]:
        warnings.append(
            f"It has no field {', '.join(unknown)}, so the prompt keeps that as written."
        )
    number = len(entry["items"])
    if len(entry["warnings"]) < 10:
        entry["warnings"] += [printable(f"Item {number}: {text}", 1000) for text in warnings]
