"""`inspect` and `try` in a terminal."""

from __future__ import annotations

import json

from rich.text import Text

from .._display.terminal import console, quoted, table
from .._display.text import count, printable
from .preview import Preview
from .registry import Extension, Setting

_MOST_COLUMNS = 6  # with more fields, each item gets a table of its own


def show_registry(extensions: list[Extension], *, in_full: bool) -> None:
    out = console()
    for number, extension in enumerate(extensions):
        about = " ".join(filter(None, (extension["name"], extension["version"])))
        title = f"{about} ({extension['target']})" if about else extension["target"]
        state = Text(": starts", "green") if extension["starts"] else Text(": fails", "red")
        if number:
            out.print()
        out.print(Text(printable(title), "bold") + state)
        if extension["error"]:
            out.print(quoted(extension["error"]))
        if not in_full and extension["triggers"]:
            rows = (
                (
                    trigger["id"],
                    trigger["description"].partition("\n")[0],
                    ", ".join(one["name"] for one in trigger["settings"] if one["required"]),
                )
                for trigger in extension["triggers"]
            )
            out.print(table(["trigger", "description", "required settings"], rows))
        for trigger in extension["triggers"] if in_full else ():
            out.print(Text("\n" + printable(trigger["id"]), "bold"))
            out.print(printable(trigger["description"] + "\n").lstrip())
            headings = ["setting", "type", "default", "description"]
            settings = [_setting_row(setting) for setting in trigger["settings"]]
            out.print(table(headings, settings) if settings else "It has no settings.")
            fields = ", ".join(trigger["prompt_fields"]) or "none declared"
            out.print(printable(f"\nPrompt fields: {fields}"))


def _setting_row(setting: Setting) -> tuple[str, ...]:
    default = (
        "" if setting["default"] is None else json.dumps(setting["default"], ensure_ascii=False)
    )
    kind = "secret" if setting["secret"] else setting["type"]
    return (
        setting["name"],
        kind,
        "required" if setting["required"] else default,
        setting["description"],
    )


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
        for warning in preview["warnings"]:
            out.print(Text("warning: ", "yellow") + Text(warning))
