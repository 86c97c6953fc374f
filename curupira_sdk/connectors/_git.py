"""Moving commits between the host's clone and the forge.

An agent can write to the clone, and so name hooks, helpers, filters and proxies in it. So git
runs in an empty repository of our own, which shares the clone's objects and nothing else.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from ._forge import Forge

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "submodule.recurse": "false",
    "push.recurseSubmodules": "no",
    "push.followTags": "false",
    # Our repository has few of the clone's refs, so tidying it would delete the clone's objects.
    "gc.auto": "0",
    "maintenance.auto": "false",
    "fetch.writeCommitGraph": "false",
}
# What the clone may say about its files. None of these names a program.
_ABOUT_FILES = (
    r"^core\.(autocrlf|eol|filemode|ignorecase|longpaths|symlinks|sparsecheckout(cone)?)$"
)
_LFS = {"clean": "git-lfs clean -- %f", "smudge": "git-lfs smudge -- %f"}
_LFS |= {"process": "git-lfs filter-process", "required": "true"}
_ELSEWHERE = (
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
)
_HELPER = '!f() { echo username=x-access-token; echo "password=$CURUPIRA_FORGE_TOKEN"; }; f'


class GitError(RuntimeError):
    pass


def ask(folder: Path, *words: str) -> str:
    """For commands that only read or write the clone's refs and settings. They reach no remote,
    as a clone that claims to be partial would have them do."""
    return _run(folder, words, _environment({"GIT_ALLOW_PROTOCOL": "none"}))


class Clone:
    """`folder` is the clone, or one of its worktrees."""

    def __init__(self, folder: Path, forge: Forge) -> None:
        self._folder, self._url = folder, forge.git_url
        places = ["--path-format=absolute", "--git-dir", "--git-common-dir", "--show-object-format"]
        private, common, self._format = ask(folder, "rev-parse", *places).split("\n")
        self._private, self._common = Path(private), Path(common)
        # A helper, and not a header, since Git LFS would send that beside the one that it is given.
        # The empty one keeps the user's own helpers from storing the token.
        site = urlsplit(self._url)
        helper = f"credential.{site.scheme}://{site.netloc}.helper"
        self._login = [(helper, ""), (helper, _HELPER)] if site.netloc else []
        self._token = {"CURUPIRA_FORGE_TOKEN": forge.token.get_secret_value()}

    def __enter__(self) -> Self:
        self._scratch = tempfile.TemporaryDirectory(prefix="curupira-sdk-git-")
        self._own = own = Path(self._scratch.name)
        ask(own, "init", "--bare", "--template=", f"--object-format={self._format}")
        # With these, a fetch leaves out what the clone has.
        tips = ask(
            self._folder, "for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes"
        )
        (own / "packed-refs").write_bytes(os.fsencode(tips and f"{tips}\n"))
        (own / "info").mkdir()
        for folder, name in (
            (self._common, "shallow"),
            (self._common, "info/exclude"),
            (self._private, "info/sparse-checkout"),
        ):
            with suppress(FileNotFoundError):
                shutil.copy(folder / name, own / name)
        settings = [*self._login, ("lfs.storage", str(self._common / "lfs"))]
        settings += [("remote.forge.url", self._url), ("remote.lfsdefault", "forge")]
        settings += [(f"lfs.{self._url}/info/lfs.locksverify", "false")]
        settings += self._read_settings(_ABOUT_FILES)
        if self._read_settings(r"^filter\.lfs\.") and shutil.which("git-lfs"):
            settings += [(f"filter.lfs.{name}", value) for name, value in _LFS.items()]
        places = {"GIT_DIR": str(own), "GIT_OBJECT_DIRECTORY": str(self._common / "objects")}
        self._env = _environment(self._token | places, *settings)
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    @cached_property
    def branches(self) -> dict[str, str]:
        """The forge's, each with its last commit."""
        lines = self._git("ls-remote", "--heads", "forge").split("\n")
        pairs = (line.partition("\trefs/heads/") for line in lines if line)
        return {name: commit for commit, _, name in pairs}

    def fetch(self, branch: str) -> str:
        self._git("fetch", "--no-tags", "forge", f"+refs/heads/{branch}:refs/remotes/forge/tip")
        return self._git("rev-parse", "refs/remotes/forge/tip")

    def contains(self, whole: str, part: str) -> bool:
        return not self._git("rev-list", "--max-count=1", f"{whole}..{part}")

    def commits(self, last: str, without: list[str]) -> list[str]:
        """Parents before their children."""
        return self._git("rev-list", "--reverse", "--topo-order", last, "--not", *without).split()

    def read_commit(self, commit: str) -> str:
        return self._git("cat-file", "commit", commit)

    def write_commit(self, text: str) -> str:
        return self._git("hash-object", "-w", "-t", "commit", "--stdin", feed=text)

    def push(self, commit: str, branch: str, known: list[str]) -> None:
        """`known` are commits that the forge has."""
        self._git("update-ref", "HEAD", commit)  # where Git LFS looks for `.lfsconfig`
        if (self._common / "lfs/objects").is_dir():  # its own hook, which would do this, never runs
            for number, tip in enumerate(known):
                self._git("update-ref", f"refs/remotes/forge/{number}", tip)
            lines = "".join(f"HEAD {commit} refs/heads/{branch} {tip}\n" for tip in known[:1])
            self._git("lfs", "pre-push", "forge", self._url, feed=lines)
        self._git("push", "forge", f"{commit}:refs/heads/{branch}")

    def start_from(self, commit: str) -> bool:
        """Move the worktree there, unless it is a resumed task's and holds an agent's work."""
        head = ask(self._folder, "rev-parse", "HEAD")
        self._git("update-ref", "HEAD", head)
        files = {"GIT_WORK_TREE": str(self._folder), "GIT_INDEX_FILE": str(self._private / "index")}

        def in_worktree(*words: str) -> str:
            return _run(self._folder, words, self._env | files)

        own = self._git("rev-list", "--max-count=1", head, "--not", "--remotes", commit)
        if own or in_worktree("status", "--porcelain", "--ignore-submodules=dirty"):
            return False
        if head != commit:
            in_worktree("read-tree", "--reset", "-u", commit)
            ask(self._folder, "update-ref", "HEAD", commit)
        return True

    def fill_submodules(self) -> None:
        """Each is a new clone, with settings of its own. Those that an agent has had stay as
        they are."""
        if (self._folder / ".gitmodules").exists() and not (self._private / "modules").exists():
            ask(self._folder, "submodule", "sync")  # the addresses are those that are committed
            update = ("submodule", "update", "--init", "--recursive", "--checkout")
            _run(self._folder, update, _environment(self._token, *self._login))

    def _read_settings(self, pattern: str) -> list[tuple[str, str]]:
        try:
            lines = ask(self._folder, "config", "--get-regexp", pattern).split("\n")
        except GitError:  # there is none
            return []
        return [(name, value or "true") for name, _, value in (one.partition(" ") for one in lines)]

    def _git(self, *words: str, feed: str = "") -> str:
        return _run(self._own, words, self._env, feed)


def _environment(variables: dict[str, str], *settings: tuple[str, str]) -> dict[str, str]:
    """There, the token shows in no list of processes, address or file."""
    env = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE}
    count = int(env.get("GIT_CONFIG_COUNT") or 0)
    for name, value in (*_SETTINGS.items(), *settings):
        env |= {f"GIT_CONFIG_KEY_{count}": name, f"GIT_CONFIG_VALUE_{count}": value}
        count += 1
    return env | variables | {"GIT_CONFIG_COUNT": str(count), "GIT_TERMINAL_PROMPT": "0"}


def _run(folder: Path, words: tuple[str, ...], env: dict[str, str], feed: str = "") -> str:
    data = feed.encode(errors="surrogateescape")
    done = subprocess.run(["git", *words], cwd=folder, input=data, capture_output=True, env=env)
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise GitError(f"git {words[0]} failed: {said}")
    return done.stdout.decode(errors="surrogateescape").removesuffix("\n")
