"""Which of a clone's filters and identities are its user's, and which an agent planted.

The account's own settings always count. One in the clone counts if it was there before the agent
began, and did not appear while an earlier agent worked. Settings are stored as their digests.
"""

from __future__ import annotations

import os
import re

from ..._base.digest import digest
from .. import stored

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from ..git import Git

_PLANTED = "curupira-sdk-planted"
_PROGRAM = re.compile(r"(filter|lfs\.extension)\..*\.(clean|smudge|process)", re.DOTALL)
_PERSON = re.compile(r"(user|author|committer)\.(name|email)")
_LFS = re.compile(r"git-lfs (clean -- %f|smudge( --skip)? -- %f|filter-process( --skip)?)")
_NOBODY = {"name": "Agent", "email": "agent@example.invalid"}


def in_clone(git: Git, scopes: Collection[str] = ("local", "worktree")) -> set[str]:
    return {
        digest(key, value)
        for scope, key, value in git.configured
        if scope in scopes and (_PROGRAM.fullmatch(key) or _PERSON.fullmatch(key))
    }


def at_start(git: Git, common: str, others: Iterable[Collection[str]]) -> list[str]:
    """`others` are what this gave for the other worktrees, whose agents may still be at work."""
    doubted = set(_planted(common))
    for trusted in others:
        doubted |= in_clone(git, ["local"]).difference(trusted)
    return sorted(in_clone(git) - doubted)


def at_end(git: Git, common: str, trusted: Collection[str]) -> None:
    if new := in_clone(git, ["local"]).difference(trusted):
        stored.write(os.path.join(common, _PLANTED), settings=sorted({*_planted(common), *new}))


def filters(git: Git, trusted: Collection[str]) -> dict[str, str]:
    """The settings under which git may filter. A planted filter has no program but may still be
    `required`, and then git refuses its files: it may be what encrypts them."""
    keys = (key for _, key, _ in git.configured if key.startswith(("filter.", "lfs.extension.")))
    believed = _believed(git, trusted)
    return {key: believed.get(key, "") for key in keys}


def identity(git: Git, trusted: Collection[str]) -> dict[str, str]:
    """As settings, which variables such as GIT_AUTHOR_NAME outrank. Git would make one up from the
    machine's name."""
    believed = _believed(git, trusted)
    last = _NOBODY | {"email": git.env.get("EMAIL") or _NOBODY["email"]}
    return {
        f"{role}.{part}": believed.get(f"{role}.{part}") or believed.get(f"user.{part}") or default
        for role in ("author", "committer")
        for part, default in last.items()
    }


def _believed(git: Git, trusted: Collection[str]) -> dict[str, str]:
    return {
        key: (value or "true") if key.endswith(".required") else value  # a bare key is true
        for scope, key, value in git.configured
        if scope not in ("local", "worktree")
        or key.endswith(".required")
        or _LFS.fullmatch(value)
        or digest(key, value) in trusted
    }


def _planted(common: str) -> list[str]:
    return list(stored.read(os.path.join(common, _PLANTED)).get("settings", ()))
