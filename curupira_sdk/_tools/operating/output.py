"""Tasks, scopes and times as an operator's commands print them."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypedDict

from ..._base.clock import DAY, HOUR, MINUTE, now
from ..._base.system import quote_command
from ..._display.text import defused, json_text, printable
from ..._ledger.scopes import Scope
from ..._rules.row import Row
from .selection import BROADER, state_of

MOST_ROWS = 500  # of one scope, in a terminal


class ScopeEntry(TypedDict):
    extension: str
    trigger: str
    repository: str
    scope: str
    settings: dict[str, Any]


class TaskEntry(ScopeEntry):
    key: str
    state: str
    attempt: int
    since: str
    until: str | None
    note: str | None


def scope_entry(scope: Scope) -> ScopeEntry:
    return {
        "extension": scope.extension,
        "trigger": scope.trigger,
        "repository": scope.repository,
        "scope": scope.id,
        "settings": json.loads(scope.settings),
    }


def task_entry(scope: Scope, row: Row) -> TaskEntry:
    return {
        **scope_entry(scope),
        "key": row.key,
        "state": BROADER.get(row.state) or state_of(row),
        "attempt": row.attempt,
        "since": utc(row.since),
        "until": utc(row.due) if has_a_timer(row) else None,
        "note": note(row) or None,
    }


def note(row: Row) -> str:
    return row.hook_error or row.remark


def has_a_timer(row: Row) -> bool:
    waits = row.state == "retry" and row.due > row.since
    return waits or row.state in ("started", "vetoed", "finishing")


def name_of(scope: Scope) -> str:
    return f"{scope.extension}/{scope.trigger} in {scope.repository}"


def describe(scope: Scope) -> str:
    if not scope.id:
        return "The host"
    settings = "" if scope.settings == "{}" else f", with {as_json(json.loads(scope.settings))}"
    return printable(f"{name_of(scope)}{settings} (scope {scope.id})")


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def command(words: Sequence[str]) -> str:
    """One that can be pasted into a shell."""
    return quote_command(["curupira-sdk", *words])


def dollars(cost: float) -> str:
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${cost:.4f}"


def warn(text: str) -> None:
    print(defused(printable(f"Warning: {text}")), file=sys.stderr)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(min(seconds, 2e11), UTC)


def utc(seconds: float) -> str:
    return f"{_moment(seconds):%Y-%m-%dT%H:%M:%SZ}"


def local(seconds: float) -> str:
    return f"{_moment(seconds).astimezone():%Y-%m-%d %H:%M}"


def length(seconds: float) -> str:
    for unit, size in (("days", DAY), ("h", HOUR), ("min", MINUTE)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def when(seconds: float) -> str:
    ahead = seconds - now()
    return f"{local(seconds)} ({f'in {length(ahead)}' if ahead > 0 else f'{length(-ahead)} ago'})"


def print_json(entries: Iterable[Mapping[str, object]]) -> None:
    """One at a time, since a ledger may hold millions."""
    separator = "["
    for entry in entries:
        print(separator, json_text(entry, indent=None), sep="\n  ", end="")
        separator = ","
    print("[]" if separator == "[" else "\n]")
