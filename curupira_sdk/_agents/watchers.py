"""Which hosts were meant to go on, `run --watch` and `tui`, and have gone.

Each has a mark in `watchers/`. In version 1 that is JSON with the host's `settings` file and its
`run`, which says whether it lives: the launcher's folder, or the bare host's token.
The file's time is that of the host's last round.
"""

from __future__ import annotations

import os
from contextlib import suppress

from .._base.clock import now
from .._base.rules import state_folder
from .._base.system.processes import ancestors, is_alive
from . import runs, stored


class Watcher:
    """`since` is the host's last sign of life, on the SDK's clock."""

    def __init__(self, settings: str, since: float, run: str = "", path: str = "") -> None:
        self.settings, self.since, self.run, self.path = settings, since, run, path

    def lives(self) -> bool:
        return runs.is_alive(self.run) if os.path.isabs(self.run) else is_alive(self.run)


def mark(settings: str, run: str) -> None:
    """It takes the place of the marks of hosts that have gone."""
    clear(settings)
    os.makedirs(_folder(), 0o700, exist_ok=True)
    path = os.path.join(_folder(), os.path.basename(run))
    stored.write(path, settings=settings, run=run)
    os.utime(path, (now(), now()))


def stopped() -> list[Watcher]:
    """One for each settings file that no host watches any more."""
    marks = sorted(_marks(), key=lambda watcher: watcher.since)
    watched = {watcher.settings for watcher in marks if watcher.lives()}
    latest = {watcher.settings: watcher for watcher in marks}
    return [watcher for settings, watcher in latest.items() if settings not in watched]


def clear(settings: str) -> None:
    """Remove that file's marks whose host has gone. In a round, this is also a sign of life."""
    marks = _marks()
    ours = {runs.current(), *(token for _, token, _ in ancestors())} if marks else set()
    for watcher in marks:
        with suppress(OSError):
            if watcher.run in ours:
                os.utime(watcher.path, (now(), now()))
            elif watcher.settings == settings and not watcher.lives():
                os.remove(watcher.path)


def _marks() -> list[Watcher]:
    marks = []
    for name in runs.names_in(folder := _folder()):
        with suppress(OSError, KeyError):
            mark = stored.read(path := os.path.join(folder, name))
            marks.append(Watcher(mark["settings"], os.path.getmtime(path), mark["run"], path))
    return marks


def _folder() -> str:
    return os.path.join(state_folder(), "watchers")
