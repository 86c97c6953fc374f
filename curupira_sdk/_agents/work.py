"""Keeping an agent's files as a commit, since the host deletes the worktree and its branch.

All of this is stored in the checkout's git folder. In version 1:

    worktrees/NAME/curupira-sdk-given   there once an agent may have worked in that worktree
        tree                            all the files that it was given
        left                            those that `on_started` left uncommitted: path, mode and id
    refs/curupira-sdk/1/TIME-TASK       a kept commit
    curupira-sdk-refs.swept             when old refs were last looked for: see `sweeping`

Nothing here raises. A failure costs the facts that it concerns, and logs one line.
"""

from __future__ import annotations

import os
from contextlib import contextmanager

from .._base.clock import DAY, now
from ..framing import log
from . import stored
from .sweeping import due_before
from .worktree import Worktree, checkout_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

KEPT = 30 * DAY
_REFS = "refs/curupira-sdk/1/"
_GIVEN, _SWEPT = "curupira-sdk-given", "curupira-sdk-refs"


class Work:
    """What cannot be known is None. A `flaw` fails the attempt, and a `remark` does not."""

    def __init__(
        self, commit: str | None = None, changed: bool | None = None, checkout: str | None = None
    ) -> None:
        self.commit, self.changed, self.checkout = commit, changed, checkout
        self.base: str | None = None
        self.flaw: str | None = None
        self.remark: str | None = None

    def __repr__(self) -> str:
        return f"Work({vars(self)})"


class Files:
    """A worktree at one moment. For each path that differs from `head`, `loose` has the mode and
    id that it has now, and `committed` those that it has there."""

    def __init__(self, worktree: Worktree, tree: str) -> None:
        self.tree, self.head = tree, worktree.head()
        self.loose: dict[str, str] = {}
        self.committed: dict[str, str] = {}
        base = self.head or worktree.git("mktree")
        parts = worktree.git("diff-tree", "-r", "-z", "--ignore-submodules=none", base, tree).split(
            "\0"
        )
        for change, path in zip(parts[:-1:2], parts[1::2], strict=True):
            old_mode, mode, old_id, id, _ = change[1:].split()
            self.loose[path], self.committed[path] = f"{mode} {id}", f"{old_mode} {old_id}"


def has_begun(worktree: Worktree) -> bool:
    return os.path.exists(os.path.join(worktree.private, _GIVEN))


def resumed(worktree: str) -> Files | None:
    """Before `on_started`: what an earlier agent left, if this is a resumed task's worktree."""
    try:
        place = Worktree(worktree)
        return _look(place) if has_begun(place) else None
    except OSError:
        return None  # `begin` and `keep` say what is wrong, if it costs anything


def begin(worktree: str, earlier: Files | None = None) -> None:
    """After each `on_started` that lets the agent start. `earlier` is what `resumed` gave, and
    tells a later hook's files from an earlier agent's."""
    with _or_log(f"What the agent changes in {worktree} may not be known"):
        place = Worktree(worktree)
        path = os.path.join(place.private, _GIVEN)
        if not has_begun(place):
            stored.write(path)  # first, so that no later start can pass for this one
            files = _look(place)
            stored.write(path, tree=files.tree, left=files.loose)
        elif earlier and "tree" in (given := stored.read(path)):
            files = _look(place)
            agents = {name for name, _ in earlier.loose.items() - given["left"].items()}
            left = {name: entry for name, entry in files.loose.items() if name not in agents}
            tree = files.tree if earlier.tree == given["tree"] else given["tree"]
            stored.write(path, tree=tree, left=left)


def keep(worktree: str, task_id: str) -> Work:
    work = Work(checkout=checkout_of(worktree))
    with _or_log(f"The work in {worktree} could not be kept"):
        place = Worktree(worktree)
        given = stored.read(os.path.join(place.private, _GIVEN))
        with place.staged() as tree:
            work.changed = tree != given["tree"] if "tree" in given else None
            commit = _commit(place, Files(place, tree), given.get("left", {}))
        place.git("update-ref", f"{_REFS}{now():.0f}-{task_id}", commit)
        work.commit = commit
        with _or_log(f"Old work in {place.common} could not be removed"):
            _sweep(place)
    return work


def _look(worktree: Worktree) -> Files:
    return Files(worktree, worktree.tree())


def _commit(worktree: Worktree, files: Files, left: dict[str, str]) -> str:
    own = files.loose.items() - left.items()
    if files.head and not own:
        return files.head
    # Putting back a deleted `a` would push out the agent's `a/b`, and the other way round.
    taken = {name for name, entry in own if not entry.startswith("000000")}
    folders = {folder for name in taken for folder in _folders_of(name)}
    undone = "".join(
        f"{files.committed[name]}\t{name}\0"
        for name, _ in files.loose.items() & left.items()
        if name not in folders and taken.isdisjoint(_folders_of(name))
    )
    tree = files.tree
    if undone:
        worktree.git("update-index", "-z", "--index-info", feed=undone)
        tree = worktree.git("write-tree")
    parent = ["-p", files.head] if files.head else []
    return worktree.git("commit-tree", "--no-gpg-sign", *parent, "-m", "The agent's work", tree)


def _folders_of(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def _sweep(worktree: Worktree) -> None:
    before = due_before(os.path.join(worktree.common, _SWEPT), now(), KEPT)
    due = ""
    for name in worktree.git("for-each-ref", "--format=%(refname)", _REFS).split():
        made = name.removeprefix(_REFS).partition("-")[0]
        if made.isdecimal() and int(made) < before:
            due += f"delete {name}\n"
    if due:
        worktree.git("update-ref", "--stdin", feed=due)


@contextmanager
def _or_log(loss: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log(f"{loss}: {error}")
