"""A checkout with worktrees, laid out as the host does it."""

import subprocess
import sys

import pytest

from curupira_sdk._agents import work

IDENTITY = "-c user.name=t -c user.email=t@example.invalid"
COMMIT = f"git add -A && git {IDENTITY} commit -qm step"
GIT = f"git {IDENTITY} -c protocol.file.allow=always"
needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="these agents are shell scripts")


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def attempt(worktree, hook=":", agent=":"):
    earlier = work.resumed(worktree)
    sh(worktree, hook)
    work.begin(worktree, earlier)
    sh(worktree, agent)
    return work.keep(worktree, "task")


class Clone:
    def __init__(self, folder, monkeypatch):
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "gitconfig"))
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        self.path = folder / "my api.v2"
        self.path.mkdir()
        self.sh(f"git init -q; echo old > old.txt; echo .env > .gitignore; {COMMIT}")

    def sh(self, script):
        return sh(self.path, script)

    def worktree(self, name="task"):
        path = f"{self.path}.worktrees/a/{name}"
        self.sh(f"git worktree add -q -b curupira/a/{name} '{path}'")
        return path

    def add_submodule(self):
        self.sh(f"git init -q ../lib; cd ../lib; echo code > code.txt; {COMMIT}")
        self.sh(f"{GIT} submodule -q add '{self.path.parent}/lib' lib; {COMMIT}")

    def clean_up(self, worktree):
        """As the host does, and then as time and other tasks may."""
        self.sh(
            f"git worktree remove --force '{worktree}'; git stash clear; "
            "git branch --format='%(if)%(HEAD)%(then)%(else)%(refname:short)%(end)' "
            "| xargs -r git branch -qD; git reflog expire --expire=now --all; git gc -q --prune=now"
        )

    def aside(self):
        """The text of each file that was set aside, by its path."""
        return {
            path.relative_to(folder).as_posix(): path.read_text(errors="replace")
            for folder in self.path.glob(".git/curupira-sdk-aside/1/*")
            for path in folder.rglob("*")
            if path.is_file() and path.stat().st_size < 1_000_000
        }

    def changes(self, commit):
        """Against the checkout's own commit, such as `A new.txt`."""
        listed = self.sh(f"git diff --no-renames --name-status HEAD {commit}")
        return listed.replace("\t", " ").splitlines()
