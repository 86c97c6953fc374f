"""Moving commits between the host's clone and Gitea."""

import os
import subprocess
from functools import cached_property
from pathlib import Path

from gitea_client import Gitea

LEFT_OVER = "agent@example.invalid The agent's work"  # the SDK's commit of uncommitted files


class Clone:
    """`folder` is the clone, or one of its worktrees."""

    def __init__(self, folder: Path, gitea: Gitea) -> None:
        self._folder, self._url = folder, f"{gitea.site}/{gitea.repository['full_name']}.git"
        # In the environment, the token shows in no list of processes, URL or file.
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        self._env = os.environ | {
            "GIT_CONFIG_COUNT": str(count + 1),
            f"GIT_CONFIG_KEY_{count}": f"http.{self._url}.extraHeader",
            f"GIT_CONFIG_VALUE_{count}": f"Authorization: token {gitea.token.get_secret_value()}",
            "GIT_TERMINAL_PROMPT": "0",
        }

    @cached_property
    def branches(self) -> dict[str, str]:
        """Gitea's, each with its last commit."""
        lines = self._git("ls-remote", "--heads", self._url).split("\n")
        pairs = (line.partition("\trefs/heads/") for line in lines if line)
        return {name: commit for commit, _, name in pairs}

    def fetch(self, branch: str) -> str:
        self._git("fetch", "--no-tags", self._url, f"refs/heads/{branch}")
        return self.branches[branch]

    def head_of_pull(self, number: int) -> str:
        """Empty unless this clone has that commit."""
        listed = self._git("ls-remote", self._url, f"refs/pull/{number}/head")
        return listed and self.find(listed.split()[0])

    def find(self, name: str) -> str:
        """The commit, or nothing."""
        return self._git("rev-list", "--ignore-missing", "--max-count=1", name, "--")

    def contains(self, whole: str, part: str) -> bool:
        return not self._git("rev-list", "--max-count=1", f"{whole}..{part}")

    def start_from(self, commit: str) -> None:
        """A resumed task's worktree may hold an agent's work already, and then stays as it is."""
        own = self._git("rev-list", "--max-count=1", "HEAD", "--not", "--remotes", commit)
        if not own and not self._git("status", "--porcelain"):
            self._git("reset", "--hard", commit)

    def titled(self, commit: str, title: str) -> str:
        """The agent's own commits keep their messages. A second call gives the same commit."""
        if self._git("rev-list", "-1", "--format=%ae %s", commit).split("\n")[1] != LEFT_OVER:
            return commit
        headers = self._git("cat-file", "commit", commit).partition("\n\n")[0]
        return self._git(
            "hash-object", "-w", "-t", "commit", "--stdin", feed=f"{headers}\n\n{title}\n"
        )

    def push(self, commit: str, branch: str) -> None:
        self._git("push", self._url, f"{commit}:refs/heads/{branch}")

    def _git(self, *words: str, feed: str = "") -> str:
        command = ["git", "-C", str(self._folder), *words]
        done = subprocess.run(command, input=feed.encode(), capture_output=True, env=self._env)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip()
            raise RuntimeError(f"git {words[0]} failed: {said}")
        return done.stdout.decode(errors="replace").strip()
