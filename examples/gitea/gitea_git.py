"""Moving an agent's work between its worktree and Gitea."""

import os
import subprocess
from pathlib import Path

from curupira_sdk import Secret


class Checkout:
    def __init__(self, worktree: Path, site: str, repo: str, token: Secret) -> None:
        self._worktree, self._url = worktree, f"{site.rstrip('/')}/{repo}.git"
        # In the environment, the token shows in no list of processes, URL or file.
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        self._env = os.environ | {
            "GIT_CONFIG_COUNT": str(count + 1),
            f"GIT_CONFIG_KEY_{count}": f"http.{self._url}.extraHeader",
            f"GIT_CONFIG_VALUE_{count}": f"Authorization: token {token.get_secret_value()}",
            "GIT_TERMINAL_PROMPT": "0",
        }

    def continue_from(self, branch: str) -> None:
        """The host starts each worktree from the default branch, without the earlier work."""
        if (tip := self.fetch(branch)) and not self.contains("HEAD", tip):
            self._git("reset", "--hard", tip)

    def keep(self, ref: str, message: str) -> None:
        """Commit what the agent left, under a ref that outlives the worktree and its branch."""
        if not self._worktree.exists():
            return  # an earlier call has kept it
        if self._git("status", "--porcelain"):
            self._git("add", "--all")
            name = ["-c", "user.name=Agent", "-c", "user.email=agent@example.invalid"]
            self._git(*name, "commit", "--no-verify", "--no-gpg-sign", f"--message={message}")
        self._git("update-ref", ref, "HEAD")

    def fetch(self, branch: str) -> str | None:
        """The branch's last commit, if Gitea has such a branch."""
        listed = self._git("ls-remote", self._url, f"refs/heads/{branch}")
        if listed:
            self._git("fetch", "--no-tags", self._url, f"refs/heads/{branch}")
        return listed.split()[0] if listed else None

    def contains(self, whole: str, part: str) -> bool:
        return not self._git("rev-list", "--max-count=1", f"{whole}..{part}")

    def push(self, ref: str, branch: str) -> None:
        self._git("push", self._url, f"{ref}:refs/heads/{branch}")

    def _git(self, *words: str) -> str:
        # A hook that failed is tried again when the worktree, CHECKOUT.worktrees/*/*, is gone.
        folder = (
            self._worktree if self._worktree.exists() else self._worktree.parents[1].with_suffix("")
        )
        done = subprocess.run(
            ["git", *words], cwd=folder, env=self._env, capture_output=True, errors="replace"
        )
        if done.returncode:
            raise RuntimeError(f"git {' '.join(words)} failed: {done.stderr.strip()}")
        return done.stdout.strip()
