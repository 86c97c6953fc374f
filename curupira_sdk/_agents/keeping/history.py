"""The commits and stashes that an agent made, as the log of its HEAD tells them.

What it reset, amended or rebased away, and a branch or stash that it dropped, it has discarded.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress

from ..git import GitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from ..git import Git

_SWITCH = re.compile(
    r"(?:checkout: moving from |Branch: renamed refs/heads/)(\S+) to (?:refs/heads/)?(\S+)"
)
# The steps that make no commit. Git does not translate them.
_ONLY_MOVES = re.compile(
    r"$|(checkout|reset|clone|[Bb]ranch):|[^:]*\((start|abort|finish|reset)\):"
    r"|(merge|pull|cherry-pick|rebase)\b.*: [Ff]ast-forward"
)
_FINISH = re.compile(r"rebase[^:]*\(finish\): returning to (\S+)")
_ID = re.compile(r"[0-9a-f]{40,64}")
_REBASES = ("rebase-merge", "rebase-apply")
_STOPPED = {
    "rebase-apply/applying": "`git am`",
    **dict.fromkeys(_REBASES, "a rebase"),
    "sequencer": "a cherry-pick or a revert",
}


class History:
    """`branch` is the ref on which the agent began, if it began on one."""

    def __init__(self, git: Git, branch: str = "") -> None:
        self._git, self._branch = git, branch
        self._log = _log_of(git, "HEAD", "%gs")[::-1]
        self._made = {id for id, step in self._log if not _ONLY_MOVES.match(step)}
        self._visited = {branch.removeprefix("refs/heads/")}
        self._detached: set[str] = set()  # where it left a detached HEAD
        self._amended: set[str] = set()
        before = rebased = ""
        for id, step in self._log:
            switch = _SWITCH.match(step)
            self._visited.update(switch.groups() if switch else ())
            if (switch and _ID.fullmatch(switch[1])) or step.startswith("commit (initial)"):
                # The log omits a switch to an orphan branch, and shows only its first commit.
                self._detached |= {before} - {""}
            elif step.startswith("commit (amend)"):
                self._amended.add(before)
            elif step.startswith("rebase") and "(start):" in step:
                rebased = before
            elif rebased and (finish := _FINISH.fullmatch(step)):
                # `git rebase ONTO BRANCH` first switches to that branch, which the log omits too.
                was = dict(_log_of(git, finish[1], ""))
                if was and rebased not in was:
                    self._detached.add(rebased)
            before = id

    def unfinished(self) -> str | None:
        """The command that has stopped with commits still to apply."""
        exists = (one for one in _STOPPED if os.path.exists(os.path.join(self._git.folder, one)))
        return _STOPPED.get(next(exists, ""))

    def tips(self, *, of_every_branch: bool = False) -> set[str]:
        """All the places at which it may have left commits, HEAD aside."""
        branches = self._branches()
        found = {id for name, id in branches.items() if of_every_branch or name in self._visited}
        return found | self._detached | self._before_rebase()

    def has_own(self, tip: str, *known: str) -> bool:
        """Whether the agent made any of the commits up to `tip` that `known` do not hold."""
        commits = self._git("rev-list", tip, "--not", *known, "--").split()
        if self._made.intersection(commits):
            return True
        # The log may be turned off, or a tool may have moved the task's branch by itself.
        if commits and (not self._log or (self._branch and tip == self._git.find(self._branch))):
            return bool(self._git("rev-list", "-1", tip, "--not", "--remotes", *known, "--"))
        return False

    def is_in(self, tip: str, commit: str) -> bool:
        """Whether `commit` has its changes all the same, as after a squash or a cherry-pick."""
        git, both = self._git, f"{commit}...{tip}"
        if tip in self._amended or not git("rev-list", "--cherry-pick", "--right-only", both, "--"):
            return True
        if not (fork := git("merge-base", commit, tip, may_miss=True)):
            return False
        listing = ("diff-tree", "-r", "-z", "--name-only")
        return set(git.names(*listing, fork, tip)).isdisjoint(git.names(*listing, commit, tip))

    def stashes(self, earlier: Collection[str]) -> list[str]:
        """All of a clone's worktrees share one list, so each is known by its branch and commit."""
        heads = {id for id, _ in self._log}
        branches = {name.rpartition("/")[2] for name in self._visited} | {"(no branch)"}
        found = ids_in(self._git, "MERGE_AUTOSTASH", *(f"{one}/autostash" for one in _REBASES))
        for id, rest in _log_of(self._git, "refs/stash", "%P:%s"):
            parents, subject = rest.split(":")[:2]
            branch = subject.removeprefix("WIP on ").removeprefix("On ").rpartition("/")[2]
            is_ours = branch in branches and (not heads or parents.partition(" ")[0] in heads)
            if id not in earlier and (is_ours or not self._branch):
                found.add(id)
        return sorted(found)

    def _branches(self) -> dict[str, str]:
        listed = self._git(
            "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"
        )
        return dict(line.split(" ") for line in listed.split("\n") if line)

    def _before_rebase(self) -> set[str]:
        return ids_in(self._git, *(f"{one}/orig-head" for one in _REBASES))


def ids_in(git: Git, *names: str) -> set[str]:
    """Of the commits that these files in git's folder name."""
    found = set()
    for path in (os.path.join(git.folder, name) for name in names):
        if os.path.isfile(path):
            with open(path, encoding="latin-1") as file:
                found |= set(_ID.findall(file.read(10_000)))
    return found


def all_stashes(git: Git) -> list[str]:
    return [id for id, _ in _log_of(git, "refs/stash", "")]


def _log_of(git: Git, ref: str, detail: str) -> list[tuple[str, str]]:
    """The newest first. Git cannot show it for a ref that names no commit."""
    with suppress(GitError):
        entries = git.names("log", "-z", "--walk-reflogs", f"--format=%H {detail}", ref, "--")
        return [entry.partition(" ")[::2] for entry in entries]
    return []
