"""Real git repositories in a scratch folder, laid out and named as the host's are."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from .._base.identity import task_id, worktree_suffix
from .._host.host import Offer

# A commit and a push must work whatever the user's own git configuration says.
_CONFIGURATION = (
    "user.name=FakeHost",
    "user.email=fake-host@example.invalid",
    "commit.gpgSign=false",
    "push.gpgSign=false",
    "core.hooksPath=.git/hooks",
)


class Workspace:
    def __init__(self, folder: Path, alias: str) -> None:
        self._folder, self._alias = folder.resolve(), alias

    def remote(self, repository: str) -> Path:
        """A bare repository whose `main` has one empty commit."""
        remote, checkout = self._folder / "acme" / f"{repository}.git", self._checkout(repository)
        if not remote.exists():
            remote.mkdir(parents=True)
            _git(remote, "init", "--bare", "--initial-branch=main")
            options = [f"--config={line}" for line in _CONFIGURATION]
            _git(self._folder, "clone", "--origin=origin", *options, str(remote), str(checkout))
            _git(checkout, "symbolic-ref", "HEAD", "refs/heads/main")
            _git(checkout, "commit", "--allow-empty", "--message=Start")
            _git(checkout, "push", "--set-upstream", "origin", "main")
        return remote

    def root(self, repository: str) -> Path:
        return Path(f"{self._checkout(repository)}.worktrees")

    def place(self, offer: Offer) -> tuple[str, Path]:
        """The task's branch, and the folder in which its agent works."""
        automation = offer.automation
        if shares_checkout(offer):
            return "main", self._checkout(_repository(offer))
        suffix = worktree_suffix(task_id(offer.values))
        name = f"{automation.name}/{self._alias}-{automation.trigger}-{suffix}"
        return f"curupira/{name}", self.root(_repository(offer)) / name

    def add(self, offer: Offer) -> None:
        """Like the host, it takes up a worktree that was left behind."""
        self.remote(_repository(offer))
        (branch, worktree), checkout = self.place(offer), self._checkout(_repository(offer))
        if not worktree.exists():
            _git(checkout, "fetch", "origin")
            _git(checkout, "worktree", "add", "-b", branch, str(worktree), "origin/main")

    def remove(self, offer: Offer) -> None:
        (branch, worktree), checkout = self.place(offer), self._checkout(_repository(offer))
        if not shares_checkout(offer):
            _git(checkout, "worktree", "remove", "--force", str(worktree))
            _git(checkout, "branch", "-D", branch)

    def _checkout(self, repository: str) -> Path:
        return self._folder / "workspaces" / repository


def shares_checkout(offer: Offer) -> bool:
    return bool(offer.automation.sent.get("checkout") == "main")


def _repository(offer: Offer) -> str:
    return str(offer.automation.sent["repository"])


def _git(folder: Path, *words: str) -> None:
    # Tests that a git hook runs inherit GIT_DIR, which names the author's own repository.
    variables = {name: text for name, text in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(["git", *words], cwd=folder, env=variables, capture_output=True)
    except FileNotFoundError:
        raise RuntimeError("FakeHost(worktrees=True) needs git on PATH. Install it.") from None
    if done.returncode:
        raise RuntimeError(f"git {words[0]} failed: {done.stderr.decode(errors='replace').strip()}")
