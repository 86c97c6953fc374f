"""An automation: its table as the host sends it, and what start-up learns about it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date, time
from typing import Any

import tomli

from .._base.redaction import remember
from .._base.rules import TOML_DATE, fits_the_host
from .._base.schemas import map_strings, replace_secrets, schemas_at
from .._display.text import UsageError
from .._toml.read import TOO_DEEP, is_too_deep
from .prompts import prompt_using
from .references import linked


@dataclass
class Automation:
    name: str
    trigger: str  # its local name
    table: dict[str, Any] = field(default_factory=dict)  # as TOML values
    typed: dict[str, str] = field(default_factory=dict)  # from --set, to be read by the schema
    optional: bool = False  # nobody gave it settings, so a refusal is not a failure
    remote: str = "example/repository"  # what a prompt's ${repository} is

    schema: Any = None
    fields: list[str] = field(default_factory=list)
    sent: dict[str, Any] = field(default_factory=dict)
    polled_with: Any = None
    refusal: str | None = None

    def prepare(self, alias: str, schema: Any, fields: list[str]) -> None:
        self.schema, self.fields = schema, fields
        schema = linked(schema)
        core = {"repository": "repository", "prompt": prompt_using(fields)}
        table = core | deepcopy(self.table) | {"trigger_type": f"{alias}/{self.trigger}"}
        for key, text in self.typed.items():
            *parents, last = path = tuple(key.split("."))
            inner: Any = table
            for parent in parents:
                if not isinstance(inner := inner.setdefault(parent, {}), dict):
                    raise UsageError(f"--set {key}: {parent} is not a table.")
            is_text = key in core or _takes_only_text(schema, path)
            inner[last] = typed_value(text, only_text=is_text)
        if is_too_deep(table):
            raise UsageError(f"the settings of {self.name} are {TOO_DEEP}. Flatten them.")
        self.sent = on_the_wire(table)
        replace_secrets(schema, self.sent, lambda _, secret: map_strings(secret, remember))

    @property
    def prompt(self) -> str:
        return str(self.sent["prompt"])


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    parsed = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals or not key.strip():
            raise UsageError("--set takes key=value, as in --set project=api.")
        parsed[key.strip()] = text
    return parsed


def typed_value(text: str, *, only_text: bool = False) -> Any:
    """A value from the command line: TOML if it reads as that, and else the text itself."""
    try:
        (value,) = tomli.loads(f"value = {text}").values()
    except ValueError:
        return text
    except RecursionError:
        if only_text:
            return text
        raise UsageError(f"a value of --set is {TOO_DEEP}. Flatten it.") from None
    return text if only_text and not isinstance(value, str) else value


def _takes_only_text(schema: Any, path: tuple[str, ...]) -> bool:
    declared = (part.get("type", []) for part in schemas_at(schema, path))
    kinds = [kind for one in declared for kind in (one if isinstance(one, list) else [one])]
    return "string" in kinds and all(kind in ("string", "null") for kind in kinds)


def on_the_wire(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: on_the_wire(part) for name, part in value.items()}
    if isinstance(value, list):
        return [on_the_wire(part) for part in value]
    if isinstance(value, (date, time)):
        return {TOML_DATE: value.isoformat().replace("+00:00", "Z")}
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return float(value) if isinstance(value, int) and not fits_the_host(value) else value
