"""Reading one of the host's worktrees with git, and leaving it as it was."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_PATIENCE = 120  # seconds for one command, since the host would wait for ever
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
)
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Agent"), ("EMAIL", "agent@example.invalid"))
}
_LINK = "160000 "  # the mode of a link to a commit
_ELSEWHERE = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class GitError(OSError):
    """Its message is one line."""


def checkout_of(worktree: str) -> str | None:
    """From the path alone, `<checkout>.worktrees/<automation>/<name>`, which may be gone."""
    checkout, suffix = os.path.splitext(os.path.dirname(os.path.dirname(worktree)))
    return checkout if suffix == ".worktrees" and os.path.isdir(checkout) else None


class Worktree:
    """`private` is git's folder for this worktree alone, which is removed with it. `common` is
    the one that it shares with the checkout."""

    def __init__(self, path: str) -> None:
        # Left to search, git would take a repository further up if `.git` had been deleted.
        self.path = os.path.abspath(path)
        with open(os.path.join(path, ".git"), "rb") as file:
            named = os.fsdecode(file.read()).removeprefix("gitdir: ").rstrip("\r\n")
        self.private = os.path.normpath(os.path.join(os.path.realpath(path), named))
        self.common = os.path.dirname(os.path.dirname(self.private))
        self._env = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
        self._env |= _IDENTITY | {"GIT_OPTIONAL_LOCKS": "0"}  # or `status` would write the index

    def git(self, *words: str, feed: str = "", may_miss: bool = False) -> str:
        """With `may_miss`, an exit status of 1 only means that nothing was found."""
        place = [f"--git-dir={self.private}", f"--work-tree={self.path}"]
        return self._run(place, self.path, words, feed, may_miss)

    def git_in_checkout(self, *words: str) -> str:
        return self._run([f"--git-dir={self.common}"], self.common, words, "", False)

    def head(self) -> str:
        """Empty on a branch that has no commit yet."""
        return self.git("rev-parse", "--quiet", "--verify", "HEAD", may_miss=True)

    def tree(self) -> str:
        """That of all the files. A new worktree has only its commit's, which is quicker to see."""
        with suppress(GitError):
            status = ("--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
            if not self.git("status", *status) and not self._links():
                return self.git("rev-parse", "HEAD^{tree}")
        with self.staged() as tree:
            return tree

    @contextmanager
    def staged(self) -> Iterator[str]:
        """Put all the files in an index of our own, which `git` then uses, and give their tree."""
        with tempfile.TemporaryDirectory(dir=self.private) as folder:
            index = self._env["GIT_INDEX_FILE"] = os.path.join(folder, "index")
            try:
                try:  # with its time, by which git knows which files it need not read
                    shutil.copy2(os.path.join(self.private, "index"), index)
                    self.git("add", "--all")
                    is_whole = not self._links()
                except OSError:  # as for a nested repository that has no commit
                    self._mend(index)
                    is_whole = False
                if not is_whole:
                    self._open_nested()
                    self.git("add", "--all")
                yield self.git("write-tree")
            finally:
                del self._env["GIT_INDEX_FILE"]

    def _mend(self, index: str) -> None:
        """A crash may have left the worktree's own missing or cut short."""
        with suppress(GitError):
            if os.path.exists(index):
                self.git("ls-files")
                return
        with suppress(FileNotFoundError):
            os.remove(index)
        self.git("read-tree", self.head() or "--empty")

    def _open_nested(self) -> None:
        """Git adds a folder that is a repository as a mere link to a commit, which would vanish
        with the worktree. It goes into any folder that the index has a file in, so each gets a
        made-up one, which `git add` drops again."""
        nested = self._links() | self._untracked_repositories()
        done = self._submodules() if nested else set()
        while nested := nested - done:
            blob = self.git("hash-object", "--stdin")
            made_up = "".join(f"100644 {blob}\t{one}/.curupira-sdk-absent\0" for one in nested)
            self.git("update-index", "-z", "--index-info", feed=made_up)
            done |= nested
            nested = self._untracked_repositories()

    def _links(self) -> set[str]:
        """The folders with files in them that the index has as links, submodules aside."""
        after = ("\0" + self.git("ls-files", "-z", "--stage")).split("\0" + _LINK)[1:]
        links = (text.partition("\0")[0].partition("\t")[2] for text in after)
        found = set(filter(self._has_files, links))
        return found and found - self._submodules()

    def _has_files(self, folder: str) -> bool:
        path = os.path.join(self.path, folder)
        return os.path.isdir(path) and not os.path.islink(path) and bool(os.listdir(path))

    def _untracked_repositories(self) -> set[str]:
        names = self.git("ls-files", "-z", "--others", "--killed", "--exclude-standard")
        return {name[:-1] for name in names.split("\0") if name.endswith("/")}

    def _submodules(self) -> set[str]:
        query = ("--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        found = self.git("config", "-z", *query, may_miss=True)
        return {one.partition("\n")[2].rstrip("/") for one in found.split("\0")}

    def _run(
        self, place: list[str], folder: str, words: tuple[str, ...], feed: str, may_miss: bool
    ) -> str:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        try:
            done = subprocess.run(
                ["git", *place, *settings, *words],
                input=os.fsencode(feed),
                capture_output=True,
                cwd=folder,
                env=self._env,
                timeout=_PATIENCE,
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {words[0]} took more than {_PATIENCE} seconds") from None
        if done.returncode and not (may_miss and done.returncode == 1):
            said = " ".join(done.stderr.decode(errors="replace").split())[-300:]
            raise GitError(f"git {words[0]} exited with {done.returncode}: {said}")
        return os.fsdecode(done.stdout).removesuffix("\n")
