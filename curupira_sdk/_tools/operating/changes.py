"""The `tasks` commands that change the ledger. The monitor's buttons call the same."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..._agents import leftovers
from ..._base.clock import now
from ..._display.text import UsageError, count, defused, printable
from ..._ledger import facts, history, queue, rows
from ..._ledger.store import Store
from ..._rounds import presence
from ..._rules import transitions
from ..._rules.automations import Automations, Known
from ..._rules.breaker import Breaker
from ..._rules.problems import stranding
from ..._rules.row import QUEUED, Row
from . import output
from .cancelling import cancel
from .logs import as_seen_here
from .naming import Found, named
from .pausing import pause, resume
from .request import Request
from .scopes import Named, directory
from .selection import Filter, open_ledger


def change(
    action: str, wanted: Filter, everything: bool, seconds: float | None, format: str
) -> None:
    with open_ledger(read_only=False, create=needs_a_ledger(action, wanted)) as store:
        entries, said = apply(action, Request(store, wanted, output.warn, everything, seconds))
    if format == "json":
        output.print_json(entries)
    else:
        print(defused(printable(said)))


def needs_a_ledger(action: str, wanted: Filter) -> bool:
    """A pause of everything holds for a host that has yet to run."""
    return action == "pause" and not wanted.names_scopes


def apply(action: str, request: Request) -> tuple[Iterator[output.Entry], str]:
    """What it has changed, and a sentence about that."""
    if action in _OF_SCOPES:
        scopes, said = _OF_SCOPES[action](request)
        return map(output.scope_entry, scopes), said
    found = named(request.store, action, request.wanted, request.everything)
    found, said = _OF_TASKS[action](request, found)
    for _, row in found:  # no agent will resume in those worktrees
        if row.state == "started" and (claim := history.of_row(request.store, row)):
            leftovers.release(claim.id)
    if action != "retry":
        said += _left_on_offer(request.store, request.wanted)
    return (output.task_entry(scope, row) for scope, row in found), said


def _for_each(request: Request, found: Found, work: Callable[[Row], object]) -> None:
    """No round looks at an agent once its task has moved on, so a dead one's lock ends now."""

    def with_its_agent(row: Row) -> None:
        if row.state == "started" and (claim := history.of_row(request.store, row)):
            request.store.save(as_seen_here(claim))
        work(row)

    request.for_each([row for _, row in found], with_its_agent)


def _warn_of_running(request: Request, found: Found, consequence: Callable[[Row], str]) -> None:
    for _, row in found:
        if transitions.is_running(row, now()):
            text = f"{row.key} started {output.when(row.since)} and may still be running."
            request.warn(f"{text} {consequence(row)}")


def _beside_it(row: Row) -> str:
    if row.lock:
        return (
            f"Nothing with its lock starts until it has ended, or {output.when(row.lease_until)}."
        )
    return "If it is, a second agent will work beside the first."


def _not_at_work(request: Request, found: Found) -> Found:
    claims = (
        x for scope in {x.id for x, _ in found} for x in history.unended(request.store, scope)
    )
    at_work = {(claim.scope, claim.key) for claim in claims if presence.is_at_work(claim)}
    if keys := [row.key for _, row in found if (row.scope, row.key) in at_work]:
        why = (
            f"The agent of {min(keys)} is at work, and a second would work beside it. Wait "
            "for it, or stop it with `curupira-sdk tasks cancel`."
        )
        if request.wanted.keys:
            raise UsageError(why)
        request.warn(why)
    return [(scope, row) for scope, row in found if (row.scope, row.key) not in at_work]


def _retry(request: Request, found: Found) -> tuple[Found, str]:
    def retry(seen: Row) -> None:
        def rule(row: Row) -> Row:
            new = transitions.retry(row, now()) if row.revision else seen.but(state="retry")
            return new.but(urgent=bool(keys))

        if seen.revision or keys:  # a queued item would run as it is
            rows.change(store, seen.scope, seen.key, rule)

    store, keys = request.store, request.wanted.keys
    found, every = _not_at_work(request, found), directory(store)[0]
    if lost := [row for _, row in found if _would_never_run(every, row)]:
        others = f" and {count(len(lost) - 1, 'other')}" if lost[1:] else ""
        why = f"{lost[0].key}{others} would never be offered. {stranding(every, lost[0])}"
        if keys or len(lost) == len(found):
            raise UsageError(why)
        request.warn(why)
        found = [(scope, row) for scope, row in found if not _would_never_run(every, row)]
    _warn_of_running(request, found, _beside_it)
    _for_each(request, found, retry)
    for scope in {scope.id for scope, _ in found}:
        store.drop(Breaker, scope)
        if pause := facts.of_limits(store, every, Known(scope=scope)).pause:
            request.warn(f"It is paused, so nothing starts {output.until(pause)}.")
    said = f"{count(len(found), 'task')} will run again"
    if unkept := sum(row.pairs is None or every.strands(row) for _, row in found):
        which = "" if unkept == len(found) else f"; {unkept:,} of them only"
        return found, f"{said}{which or ','} if the source still offers the item."
    return found, f"{said}."


def _would_never_run(every: Automations, row: Row) -> bool:
    """The source of an automation in the same scope may yet give a key that has ended."""
    has_a_source = not all(map(every.is_gone, every.of_scope(row.scope)))
    is_waiting = transitions.is_owed(row) or not row.revision
    return every.strands(row) and (is_waiting or not has_a_source)


def _skip(request: Request, found: Found) -> tuple[Found, str]:
    def skip(row: Row) -> None:
        def rule(stored: Row) -> Row:
            kept = stored if stored.pairs or not row.pairs else stored.with_item(row.pairs)
            return transitions.skip(kept.but(lock=row.lock), now(), "by an operator")

        rows.change(request.store, row.scope, row.key, rule)
        queue.remove(request.store, row.scope, [row.key])

    if not (request.wanted.keys or request.wanted.state):  # with --all, only what might still run
        found = [pair for pair in found if pair[1].state not in ("finished", "cancelled")]
    for key in (row.key for _, row in found if not (row.revision or row.pairs)):
        request.warn(f"No task has the key {key} yet. It is skipped if the source ever offers it.")
    advice = "Skipping does not stop its agent, as `tasks cancel` does."
    _warn_of_running(request, found, lambda _: advice)
    _for_each(request, found, skip)
    return found, f"Skipped {count(len(found), 'task')}."


def _forget(request: Request, found: Found) -> tuple[Found, str]:
    def forget(row: Row) -> None:
        rows.delete(request.store, row.scope, row.key)
        queue.remove(request.store, row.scope, [row.key])

    _warn_of_running(request, found, _beside_it)
    _for_each(request, found, forget)
    return found, f"Forgot {count(len(found), 'task')}."


def _left_on_offer(store: Store, wanted: Filter) -> str:
    """The front of a queue has been offered, so it is no longer in the state `queued`."""
    scopes = wanted.scopes(store) if wanted.state == QUEUED and not wanted.keys else []
    left = sum(len(rows.live(store, scope.id, ["offered"])) for scope in scopes)
    return f" {left:,} more have been offered, and will run: see --state offered." if left else ""


def _reset_cursor(request: Request) -> tuple[list[Named], str]:
    store, wanted = request.store, request.wanted
    if not (wanted.scope or request.everything):
        raise UsageError("name a --scope, which `curupira-sdk status` shows, or add --all.")
    reset = "UPDATE curupira_feeds SET cursor = NULL, version = version + 1 WHERE scope = ?"
    scopes = [
        scope
        for scope in wanted.scopes(store)
        if store.write(f"{reset} AND cursor IS NOT NULL", [scope.id])
    ]
    if not scopes:
        raise UsageError(f"no matching scope has a cursor in the ledger {store.where}.")
    said = f"Reset {count(len(scopes), 'cursor')}. Keys that have run do not run again."
    return scopes, said


_OF_TASKS = {"retry": _retry, "skip": _skip, "forget": _forget, "cancel": cancel}
_OF_SCOPES = {"pause": pause, "resume": resume, "reset-cursor": _reset_cursor}
