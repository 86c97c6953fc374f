"""Whether a clone that the host made is still of its repository's `remote`.

The host clones once, and works from that `origin` for ever. A `path` in the settings may be a
person's own checkout, whose `origin` is their business. So one that the host is about to make
is marked, by a file of version 1 in `<state>/clones/`.
"""

from __future__ import annotations

import os
from contextlib import suppress

from ..._base.digest import digest
from ..._base.rules import state_folder
from .. import stored


def expect(checkout: str) -> None:
    """For a host that is about to run tasks."""
    if not os.path.lexists(checkout):
        with suppress(OSError):
            os.makedirs(os.path.dirname(mark := _mark(checkout)), 0o700, exist_ok=True)
            stored.write(mark, checkout=checkout)


def was_expected(checkout: str) -> bool:
    return os.path.exists(_mark(checkout))


def other_origin(checkout: str, remote: str) -> str | None:
    """The clone's `origin`, if that is not `remote`."""
    try:
        with open(os.path.join(checkout, ".git", "config"), "rb") as file:
            if f'[remote "origin"]\n\turl = {remote}\n'.encode() in file.read():
                return None  # as git writes it, which spares nearly every start a process
        origin = _origin(checkout)
    except OSError:  # there is no clone yet, or no git
        return None
    return origin if origin and _place(origin) != _place(remote) else None


def _origin(checkout: str) -> str:
    import subprocess

    config = os.path.join(checkout, ".git", "config")
    command = ["git", "config", "--file", config, "--get", "remote.origin.url"]
    asked = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return os.fsdecode(asked.stdout).strip()


def _place(remote: str) -> str:
    """Git makes a folder's name absolute as it clones, and may add `/.git`."""
    is_folder = os.path.isabs(remote) or ":" not in remote.partition("/")[0]
    remote = remote.rstrip("/").removesuffix(".git").rstrip("/")
    return os.path.normcase(os.path.realpath(remote)) if is_folder else remote


def _mark(checkout: str) -> str:
    return os.path.join(state_folder(), "clones", digest(checkout))
