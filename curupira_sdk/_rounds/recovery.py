"""What a round does for tasks whose `onFinished` never came, or failed."""

from __future__ import annotations

import sys
from functools import partial

from .._agents import notes
from .._base.clock import MINUTE, now
from .._base.identity import as_values
from .._base.rules import RETRY_FINISHED
from .._ledger import rows
from .._rules import endings, transitions
from .._triggers.task_pair import Stamped
from .lifecycle import Lifecycle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._rules.row import Row
    from .._triggers.trigger import Trigger
    from .process import Process


def recover(process: Process, trigger: Trigger, live: list[Row], *, with_hooks: bool) -> None:
    any_note = notes.any_left()
    for row in live:
        awaits_its_end = row.state == "started" or endings.awaits_its_agent(row)
        if awaits_its_end and (any_note or transitions.kills_its_host(row, now())):
            row = _end(process, trigger, row) or row
        if row.state != "finishing" or (endings.awaits_its_agent(row) and row.until > now()):
            continue
        if "on_finished" not in trigger.hooks:  # or a new version has dropped it
            rows.change(process.store(), row.scope, row.key, partial(_settle, row))
        elif with_hooks and row.until <= now():
            _notify_again(process, trigger, row)


def _end(process: Process, trigger: Trigger, row: Row) -> Row | None:
    """The row once its agent's end has been stored, if that is known."""
    task = Lifecycle(process, trigger, Stamped.from_stored(row.pairs), in_round=True)
    note = notes.left_behind(task.id, lease_over=row.until <= now())
    if note and not (row.state == "started" and _is_superseded(note, row)):
        ended = task.end(note)
        notes.discard(task.id, may_be_read=True)
        return ended
    is_lost = transitions.kills_its_host(row, now()) and not notes.is_working(task.id)
    return task.end(None) if is_lost else None


def _settle(seen: Row, row: Row) -> Row | None:
    is_the_same = (row.state, row.attempt) == ("finishing", seen.attempt)
    return endings.settled(row, now()) if is_the_same else None


def _is_superseded(note: notes.Note, row: Row) -> bool:
    """An earlier agent's failure says nothing of the one that another host has started since."""
    is_earlier = note.started is not None and note.started < row.since - MINUTE
    return is_earlier and note.outcome in ("failed", "interrupted")


def _notify_again(process: Process, trigger: Trigger, row: Row) -> None:
    begin = partial(endings.begin_notifying, now=now())
    taken = rows.change(process.store(), row.scope, row.key, begin)
    if not taken or taken.state != "finishing":
        return
    stamped = Stamped.from_stored(taken.pairs)
    task = Lifecycle(process, trigger, stamped, in_round=True)
    if process.runner.take_over is None:  # inside a test's own process
        task.notify_again()
        return
    # In a process of its own, as the host would run it: a crash inside a poll stops the host.
    from .._runtime.child import Child, ChildError

    values = as_values(stamped.pairs().items())
    argv = [sys.executable, *sys.orig_argv[1:]]
    try:
        with Child(argv, cwd=process.folder or None, timeout=endings.HOOK_SECONDS) as child:
            child.call(RETRY_FINISHED, {"trigger_type": trigger.name, "values": values})
    except ChildError as error:
        task.hook_failed(error)
