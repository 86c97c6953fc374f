"""What the launcher must know of the host's settings. Judging them is left to the host."""

from __future__ import annotations

import os
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..toml.read import Document, TomlError


class Settings:
    """From the file that the host will read, given these arguments."""

    def __init__(self, args: list[str]) -> None:
        named = [value for flag, value in pairwise(args) if flag == "--config"]
        named += [word.partition("=")[2] for word in args if word.startswith("--config=")]
        self._path = os.path.expanduser(named[-1] if named else "~/.curupira/settings.toml")
        try:
            self._data = Document.read(Path(self._path)).data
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

    def _resolve(self, path: object) -> Path:
        return Path(self._path).parent / os.path.expanduser(str(path))


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    table = parent.get(key)
    return table if isinstance(table, dict) else {}
