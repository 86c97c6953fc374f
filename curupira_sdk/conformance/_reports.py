"""A report in four formats. All text from the extension has been through `printable`."""

from __future__ import annotations

import io
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from .._display.terminal import console, quoted
from .._display.text import UsageError, count, defused, github_annotation, json_text
from ._cases import all_cases
from ._results import STATUSES, Report, Result

_FORMAT = 1
_COLOURS = {"failed": "red", "fixed": "red", "warning": "yellow", "known": "blue"}
_FIXED = "This is listed as a known failure, and now passes. Take it off the list."


def _rows(result: Result) -> Iterator[tuple[str, str]]:
    yield "rule", result.case.rule
    if result.status == "fixed":
        yield "fix", _FIXED
        return
    for fault in result.faults:
        yield "found", f"{fault.where}: {fault.detail}" if fault.where else fault.detail
        parts = (("sent", fault.sent), ("stderr", fault.stderr), ("host says", fault.host_says))
        yield from ((label, text) for label, text in parts if text)
    yield "fix", result.case.fix


def _plain(result: Result) -> str:
    return "\n".join(f"{label}: {text}" for label, text in _rows(result))


def _counts(report: Report) -> dict[str, int]:
    return {status: len(report.having(status)) for status in STATUSES}


def show(report: Report, console: Console) -> None:
    for result in report.having(*_COLOURS):
        title = Text(f"{result.status.upper()} ", f"bold {_COLOURS[result.status]}")
        console.print(title.append(f"{result.case.id} ({result.case.level.upper()})", "bold"))
        table = Table.grid(padding=(0, 1))
        table.add_column(style="dim", justify="right", no_wrap=True)
        table.add_column(overflow="fold")
        for label, text in _rows(result):
            is_quoted = label in ("sent", "stderr") or "\n" in text
            table.add_row(label, quoted(text) if is_quoted else Text(text))
        console.print(Padding(table, (0, 0, 1, 2), expand=False))
    for name, reason in report.unpolled.items():
        console.print(Text("NOT POLLED ", "bold yellow").append(name, "bold"))
        console.print(Padding(quoted(reason), (0, 0, 1, 2), expand=False))
    for name, warning in report.long_prompts.items():
        console.print(Text("LONG PROMPT ", "bold yellow").append(name, "bold"))
        console.print(Padding(Text(warning), (0, 0, 1, 2), expand=False))
    for name, items in report.polled.items():
        console.print(Text(f"Polled {name}: {count(items, 'item')}"))
    if report.untried:
        console.print(Text(report.untried))
    counts = _counts(report).items()
    console.print("Cases: " + ", ".join(f"{n} {s.replace('-', ' ')}" for s, n in counts if n))
    console.print(Text(report.verdict, "bold green" if report.ok else "bold red"), soft_wrap=True)


def as_json(report: Report) -> str:
    cases = [
        {
            "id": result.case.id,
            "level": result.case.level,
            "status": result.status,
            "rule": result.case.rule,
            "fix": result.case.fix,
            "why_not_run": result.why_not_run or None,
            "findings": [
                {
                    "where": fault.where,
                    "detail": fault.detail,
                    "sent": fault.sent,
                    "stderr": fault.stderr,
                    "host_says": fault.host_says,
                }
                for fault in result.faults
            ],
        }
        for result in report.results
    ]
    summary = {
        "version": _FORMAT,
        "target": report.target,
        "ok": report.ok,
        "verdict": report.verdict,
        "hooks_tried": report.tasks > 0,
        "not_tried": report.untried or None,
        "polled": report.polled,
        "not_polled": report.unpolled,
        "long_prompts": report.long_prompts,
        "counts": _counts(report),
    }
    return json_text(summary | {"cases": cases}) + "\n"


def as_junit(report: Report) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=f"conformance of {report.target}")

    def add(name: str, outcome: str | None, message: str, text: str) -> None:
        case = ElementTree.SubElement(suite, "testcase", classname="conformance", name=name)
        if outcome:
            attributes = {} if outcome == "system-out" else {"message": message}
            ElementTree.SubElement(case, outcome, attributes).text = text

    outcomes = {"failed": "failure", "fixed": "failure", "warning": "system-out", "passed": None}
    for result in report.results:
        message = result.why_not_run or result.case.rule
        add(result.case.id, outcomes.get(result.status, "skipped"), message, _plain(result))
    for name, reason in report.unpolled.items():
        add(f"poll {name}", "failure" if report.strict else "skipped", "not polled", reason)
    suite.set("tests", str(len(suite)))
    suite.set("failures", str(len(suite.findall("*/failure"))))
    suite.set("errors", "0")  # Jenkins requires it. A fault of the harness writes no report.
    suite.set("skipped", str(len(suite.findall("*/skipped"))))
    ElementTree.SubElement(suite, "system-out").text = f"{report.untried} {report.verdict}".lstrip()
    ElementTree.indent(root)
    return defused(ElementTree.tostring(root).decode(), colon="&#58;", bracket="&#91;") + "\n"


def as_github(report: Report) -> str:
    levels = {"failed": "error", "fixed": "error", "warning": "warning", "known": "notice"}
    lines = [
        github_annotation(levels[result.status], _plain(result), title=result.case.id)
        for result in report.having(*levels)
    ]
    for name, warning in report.long_prompts.items():
        lines.append(github_annotation("warning", warning, title=name))
    level = "error" if report.strict else "warning"
    lines += [
        github_annotation(level, reason, title=f"{name} was not polled")
        for name, reason in report.unpolled.items()
    ]
    return "\n".join([*lines, *filter(None, [report.untried]), report.verdict]) + "\n"


def as_text(report: Report) -> str:
    show(report, Console(file=(text := io.StringIO()), width=100, highlight=False))
    return defused(text.getvalue())


def deliver(report: Report, format: str, output: Path | None) -> None:
    write = {"text": as_text, "json": as_json, "junit": as_junit, "github": as_github}[format]
    if output or format == "text":
        show(report, console())
    else:
        print(write(report), end="")
    try:
        if output:
            output.write_text(write(report), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}.") from None


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner on stderr, if that is a terminal."""
    with console(stderr=True).status("Starting") as status:
        yield lambda stage: status.update(Text(f"Checking {stage}"))


def list_cases(ids: Container[str], format: str) -> str:
    cases = [case for case in all_cases().values() if case.id in ids]
    if format == "json":
        members = ("id", "level", "rule", "fix")
        return json_text([{m: getattr(case, m) for m in members} for case in cases])
    return "\n".join(f"{case.id:28} {case.level.upper():6} {case.rule}" for case in cases)
