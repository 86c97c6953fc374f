"""The `tasks` commands that change the ledger. An ambiguous request changes nothing."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial

from ..._base.clock import now
from ..._ledger import queue, rows
from ..._ledger.scopes import Scope, save_automation
from ..._ledger.store import Store
from ..._rounds import pauses
from ..._rules import transitions
from ..._rules.row import Row
from ..display.text import UsageError, count, defused, printable
from . import output
from .health import survey
from .selection import Filter, open_ledger

_Found = list[tuple[Scope, Row]]
_BATCH = 500  # a host waits while one is written


def change(action: str, wanted: Filter, everything: bool, format: str) -> None:
    with open_ledger(read_only=False) as store:
        if action in _OF_SCOPES:
            scopes, said = _OF_SCOPES[action](store, wanted, everything)
            entries = [output.scope_entry(scope) for scope in scopes]
        else:
            found = _named(store, action, wanted, everything)
            said = _OF_TASKS[action](store, found)
            entries = [output.task_entry(scope, row) for scope, row in found]
    if format == "json":
        output.print_json(entries)
    else:
        print(said)


def _named(store: Store, action: str, wanted: Filter, everything: bool) -> _Found:
    if not wanted.keys and not everything:
        raise UsageError(f"name a KEY, or add --all to {action} every task that the filters match.")
    scopes = wanted.scopes(store)
    near = [(scope, row) for scope in scopes for row in wanted.tasks(store, scope)]
    found = [(scope, row) for scope, row in near if not wanted.keys or row.key in wanted.keys]
    missing = sorted(set(wanted.keys) - {row.key for _, row in found})
    if missing and len(near) > len(found):
        keys = ", ".join(row.key for _, row in near if row.key not in wanted.keys)
        raise UsageError(f"name the whole key, which is one of: {printable(keys, 600)}")
    if missing and action == "skip" and wanted.scope and len(scopes) == 1 and not wanted.state:
        found += [(scopes[0], Row(scopes[0].id, key)) for key in missing]
    elif missing:
        early = " To skip a key before it is offered, add --scope." if action == "skip" else ""
        raise UsageError(
            f"no matching task has the key {', '.join(missing)} in the ledger {store.where}. "
            f"See `curupira-sdk tasks list`.{early}"
        )
    if not everything and len(found) > len(set(wanted.keys)):
        listed = "\n".join(dict.fromkeys(f"  {output.describe(scope)}" for scope, _ in found))
        raise UsageError(f"several scopes have that key. Add --scope, or --all:\n{listed}")
    if action == "skip":  # with --all, only what might still run
        done = () if wanted.keys or wanted.state else ("finishing", "finished")
        return [(scope, row) for scope, row in found if row.state not in done]
    return found if action == "retry" else [(scope, row) for scope, row in found if row.revision]


def _for_each(store: Store, found: _Found, work: Callable[[Row], object]) -> None:
    def batch(start: int) -> None:
        for _, row in found[start : start + _BATCH]:
            work(row)

    for start in range(0, len(found), _BATCH):
        store.atomically(partial(batch, start))


def _warn_of_running(found: _Found, consequence: str) -> None:
    for _, row in found:
        if transitions.is_running(row, now()):
            text = f"{row.key} started {output.when(row.since)} and may still be running"
            print(defused(printable(f"Warning: {text}. {consequence}")), file=sys.stderr)


def _retry(store: Store, found: _Found) -> str:
    def retry(row: Row) -> None:
        if row.revision:  # a queued item is about to run as it is
            rows.change(store, row.scope, row.key, partial(transitions.retry, now=now()))

    _warn_of_running(found, "If it is, a second agent will work beside the first.")
    _for_each(store, found, retry)
    for scope in {scope.id for scope, _ in found}:
        store.drop(scope, "breaker")
    said = f"{count(len(found), 'task')} will run again"
    if unkept := sum(row.pairs is None for _, row in found):
        which = "" if unkept == len(found) else f"; {unkept:,} of them only"
        return f"{said}{which or ','} if the source still offers the item, which is not kept."
    return f"{said}."


def _skip(store: Store, found: _Found) -> str:
    def skip(row: Row) -> None:
        def rule(stored: Row) -> Row:
            kept = stored if stored.pairs else stored.but(pairs=row.pairs, lock=row.lock)
            return transitions.skip(kept, now(), "by an operator")

        rows.change(store, row.scope, row.key, rule)
        queue.remove(store, row.scope, [row.key])

    _warn_of_running(found, "Skipping it does not stop its agent.")
    _for_each(store, found, skip)
    return f"Skipped {count(len(found), 'task')}."


def _forget(store: Store, found: _Found) -> str:
    _for_each(store, found, partial(rows.delete, store))
    return f"Forgot {count(len(found), 'task')}."


def _resume(store: Store, wanted: Filter, everything: bool) -> tuple[list[Scope], str]:
    scopes, lifted, lift = [], 0, partial(transitions.resume, now=now())
    for health in survey(store, wanted):
        scope = health.scope
        narrowed = wanted.keys or wanted.state
        tasks = (
            list(wanted.tasks(store, scope))
            if narrowed
            else [*rows.live(store, scope.id), *rows.undelivered(store, scope.id)]
        )
        if narrowed and not tasks:
            continue
        waiting = [(scope, row) for row in tasks if lift(row)]
        _for_each(store, waiting, lambda row: rows.change(store, row.scope, row.key, lift))
        for pause in health.pauses:
            pauses.lift(pause.path)
        store.drop(scope.id, "breaker")
        for known in health.known:  # so that an automation which was removed can be put to rest
            if known.failing:
                known.failing = False
                save_automation(store, known)
        if waits := len(waiting) + len(health.pauses) + bool(health.facts.breaker):
            scopes.append(scope)
            lifted += waits
    return scopes, f"Lifted {count(lifted, 'wait')}." if lifted else "Nothing that matches waits."


def _reset_cursor(store: Store, wanted: Filter, everything: bool) -> tuple[list[Scope], str]:
    def reset(scope: str, feed: str) -> bool:
        record = store.record(scope, "feed", feed)
        if has_one := record.get("cursor") is not None:
            store.keep(
                scope, "feed", feed, record | {"cursor": None, "version": record["version"] + 1}
            )
        return has_one

    if not (wanted.scope or everything):
        raise UsageError("name a --scope, which `curupira-sdk status` shows, or add --all.")
    scopes = []
    for health in survey(store, wanted):
        for feed in {known.feed for known in health.known}:
            if store.atomically(partial(reset, health.scope.id, feed)):
                scopes.append(health.scope)
    if not scopes:
        raise UsageError(f"no matching scope has a cursor in the ledger {store.where}.")
    said = f"Reset {count(len(scopes), 'cursor')}. Keys that have run do not run again."
    return list(dict.fromkeys(scopes)), said


_OF_TASKS = {"retry": _retry, "skip": _skip, "forget": _forget}
_OF_SCOPES = {"resume": _resume, "reset-cursor": _reset_cursor}
