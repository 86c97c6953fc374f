"""What must be settled in a template's text, before the engine parses it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from ..._display.text import UsageError
from .values import UNDEFINED_NAME

# The engine recurses once for each of these, and a full stack ends the whole process.
_MOST_TOKENS = 2000
_MOST_BRANCHES = 200

_OPENING = re.compile(
    r"\{#.*?(?:#\}|\Z)"
    r"|\{%[-+]?\s*raw\s*[-+]?%\}.*?(?:\{%[-+]?\s*endraw\s*[-+]?%\}|\Z)"
    r"|(?P<tag>\{[{%])[-+]?",
    re.DOTALL,
)
_TOKEN = re.compile(r""""(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?|\w+|\S""", re.DOTALL)
_Tag = list[re.Match[str]]


def as_the_host_reads(source: str) -> str:
    """A source with which our engine does what the host's does with this one.

    Raises ValueError for syntax that only ours has, and UsageError for more than it can hold.
    """
    additions: list[tuple[int, str]] = []
    branches = 0
    for opening, tag in _tags(source):
        keyword = tag[0][0] if tag and opening == "{%" else ""
        if keyword in ("break", "continue"):
            raise ValueError("the host has no break or continue")
        if keyword == "elif":
            branches += 1
        if branches > _MOST_BRANCHES:
            raise _too_much(f"{_MOST_BRANCHES} elif branches")
        # The host keeps a map's keys in order. Ours does so only for a chain of maps.
        for start, end in _maps(tag) if keyword not in ("macro", "call") else ():
            additions += [(start, "("), (end, "|chain({}))")]
        for bar, name in pairwise(tag):
            if (bar[0], name[0]) == ("|", "pprint"):  # to a filter of ours, undefined is None
                additions.append((bar.end(), f"default({UNDEFINED_NAME})|"))
    pieces, done = [], 0
    for place, text in sorted(additions):
        pieces += [source[done:place], text]
        done = place
    return "".join([*pieces, source[done:]])


def _tags(source: str) -> Iterator[tuple[str, _Tag]]:
    """How each `{{ }}` and `{% %}` opens, and the tokens inside it."""
    place = 0
    while opening := _OPENING.search(source, place):
        place = opening.end()
        if not opening["tag"]:
            continue
        closing = "}}" if opening["tag"] == "{{" else "%}"
        tag: _Tag = []
        depth = 0
        for token in _TOKEN.finditer(source, place):
            place = token.end()
            if depth == 0 and source.startswith(closing, token.start()):
                break
            if token[0] in ("(", "[", "{"):
                depth += 1
            elif token[0] in (")", "]", "}"):
                depth -= 1
            tag.append(token)
            if len(tag) > _MOST_TOKENS:
                raise _too_much(f"{_MOST_TOKENS:,} words and signs in one tag")
        yield opening["tag"], tag


def _maps(tag: _Tag) -> Iterator[tuple[int, int]]:
    """Where each `{...}` and `dict(...)` starts and ends."""
    starts: list[int | None] = []  # for each open bracket; None if it is no map's
    for index, token in enumerate(tag):
        before = [one[0] for one in tag[max(index - 2, 0) : index]]
        if token[0] == "{":
            starts.append(token.start())
        elif token[0] == "(":
            is_dict = before[-1:] == ["dict"] and before[0] not in (".", "|", "is")
            starts.append(tag[index - 1].start() if is_dict else None)
        elif token[0] in (")", "}") and starts and (start := starts.pop()) is not None:
            yield start, token.end()


def _too_much(limit: str) -> UsageError:
    return UsageError(f"the prompt has more than {limit}, which is this tool's limit. Shorten it.")
