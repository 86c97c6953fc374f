"""The pages' buttons. Each stands for one `tasks` command, and pressing it runs that code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ..._display.text import UsageError, printable
from ..._ledger.store import Store
from ..._rules.problems import tasks_command
from ..._rules.row import Row
from ..operating import changes, output
from ..operating.finding import row_of
from ..operating.request import Request
from ..operating.scopes import Named
from ..operating.selection import Filter, state_of
from . import links
from .overview import Trouble
from .tasks import Task

_ACTIONS = ("retry", "skip", "cancel", "pause", "resume")
_LENGTHS = {"1h": 3600, "8h": 8 * 3600, "1d": 24 * 3600, "": None}
_COSTS = "which costs money"


@dataclass
class Button:
    label: str
    address: str
    command: str
    question: str = ""  # for what ends an agent, costs money or gives up work
    action: str = ""


def of_task(task: Task) -> list[Button]:
    """The first is the likeliest. None starts an agent beside one that may be at work."""
    row, name = task.row, printable(f"{task.row.key} {task.title}".rstrip(), 200)

    def button(label: str, action: str, question: str = "") -> Button:
        address = links.link("do", action=action, scope=row.scope, key=row.key, seen=_seen(row))
        command = output.command(tasks_command(action, task.scope.handle, row.key))
        return Button(label, address, command, question, action)

    again = f"Run “{name}” again? That starts an agent, {_COSTS}."
    soon = f"Run “{name}” as soon as a worker is free? That starts an agent, {_COSTS}."
    retry, skip = button("Retry", "retry", again), button("Skip", "skip")
    match task.state:
        case "started":
            return [button("Cancel", "cancel", f"Cancel “{name}”? That ends its agent at once.")]
        case "lost":
            return [retry, button("Cancel", "cancel", f"Cancel “{name}”? It will not run again.")]
        case "failed":
            return [retry, skip]
        case "finished" if row.unjudged:
            return [button("Accept", "resume"), retry]
        case "finished":
            return [button("Run again", "retry", again)]
        case "skipped" | "cancelled" if row.state != "finishing":
            return [retry]
        case "undelivered":
            lost = f"Skip “{name}”? Its work is then never delivered, and a retry starts afresh."
            return [button("Deliver again", "resume"), button("Skip", "skip", lost)]
        case "finishing" if row.hook_error:
            return [button("Deliver now", "resume")]
        case "vetoed" | "retry" if task.reason and task.reason.obstacle == row.state:
            return [button("Run now", "resume", soon), skip]
        case "vetoed" | "retry" | "offered" | "queued":
            is_stranded = task.reason and task.reason.obstacle == "stranded"
            return [skip] if is_stranded else [button("Run next", "retry", soon), skip]
    return []


def of_trouble(trouble: Trouble) -> list[Button]:
    """Empty if its remedy is not one of the actions."""
    if trouble.task:
        return of_task(trouble.task)
    if trouble.words[:1] != ("tasks",):
        return []
    action, command = trouble.words[1], trouble.command or ""
    if trouble.kind == "stranded":
        address = links.link("do", action=action, scope=trouble.scope, stranded=1)
        question = f"Skip every stranded task of {trouble.where}? They will not run."
        return [Button("Skip them", address, command, question, action)]
    address = links.link("do", action=action, scope=trouble.scope)
    return [Button("Resume", address, command, _resuming(trouble.where), action)]


def pause(scope: Named | None = None) -> Button:
    name = scope.label if scope else "everything"
    return _of_scope("Pause", scope, f"Pause {name}? Agents that are at work go on.")


def resume(scope: Named | None = None) -> Button:
    return _of_scope("Resume", scope, _resuming(scope.label if scope else "everything"))


def _resuming(name: str) -> str:
    return (
        f"Resume {name}? That ends its pauses and waits, and accepts unknown outcomes. Tasks that "
        f"wait may start agents, {_COSTS}."
    )


def _of_scope(label: str, scope: Named | None, question: str) -> Button:
    action = label.lower()
    address = links.link("do", action=action, **({"scope": scope.id} if scope else {}))
    command = output.command(("tasks", action, *(("--scope", scope.handle) if scope else ())))
    return Button(label, address, command, question, action)


def _seen(row: Row) -> str:
    return f"{state_of(row)}-{row.attempt}"


def wanted_by(query: Mapping[str, str]) -> tuple[str, Filter]:
    action, key = query.get("action", ""), links.key_in(query)
    wanted = Filter([key] if key else [], scope=query.get("scope"), stranded="stranded" in query)
    if (
        action not in _ACTIONS
        or query.get("for", "") not in _LENGTHS
        or ("seen" in query) != bool(key)
    ):
        raise UsageError("No button asks for that. Load the page again.")
    return action, wanted


def press(store: Store, query: Mapping[str, str]) -> list[str]:
    """What the command says. A task that has moved on since its button was shown is left alone."""
    (action, wanted), warnings = wanted_by(query), list[str]()
    for key in wanted.keys:
        if not (row := row_of(store, wanted.scope or "", key)) or _seen(row) != query["seen"]:
            raise UsageError(f"{key} has changed since this page showed it, so nothing was done.")
    request = Request(store, wanted, warnings.append, everything=wanted.stranded)
    request.seconds = _LENGTHS[query.get("for", "")]
    # A refresh may have moved the rows just before the press, so the reply names its task.
    return [*(f"{key}:" for key in wanted.keys), changes.apply(action, request)[1], *warnings]
