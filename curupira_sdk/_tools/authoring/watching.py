"""Noticing that an extension's code has changed."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from ..._display.text import UsageError, defused, printable
from ..._host.plugins import Plugin

_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".toml", "package.json")
_NOT_SOURCE = ("node_modules", "__pycache__", "venv", "site-packages")


def repeat(
    once: Callable[[], object], plugins: list[Plugin], more: Iterable[str | None]
) -> NoReturn:
    """Call `once` now and after every change, until Ctrl-C."""
    named = [word for plugin in plugins for word in plugin.argv]
    roots = {Path(word) for word in [*named, *more] if word and os.path.exists(word)}
    sources = {plugin.source for plugin in plugins if plugin.source}
    roots |= sources | {path.parent for path in sources if path.suffix in _CODE}
    while True:
        before = _stamps(roots)
        try:
            once()
        except UsageError as error:  # a file may be half edited
            print(defused(printable(str(error))))
        print("\nWaiting for a change. Ctrl-C stops.\n", flush=True)
        while _stamps(roots) == before:
            time.sleep(0.3)


def _stamps(roots: Iterable[Path]) -> dict[Path, int]:
    stamps = {}
    for file in (file for root in roots for file in _files(root)):
        with suppress(OSError):
            stamps[file] = file.stat().st_mtime_ns
    return stamps


def _files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if name[0] != "." and name not in _NOT_SOURCE]
        yield from (Path(folder, name) for name in names if name.endswith(_CODE))
