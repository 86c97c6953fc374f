"""The host's arguments and settings, read as the host reads them. Judging them is left to it."""

from __future__ import annotations

import os
import stat
from functools import lru_cache
from itertools import pairwise

from ..readers import EXIT_WITH_0_WHEN_REFUSED
from .entries import Entry, fingerprint, outline

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TAKE_A_VALUE = ("--config", "--log-level")


class Unreadable(Exception):
    """Its message names the file and the cause."""


class Arguments:
    """Those of a host that was started in `folder`. `command` is empty if it will only print."""

    def __init__(self, args: list[str], folder: str = "", home: str = "") -> None:
        named = [value for flag, value in pairwise(args) if flag == "--config"]
        named += [word.partition("=")[2] for word in args if word.startswith("--config=")]
        self.home = home or os.path.expanduser("~")
        given = named[-1] if named else "~/.curupira/settings.toml"
        self.settings_file = _resolve(given, folder, self.home)
        words = [word for flag, word in pairwise(["", *args]) if flag not in _TAKE_A_VALUE]
        self.command = next((word for word in words if not word.startswith("-")), "")
        if not {"-h", "--help", "--version"}.isdisjoint(words):
            self.command = ""
        self.dry_run = "--dry-run" in words
        self.runs_tasks = self.command in ("run", "tui") and not self.dry_run
        self.watches = self.runs_tasks and (self.command == "tui" or "--watch" in words)


class Settings:
    """One file's. Whatever has the wrong type counts as missing, since the host will refuse it."""

    def __init__(self, path: str, data: dict[str, Any], home: str = "") -> None:
        self.path, self.data, self._home = path, data, home or os.path.expanduser("~")
        general = self._table("settings")
        self.database = self._resolve(general.get("state_db_path", "~/.curupira/state.sqlite3"))
        self._workspace = self._resolve(general.get("workspace_dir", "~/.curupira/workspaces"))
        workers = general.get("max_active_tasks")
        self.workers = max(workers, 1) if type(workers) is int else 1

    @classmethod
    def read(cls, path: str, home: str = "") -> Settings:
        """Raises Unreadable."""
        try:
            found = os.stat(path)
            if not stat.S_ISREG(found.st_mode):  # here /dev/stdin would be the wire
                raise ValueError("it is not a regular file")
            return cls(path, _parse(path, (found.st_mtime_ns, found.st_size)), home)
        except (OSError, ValueError, RecursionError, ImportError) as error:
            why = getattr(error, "strerror", None) or error
            raise Unreadable(f"the host's settings, {path}, cannot be read ({why})") from None

    def tables(self) -> dict[str, dict[str, Any]]:
        """Each automation's, by name, with the trigger that the host assumes where it has none."""
        tables = {}
        for name in sorted(self._table("automations")):
            table = self._table("automations", name)
            assumed = "cron" if "schedule" in table else "plugins-py/github-issues"
            tables[name] = {"trigger_type": assumed} | table
        return tables

    def entries(self) -> list[Entry]:
        return [self._entry(name, table) for name, table in self.tables().items()]

    def _entry(self, name: str, table: dict[str, Any]) -> Entry:
        alias = str(table.get("repository"))
        is_silent = self.profile(table)[1].get("provider") in EXIT_WITH_0_WHEN_REFUSED
        return Entry(
            name,
            str(table["trigger_type"]),
            alias,
            outline(table),
            fingerprint(table),
            self.checkout(alias),
            shared=table.get("checkout") == "main",
            hides_refusals=is_silent and table.get("task_must_change") is not False,
        )

    def profile(self, table: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """The name and the table of an automation's."""
        name = str(table.get("profile", self._table("agents", "defaults").get("profile")))
        return name, self._table("agents", "profiles", name)

    def repository(self, alias: str) -> dict[str, Any]:
        return self._table("repositories", alias)

    def checkout(self, alias: str) -> str:
        path = self.repository(alias).get("path")
        return os.path.join(self._workspace, alias) if path is None else self._resolve(path)

    def worktree_roots(self) -> list[str]:
        """Each repository's worktrees are made beside its checkout."""
        checkouts = map(self.checkout, self._table("repositories"))
        return sorted({os.path.realpath(f"{checkout}.worktrees") for checkout in checkouts})

    def variables(self) -> dict[str, str]:
        """`[environment.vars]`, which extensions get and the host itself does not."""
        variables = self._table("environment", "vars")
        return {name: text for name, text in variables.items() if isinstance(text, str)}

    def _table(self, *keys: str) -> dict[str, Any]:
        table = self.data
        for key in keys:
            table = part if isinstance(part := table.get(key), dict) else {}
        return table

    def _resolve(self, path: object) -> str:
        return _resolve(str(path), os.path.dirname(self.path), self._home)


def _resolve(path: str, folder: str, home: str) -> str:
    if path == "~" or path.startswith("~/"):
        path = os.path.join(home, path[2:])
    return os.path.abspath(os.path.join(folder, path))


@lru_cache(maxsize=1)
def _parse(path: str, version: object) -> dict[str, Any]:
    """With no limit on its size, since the host has none. One process may ask many times."""
    import tomllib

    with open(path, encoding="utf-8-sig", newline="") as file:
        text = file.read()
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:  # the host reads TOML 1.1, as tomllib does from Python 3.15
        import tomli

        return tomli.loads(text)
