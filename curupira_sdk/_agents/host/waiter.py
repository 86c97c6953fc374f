"""A process that outlives `onFinished`, since a finite run may have no round after its last task.

It ends as soon as a round has taken the pending verdict. If none does, it has the extension do for
that one task what a round would. It keeps the host's stderr, for what the hook says.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from ..._base.codec import decode, spaced
from ..._base.identity import as_values
from ..._base.rules import RETRY_FINISHED
from ..._base.system import detach
from ..._base.system.processes import is_alive
from ...framing import log
from . import pending

_ROUNDS_FIRST = 10.0  # seconds; while a host polls, its hooks never overlap
_LONGEST_SETTLING = 15 * 60.0
_CODE = f"import sys; sys.path.append(sys.argv[1]); from {__name__} import main; main()"


def start(task_id: str, folder: str, trigger: str, pairs: dict[str, str]) -> None:
    """`folder` is where this extension was started."""
    params = {"trigger_type": trigger, "values": as_values(pairs.items())}
    root = Path(__file__).parents[__name__.count(".")]
    extension = [sys.executable, *sys.orig_argv[1:]]
    order = spaced([task_id, extension, folder or None, params]).encode()
    try:
        detach([sys.executable, "-I", "-c", _CODE, os.fspath(root)], order)
    except OSError as error:
        log(f"This task may stay unsettled until the host's next start: {error}")


def main() -> None:
    task_id, extension, folder, params = decode(sys.stdin.read())
    if not _is_left_to_us(task_id):
        return
    from ..._runtime.child import Child, ChildError

    try:
        with Child(extension, cwd=folder, timeout=_LONGEST_SETTLING) as child:
            child.call(RETRY_FINISHED, params | {"settle": True})
    except ChildError as error:
        log(f"The last task will be settled at the host's next start, since {error}.")


def _is_left_to_us(task_id: str) -> bool:
    host, began = pending.host_of(task_id), time.monotonic()
    while pending.is_waiting(task_id):
        waited = time.monotonic() - began
        if (waited > _ROUNDS_FIRST or not is_alive(host)) and pending.verdict(task_id):
            return True
        time.sleep(min(0.02 + waited / 10, 0.25))
    return False
