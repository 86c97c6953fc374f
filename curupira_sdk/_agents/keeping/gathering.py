"""Putting all that an agent made on the shelf, and saying what its commit lacks."""

from __future__ import annotations

import os

from ..git import Git, GitError
from ..worktree import git_folder
from .files import staged
from .history import History
from .shelf import Shelf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..worktree import Worktree
    from .files import Files
    from .given import Given

_MOST_NAMED = 20


class Gathering:
    """`flaws` say where the work is that the commit lacks, and `remarks` what else was kept."""

    def __init__(self, place: Worktree, task_id: str) -> None:
        self._place, self.shelf = place, Shelf(place.common, task_id)
        self.flaws: list[str] = []
        self.remarks: list[str] = []
        self._seen: set[str] = set()  # the git folders of submodules

    def everything(self, git: Git, given: Given) -> tuple[str, str]:
        """The tree of all the files, and the commit of the agent's."""
        with staged(git, given.get("trusted", [])) as files:
            commit = files.commit(given)
        if files.conflicts and commit != files.head:
            self.flaws.append(f"conflicts remain in {listed([*map(_shown, files.conflicts)])}")
        self._commits(git, given, files.head, commit)
        self._beyond_the_tree(git, given, files, "")
        for folder in _repositories_in(os.path.join(git.folder, "modules")):
            if os.path.realpath(folder) not in self._seen:  # it is no longer checked out
                name = os.path.relpath(folder, os.path.join(git.folder, "modules"))
                self._submodule_commits(Git(folder), given.get("inside", {}).get(name, {}), name)
        if os.path.isdir(own := os.path.join(git.files, ".git")):
            self._history_aside(own, ".git")
        return files.tree, commit

    def _commits(self, git: Git, given: Given, head: str, commit: str) -> None:
        history, base = History(git, self._place.branch), given.get("base")
        known = [commit, base] if base else [commit]
        new = history.tips() - {head, base, *given.get("tips", ())}
        tips = sorted(tip for tip in new if history.has_own(tip, *known))
        refs = {tip: self.shelf.ref("commits", tip) for tip in tips}
        lacking = [ref for tip, ref in refs.items() if not history.is_in(tip, commit)]
        if lacking:
            self.flaws.append(f"HEAD lacks commits of the agent's, which are in {listed(lacking)}")
        if command := history.unfinished():
            self.flaws.append(f"the agent left {command} unfinished")
        self._note_stashes(history.stashes(given.get("stashes", ())), "")
        if base and base != head and git("rev-list", "-1", base, "--not", commit, "--"):
            self.shelf.ref("base", base)

    def _note_stashes(self, stashes: list[str], where: str) -> None:
        if refs := [self.shelf.ref("stash", stash) for stash in stashes]:
            self.remarks.append(f"what the agent stashed{where} is in {listed(refs)}")

    def _beyond_the_tree(self, git: Git, given: Given, files: Files, prefix: str) -> None:
        """`prefix` is the path of a submodule, with its slash."""
        own = sorted(name for name, _ in files.stamps.items() - given.get("stamps", {}).items())
        refused = []
        for name in own:
            if name in files.refused:
                self.shelf.link(os.path.join(git.files, name), prefix + name)
                refused.append(f"{_shown(prefix + name)} ({files.refused[name]})")
            else:
                self._history_aside(os.path.join(git.files, name), prefix + name)
        if refused:
            self.flaws.append(f"the commit lacks {listed(refused)}; see {self.shelf.folder}")
        for name in files.submodules:
            inner = Git(git_folder(path := os.path.join(git.files, name)), path)
            self._submodule(inner, given.get("inside", {}).get(name, {}), prefix + name)

    def _history_aside(self, source: str, name: str) -> None:
        self.shelf.link(source, name)
        self.remarks.append(f"the nested repository {_shown(name)} is in {self.shelf.folder}")

    def _submodule(self, git: Git, given: Given, name: str) -> None:
        self._seen.add(os.path.realpath(git.folder))
        with staged(git, []) as files:
            commit = files.commit(given)
        self._submodule_commits(git, given, name, commit if commit != files.head else "")
        self._beyond_the_tree(git, given, files, f"{name}/")

    def _submodule_commits(self, git: Git, given: Given, name: str, edits: str = "") -> None:
        """A submodule's repository goes with the worktree, so only what it has pushed is safe."""
        history, known = History(git), ["--remotes", *filter(None, [given.get("base")])]
        tips = {git.find("HEAD"), *history.tips(of_every_branch=True)} - {""}
        own = [tip for tip in tips if history.has_own(tip, *known)] + ([edits] if edits else [])
        own = git("merge-base", "--independent", *own).split() if own else []
        stashes = history.stashes(given.get("stashes", ()))
        if not own and not stashes:
            return
        if self._copied(git, own + stashes):
            where = listed([self.shelf.ref("submodule", tip) for tip in own])
            self._note_stashes(stashes, f" in {_shown(name)}")
        else:
            self.shelf.link(git.folder, f"{name}.git")
            if git.files != git.folder:
                self.shelf.link(git.files, name)
            where = self.shelf.folder
            if stashes:
                self.remarks.append(f"what the agent stashed in {_shown(name)} is in {where}")
        if own:
            self.flaws.append(f"the work in the submodule {_shown(name)} is only in {where}")

    def _copied(self, git: Git, tips: list[str]) -> bool:
        """Into the clone. A history with gaps would break it, and LFS has files of its own."""
        if any(os.path.exists(os.path.join(git.folder, one)) for one in ("shallow", "lfs")):
            return False
        packs = os.path.join(self._place.common, "objects", "pack", "pack")
        try:
            git("pack-objects", "--quiet", "--revs", packs, feed="\n".join([*tips, ""]))
        except GitError:
            return False
        return True


def _repositories_in(top: str) -> Iterator[str]:
    for folder, inner, names in os.walk(top):
        if "HEAD" in names and "objects" in inner:
            inner[:] = {"modules"}.intersection(inner)
            yield folder


def _shown(name: str) -> str:
    return name if name.isprintable() else ascii(name)


def listed(words: list[str]) -> str:
    more = len(words) - _MOST_NAMED
    return ", ".join(words[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
