"""What the launcher must know of the host's settings. Judging them is left to the host."""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..._toml.read import Document, TomlError

_TAKE_A_VALUE = ("--config", "--log-level")


class Settings:
    """From the file that the host will read, given these arguments."""

    def __init__(self, args: list[str]) -> None:
        named = [value for flag, value in pairwise(args) if flag == "--config"]
        named += [word.partition("=")[2] for word in args if word.startswith("--config=")]
        given = named[-1] if named else "~/.curupira/settings.toml"
        self.path = os.path.abspath(os.path.expanduser(given))
        words = [word for flag, word in pairwise(["", *args]) if flag not in _TAKE_A_VALUE]
        command = next((word for word in words if not word.startswith("-")), None)
        if not {"-h", "--help", "--version"}.isdisjoint(words):
            command = None
        self.runs_tasks = command in ("run", "tui")
        goes_on = "--watch" in words and "--dry-run" not in words
        self.watches = command == "tui" or (command == "run" and goes_on)
        try:
            self._data = Document.read(Path(self.path)).data
        except (OSError, TomlError):
            self._data = {}

    def variables(self) -> dict[str, str]:
        """`[environment.vars]`, which extensions get and the host itself does not."""
        variables = _table(_table(self._data, "environment"), "vars")
        return {name: text for name, text in variables.items() if isinstance(text, str)}

    def worktree_roots(self) -> list[str]:
        """Each repository's worktrees are made beside its checkout."""
        workspace = _table(self._data, "settings").get("workspace_dir", "~/.curupira/workspaces")
        repositories = _table(self._data, "repositories")
        checkouts = [
            self._resolve(_table(repositories, alias).get("path", f"{workspace}/{alias}"))
            for alias in repositories
        ]
        return sorted({os.path.realpath(f"{checkout}.worktrees") for checkout in checkouts})

    def profiles_in_use(self) -> dict[str, dict[str, Any]]:
        agents, automations = _table(self._data, "agents"), _table(self._data, "automations")
        default = _table(agents, "defaults").get("profile")
        names = [str(_table(automations, name).get("profile", default)) for name in automations]
        return {name: _table(_table(agents, "profiles"), name) for name in names}

    def _resolve(self, path: object) -> Path:
        return Path(self.path).parent / os.path.expanduser(str(path))


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    table = parent.get(key)
    return table if isinstance(table, dict) else {}
