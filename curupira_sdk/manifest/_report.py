"""The verdicts of `manifest check`, in its three formats."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass

from .._base.rules import MANIFEST_FILE
from .._display.text import count, defused, github_annotation, json_text, printable
from . import Problem, check


@dataclass(frozen=True)
class Verdict:
    path: str  # as the user gave it
    ok: bool
    problems: list[Problem]


def verdict(path: str, strict: bool) -> Verdict:
    problems = check(path)
    ok = not any(strict or problem.severity == "error" for problem in problems)
    return Verdict(path, ok, problems)


def _file(verdict: Verdict) -> str:
    path = verdict.path
    return os.path.normpath(os.path.join(path, MANIFEST_FILE)) if os.path.isdir(path) else path


def _sentence(problem: Problem) -> str:
    return ": ".join(filter(None, (problem.key, problem.message)))


def _summary(verdicts: list[Verdict]) -> str:
    found = [problem.severity for verdict in verdicts for problem in verdict.problems]
    totals = ", ".join(count(found.count(kind), kind) for kind in ("error", "warning"))
    return f"Checked {count(len(verdicts), 'manifest')}: {totals if found else 'no problems'}."


def _as_text(verdicts: list[Verdict]) -> str:
    lines = [
        printable(f"{_file(verdict)}:{problem.line or 1}: {problem.severity}: ")
        + printable(_sentence(problem), 1000)
        for verdict in verdicts
        for problem in verdict.problems
    ]
    return defused("\n".join([*lines, _summary(verdicts)]))


def _as_github(verdicts: list[Verdict]) -> str:
    lines = [
        github_annotation(one.severity, _sentence(one), file=_file(verdict), line=one.line)
        for verdict in verdicts
        for one in verdict.problems
    ]
    return "\n".join([*lines, _summary(verdicts)])


def _as_json(verdicts: list[Verdict]) -> str:
    return json_text([asdict(one) for one in verdicts])


WRITERS = {"text": _as_text, "json": _as_json, "github": _as_github}
