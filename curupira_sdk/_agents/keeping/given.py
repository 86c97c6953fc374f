"""What an agent was given, so that its work can be told from that of `on_started`.

`curupira-sdk-given`, in the worktree's git folder, is there once an agent may have worked. In
version 1 it has the following, of which SDK 0.4.0 wrote the first two:

    tree        all the files
    left        those that `on_started` left uncommitted: path, mode and id
    base        HEAD
    stamps      what git did not take even then: path, size and time
    ignored     the files and folders that git ignored, which the agent may cease to ignore
    began       the time, in nanoseconds, after which a file in those is the agent's
    tips        where HEAD had been before
    stashes     those that the clone had
    trusted     see `trust`
    inside      the same for each submodule that was checked out, by its path
"""

from __future__ import annotations

import os
import time

from .. import stored
from ..git import Git
from ..worktree import git_folder
from . import history, trust
from .files import staged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..worktree import Worktree

    Given = dict[str, Any]

_NAME = "curupira-sdk-given"


def exists(private: str) -> bool:
    return os.path.exists(os.path.join(private, _NAME))


def read(private: str) -> Given:
    return stored.read(os.path.join(private, _NAME))


def look(git: Git, trusted: list[str]) -> Given:
    with staged(git, trusted) as files:
        inside = {}
        for name in files.submodules:
            inner = Git(git_folder(path := os.path.join(git.files, name)), path)
            inside[name] = look(inner, [])
    return {
        "tree": files.tree,
        "left": files.loose,
        "base": files.head,
        "stamps": files.stamps,
        "stashes": history.all_stashes(git),
        "trusted": trusted,
        "inside": inside,
    }


def note_unknown(private: str) -> None:
    stored.write(os.path.join(private, _NAME))


def note_first(place: Worktree) -> None:
    path = os.path.join(private := place.private(), _NAME)
    note_unknown(private)  # first, so that no later start can pass for this one
    git = Git(private, place.path)
    others = (given["trusted"] for given in map(read, place.all_private()) if "trusted" in given)
    began, query = time.time_ns(), ("--others", "--ignored", "--directory", "--exclude-standard")
    given = look(git, trust.at_start(git, place.common, others))
    given["began"], given["ignored"] = began, git.names("ls-files", "-z", *query)
    stored.write(path, **given, tips=sorted(history.History(git, place.branch).tips()))


def note_again(place: Worktree, earlier: Given) -> None:
    """`earlier` is from before this `on_started`, and tells its files from an earlier agent's."""
    first = read(private := place.private())
    if "tree" in first:
        later = look(Git(private, place.path), first.get("trusted", []))
        stored.write(os.path.join(private, _NAME), **_merged(first, earlier, later))


def _merged(first: Given, earlier: Given, later: Given) -> Given:
    merged = dict(first)
    for part in ("left", "stamps"):
        agents = {name for name, _ in earlier[part].items() - first.get(part, {}).items()}
        merged[part] = {name: value for name, value in later[part].items() if name not in agents}
    if earlier["tree"] == first["tree"] and earlier["base"] == first.get("base", earlier["base"]):
        merged |= {"tree": later["tree"], "base": later["base"]}  # that agent did nothing
    return merged
