"""Listing, retrying and forgetting the tasks of the ledger."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from .._base.clock import now
from .._base.rules import SCOPE_KEY
from .._display.terminal import console, table
from .._display.text import UsageError, count, printable
from .._ledger import rows, transitions
from .._ledger.location import open_database
from .._ledger.row import Row
from .._ledger.scopes import Scope, find_scopes
from .._ledger.store import Store

_MOST_ROWS = 500  # of one scope, in a terminal


@dataclass
class Filter:
    keys: list[str]
    extension: str | None
    trigger: str | None
    scope: str | None
    state: str | None

    def scopes(self, store: Store) -> Iterator[Scope]:
        for scope in find_scopes(store):
            names = (None, scope.id, json.loads(scope.settings).get(SCOPE_KEY))
            matches = self.extension in (None, scope.extension) and self.scope in names
            if matches and self.trigger in (None, scope.trigger):
                yield scope

    def tasks(self, store: Store, scope: Scope) -> Iterator[Row]:
        named = (rows.get(store, scope.id, key) for key in dict.fromkeys(self.keys))
        tasks = named if self.keys else rows.of_scope(store, scope.id)
        return (task for task in tasks if task.revision and self.state in (None, task.state))


def show(wanted: Filter, format: str) -> None:
    with closing(Store(open_database(create=False))) as store:
        scopes = list(wanted.scopes(store))
        if format == "json":
            return _print_json(_entry(s, task) for s in scopes for task in wanted.tasks(store, s))
        out, shown = console(), False
        for scope in scopes:
            entries = [_entry(scope, t) for t in islice(wanted.tasks(store, scope), _MOST_ROWS + 1)]
            if entries:
                out.print("\n" * shown + _describe(scope), style="bold")
                columns = ["key", "state", "attempt", "since", "until", "note"]
                cells = ([entry[name] or "" for name in columns] for entry in entries[:_MOST_ROWS])
                out.print(table(columns, cells))
                shown = True
            if len(entries) > _MOST_ROWS:
                out.print("There are more. Narrow the filters, or use --format json.")
        if not shown:
            out.print(printable(f"No task matches in the ledger {store.where}."), soft_wrap=True)


def change(action: str, wanted: Filter, everything: bool, format: str) -> None:
    """Nothing is changed unless the request is unambiguous."""
    if not wanted.keys and not everything:
        raise UsageError(f"name a KEY, or add --all to {action} every task that the filters match.")
    with closing(Store(open_database(create=False))) as store:
        found = [(s, task) for s in wanted.scopes(store) for task in wanted.tasks(store, s)]
        if missing := set(wanted.keys) - {task.key for _, task in found}:
            raise UsageError(
                f"no matching task has the key {', '.join(sorted(missing))} in the ledger "
                f"{store.where}. See `curupira-sdk tasks list`."
            )
        if not everything and len(found) > len(set(wanted.keys)):
            scopes = "\n".join(dict.fromkeys(f"  {_describe(scope)}" for scope, _ in found))
            raise UsageError(f"several scopes have that key. Add --scope, or --all:\n{scopes}")
        for _, task in found:
            if action == "retry":
                rows.change(store, task.scope, task.key, lambda row: transitions.retry(row, now()))
                store.drop(task.scope, "breaker")
            else:
                rows.delete(store, task)
    if format == "json":
        _print_json(_entry(scope, task) for scope, task in found)
    elif action == "retry":
        print(f"{count(len(found), 'task')} will run again, if the source still offers them.")
    else:
        print(f"Forgot {count(len(found), 'task')}.")


def _describe(scope: Scope) -> str:
    name = f"{scope.extension}/{scope.trigger}"
    return printable(f"{name} in {scope.repository}, with {scope.settings} (scope {scope.id})")


def _entry(scope: Scope, task: Row) -> dict[str, Any]:
    waits = task.state in ("started", "vetoed", "finishing")
    return {
        "extension": scope.extension,
        "trigger": scope.trigger,
        "repository": scope.repository,
        "scope": scope.id,
        "settings": json.loads(scope.settings),
        "key": task.key,
        "state": task.state,
        "attempt": task.attempt,
        "since": _moment(task.since),
        "until": _moment(task.until) if waits else None,
        "note": task.note or None,
    }


def _moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(min(seconds, 2e11), UTC):%Y-%m-%dT%H:%M:%SZ}"


def _print_json(entries: Iterator[dict[str, Any]]) -> None:
    """One at a time, since a ledger may hold millions."""
    separator = "["
    for entry in entries:
        print(separator, json.dumps(entry), sep="\n  ", end="")
        separator = ","
    print("[]" if separator == "[" else "\n]")
