"""Finding all that differs between a folder and its index, with what git itself would pass over."""

from __future__ import annotations

import os
import stat

from ..worktree import git_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ..git import Git

REFUSED_NAME = "git refuses that name"
_LINK = "160000"  # the mode of a link to a commit


class Scan:
    """Paths are git's, from the top and with `/`. It changes the index that `git` uses.

    Attributes:
        entries: The mode and id of each path in the index.
        gone: Those that are no longer there, or are now folders.
        unmerged: Those in which git has met a conflict, and has not been told that it is resolved.
        sizes: Of each file that is new or has changed.
        refused: What git cannot take, and why.
        nested: The `.git` of each repository that is no submodule. Its files count as any others.
        submodules: Those that are checked out.
    """

    def __init__(self, git: Git) -> None:
        self._git = git
        self.entries: dict[str, str] = {}
        self.gone: set[str] = set()
        self.sizes: dict[str, int] = {}
        self.refused: dict[str, str] = {}
        self.nested: list[str] = []
        self.submodules: list[str] = []
        self._declared: set[str] | None = None
        links, self.unmerged = self._read_index()
        changed = ("--modified", "--others", "--directory", "--exclude-standard")
        listed = {name.rstrip("/") for name in git.names("ls-files", "-z", *changed)}
        new_folders = [name for name in listed | self.unmerged if self._sort(name, name in links)]
        self._walk(new_folders + self._open(links), self._hidden_in_tracked_folders())

    def _read_index(self) -> tuple[set[str], set[str]]:
        """Also clears the marks that tell git not to look at a file."""
        links, unmerged, assumed, skipped = set(), set(), [], []
        for line in self._git.names("ls-files", "-z", "-v", "--stage"):
            entry, _, name = line.partition("\t")
            self.entries[name] = entry[2:-2]
            if entry.startswith(_LINK, 2):
                links.add(name)
            if entry[-1] != "0":
                unmerged.add(name)
            elif (tag := entry[0]) != "H":
                if tag.islower():
                    assumed.append(name)
                if tag in "Ss" and os.path.lexists(self._path(name)):  # or it is outside the cone
                    skipped.append(name)
        for flag, names in (("--no-assume-unchanged", assumed), ("--no-skip-worktree", skipped)):
            if names:
                self._git("update-index", flag, "-z", "--stdin", feed=lines(names))
        return links, unmerged

    def _sort(self, name: str, is_link: bool = False) -> bool:
        """True for a folder whose files are all new."""
        is_tracked = name in self.entries
        try:
            if is_tracked and any(os.path.islink(self._path(one)) for one in folders_of(name)):
                raise FileNotFoundError(name)
            found = os.lstat(self._path(name))
        except (FileNotFoundError, NotADirectoryError):
            self.gone |= {name} if is_tracked else set()
            return False
        except OSError as error:
            self.refused[name] = f"it cannot be read: {error.strerror}"
            return False
        if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            self.sizes[name] = found.st_size
        elif not stat.S_ISDIR(found.st_mode):
            if is_tracked:  # a new socket or FIFO holds nothing
                self.refused[name] = "it is no longer a regular file"
        elif self._has_git(name) and self._is_declared(name):
            self.sizes[name] = 0
            self.submodules += [] if is_link else [name]
        elif self._is_a_worktree(name):  # its files would be a second copy of the repository
            self.refused[name] = "it is another worktree"
        elif not is_link:
            self.gone |= {name} if is_tracked else set()
            return True
        return False

    def _open(self, links: set[str]) -> list[str]:
        """Git takes a folder that is a repository as a mere link to a commit, which would vanish
        with the worktree. Gives the folders whose files are to be looked at instead."""
        folders = []
        for name in sorted(links - self.gone):
            path = self._path(name)
            if os.path.islink(path) or not os.path.isdir(path) or not os.listdir(path):
                continue
            if self._is_declared(name) and self._has_git(name):
                self.submodules.append(name)
                continue
            folders.append(name)
            if not self._is_declared(name):
                self.gone.add(name)
        return folders

    def _hidden_in_tracked_folders(self) -> list[str]:
        """Git passes over a `.git` there, and all of a folder that it cannot read."""
        parents = {name.rpartition("/")[0] for name in self.entries} - {""}
        folders = parents.union(*map(folders_of, parents))
        for one in folders:
            if not os.access(path := self._path(one), os.R_OK | os.X_OK) and os.path.isdir(path):
                self.refused[one] = "it cannot be read"
        return [f"{one}/.git" for one in folders if self._has_git(one)]

    def _walk(self, folders: list[str], found: list[str]) -> None:
        """A level at a time, so that no ignored folder is entered. Git would stop at a nested
        repository, and say nothing of a `.git` or of a folder that it cannot read."""
        while folders or found:
            for folder in folders:
                try:
                    os.stat(self._path(f"{folder}/."))  # `chmod -R 644` leaves only the names
                    found += [f"{folder}/{name}" for name in os.listdir(self._path(folder))]
                except OSError as error:
                    self.refused[folder] = f"it cannot be read: {error.strerror}"
            folders = [name for name in self._not_ignored(found) if self._sort_new(name)]
            found = []

    def _sort_new(self, name: str) -> bool:
        path = self._path(name)
        if name.endswith("/.git"):
            if _is_repository(path):
                self.nested.append(name)
            else:
                self.refused[name] = REFUSED_NAME
        elif any(one in self.entries and one not in self.gone for one in folders_of(name)):
            self.refused[name] = "it is in a submodule that is not checked out"
        else:
            return self._sort(name)
        return False

    def _not_ignored(self, names: list[str]) -> list[str]:
        feed = lines(f"./{name}" for name in names)  # a leading colon would be magic
        query = ("check-ignore", "--no-index", "-z", "--stdin")
        ignored = set(self._git.names(*query, feed=feed, may_miss=True)) if names else set()
        return [name for name in names if f"./{name}" not in ignored]

    def _is_declared(self, name: str) -> bool:
        if self._declared is None:
            query = ("--file=.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
            found = self._git.names("config", "-z", *query, may_miss=True)
            self._declared = {one.partition("\n")[2].rstrip("/") for one in found}
        return name in self._declared

    def _is_a_worktree(self, folder: str) -> bool:
        try:
            return os.path.exists(os.path.join(git_folder(self._path(folder)), "commondir"))
        except (OSError, ValueError):
            return False

    def _has_git(self, folder: str) -> bool:
        return os.path.lexists(self._path(f"{folder}/.git"))

    def _path(self, name: str) -> str:
        return os.path.join(self._git.files, name)


def lines(names: Iterable[str]) -> str:
    """As a command with `-z` reads them."""
    return "".join(f"{name}\0" for name in names)


def folders_of(name: str) -> Iterator[str]:
    while name := name.rpartition("/")[0]:
        yield name


def _is_repository(path: str) -> bool:
    if not os.path.isfile(path):
        return os.path.isdir(os.path.join(path, "objects"))
    with open(path, "rb") as file:
        return file.read(7) == b"gitdir:"
