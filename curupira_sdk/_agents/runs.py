"""What the launcher tells extensions about one run of the host. Each run has a folder:

alive      locked by the host's process, so the lock ends exactly when the host does
run.json   version 1: the host's settings file and database, where worktrees are made, and
           agents with no stand-in
starts     one byte for each agent that a stand-in has started
complete   exists for as long as every agent that a stand-in has started has a note
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from .._base.rules import RUN_VARIABLE
from . import stored

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

ALIVE, COMPLETE, STARTS = "alive", "complete", "starts"


def current() -> str:
    """The folder of the run that started this process; empty under the bare host."""
    return os.environ.get(RUN_VARIABLE, "")


def describe(
    run: str,
    roots: Iterable[str],
    unwatched: Iterable[str],
    *,
    complete: bool,
    settings: str = "",
    record: str = "",
) -> None:
    """`roots` are the `<checkout>.worktrees` folders. `unwatched` are the paths at which an
    agent could be installed later, and then run with no stand-in. `record` is the host's own
    database."""
    path = os.path.join(run, "run.json")
    stored.write(path, settings=settings, record=record, roots=[*roots], unwatched=[*unwatched])
    if complete:
        open(os.path.join(run, COMPLETE), "w").close()


def count_a_start(run: str) -> None:
    with suppress(OSError), open(os.path.join(run, STARTS), "ab") as file:
        file.write(b".")


def admit_a_gap(run: str) -> None:
    """An agent runs, or may run, with no note."""
    with suppress(OSError):
        os.remove(os.path.join(run, COMPLETE))


def settings_file() -> str:
    """The host's, as an absolute path."""
    return str(_facts().get("settings", ""))


def record(run: str) -> str:
    """The host's own database."""
    return str(_facts(run).get("record", ""))


def starts() -> int:
    """How many agents this run's stand-ins have started."""
    try:
        return os.path.getsize(os.path.join(current(), STARTS)) if current() else 0
    except OSError:
        return 0


def is_locked(path: str) -> bool:
    """Unlike a process id, a lock is not reused after a reboot or in another container."""
    if sys.platform == "win32":
        return False
    try:
        with open(path, "rb") as file:
            os.lockf(file.fileno(), os.F_TEST, 0)
    except OSError as error:
        return isinstance(error, (BlockingIOError, PermissionError))
    return False


def is_alive(run: str) -> bool:
    return bool(run) and (run == current() or is_locked(os.path.join(run, ALIVE)))


def saw_every_agent() -> bool:
    """Whether a task of this run that has no note can only be one whose agent never started."""
    facts = _facts()
    if not facts or not os.path.exists(os.path.join(current(), COMPLETE)):
        return False
    return not any(os.access(path, os.X_OK) for path in facts["unwatched"])


def worktrees(suffix: str) -> list[str]:
    """There are several if several automations were given the very same pairs."""
    return [
        os.path.join(root, automation, name)
        for root in _facts().get("roots", ())
        for automation in names_in(root)
        for name in names_in(os.path.join(root, automation))
        if name.endswith(suffix)
    ]


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _facts(run: str = "") -> dict[str, Any]:
    run = run or current()
    return stored.read(os.path.join(run, "run.json")) if run else {}
