"""Tasks, scopes and times as an operator's commands print them."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from ..._base.clock import DAY, HOUR, MINUTE, now
from ..._base.system.commands import quote_command
from ..._display.text import defused, json_text, printable
from ..._rules.admission import Pause
from ..._rules.row import Row
from .scopes import Named
from .selection import released_state, state_of

MOST_ROWS = 500  # of one scope, in a terminal
Entry = dict[str, Any]  # of JSON output, whose members `tests/data/surface.txt` pins


def scope_entry(scope: Named) -> Entry:
    return {
        "extension": scope.extension,
        "trigger": scope.trigger,
        "repository": scope.repository,
        "scope": scope.id,
        "settings": json.loads(scope.settings),
        "automation": scope.name or None,
    }


def task_entry(scope: Named, row: Row) -> Entry:
    return {
        **scope_entry(scope),
        "key": row.key,
        "state": released_state(row),
        "attempt": row.attempt,
        "since": utc(row.since),
        "until": utc(row.due) if has_a_timer(row) else None,
        "note": note(row) or None,
        "exact_state": state_of(row),
        "title": row.title,
        "url": row.url,
    }


def note(row: Row) -> str:
    return row.hook_error or row.remark


def title(row: Row) -> str:
    """What its key does not say. A key may be an id that no person knows, while the link has the
    ticket's name or number."""
    text = "" if row.title == row.key else row.title or ""
    found = re.search(r"[^/]/([A-Z][A-Z0-9_]*-\d+|(?<=s/)\d+)(?:[/?#]|$)", row.url or "")
    if not found or re.search(rf"\b{found[1]}\b", f"{row.key} {text}"):
        return text
    return f"{'#' * found[1].isdecimal()}{found[1]} {text}".rstrip()


def has_a_timer(row: Row) -> bool:
    waits = row.state == "retry" and row.due > row.since
    return waits or row.state in ("started", "vetoed", "finishing")


def name_of(scope: Named) -> str:
    return f"{scope.name} ({scope.source})" if scope.name else scope.source


def describe(scope: Named) -> str:
    if not scope.id:
        return "The host"
    settings = "" if scope.settings == "{}" else f", with {as_json(json.loads(scope.settings))}"
    name, id = f"{scope.name}: " * bool(scope.name), f" (scope {scope.id})" * (not scope.alias)
    return printable(f"{name}{scope.source}{settings}{id}")


def as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def command(words: Sequence[str]) -> str:
    """One that can be pasted into a shell."""
    return quote_command(["curupira-sdk", *words])


def dollars(cost: float, is_partial: bool = False) -> str:
    if is_partial:
        return f"at least ${math.floor(round(cost * 100, 6)) / 100:,.2f}"
    return "under $0.01" if 0 < cost < 0.005 else f"${cost:,.2f}"


def until(pause: Pause) -> str:
    return f"until {when(pause.until) if pause.until else 'someone resumes it'}"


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
