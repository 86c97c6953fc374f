"""The hosts that are running on this machine, whichever SDK their extensions have."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from .._base.rules import state_folder
from .._base.system import family, processes
from . import runs, stored
from .host.settings import Arguments


def living_hosts() -> list[str]:
    """The settings file of each that may use this state folder; empty where that is not known."""
    return sorted({*_launched(), *_watching()})


def _launched() -> Iterator[str]:
    for name in runs.names_in(parent := os.path.join(state_folder(), "runs")):
        if runs.is_locked(os.path.join(parent, name, runs.ALIVE)):
            yield stored.read(os.path.join(parent, name, "run.json")).get("settings", "")


def _watching() -> Iterator[str]:
    """A bare host may have left nothing in the state folder, so it is known by its home."""
    for pid in chain.from_iterable(family().values()):
        if (seen := processes.glance(pid)) and seen[2].lower().startswith("curu"):
            with suppress(OSError):  # it is another user's
                host = Arguments(*processes.invocation(pid))
                if host.watches and host.home == os.path.expanduser("~"):
                    yield host.settings_file
