"""From what a user names on the command line to the plugins to start. There is no other way."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._base.rules import MANIFEST_FILE, did_you_mean
from .._base.system.commands import find_program, quote_command
from .._display.text import UsageError
from .._toml.read import Document
from .plugins import Plugin
from .settings import read_plugins

_OR_COMMAND = "or give the command itself, as in `-- python my_extension.py`"
_NODE_SUFFIXES = (".js", ".mjs", ".cjs")
_TYPESCRIPT_SUFFIXES = (".ts", ".mts", ".cts")
_CALL_ENTRY_POINT = (
    "import sys, pkgutil; sys.path[:1] = sys.argv[2:]; entry = sys.argv[1]; del sys.argv[1:]; "
    "sys.exit(pkgutil.resolve_name(entry)())"
)


def find_plugins(
    target: str | None,
    command: Sequence[str] = (),
    settings: str | None = None,
    alias: str | None = None,
) -> list[Plugin]:
    """With settings and a target, the target's code runs in the place of one `[plugins.x]`."""
    if target and command:
        raise UsageError(f"give {target} or a command after `--`, not both.")
    if target and target.endswith(".toml") and not settings and not _is_project_file(Path(target)):
        target, settings = None, target
    local = Plugin(quote_command(command), list(command)) if command else None
    if target:
        local = _from_path(target)
    if not settings:
        if local is None:
            raise UsageError(f"name the extension's file or folder, {_OR_COMMAND}.")
        if alias:
            raise UsageError("--plugin chooses a [plugins.x] table, so it needs --settings.")
        return [local]
    plugins = read_plugins(Path(settings))
    aliases = [plugin.alias for plugin in plugins]
    if alias and alias not in aliases:
        raise UsageError(f"{settings} has no [plugins.{alias}].{did_you_mean(alias, aliases)}")
    plugins = [plugin for plugin in plugins if alias in (None, plugin.alias)]
    if local is None:
        return plugins
    return [replace(only(plugins), label=local.label, argv=local.argv, source=local.source)]


def only(plugins: list[Plugin]) -> Plugin:
    if len(plugins) > 1:
        aliases = ", ".join(plugin.alias for plugin in plugins)
        raise UsageError(f"the settings have several plugins. Choose one with --plugin: {aliases}.")
    return plugins[0]


def _is_project_file(path: Path) -> bool:
    return path.name in (MANIFEST_FILE, "pyproject.toml", "package.json")


def _from_path(target: str) -> Plugin:
    path = Path(target).absolute()
    if not path.exists():
        if os.sep not in target and (program := find_program(target)):
            return Plugin(target, [program])
        raise UsageError(f"{target} does not exist. Name a file or a folder, {_OR_COMMAND}.")
    path = path.parent if _is_project_file(path) else path
    return Plugin(target, _folder(path) if path.is_dir() else _file(path), source=path)


def _file(path: Path) -> list[str]:
    if path.suffix == ".py":
        return [sys.executable, str(path)]
    if path.suffix in _NODE_SUFFIXES:
        return [_node(), str(path)]
    if path.suffix in _TYPESCRIPT_SUFFIXES and not os.access(path, os.X_OK):
        asked = [_node(), "-e", "process.exit(process.features.typescript ? 0 : 1)"]
        if subprocess.run(asked, stdin=subprocess.DEVNULL, check=False).returncode:
            raise UsageError("this Node cannot run TypeScript. Run `tsc`, and name what it writes.")
        return [_node(), str(path)]
    if not os.access(path, os.X_OK):
        raise UsageError(f"{path} is not executable. Run `chmod +x` on it, {_OR_COMMAND}.")
    return [str(path)]


def _folder(folder: Path) -> list[str]:
    """Always the code in the folder, whatever an index or an old install may hold."""
    try:
        if (file := folder / "pyproject.toml").is_file():
            project = Document.read(file).data.get("project", {})
            return _python_project(folder, *_pick(file, project.get("scripts"), project))
        if (file := folder / "package.json").is_file():
            package = json.loads(file.read_bytes())
            commands = package.get("bin") or package.get("main")
            commands = {"": commands} if isinstance(commands, str) else commands
            main = folder / _pick(file, commands, package)[1]
            if main.suffix and not main.exists():
                raise UsageError(f"{file} names {main}, which does not exist. Build it first.")
            return [_node(), str(main)]
    except (OSError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise UsageError(f"cannot read {file}: {error}") from None
    raise UsageError(
        f"{folder} has no pyproject.toml or package.json. Name the extension's file, {_OR_COMMAND}."
    )


def _pick(file: Path, commands: dict[str, str] | None, project: Any) -> tuple[str, str]:
    """The only command, else the one that has the project's name."""
    name = str(project.get("name", "")).rpartition("/")[2]
    if commands and (len(commands) == 1 or name in commands):
        return (name, commands[name]) if name in commands else next(iter(commands.items()))
    table = "[project.scripts]" if file.suffix == ".toml" else '"bin"'
    raise UsageError(f"{file} has no command named {name!r}. Add one to {table}, {_OR_COMMAND}.")


def _python_project(folder: Path, script: str, entry_point: str) -> list[str]:
    for python in (folder / ".venv/bin/python", folder / ".venv/Scripts/python.exe"):
        if python.exists():
            roots = [str(root) for root in (folder / "src", folder) if root.is_dir()]
            return [str(python), "-c", _CALL_ENTRY_POINT, entry_point, *roots]
    uv = find_program("uv") or find_program("uv", os.path.dirname(sys.executable))
    if uv is None:
        raise UsageError(
            f"{folder} has no .venv, and uv is not on PATH. Install uv, or run "
            "`python -m venv .venv && .venv/bin/pip install -e .` there."
        )
    run = [uv, "run", "--quiet", "--no-active", "--project", str(folder)]
    # Install now, so that a slow download is not taken for an extension that hangs.
    ready = subprocess.run(
        [*run, "python", "-c", ""], stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if ready.returncode:
        raise UsageError(f"uv could not set up {folder}:\n{ready.stderr.decode(errors='replace')}")
    return [*run, "--no-sync", script]


def _node() -> str:
    if node := find_program("node"):
        return node
    raise UsageError("node is not on PATH. Install Node.js to run this extension.")
