"""Where work lies for 30 days, in the checkout's git folder. In version 1:

refs/curupira-sdk/1/TIME-TASK-KIND-ID   a commit; SDK 0.4.0 wrote TIME-TASK, with the whole id
curupira-sdk-aside/1/TIME-TASK-...      a folder of the files that git did not take
curupira-sdk-refs.swept                 when old ones were last looked for: see `sweeping`
"""

from __future__ import annotations

import os
import shutil
import stat
import sys

from ..._base.clock import DAY, now
from ..runs import names_in
from ..sweeping import due_before

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..git import Git

KEPT = 30 * DAY
_REFS, _SWEPT = "refs/curupira-sdk/1/", "curupira-sdk-refs"
_ASIDE = os.path.join("curupira-sdk-aside", "1")


def prepare(common: str) -> None:
    """While there is room on the disk, so that `move` needs none."""
    os.makedirs(os.path.join(common, _ASIDE), exist_ok=True)


class Shelf:
    """One attempt's part."""

    def __init__(self, common: str, task_id: str) -> None:
        self._common, self._name = common, f"{now():.0f}-{task_id[:12]}"
        self._refs: dict[str, str] = {}
        self.folder = os.path.join(common, _ASIDE, f"{self._name}-{os.urandom(3).hex()}")

    def ref(self, kind: str, commit: str) -> str:
        """Its name, which it has after `save`."""
        self._refs[name := f"{_REFS}{self._name}-{kind}-{commit[:8]}"] = commit
        return name

    def save(self, git: Git) -> None:
        feed = "".join(f"update {name} {commit}\n" for name, commit in self._refs.items())
        git("update-ref", "--stdin", feed=feed)

    def link(self, source: str, name: str) -> None:
        """A hard link takes no room, and leaves the worktree whole for `on_finished`."""
        target = os.path.join(self.folder, name)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        mode = os.lstat(source).st_mode
        if stat.S_ISDIR(mode):
            if not os.access(source, os.R_OK | os.X_OK):
                os.chmod(source, stat.S_IRWXU)
            for inner in os.listdir(source):
                self.link(os.path.join(source, inner), os.path.join(name, inner))
        elif os.path.lexists(target):
            return
        elif stat.S_ISLNK(mode):
            os.symlink(os.readlink(source), target)
        elif stat.S_ISREG(mode):
            try:
                os.link(source, target)
            except OSError:
                shutil.copy2(source, target)
            if sys.platform == "win32":  # or it could not be deleted
                os.chmod(target, stat.S_IWRITE)

    def move(self, source: str) -> str:
        """The last resort. Gives the folder's new path."""
        prepare(self._common)
        os.rename(source, target := f"{self.folder}-moved")
        return target


def last_whole(git: Git, task_id: str) -> str | None:
    """The commit of the task's last attempt, unless it had a flaw."""
    names = (task_id, f"{task_id[:12]}-work-*", f"{task_id[:12]}-flawed-*")
    patterns = (f"{_REFS}*-{name}" for name in names)
    last = git("for-each-ref", "--sort=-refname", "--count=1", *patterns)
    return last.split()[0] if last and "-flawed-" not in last else None


def sweep(git: Git, common: str) -> None:
    before = due_before(os.path.join(common, _SWEPT), now(), KEPT)

    def is_due(name: str) -> bool:
        made = name.partition("-")[0]
        return made.isdecimal() and int(made) < before

    refs = git("for-each-ref", "--format=%(refname)", _REFS).split()
    if due := "".join(f"delete {ref}\n" for ref in refs if is_due(ref.removeprefix(_REFS))):
        git("update-ref", "--stdin", feed=due)
    for name in filter(is_due, names_in(aside := os.path.join(common, _ASIDE))):
        shutil.rmtree(os.path.join(aside, name))
