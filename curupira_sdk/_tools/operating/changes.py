"""The `tasks` commands that change the ledger."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ..._base.clock import now
from ..._display.text import UsageError, count
from ..._ledger import history, queue, rows
from ..._ledger.facts import Unstarted
from ..._ledger.scopes import Scope, automations
from ..._ledger.store import Store
from ..._rounds import presence
from ..._rules import transitions
from ..._rules.automations import Automations
from ..._rules.breaker import Breaker
from ..._rules.problems import stranding
from ..._rules.row import LIVE, QUEUED, Row
from . import output
from .cancelling import cancel
from .health import Health, survey
from .naming import Found, named
from .selection import Filter, open_ledger

_BATCH = 500  # a host waits while one is written


def change(action: str, wanted: Filter, everything: bool, format: str) -> None:
    with open_ledger(read_only=False) as store:
        if action in _OF_SCOPES:
            scopes, said = _OF_SCOPES[action](store, wanted, everything)
            entries = [output.scope_entry(scope) for scope in scopes]
        else:
            found, said = _OF_TASKS[action](store, wanted, named(store, action, wanted, everything))
            entries = [output.task_entry(scope, row) for scope, row in found]
    if format == "json":
        output.print_json(entries)
    else:
        print(said)


def _for_each(store: Store, found: Found, work: Callable[[Row], object]) -> None:
    def batch(start: int) -> None:
        for _, row in found[start : start + _BATCH]:
            work(row)

    for start in range(0, len(found), _BATCH):
        store.atomically(partial(batch, start))


def _warn_of_running(found: Found, consequence: Callable[[Row], str]) -> None:
    for _, row in found:
        if transitions.is_running(row, now()):
            text = f"{row.key} started {output.when(row.since)} and may still be running."
            output.warn(f"{text} {consequence(row)}")


def _beside_it(row: Row) -> str:
    if row.lock:
        return (
            f"Nothing with its lock starts until it has ended, or {output.when(row.lease_until)}."
        )
    return "If it is, a second agent will work beside the first."


def _retry(store: Store, wanted: Filter, found: Found) -> tuple[Found, str]:
    def retry(seen: Row) -> None:
        def rule(row: Row) -> Row:
            new = transitions.retry(row, now()) if row.revision else seen.but(state="retry")
            return new.but(urgent=bool(wanted.keys))

        if seen.revision or wanted.keys:  # a queued item would run as it is
            rows.change(store, seen.scope, seen.key, rule)

    claims = (claim for _, row in found for claim in history.agents_of(store, row))
    if at_work := {claim.key for claim in claims if presence.is_at_work(claim)}:
        why = (
            f"The agent of {min(at_work)} is at work, and a second would work beside it. Wait "
            "for it, or stop it with `curupira-sdk tasks cancel`."
        )
        if wanted.keys:
            raise UsageError(why)
        output.warn(why)
        found = [(scope, row) for scope, row in found if row.key not in at_work]
    every = automations(store)
    if lost := [row for _, row in found if _would_never_run(every, row)]:
        others = f" and {count(len(lost) - 1, 'other')}" if lost[1:] else ""
        why = f"{lost[0].key}{others} would never be offered. {stranding(every, lost[0])}"
        if wanted.keys or len(lost) == len(found):
            raise UsageError(why)
        output.warn(why)
        found = [(scope, row) for scope, row in found if not _would_never_run(every, row)]
    _warn_of_running(found, _beside_it)
    _for_each(store, found, retry)
    for scope in {scope.id for scope, _ in found}:
        store.drop(Breaker, scope)
    said = f"{count(len(found), 'task')} will run again"
    if unkept := sum(row.pairs is None or _is_unusable(every, row) for _, row in found):
        which = "" if unkept == len(found) else f"; {unkept:,} of them only"
        return found, f"{said}{which or ','} if the source still offers the item."
    return found, f"{said}."


def _is_unusable(every: Automations, row: Row) -> bool:
    return every.strands(row)


def _would_never_run(every: Automations, row: Row) -> bool:
    """The source of an automation in the same scope may yet give a key that has ended."""
    has_a_source = not all(map(every.is_gone, every.of_scope(row.scope)))
    is_waiting = transitions.is_owed(row) or not row.revision
    return _is_unusable(every, row) and (is_waiting or not has_a_source)


def _skip(store: Store, wanted: Filter, found: Found) -> tuple[Found, str]:
    def skip(row: Row) -> None:
        def rule(stored: Row) -> Row:
            kept = stored if stored.pairs or not row.pairs else stored.with_item(row.pairs)
            return transitions.skip(kept.but(lock=row.lock), now(), "by an operator")

        rows.change(store, row.scope, row.key, rule)
        queue.remove(store, row.scope, [row.key])

    if not (wanted.keys or wanted.state):  # with --all, only what might still run
        found = [pair for pair in found if pair[1].state not in ("finished", "cancelled")]
    _warn_of_running(found, lambda _: "Skipping does not stop its agent, as `tasks cancel` does.")
    _for_each(store, found, skip)
    return found, f"Skipped {count(len(found), 'task')}.{_left_on_offer(store, wanted)}"


def _forget(store: Store, wanted: Filter, found: Found) -> tuple[Found, str]:
    def forget(row: Row) -> None:
        rows.delete(store, row.scope, row.key)
        queue.remove(store, row.scope, [row.key])

    _warn_of_running(found, _beside_it)
    _for_each(store, found, forget)
    return found, f"Forgot {count(len(found), 'task')}.{_left_on_offer(store, wanted)}"


def _cancel(store: Store, wanted: Filter, found: Found) -> tuple[Found, str]:
    done, said = cancel(store, found)
    return done, said + _left_on_offer(store, wanted)


def _left_on_offer(store: Store, wanted: Filter) -> str:
    """The front of a queue has been offered, so it is no longer in the state `queued`."""
    scopes = wanted.scopes(store) if wanted.state == QUEUED and not wanted.keys else []
    left = sum(len(rows.live(store, scope.id, ["offered"])) for scope in scopes)
    return f" {left:,} more have been offered, and will run: see --state offered." if left else ""


def _resume(store: Store, wanted: Filter, everything: bool) -> tuple[list[Scope], str]:
    """With no filter it acts on everything, so --all adds nothing."""
    lifted: dict[Scope, int] = {}
    rule = partial(transitions.resume, now=now())
    for health in list(survey(store, wanted)):
        scope = health.scope
        if narrowed := wanted.keys or wanted.state:
            tasks = list(wanted.tasks(store, scope))
        else:
            tasks = rows.live(store, scope.id, [*LIVE, "undelivered"])
            tasks += rows.unjudged(store, scope.id)
        if narrowed and not tasks:
            continue
        waiting = [(scope, row) for row in tasks if rule(row)]
        _for_each(store, waiting, lambda row: rows.change(store, row.scope, row.key, rule))
        lifted[scope] = len(waiting) + _lift_waits(store, health)
        if not narrowed:
            lifted[scope] += _clear_alarms(store, health)
    total = sum(lifted.values())
    said = f"Lifted {count(total, 'wait')}." if total else "Nothing that matches waits."
    return [scope for scope, many in lifted.items() if many], said


def _lift_waits(store: Store, health: Health) -> int:
    for wait in health.waits:
        wait.lift()
    store.drop(Breaker, health.scope.id)
    for known in health.known:
        store.write(
            "UPDATE curupira_sightings SET failing_since = 0 WHERE automation = ?", [known.id]
        )
    return len(health.waits) + bool(health.facts.breaker)


def _clear_alarms(store: Store, health: Health) -> int:
    """Those that only a host's next claim would end."""
    for one in health.sightings:
        store.drop(Unstarted, one.machine, one.automation)
    return any(problem.kind == "nothing_starts" for problem in health.problems)


def _reset_cursor(store: Store, wanted: Filter, everything: bool) -> tuple[list[Scope], str]:
    if not (wanted.scope or everything):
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


_OF_TASKS = {"retry": _retry, "skip": _skip, "forget": _forget, "cancel": _cancel}
_OF_SCOPES = {"resume": _resume, "reset-cursor": _reset_cursor}
