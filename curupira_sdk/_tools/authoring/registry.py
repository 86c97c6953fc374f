"""What extensions offer, learnt without polling them."""

from __future__ import annotations

import re
from typing import Any, TypedDict

from ..._base.schemas import replace_secrets, schemas_at
from ..._display.text import UsageError, printable
from ..._host.faults import HANG, HostError
from ..._host.plugins import Plugin, find_trigger
from ..._host.references import linked
from ...protocol import SchemaResult
from . import starting
from .questions import About, ask_about

# Stray text breaks any of these, depending on how it begins.
_UNREADABLE = ("frame/header", "frame/size", "reply/json", "process/stays-alive", HANG)
_RAISED = re.compile(r"^[\w.]*(?:Error|Exception)\b.*: .+", re.MULTILINE)  # in Python and Node


class Setting(TypedDict):
    name: str
    type: str
    required: bool
    default: Any
    secret: bool
    description: str


class Trigger(TypedDict):
    id: str
    name: str
    description: str
    settings: list[Setting]
    prompt_fields: list[str]
    sdk: About | None  # None unless it is made with this SDK


class Extension(TypedDict):
    target: str
    alias: str | None
    name: str | None
    version: str | None
    starts: bool
    error: str | None
    triggers: list[Trigger]
    start_seconds: float | None  # None unless it is a [plugins.x] that starts
    start_advice: str | None


def read(plugins: list[Plugin], timeout: float, trigger: str | None = None) -> list[Extension]:
    """An entry for each plugin, whether it starts or not."""
    extensions = [_extension(plugin, timeout) for plugin in plugins]
    wanted = extensions if trigger is None else _narrowed(extensions, trigger)
    for extension, plugin in zip(extensions, plugins, strict=True):
        if extension["starts"] and extension["triggers"]:
            _look_closer(extension, plugin, timeout)
    return wanted


def _narrowed(extensions: list[Extension], trigger: str) -> list[Extension]:
    """Take every other trigger out. Returns those that have this one, or fail to start."""
    listed = [one for extension in extensions for one in extension["triggers"]]
    if listed or all(extension["starts"] for extension in extensions):
        found = [one for one in listed if one["id"] == trigger]
        name = None if found else find_trigger(trigger, [one["name"] for one in listed])
        for extension in extensions:
            own = extension["triggers"]
            extension["triggers"] = [one for one in own if one in found or one["name"] == name]
    return [one for one in extensions if one["triggers"] or not one["starts"]]


def aliases_with(plugins: list[Plugin], trigger: str, timeout: float) -> set[str | None]:
    """Those of the plugins that offer this trigger."""
    found = _narrowed([_extension(plugin, timeout) for plugin in plugins], trigger)
    return {extension["alias"] for extension in found if extension["triggers"]}


def _extension(plugin: Plugin, timeout: float) -> Extension:
    alias = None if plugin.automations is None else plugin.alias
    triggers: list[Trigger] = []
    error = None
    with plugin.host(timeout) as host:
        try:
            names = host.describe()
            with host.process() as session:
                for name in names:
                    result = session.call("trigger/schema", {"trigger_type": name})
                    triggers.append(_trigger(alias or host.about.name, name, result))
        except (HostError, UsageError) as fault:
            error = explain_failure(fault)
    return {
        "target": plugin.label,
        "alias": alias,
        "name": host.about.name or None,
        "version": host.about.version or None,
        "starts": error is None,
        "error": error,
        "triggers": triggers,
        "start_seconds": None,
        "start_advice": None,
    }


def _look_closer(extension: Extension, plugin: Plugin, timeout: float) -> None:
    """Add what the host never asks for."""
    about = ask_about(plugin, [trigger["name"] for trigger in extension["triggers"]], timeout)
    for trigger in extension["triggers"]:
        trigger["sdk"] = about.get(trigger["name"])
    if extension["alias"]:
        extension["start_seconds"], extension["start_advice"] = starting.measure(plugin, timeout)


def explain_failure(fault: HostError | UsageError) -> str:
    """The cause comes first, since a traceback may bury it."""
    if not isinstance(fault, HostError):
        return printable(str(fault))
    lines = [str(fault), fault.stderr]
    if fault.sent and fault.rule in _UNREADABLE:
        lines.insert(1, f"It sent: {fault.sent.rstrip()}")
    if fault.rule == "process/stays-alive":
        lines[:0] = _RAISED.findall(fault.stderr)[-1:]
    return printable("\n".join(lines).strip())


def _trigger(owner: str, name: str, result: SchemaResult) -> Trigger:
    schema = linked(result.settings_schema)
    return {
        "id": f"{owner}/{name}",
        "name": name,
        "description": _description(schemas_at(schema, ())),
        "settings": _settings(schema),
        "prompt_fields": result.prompt_fields,
        "sdk": None,
    }


def _settings(schema: Any) -> list[Setting]:
    """The schema may be anything at all: the host never looks at it."""
    tables = schemas_at(schema, ())
    properties = {
        name: own
        for table in tables
        if isinstance(table.get("properties"), dict)
        for name, own in table["properties"].items()
    }
    required = [n for t in tables if isinstance(t.get("required"), list) for n in t["required"]]
    settings: list[Setting] = []
    for name, own in properties.items():
        parts = schemas_at(schema, (name,))
        default = own.get("default") if isinstance(own, dict) else None
        settings.append(
            {
                "name": name,
                "type": _type_name(own, 0),
                "required": name in required,
                "default": replace_secrets(schema, {name: default}, lambda *_: None).get(name),
                "secret": any(part.get("writeOnly") is True for part in parts),
                "description": _description(parts),
            }
        )
    return settings


def _description(schemas: list[dict[str, Any]]) -> str:
    return next((s["description"] for s in schemas if isinstance(s.get("description"), str)), "")


def _type_name(schema: Any, depth: int) -> str:
    """In TOML's words."""
    if not isinstance(schema, dict) or depth > 4:
        return "any"
    if isinstance(choices := schema.get("enum"), list):
        return " | ".join(
            f'"{one}"' if isinstance(one, str) else str(one).lower() for one in choices
        )
    kind = schema.get("type", "any")
    members = schema.get("anyOf") or schema.get("oneOf")
    if kind == "any" and not members and isinstance(parts := schema.get("allOf"), list):
        members = parts[-1:]  # where a reference leads
    if isinstance(kind, list):
        members = [{"type": one} for one in kind]
    if isinstance(members, list):
        names = (_type_name(member, depth + 1) for member in members)
        return " | ".join(dict.fromkeys(name for name in names if name != "null"))
    if kind == "array":
        return f"array of {_type_name(schema.get('items'), depth + 1)}"
    return "table" if kind == "object" else str(schema.get("format", kind))
