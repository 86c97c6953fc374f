"""Which hosts were meant to go on, `run --watch` and `tui`, and have gone.

The launcher leaves a mark for each in `watchers/`, which SDK 0.3.0 does not wipe as it does
`runs/`. In version 1 a mark is JSON with the host's `settings` file and the folder of its `run`,
whose lock says whether it lives. The file's time is that of the host's last round.
"""

from __future__ import annotations

import os
from contextlib import suppress

from .._base.clock import now
from .._base.rules import state_folder
from . import runs, stored


class Watcher:
    """`since` is the host's last sign of life, on the SDK's clock."""

    def __init__(self, settings: str, since: float, run: str = "", path: str = "") -> None:
        self.settings, self.since, self.run, self.path = settings, since, run, path


def mark(settings: str, run: str) -> None:
    """For the launcher. It takes the place of the marks of hosts that have gone."""
    clear(settings)
    os.makedirs(_folder(), 0o700, exist_ok=True)
    path = os.path.join(_folder(), os.path.basename(run))
    stored.write(path, settings=settings, run=run)
    os.utime(path, (now(), now()))


def stopped() -> list[Watcher]:
    """One for each settings file that no host watches any more."""
    marks = sorted(_marks(), key=lambda watcher: watcher.since)
    watched = {watcher.settings for watcher in marks if runs.is_alive(watcher.run)}
    latest = {watcher.settings: watcher for watcher in marks}
    return [watcher for settings, watcher in latest.items() if settings not in watched]


def clear(settings: str) -> None:
    """Remove that file's marks whose host has gone. In a round, this is also a sign of life."""
    for watcher in _marks():
        with suppress(OSError):
            if watcher.run == runs.current():
                os.utime(watcher.path, (now(), now()))
            elif watcher.settings == settings and not runs.is_alive(watcher.run):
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
