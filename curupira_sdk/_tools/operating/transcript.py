"""An agent's log as text for people: its messages, tools and errors, and whatever is no event."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from itertools import groupby

from ..._agents.readers.agents import FORMATS, Format
from ..._agents.readers.facts import Called, Denied, Erred, Fact, Said, Used, text
from ..._agents.readers.lines import event_in
from ..._display.text import printable
from .output import dollars

_ARGUMENTS, _OTHER_LINE = 200, 2000  # characters shown


def readable(log_path: str | os.PathLike[str]) -> Iterator[str]:
    """Lines with no control characters but tabs. Raises `OSError` if the log cannot be read."""
    agent = os.path.basename(log_path).removesuffix(".log").rpartition(".")[2]
    for in_pieces, facts in groupby(_once(_facts(log_path, FORMATS.get(agent))), _is_piece):
        texts = map(_shown, facts)
        for shown in ["".join(texts)] if in_pieces else texts:
            if shown.strip():
                yield from printable(shown.replace("\r\n", "\n").strip("\n")).split("\n")


def _facts(path: str | os.PathLike[str], format: Format | None) -> Iterator[Fact | str]:
    with open(path, "rb") as log:
        for line in log:
            if format and text(event := event_in(line), "type"):
                yield from format.stdout(event)
            else:
                yield printable(line.decode(errors="replace").rstrip("\r\n"), _OTHER_LINE)


def _once(facts: Iterable[Fact | str]) -> Iterator[Fact | str]:
    """An agent may end by repeating its last message or error."""
    last = None
    for fact in facts:
        if isinstance(fact, Said | Erred) and not _is_piece(fact):
            if fact.text == last:
                continue
            last = fact.text
        yield fact


def _is_piece(fact: Fact | str) -> bool:
    return isinstance(fact, Said) and fact.piece


def _shown(fact: Fact | str) -> str:
    match fact:
        case str():
            return fact
        case Said():
            return fact.text
        case Called():
            return f"[tool] {fact.tool} {printable(_one_line(fact.arguments), _ARGUMENTS)}".rstrip()
        case Denied():
            return f"[denied] {fact.tool or fact.call}"
        case Erred():
            return f"[error] {fact.text}"
        case Used(own=Used(partial=False) as own):
            return _shown(own)
        case Used() if fact.tokens:
            cost = f", {dollars(fact.cost)}" if fact.cost else ""
            return f"[used] {fact.tokens:,.0f} tokens{cost}"
    return ""


def _one_line(arguments: object) -> str:
    try:
        return json.dumps(arguments, ensure_ascii=False) if arguments else ""
    except RecursionError:
        return "..."
