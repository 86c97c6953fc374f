"""Everything that is wrong with a manifest, at once."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, time
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from .._base import toml_text as write
from .._base.rules import MANIFEST_FILE, branch_fault, did_you_mean, fits_the_host
from .._base.words import KeyPath, dotted
from .._toml.read import Document, Overflow
from ._messages import explain
from ._model import Manifest, launcher_of, model_of

_Notes = Iterator[tuple[KeyPath, str]]
_TABLES = ("", "launch", "package", "capabilities")
_MOST_PROBLEMS = 100  # of each severity
_LONGEST_KEY = 500
_RUNTIMES = {"uvx": "python", "npx": "node"}
_PINNED = re.compile(r"==|.@[0-9a-f]|^[./~]|^file:|\.(whl|tgz|tar\.gz)$")


@dataclass(frozen=True)
class Problem:
    """One thing to mend. `line` and `key` are None when it concerns the whole file."""

    severity: Literal["error", "warning"]
    line: int | None
    key: str | None
    message: str

    def __str__(self) -> str:
        place = (f"line {self.line}" if self.line else "", self.severity, self.key, self.message)
        return ": ".join(filter(None, place))


def review(document: Document, folder: Path | None) -> tuple[Manifest | None, list[Problem]]:
    """The manifest, unless it has an error, and its problems."""
    data = dict(document.data)
    if {"project", "build-system"} & data.keys() and not Manifest.model_fields.keys() & data.keys():
        return None, [Problem("error", 1, None, f"this is a pyproject.toml. Give {MANIFEST_FILE}.")]
    warnings = [*_rewrite_odd_forms(data), *_misplaced(data), *_triggers(data), *_launch(data)]
    errors = list(_overflows(data, ()))
    manifest = None
    try:
        manifest = Manifest.model_validate(data)
    except ValidationError as invalid:
        errors += [explain(fault, data) for fault in invalid.errors(include_url=False)]
    refused = {path for path, _ in errors}
    warnings = [(path, text) for path, text in warnings if path not in refused]
    problems = [*_placed("error", errors, document), *_placed("warning", warnings, document)]
    if folder is not None and (folder / ".env").is_file():
        copied = "`plugins install path:` copies the .env beside this file. Move it elsewhere."
        problems.append(Problem("warning", None, None, copied))
    return None if errors else manifest, sorted(problems, key=lambda problem: problem.line or 0)


def _placed(
    severity: Literal["error", "warning"], notes: list[tuple[KeyPath, str]], document: Document
) -> Iterator[Problem]:
    for path, text in notes[:_MOST_PROBLEMS]:
        yield Problem(severity, document.line(path), dotted(path)[:_LONGEST_KEY], text)
    if len(notes) > _MOST_PROBLEMS:
        more = f"only the first {_MOST_PROBLEMS} of {len(notes):,} {severity}s are listed."
        yield Problem(severity, None, None, more)


def _rewrite_odd_forms(data: dict[str, Any]) -> _Notes:
    """The host's parser takes a choice as a table, and a table as an array, by accident."""
    for name in ("runtime", "kind", "package", "capabilities"):
        value, model = data.get(name), model_of(name, data)
        if model and isinstance(value, (list, date, time)):
            listed = value if isinstance(value, list) else []
            data[name] = dict(zip(model.model_fields, listed, strict=False))
            yield (name,), f"is not a table. Write it as [{name}], with named keys."
        elif not model and isinstance(value, dict) and list(value.values()) in ([{}], [[]]):
            data[name] = next(iter(value))
            yield (name,), f"is a table. Write {name} = {write.value(data[name])}."


def _misplaced(data: dict[str, Any]) -> _Notes:
    models = {table: model for table in _TABLES if (model := model_of(table, data))}
    homes = {name: table for table in reversed(models) for name in models[table].model_fields}
    budget = _MOST_PROBLEMS  # suggestions are slow
    for table, model in models.items():
        entries = data.get(table) if table else data
        for name, value in entries.items() if isinstance(entries, dict) else ():
            path = (table, name) if table else (name,)
            if name in model.model_fields:
                listed = enumerate(value) if isinstance(value, list) else ()
                for place, part in [(path, value), *(((*path, n), v) for n, v in listed)]:
                    if part == "":
                        yield place, "is an empty string. Fill it in, or remove it."
            elif path in (("plugins",), ("automations",)):
                yield path, f"[{name}.x] belongs in the host's settings.toml. Move it there."
            elif name in homes:
                home = f"under [{homes[name]}]" if homes[name] else "above the first [table]"
                yield path, f"is ignored here. Move it {home}."
            else:
                budget -= 1
                hint = did_you_mean(name, model.model_fields) if budget >= 0 else ""
                yield path, f"is an unknown key, which the host ignores.{hint or ' Remove it.'}"


def _triggers(data: dict[str, Any]) -> _Notes:
    names, seen = data.get("trigger_types"), set()
    for index, name in enumerate(names if isinstance(names, list) else ()):
        if not isinstance(name, str):
            continue
        if name in seen:
            yield ("trigger_types", index), f"{write.value(name)} is repeated. List it once."
        elif fault := branch_fault(name):
            problem = f"{write.value(name)} cannot go into a git branch: {fault}."
            yield ("trigger_types", index), f"{problem} Its tasks would fail, so rename it."
        seen.add(name)


def _launch(data: dict[str, Any]) -> _Notes:
    if (launcher := launcher_of(data)) not in _RUNTIMES:
        return
    launch = data["launch"]
    if data.get("runtime") != _RUNTIMES[launcher]:
        yield ("runtime",), f'does not fit {launcher}. Write "{_RUNTIMES[launcher]}".'
    package = launch.get("package")
    if isinstance(package, str) and "version" not in launch and not _PINNED.search(package):
        fix = 'Add version = "..." under [launch].'
        yield ("launch", "package"), f"is not pinned, so any later release may be run. {fix}"


def _overflows(value: Any, path: KeyPath) -> _Notes:
    if isinstance(value, (dict, list)):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _overflows(part, (*path, step))
    elif isinstance(value, Overflow) or (isinstance(value, int) and not _fits(value, path)):
        yield path, "is a number too large for the host. Put it in quotes."


def _fits(number: int, path: KeyPath) -> bool:
    """The host's TOML parser takes 128 bits, but it holds [launch] as it holds JSON."""
    return fits_the_host(number) if path[0] == "launch" else -(2**127) <= number < 2**128
