"""`inspect` and `try` in a terminal."""

from __future__ import annotations

import json
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from ..._base.clock import DAY, HOUR, MINUTE
from ..._base.rules import KEY_KEY
from ..._display.terminal import console, quoted, table
from ..._display.text import count, printable
from .preview import Preview
from .questions import About
from .registry import Extension, Setting, Trigger

_MOST_COLUMNS = 6  # with more fields, each item gets a table of its own


def show_registry(extensions: list[Extension], *, in_full: bool) -> None:
    out = console()
    for number, extension in enumerate(extensions):
        if number:
            out.print()
        _show_start(out, extension)
        if in_full:
            for trigger in extension["triggers"]:
                _show_trigger(out, trigger)
        elif extension["triggers"]:
            headings = ["trigger", "description", "required settings"]
            out.print(table(headings, map(_trigger_row, extension["triggers"])))


def _show_start(out: Console, extension: Extension) -> None:
    about = " ".join(filter(None, (extension["name"], extension["version"])))
    title = f"{about} ({extension['target']})" if about else extension["target"]
    state = Text(": starts", "green") if extension["starts"] else Text(": fails", "red")
    if (seconds := extension["start_seconds"]) is not None:
        state.append(f" in {seconds * 1000:,.0f} ms")
    out.print(Text(printable(title), "bold") + state)
    if extension["error"]:
        out.print(quoted(extension["error"]))
    if advice := extension["start_advice"]:
        out.print(Text("slow launcher: ", "yellow") + Text(printable(advice)), soft_wrap=True)


def _trigger_row(trigger: Trigger) -> tuple[str, ...]:
    variables = _variables(trigger)
    needed = [
        f"${variables[setting['name']]}" if setting["name"] in variables else setting["name"]
        for setting in trigger["settings"]
        if setting["required"] or setting["name"] in variables
    ]
    return trigger["id"], trigger["description"].partition("\n")[0], ", ".join(needed)


def _variables(trigger: Trigger) -> dict[str, str]:
    return trigger["sdk"]["secrets"] if trigger["sdk"] else {}


def _show_trigger(out: Console, trigger: Trigger) -> None:
    out.print(Text("\n" + printable(trigger["id"]), "bold"))
    out.print(printable(trigger["description"] + "\n").lstrip())
    about, variables = trigger["sdk"], _variables(trigger)
    task_keys = about["task_keys"] if about else {}
    rows = [
        _setting_row(setting, variables.get(setting["name"]))
        for setting in trigger["settings"]
        if setting["name"] not in task_keys
    ]
    headings = ["setting", "type", "default", "description"]
    out.print(table(headings, rows) if rows else "It has no settings.")
    fields = ", ".join(trigger["prompt_fields"]) or "none declared"
    out.print(printable(f"\nPrompt fields: {fields}"))
    for label, text in _delivery(about) if about else ():
        out.print(printable(f"{label}: {text}"))
    if task_keys:
        out.print()
        out.print(table(["task key", "what it does in an automation"], task_keys.items()))


def _setting_row(setting: Setting, variable: str | None) -> tuple[str, ...]:
    if setting["required"]:
        default = "required"
    elif variable:
        default = f"${variable}"
    elif setting["default"] is None:
        default = ""
    else:
        default = json.dumps(setting["default"], ensure_ascii=False)
    kind = "secret" if setting["secret"] else setting["type"]
    return setting["name"], kind, default, setting["description"]


def _delivery(about: About) -> Iterator[tuple[str, str]]:
    yield "Key", _names(about["key"]) or f"none, unless an automation sets {KEY_KEY}"
    for label, names in (("Lock", about["lock"]), ("Scope", about["scope"])):
        if names:
            yield label, _names(names)
    if about["cursor"]:
        yield "Cursor", "yes"
    for label, seconds in (("Lease", about["lease"]), ("Repeats after", about["repeat_after"])):
        if seconds is not None:
            yield label, _duration(seconds)
    yield "Timeout", "none" if about["timeout"] is None else _duration(about["timeout"])


def _names(names: list[str] | str | None) -> str:
    return names if isinstance(names, str) else ", ".join(names or ())


def _duration(seconds: float) -> str:
    """In the largest unit that holds it exactly."""
    for unit, length in (("day", DAY), ("hour", HOUR), ("minute", MINUTE)):
        if seconds and seconds % length == 0:
            return count(int(seconds // length), unit)
    return f"{seconds:g} s"


def show_previews(previews: list[Preview]) -> None:
    out = console()
    if not previews:
        out.print("No automation uses this extension. Name a TRIGGER to try it with --set.")
    for index, preview in enumerate(previews):
        items = [item["values"] for item in preview["items"]]
        outcome = "failed" if preview["error"] else count(len(items), "item")
        if index:
            out.print()
        out.print(Text(printable(f"{preview['automation']}: {outcome}"), "bold"))
        if preview["error"]:
            out.print(quoted(preview["error"]))
        fields = list(dict.fromkeys(name for item in items for name in item))
        if len(fields) > _MOST_COLUMNS:
            for number, item in enumerate(items, 1):
                out.print(table([f"item {number}", ""], item.items()))
        elif items:
            rows = ([n, *(item.get(f, "") for f in fields)] for n, item in enumerate(items, 1))
            out.print(table(["#", *fields], rows))
        for number, prompt in enumerate((item["prompt"] for item in preview["items"]), 1):
            if prompt is not None:
                out.print(Text(f"\nPrompt {number}", "bold"))
                out.print(quoted(prompt), soft_wrap=True)
        if hidden := preview["hidden"]:
            reasons = ", ".join(f"{many:,} {reason}" for reason, many in hidden.items())
            out.print(
                printable(f"The ledger hid {count(sum(hidden.values()), 'item')}: {reasons}.")
            )
        for warning in preview["warnings"]:
            out.print(Text("warning: ", "yellow") + Text(warning))
