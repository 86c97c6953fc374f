"""A checkout with worktrees, laid out as the host does it."""

import subprocess

IDENTITY = "-c user.name=t -c user.email=t@example.invalid"
COMMIT = f"git add -A && git {IDENTITY} commit -qm step"


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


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

    def changes(self, commit):
        """Against the checkout's own commit, such as `A new.txt`."""
        listed = self.sh(f"git diff --no-renames --name-status HEAD {commit}")
        return listed.replace("\t", " ").splitlines()
