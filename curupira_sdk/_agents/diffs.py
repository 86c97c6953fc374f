"""All that an attempt changed, from its base to its commit. The text is the agent's, unmasked."""

from __future__ import annotations

import codecs
import os
from dataclasses import dataclass

from .git import Git
from .worktree import git_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Plumbing, which runs none of the programs that `git diff` may be configured with.
_DIFF = ("diff-tree", "-r", "--find-renames", "--ignore-submodules=none")
_SETTINGS = ("--no-ext-diff", "--no-textconv")


@dataclass(frozen=True)
class Change:
    """The counts are lines, and None for a binary file. A renamed file's path is `old => new`."""

    path: str
    added: int | None
    removed: int | None


@dataclass(frozen=True)
class Diff:
    base: str
    is_guessed: bool
    files: list[Change]
    text: str
    is_cut: bool


def between(
    checkout: str,
    base: str | None,
    commit: str,
    *,
    started: float | None = None,
    limit: int = 1_000_000,
) -> Diff:
    """With at most `limit` characters of text. Raises OSError if the work is no longer there."""
    git = _clone(checkout, base, commit)
    start = base or _likely_base(git, commit, started)
    files = list(_changes(git.names(*_DIFF, *_SETTINGS, "-z", "--numstat", start, commit)))
    text = ""
    for piece in _pieces(git, start, commit) if limit else ():
        if len(text := text + piece) > limit:
            break
    is_cut = len(text) > limit if limit else bool(files)
    return Diff(start, not base, files, text[:limit], is_cut)


def pieces(checkout: str, base: str, commit: str) -> Iterator[str]:
    """The whole text, however long it is."""
    return _pieces(_clone(checkout, base, commit), base, commit)


def _pieces(git: Git, base: str, commit: str) -> Iterator[str]:
    output = git.stream(*_DIFF, *_SETTINGS, "--patch", base, commit)
    return codecs.iterdecode(output, "utf-8", "replace")


def _clone(checkout: str, base: str | None, commit: str) -> Git:
    if not os.path.exists(os.path.join(checkout, ".git")):
        raise OSError(f"The clone {checkout}, which held the work, is not on this machine.")
    git = Git(git_folder(checkout))
    # With no index, no `.gitattributes` can make a text file pass for a binary one.
    git.env["GIT_INDEX_FILE"] = os.path.join(git.folder, "curupira-sdk-no-index")
    for id in filter(None, (commit, base)):
        if not id.isalnum() or not git.find(f"{id}^{{tree}}"):
            raise OSError(f"The commit {id} is no longer in {checkout}. Work is kept for 30 days.")
    return git


def _likely_base(git: Git, commit: str, started: float | None) -> str:
    """SDK 0.4.0 stored none. The host starts a worktree at `origin/HEAD`, which may have moved on
    since, and may even hold the work by now."""
    main = git.find("refs/remotes/origin/HEAD") or git.find("HEAD")
    fork = main and git("merge-base", commit, main, may_miss=True)
    if fork and started is not None:
        before = f"--min-age={started:.0f}"
        fork = git("rev-list", "-1", "--first-parent", before, fork, "--") or fork
    return fork or git("hash-object", "-t", "tree", "--stdin")


def _changes(parts: list[str]) -> Iterator[Change]:
    rest = iter(parts)
    for part in rest:
        added, removed, path = part.split("\t", 2)
        path = os.fsencode(path or f"{next(rest)} => {next(rest)}").decode(errors="replace")
        yield Change(path, None, None) if added == "-" else Change(path, int(added), int(removed))
