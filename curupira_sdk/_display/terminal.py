"""The tools' terminal output."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import IO, Any, cast

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .text import defused, printable


class _Defusing:
    """A stream for a console. Only once it has wrapped its text is it known how lines begin."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, lines: str) -> int:
        return self._stream.write(defused(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def console(*, stderr: bool = False) -> Console:
    """Prints text as it is: `[plugins.x]` is no markup, and `:key:` no emoji."""
    stream = cast(IO[str], _Defusing(sys.stderr if stderr else sys.stdout))
    return Console(file=stream, markup=False, emoji=False, highlight=False)


def quoted(text: str) -> Text:
    """Another program's words, set apart from ours."""
    return Text("| " + text.replace("\n", "\n| "))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        grid.add_column(Text(printable(heading)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(str(cell), 300)) for cell in row))
    return grid
