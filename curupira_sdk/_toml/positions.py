"""Where things are in a TOML text, which the parser does not say."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

import tomli

from .._base.words import KeyPath

# An unclosed string runs to the end of its line or of the text, so scanning is always linear.
_TOKEN = re.compile(
    r'''"""(?:[^"\\]++|\\.?|"(?!""))*+"{0,5}|\'\'\'(?:[^']++|'(?!''))*+'{0,5}'''
    r"""|"(?:[^"\\\n]++|\\[^\n]?)*+"?|'[^'\n]*+'?|#[^\n]*|\n\s*|[\[\]{}=,.]|[^\s\[\]{}=,.#"']+""",
    re.DOTALL,
)
_OPENING, _CLOSING = ("[", "{"), ("]", "}")
_SEPARATORS = {"\n", "=", ",", ".", *_CLOSING}


def tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each string, word, mark and run of newlines, with its line. Comments are left out."""
    line = 1
    for found in _TOKEN.finditer(text):
        token = found[0]
        if token[0] != "#":
            yield "\n" if token[0] == "\n" else token, line
        line += token.count("\n")


def too_deep_at(text: str, most: int) -> int | None:
    """The line on which brackets, or the parts of one dotted key, first exceed `most`."""
    depth = dots = 0
    for token, line in tokens(text):
        if token in _OPENING:
            depth += 1
        elif token in _CLOSING:
            depth -= 1
        if token == ".":
            dots += 1
        elif token in _SEPARATORS or token in _OPENING:
            dots = 0
        if depth > most or dots >= most:
            return line
    return None


def count_words(text: str, most: int) -> int:
    """How many keys, values, arrays and tables there are, roughly. It stops after `most`."""
    words = (token for token, _ in tokens(text) if token not in _SEPARATORS)
    return sum(1 for _ in islice(words, most + 1))


def key_lines(text: str) -> dict[KeyPath, int]:
    """The line of every key, table and array item in a text that has parsed."""
    lines: dict[KeyPath, int] = {}
    table: KeyPath = ()
    open_values: list[list[str | int]] = []  # the path so far; an array's ends with its index
    words: list[str] = []
    value: KeyPath | None = None  # the value being read; None while a key is
    in_header = False

    def name(base: KeyPath, line: int) -> KeyPath:
        for word in words:
            base += (tomli.loads(f"k={word}")["k"] if word[0] in "\"'" else word,)
            lines.setdefault(base, line)
        words.clear()
        return base

    for token, line in tokens(text):
        inside = open_values[-1] if open_values else None
        if token == "\n":
            if inside is None:
                value, in_header = None, False
        elif token in _CLOSING and inside is not None:
            value = tuple(open_values.pop())
        elif token == "," and inside is not None:
            if isinstance(inside[-1], int):
                inside[-1] += 1
            value = tuple(inside) if isinstance(inside[-1], int) else None
        elif value is not None:
            lines.setdefault(value, line)
            if token in _OPENING:
                open_values.append([*value, 0 if token == "[" else ""])
                value = (*value, 0) if token == "[" else None
        elif token == "=":
            value = name(table if inside is None else tuple(inside[:-1]), line)
        elif token == "[":
            in_header = True
        elif token == "]":
            table, in_header = name((), line) if in_header else table, False
        elif token != ".":
            words.append(token)
    return lines
