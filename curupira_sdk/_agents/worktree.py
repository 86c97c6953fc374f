"""Where one of the host's worktrees has its files, its branch and its git folder."""

from __future__ import annotations

import os
from contextlib import suppress

from .notes import branch_of
from .runs import names_in


def checkout_of(worktree: str) -> str | None:
    """From the path alone, `<checkout>.worktrees/<automation>/<name>`, which may be gone."""
    checkout, suffix = os.path.splitext(os.path.dirname(os.path.dirname(worktree)))
    return checkout if suffix == ".worktrees" and os.path.isdir(checkout) else None


def git_folder(files: str) -> str:
    """That of a checkout, a worktree or a submodule: its `.git`, or the folder that this names."""
    path = os.path.join(os.path.realpath(files), ".git")
    return path if os.path.isdir(path) else _named_in(path)


class Worktree:
    """`common` is the checkout's git folder. It is found from there, since an agent may have
    deleted or replaced the worktree's `.git`."""

    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self.branch = f"refs/heads/{branch_of(self.path)}"
        self.common = git_folder(checkout_of(self.path) or self.path)
        with suppress(FileNotFoundError):  # or it is a linked worktree's folder
            self.common = _named_in(os.path.join(self.common, "commondir"))

    def private(self) -> str:
        """Git's folder for this worktree alone, which is removed with it."""
        for folder in self.all_private():
            with suppress(OSError):
                files = os.path.dirname(_named_in(os.path.join(folder, "gitdir")))
                if os.path.realpath(files) == os.path.realpath(self.path):
                    return folder
        raise FileNotFoundError("the clone no longer has that worktree")

    def all_private(self) -> list[str]:
        """The same for each worktree of the checkout."""
        folder = os.path.join(self.common, "worktrees")
        return [os.path.join(folder, name) for name in names_in(folder)]


def _named_in(path: str) -> str:
    if not os.path.isfile(path):  # a FIFO would never open
        raise FileNotFoundError(f"{path} is missing")
    with open(path, "rb") as file:
        named = os.fsdecode(file.read()).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.normpath(os.path.join(os.path.dirname(path), named))
