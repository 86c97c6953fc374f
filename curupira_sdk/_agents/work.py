"""Keeping an agent's work, since the host deletes the worktree and its branch.

Afterwards all that the agent made is under a ref or set aside, and `Work.flaw` says so if its
commit is not the whole of it. `keeping.given` and `keeping.shelf` say what is stored. Nothing here
raises.
"""

from __future__ import annotations

import os
from contextlib import contextmanager, suppress

from ..framing import log
from . import secrets
from .git import Git
from .keeping import given, leaks, shelf, trust
from .keeping.gathering import Gathering
from .worktree import Worktree, checkout_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .._triggers.trigger import Trigger
    from .keeping.given import Given

_ROOM = "curupira-sdk-room"  # a file that holds some of the disk, in case the agent fills the rest


class Work:
    """What cannot be known is None. A `flaw` fails the attempt, and a `remark` does not.
    `is_safe` says that deleting the worktree loses nothing."""

    def __init__(
        self, commit: str | None = None, changed: bool | None = None, checkout: str | None = None
    ) -> None:
        self.commit, self.changed, self.checkout = commit, changed, checkout
        self.base: str | None = None
        self.flaw: str | None = None
        self.remark: str | None = None
        self.is_safe = False

    def __repr__(self) -> str:
        return f"Work({vars(self)})"


def resumed(worktree: str) -> Given | None:
    """Before `on_started`: what an earlier agent left, if this is a resumed task's worktree."""
    with suppress(Exception):  # `begin` and `keep` say what is wrong, if it costs anything
        if given.exists(private := Worktree(worktree).private()):
            return given.look(Git(private, worktree), given.read(private).get("trusted", []))
    return None


def take_over(worktree: str) -> None:
    """Unless it is known what an earlier agent was given there, all of it counts as work."""
    with _or_log(f"An earlier agent's files in {worktree} may not be kept"):
        if not given.exists(private := Worktree(worktree).private()):
            given.note_unknown(private)


def begin(worktree: str, earlier: Given | None = None) -> None:
    """After each `on_started` that lets the agent start. `earlier` is what `resumed` gave."""
    with _or_log(f"What the agent changes in {worktree} may not be known"):
        place = Worktree(worktree)
        if not given.exists(private := place.private()):
            given.note_first(place)
        elif earlier:
            given.note_again(place, earlier)
        with suppress(OSError), open(os.path.join(private, _ROOM), "wb") as room:
            shelf.prepare(place.common)
            room.write(bytes(1_000_000 + 2 * os.path.getsize(os.path.join(private, "index"))))


def keep(worktree: str, task_id: str, trigger: Trigger | None = None) -> Work:
    """`trigger` says which settings are secret, where no launcher has been told."""
    work, place = Work(checkout=checkout_of(worktree)), None
    try:
        place = Worktree(worktree)
        if not os.path.exists(worktree):
            _keep_its_branch(place, task_id, trigger, work)
        if not (work.commit or work.flaw):
            _keep(place, task_id, trigger, work)
    except Exception as error:
        from .keeping.rescue import rescue

        why = error if os.path.isdir(worktree) else "its worktree is gone"
        said, work.is_safe = rescue(place, task_id) if place else ([], False)
        work.flaw = "; ".join([f"the agent's work could not be kept as a commit: {why}", *said])
    if work.flaw:
        log(f"{worktree}: {work.flaw}.")
    return work


def _keep_its_branch(place: Worktree, task_id: str, trigger: Trigger | None, work: Work) -> None:
    """An agent that has had git remove its worktree has itself discarded all but its commits."""
    git = Git(place.common)
    if not (commit := git.find(place.branch)):
        work.commit = shelf.last_whole(git, task_id)  # kept by a hook that stored no ending
        return
    with suppress(FileNotFoundError):
        place.private()
        return  # git still has it, so its files were deleted in some other way
    leaked = leaks.added(secrets.known(trigger), git, place.common, None, commit)
    kept = shelf.Shelf(place.common, task_id)
    ref = kept.ref("flawed" if leaked else "work", commit)
    kept.save(git)
    work.changed, work.is_safe = bool(git("rev-list", "-1", commit, "--not", "--remotes")), True
    if leaked:
        work.flaw = f"the work holds {', '.join(leaked)}, so it stays in {ref}"
    else:
        work.commit = commit


def _keep(place: Worktree, task_id: str, trigger: Trigger | None, work: Work) -> None:
    with suppress(FileNotFoundError):
        os.remove(os.path.join(place.private(), _ROOM))
    git, start = Git(place.private(), place.path), given.read(place.private())
    work.base = start.get("base") or None
    if "trusted" in start:
        trust.at_end(git, place.common, start["trusted"])
    found = Gathering(place, task_id)
    tree, commit = found.everything(git, start)
    # Deleting what `on_started` left changes the files, and gives nothing to deliver.
    work.changed = bool(found.flaws) or (
        tree != start["tree"] and commit != work.base if "tree" in start else None
    )
    leaked = leaks.added(secrets.known(trigger), git, place.common, work.base, commit)
    ref = found.shelf.ref("flawed" if leaked or found.flaws else "work", commit)
    found.shelf.save(git)
    if leaked:
        # With no commit, even a hook that delivers failed work has nothing to push.
        found.flaws.insert(0, f"the work holds {', '.join(leaked)}, so it stays in {ref}")
    work.commit, work.is_safe = None if leaked else commit, True
    work.flaw, work.remark = "; ".join(found.flaws) or None, "; ".join(found.remarks) or None
    with _or_log(f"Old work in {place.common} could not be removed"):
        shelf.sweep(git, place.common)


@contextmanager
def _or_log(loss: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log(f"{loss}: {error}")
