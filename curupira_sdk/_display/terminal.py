"""The tools' terminal output."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .text import printable


def console(*, stderr: bool = False) -> Console:
    """Prints text as it is: `[plugins.x]` is no markup, and `:key:` no emoji."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def quoted(text: str) -> Text:
    """The bar also keeps a line that begins with "::" from being a command in a CI log."""
    return Text("| " + text.replace("\n", "\n| "))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        grid.add_column(Text(printable(heading)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(str(cell), 300)) for cell in row))
    return grid
