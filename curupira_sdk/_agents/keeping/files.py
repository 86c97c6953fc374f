"""A folder's files as a tree and a commit. The folder and its own index stay as they were.

`git add` gives up altogether at one file that it will not take, so here each failure is narrowed
down to its file.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import time
from contextlib import contextmanager, suppress

from ..git import GitError, TooSlow
from . import trust
from .history import ids_in
from .scanning import REFUSED_NAME, Scan, folders_of, lines

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterator
    from typing import Any

    from ..git import Git

LARGEST = 250_000_000  # bytes, unless a filter such as LFS takes the file
_PATIENCE = 30.0  # seconds for adding some files, and more for many or large ones
_GIVE_UP = 300.0  # seconds, after which no failure is narrowed down
_BLOCKS = 8192  # bytes that even the smallest object may take
_MESSAGE = "The agent's work"
_NONE = "000000"  # the mode of a file that was deleted
_MARK = re.compile(rb"^<{7,} ", re.MULTILINE)


class Files:
    """A folder at one moment.

    Attributes:
        loose: For each path that differs from `head`, the mode and id that it has now.
        refused: What is not in `tree`, and why.
        conflicts: The files in `tree` that still have git's marks of a conflict.
        stamps: The size and time of each of those and of `nested`, by which to see a change.
    """

    def __init__(self, git: Git, index: str, trusted: Collection[str]) -> None:
        self._git, self._index, self._trusted = git, index, trusted
        self.head = git.find("HEAD")
        scan = self._scan()
        self.refused, self.nested, self.submodules = scan.refused, scan.nested, scan.submodules
        self._stage(scan)
        self._tracked = scan.entries
        unmerged = (scan.unmerged & scan.sizes.keys()).difference(self.refused)
        self.conflicts = sorted(filter(self._has_marks, unmerged))
        self.tree = self._write("write-tree", "--missing-ok")  # as in a partial clone
        self.stamps = {name: self._stamp(name) for name in (*self.refused, *self.nested)}
        self.loose: dict[str, str] = {}
        self._committed: dict[str, str] = {}
        both = (self.head or git("mktree"), self.tree)
        parts = git.names("diff-tree", "-r", "-z", "--ignore-submodules=none", *both)
        for change, path in zip(parts[::2], parts[1::2], strict=True):
            old_mode, mode, old_id, id, _ = change[1:].split()
            self.loose[path], self._committed[path] = f"{mode} {id}", f"{old_mode} {old_id}"

    def commit(self, given: dict[str, Any]) -> str:
        """Without the files that the agent was given and has not touched. It concludes a merge
        that was begun, as `git commit` would."""
        left = given.get("left", {}) | self._once_ignored(given)
        own = self.loose.items() - left.items()
        if self.head and not own:
            return self.head
        if merged := ids_in(self._git, "MERGE_HEAD"):  # whose changes must not be undone
            left = {name: entry for name, entry in left.items() if not self._is_staged(name, entry)}
        # Putting back a deleted `a` would push out the agent's `a/b`, and the other way round.
        taken = {name for name, entry in own if not entry.startswith(_NONE)}
        folders = {folder for name in taken for folder in folders_of(name)}
        undone = lines(
            f"{self._committed[name]}\t{name}"
            for name, _ in self.loose.items() & left.items()
            if name not in folders and taken.isdisjoint(folders_of(name))
        )
        tree = self.tree
        if undone:
            self._write("update-index", "-z", "--index-info", feed=undone)
            tree = self._write("write-tree", "--missing-ok")
        parents = [word for id in (self.head, *sorted(merged)) if id for word in ("-p", id)]
        words = ["--no-gpg-sign", *parents, "-m", _MESSAGE, tree]
        return self._git("commit-tree", *words, settings=trust.identity(self._git, self._trusted))

    def _is_staged(self, name: str, entry: str) -> bool:
        return self._tracked[name] == entry if name in self._tracked else entry.startswith(_NONE)

    def _once_ignored(self, given: dict[str, Any]) -> dict[str, str]:
        """Such as the `.env` that `on_started` wrote, when the agent has replaced `.gitignore`."""
        ignored = {name.rstrip("/") for name in given.get("ignored", ())}
        return {
            name: entry
            for name, entry in self.loose.items()
            if name not in self._tracked
            and not entry.startswith(_NONE)
            and not ignored.isdisjoint([name, *folders_of(name)])
            and _touched(os.path.join(self._git.files, name)) < given["began"]
        }

    def _scan(self) -> Scan:
        """A crash may have left the folder's own index missing or cut short."""
        try:  # with its time, by which git knows which files it need not read
            shutil.copy2(os.path.join(self._git.folder, "index"), self._index)
            return Scan(self._git)
        except TooSlow:
            raise
        except (FileNotFoundError, GitError):
            with suppress(FileNotFoundError):
                os.remove(self._index)
            self._git("read-tree", self.head or "--empty")
            return Scan(self._git)

    def _stage(self, scan: Scan) -> None:
        # An entry that is written anew has no size or time, so git is sure to read its file.
        known = scan.entries.keys() & {*scan.gone, *scan.sizes, *scan.refused}
        anew = {name: scan.entries[name] for name in known}
        anew |= {name: f"0 {anew[name].split()[1]}" for name in scan.gone}
        if anew:
            feed = lines(f"{entry}\t{name}" for name, entry in anew.items())
            self._write("update-index", "-z", "--index-info", feed=feed)
        if not scan.sizes:
            return
        give_up = time.monotonic() + _GIVE_UP
        for sizes in self._batches(scan.sizes):
            self._add(sizes, give_up)
        if new := scan.sizes.keys() - scan.entries.keys() - self.refused.keys():
            missing = new.difference(self._git.names("ls-files", "-z"))  # git only warns of those
            self.refused |= dict.fromkeys(missing, REFUSED_NAME)

    def _batches(self, sizes: dict[str, int]) -> list[dict[str, int]]:
        """The plain files and then those with a filter, less any that are too large."""
        said = self._git.names("check-attr", "-z", "--stdin", "filter", feed=lines(sizes))
        drivers = dict(zip(said[::3], said[2::3], strict=True))
        known = {key[7:].rpartition(".")[0] for key in trust.filters(self._git, self._trusted)}
        disk = shutil.disk_usage(self._git.folder)
        # The index is written again, and the trees, the commit and its ref must still fit.
        room = disk.free - os.path.getsize(self._index) - 32 * _BLOCKS
        plain: dict[str, int] = {}
        filtered: dict[str, int] = {}
        for name in sorted(sizes, key=sizes.__getitem__):
            has_filter = drivers.get(name) in known
            if sizes[name] > LARGEST and not has_filter:
                self.refused[name] = f"it is larger than {LARGEST // 1_000_000} MB"
            elif disk.total and (room := room - sizes[name] - _BLOCKS) < 0:
                self.refused[name] = "the disk is full"
            else:
                (filtered if has_filter else plain)[name] = sizes[name]
        return [batch for batch in (plain, filtered) if batch]

    def _add(self, sizes: dict[str, int], give_up: float) -> None:
        try:
            self._write(
                *("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
                feed=lines(sizes),
                settings=trust.filters(self._git, self._trusted),
                patience=_PATIENCE + len(sizes) / 20 + sum(sizes.values()) / 2e6,
            )
        except GitError as error:
            with suppress(FileNotFoundError):
                os.remove(f"{self._index}.lock")
            # Halving would wait for the same file again and again.
            step = 1 if isinstance(error, TooSlow) else (len(sizes) + 1) // 2
            listed = list(sizes.items())
            for start in range(0, len(listed), step):
                part = dict(listed[start : start + step])
                if len(listed) == 1 or time.monotonic() > give_up:
                    self.refused |= dict.fromkeys(part, str(error))
                else:
                    self._add(part, give_up)

    def _write(self, *words: str, **options: Any) -> str:
        """Before git writes an index, it reads again each file that is as new as the index, and
        one failing filter would stop it. The scan has already read those."""
        os.utime(self._index, (2**31 - 1,) * 2)
        return self._git(*words, **options)

    def _has_marks(self, name: str) -> bool:
        """An agent that may not run git resolves a conflict by editing alone."""
        if not os.path.isfile(path := os.path.join(self._git.files, name)):
            return False
        with open(path, "rb") as file:
            return bool(_MARK.search(file.read(LARGEST)))

    def _stamp(self, name: str) -> str:
        try:
            found = os.lstat(os.path.join(self._git.files, name))
        except OSError:
            return ""
        return f"{found.st_size} {found.st_mtime_ns}"


def _touched(path: str) -> int:
    found = os.lstat(path)
    return max(found.st_mtime_ns, found.st_ctime_ns)  # a copy may have its source's mtime


@contextmanager
def staged(git: Git, trusted: Collection[str]) -> Iterator[Files]:
    """Meanwhile `git` uses an index of our own."""
    with tempfile.TemporaryDirectory(dir=git.folder) as folder:
        index = git.env["GIT_INDEX_FILE"] = os.path.join(folder, "index")
        try:
            yield Files(git, index, trusted)
        finally:
            del git.env["GIT_INDEX_FILE"]
