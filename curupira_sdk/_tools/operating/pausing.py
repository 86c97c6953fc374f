"""`tasks pause` and `tasks resume`."""

from __future__ import annotations

import os
from functools import partial

from ..._agents import watchers
from ..._base.clock import now
from ..._base.rules import STATE_VARIABLE, names_a_server, state_folder
from ..._display.text import count
from ..._ledger import rows
from ..._ledger.facts import Unstarted
from ..._ledger.store import Store
from ..._rounds import waits
from ..._rules import transitions
from ..._rules.admission import Pause
from ..._rules.breaker import Breaker
from ..._rules.row import LIVE, WAITING
from . import output
from .health import Health, pause_of_all, survey
from .naming import named
from .request import Request
from .scopes import Named


def pause(request: Request) -> tuple[list[Named], str]:
    store, wanted, scopes = request.store, request.wanted, request.wanted.scopes(request.store)
    new = Pause(since=now(), until=None if request.seconds is None else now() + request.seconds)
    outlook = f"{output.until(new)}. Agents that are at work go on."
    if not wanted.names_scopes:
        _pause_all(request, new)
        return scopes, f"Nothing starts {outlook}"
    if not scopes:
        raise wanted.no_such_scope(store)
    for scope in scopes:
        store.save(new.but(scope=scope.id))
    return scopes, f"No task of {', '.join(scope.label for scope in scopes)} starts {outlook}"


def _pause_all(request: Request, new: Pause) -> None:
    request.store.save(new)
    try:
        waits.pause_all(new.until)
    except OSError as error:
        why = f"nothing can be written in {state_folder()} ({error.strerror})"
        request.warn(f"Triggers with no key go on, since {why}.")
    if names_a_server(os.environ.get(STATE_VARIABLE, "")):
        request.warn("Triggers with no key are paused only on this machine.")
    for one in watchers.stopped():
        if new.until is None and not os.path.exists(one.settings):
            watchers.clear(one.settings)  # that host cannot come back, to end its alarm


def resume(request: Request) -> tuple[list[Named], str]:
    """With no filter it acts on everything."""
    store, wanted, rule = request.store, request.wanted, partial(transitions.resume, now=now())
    lifted: dict[Named, int] = {}
    paused: list[Named] = []
    is_of_tasks = bool(wanted.keys or wanted.state)
    if not (surveyed := list(survey(store, wanted))) and wanted.scope:
        raise wanted.no_such_scope(store)
    found = named(store, "resume", wanted, everything=True) if is_of_tasks else []
    for health in surveyed:
        scope = health.scope
        if is_of_tasks:
            tasks = [row for _, row in found if row.scope == scope.id]
        else:
            tasks = rows.live(store, scope.id, [*LIVE, "undelivered"])
            tasks += rows.unjudged(store, scope.id)
        if is_of_tasks and not tasks:
            continue
        waiting = [*filter(rule, tasks)]
        request.for_each(waiting, lambda row: rows.change(store, row.scope, row.key, rule))
        lifted[scope] = len(waiting)
        # Accepting or delivering one task's work lets no other task start.
        states = {row.state for row in tasks} if is_of_tasks else set(LIVE)
        if not states.isdisjoint([*LIVE, "undelivered"]):
            lifted[scope] += _lift_waits(store, health)
        if not states.isdisjoint(["offered", *WAITING]):
            lifted[scope] += store.drop(Breaker, scope.id) and bool(health.facts.breaker)
        if not is_of_tasks:
            lifted[scope] += _clear_alarms(store, health)
        paused += [scope] if health.facts.pause else []
    total = sum(lifted.values())
    said = [f"Lifted {count(total, 'wait')}."] if total else []
    if is_of_tasks:
        said += ["A pause still holds, until `curupira-sdk tasks resume`."] if paused else []
    else:
        said += _end_pauses(request, paused)
    changed = [x for x, many in lifted.items() if many or (x in paused and not is_of_tasks)]
    return changed, " ".join(said) or "Nothing that matches waits."


def _end_pauses(request: Request, paused: list[Named]) -> list[str]:
    store, of_all = request.store, pause_of_all(request.store)
    if request.wanted.names_scopes:
        for scope in paused:
            store.drop(Pause, scope.id)
        if of_all:
            return ["Everything is still paused, until `curupira-sdk tasks resume` has no filter."]
    else:
        store.write(f"DELETE FROM {Pause.TABLE}")
        waits.resume_all()
    return ["The pause has ended."] if paused or of_all else []


def _lift_waits(store: Store, health: Health) -> int:
    """An error that began no wait may have stopped its host, so that is not cleared."""
    for wait in health.waits:
        wait.lift()
    for known in health.known if health.waits else ():
        sql = "UPDATE curupira_sightings SET failing_since = 0 WHERE automation = ?"
        store.write(f"{sql} AND error_at <= ?", (known.id, max(x.since for x in health.waits)))
    return len(health.waits)


def _clear_alarms(store: Store, health: Health) -> int:
    """Those that only a host's next claim would end."""
    for one in health.sightings:
        store.drop(Unstarted, one.machine, one.automation)
    return any(problem.kind == "nothing_starts" for problem in health.problems)
