"""The cases in `cases/`, and choosing among them.

A case's id is the id of its rule in the specification. Its `stage` says what observes it: the
host's own sequence (`start-up`, `preview`, `hooks`), or a `probe` of its own, made of steps.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal

from .._base.rules import did_you_mean
from .._display.text import UsageError
from .._toml.read import Document, TomlError

_KNOWN_FAILURES_FORMAT = 1


@dataclass(frozen=True)
class Step:
    """A request of a probe, or else the end of its input."""

    method: str = ""
    params: Any = None
    expect: list[Literal["result", "error"]] = field(default_factory=list)
    close_input: bool = False


@dataclass(frozen=True)
class Case:
    id: str
    level: Literal["must", "should"]
    stage: str
    rule: str
    fix: str
    costs_work: bool = False  # the host says nothing, and tasks are lost or repeated
    steps: list[Step] = field(default_factory=list)


def _entries(table: str) -> list[dict[str, Any]]:
    files = sorted(Path(__file__).with_name("cases").glob("*.toml"))
    return [entry for file in files for entry in Document.read(file).data.get(table, ())]


@cache
def all_cases() -> dict[str, Case]:
    cases = []
    for entry in _entries("case"):
        steps = [Step(**step) for step in entry.pop("step", ())]
        cases.append(Case(**entry, steps=steps))
    cases.sort(key=lambda case: (case.level != "must", not case.costs_work))
    return {case.id: case for case in cases}


def unobserved() -> dict[str, str]:
    """The rules that no case can observe, each with the reason."""
    return {entry["id"]: entry["reason"] for entry in _entries("unobserved")}


def matching(patterns: Iterable[str]) -> set[str]:
    """The cases named by ids, by groups such as `frame`, or by patterns with `*`."""
    found = set()
    for pattern in (part.strip() for listed in patterns for part in listed.split(",")):
        group = f"{pattern.rstrip('/')}/*"
        names = {id for id in all_cases() if fnmatchcase(id, pattern) or fnmatchcase(id, group)}
        if not names:
            hint = did_you_mean(pattern, all_cases())
            raise UsageError(f"no case matches {pattern!r}.{hint} --list shows them all.")
        found |= names
    return found


def read_known_failures(path: Path) -> set[str]:
    shape = f'Write version = {_KNOWN_FAILURES_FORMAT} and cases = ["a/case-id"] in it.'
    try:
        data = Document.read(path).data
    except (TomlError, OSError) as error:
        raise UsageError(f"cannot read the known failures in {path}: {error} {shape}") from None
    version, cases = data.get("version"), data.get("cases")
    if isinstance(version, int) and version > _KNOWN_FAILURES_FORMAT:
        raise UsageError(f"{path} has version {version}. Upgrade curupira-sdk to read it.")
    if version != _KNOWN_FAILURES_FORMAT or not isinstance(cases, list):
        raise UsageError(f"{path} is not a known-failures file. {shape}")
    for id in map(str, cases):
        if id not in all_cases():
            raise UsageError(
                f"{path} lists {id!r}, which is no case.{did_you_mean(id, all_cases())}"
            )
    return set(cases)
