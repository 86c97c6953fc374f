"""Running git in a repository that an agent could write to.

It gets no secret, reaches no remote, and starts no hook, monitor or filter. A caller that wants a
filter passes its settings.
"""

from __future__ import annotations

import os
import subprocess
import threading
from contextlib import contextmanager, suppress

from .._base.system import Group
from . import secrets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping, Sequence
    from subprocess import Popen

PATIENCE = 120.0  # seconds for one command, since the host would wait for ever
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.longpaths": "true",
    "core.quotePath": "false",
    "core.safecrlf": "false",
    "core.splitIndex": "false",
    "i18n.logOutputEncoding": "UTF-8",
    "log.showSignature": "false",
    # Each of these would let git overlook an edit.
    "core.checkStat": "default",
    "core.fsmonitor": "",
    "core.ignoreStat": "false",
    "core.sparseCheckout": "false",
    "core.trustctime": "true",
    "core.untrackedCache": "false",
    "index.sparse": "false",
}
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_REPLACE_OBJECTS": "1"}
_ELSEWHERE = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG")


class GitError(OSError):
    """Its message is one line."""


class TooSlow(GitError):
    pass


class Git:
    """`folder` is git's own, and `files` the folder that is checked out, if that is needed. Both
    are given, since git would otherwise search, and might take a repository further up.

    `configured` has each of the repository's settings, as its scope, key and value."""

    def __init__(self, folder: str, files: str | None = None) -> None:
        self.folder, self.files = folder, files or folder
        self.env = _environment()
        self._settings = dict(_SETTINGS)
        parts = self.names("config", "-z", "--list", "--show-scope")
        self.configured = [
            (scope, *setting.partition("\n")[::2])
            for scope, setting in zip(parts[::2], parts[1::2], strict=True)
        ]
        for _, key, _ in self.configured:
            if key.startswith("filter."):
                self._settings[key] = ""  # which is also false
            elif key.startswith("hook.") and key.endswith(".command"):  # since git 2.54
                self._settings[key.removesuffix("command") + "enabled"] = "false"

    def __call__(
        self,
        *words: str,
        feed: str = "",
        may_miss: bool = False,
        settings: Mapping[str, str] | None = None,
        patience: float = PATIENCE,
    ) -> str:
        """With `may_miss`, an exit status of 1 only means that nothing was found."""
        with self._started(words, settings or {}, subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(os.fsencode(feed), patience)
            except subprocess.TimeoutExpired:
                raise TooSlow(f"git {words[0]} took more than {patience:.0f} seconds") from None
        if process.returncode and not (may_miss and process.returncode == 1):
            said = " ".join(errors.decode(errors="replace").split())[-300:]
            raise GitError(f"git {words[0]} exited with {process.returncode}: {said}")
        return os.fsdecode(output).removesuffix("\n")

    def names(self, *words: str, feed: str = "", may_miss: bool = False) -> list[str]:
        """The output of a command that was given `-z`."""
        return self(*words, feed=feed, may_miss=may_miss).split("\0")[:-1]

    def find(self, name: str) -> str:
        """The id, or nothing, as for HEAD on a branch that has no commit yet."""
        return self("rev-parse", "--quiet", "--verify", name, may_miss=True)

    def stream(self, *words: str, feed: str = "") -> Iterator[bytes]:
        """The output in pieces, however long it is. A reader may take its time."""
        with self._started(words, {}, subprocess.DEVNULL) as process:
            source, sink = process.stdout, process.stdin
            assert source and sink

            def write() -> None:
                with suppress(OSError, ValueError), sink:
                    sink.write(os.fsencode(feed))

            threading.Thread(target=write, daemon=True).start()
            while True:
                (alarm := threading.Timer(PATIENCE, process.kill)).start()
                try:
                    piece = source.read(1 << 20)
                finally:
                    alarm.cancel()
                if not piece:
                    break
                yield piece
            if process.wait():
                raise GitError(f"git {words[0]} exited with {process.returncode}")

    @contextmanager
    def _started(
        self, words: Sequence[str], settings: Mapping[str, str], errors: int
    ) -> Iterator[Popen[bytes]]:
        argv, env = ["git", f"--git-dir={self.folder}", f"--work-tree={self.files}"], dict(self.env)
        for key, value in {**self._settings, **settings}.items():
            if "=" in key:  # which `-c` would cut there
                env[variable := f"_CURUPIRA_SDK_GIT_{len(argv)}"] = value
                argv.append(f"--config-env={key}={variable}")
            else:
                argv += ["-c", f"{key}={value}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
        group = Group([*argv, *words], guarded=False, cwd=self.files, env=env, **pipes)
        with suppress(BrokenPipeError), group.process:
            try:
                yield group.process
            finally:
                group.close()  # with a filter that hangs


def _environment() -> dict[str, str]:
    env = secrets.known().environment()
    env = {name: value for name, value in env.items() if name not in _ELSEWHERE}
    # A relative folder on PATH would be looked for among the agent's files.
    folders = (one.strip('"') for one in os.get_exec_path(env))
    env["PATH"] = os.pathsep.join(filter(os.path.isabs, folders))
    return env | _VARIABLES
