"""A TOML file as the host reads it, or a message that names why not."""

from __future__ import annotations

import math
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli

from .._base.rules import TYPE_WORDS
from .._base.words import KeyPath, kind_of
from .positions import count_words, key_lines, tokens, too_deep_at

MOST_BYTES = 1024 * 1024
MOST_DEPTH = 80  # of brackets, and of one dotted key: the host's own limits
# Ours. The two above multiply, to more levels than Python can follow; and the time and memory
# that a file takes go by its words, not its bytes.
MOST_LEVELS = 200
MOST_WORDS = 20_000
TOO_DEEP = f"nested more than {MOST_LEVELS} levels deep in all, which is this tool's limit"
_LOOKALIKES = {
    "\u201c\u201d\u2018\u2019\u201e": 'curly quotes. Replace them with straight ones (")',
    "\u00a0\u200b\u202f\ufeff": "an invisible character, such as a no-break space. Retype it",
    "`": "a backtick, as in Markdown's fence around code. Remove it",
}


class TomlError(ValueError):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Document:
    def __init__(self, text: str) -> None:
        self._text = text = text.removeprefix("\ufeff")
        if len(text.encode(errors="replace")) > MOST_BYTES:
            raise _too_large()
        if line := too_deep_at(text, MOST_DEPTH):
            raise TomlError(f"nested more than {MOST_DEPTH} levels deep. Flatten it.", line)
        if len(text) > MOST_WORDS and count_words(text, MOST_WORDS) > MOST_WORDS:
            raise TomlError(
                f"the file has more than {MOST_WORDS:,} keys and values, which is this tool's "
                "limit. Is it the right one?"
            )
        try:
            self.data: dict[str, Any] = tomli.loads(text, parse_float=_float)
        except tomli.TOMLDecodeError as error:
            raise TomlError(self._explain(error), error.lineno) from None
        except ValueError:  # it has thousands of digits
            raise TomlError("a number is too long. Put it in quotes.") from None
        if is_too_deep(self.data):
            raise TomlError(f"{TOO_DEEP}. Flatten it.")

    @classmethod
    def read(cls, path: Path) -> Document:
        """Raises OSError too."""
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
        if len(raw) > MOST_BYTES:
            raise _too_large()
        try:
            return cls(raw.decode())
        except UnicodeDecodeError as error:
            raise TomlError(
                "not UTF-8, the only encoding that the host reads. It may be UTF-16, which "
                "PowerShell's > writes, or Windows-1252. Save it as UTF-8.",
                raw.count(b"\n", 0, error.start) + 1,
            ) from None

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        return key_lines(self._text)

    def line(self, path: KeyPath) -> int:
        """The line of `path` or, if it is missing, of the nearest table that would hold it."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def _explain(self, error: tomli.TOMLDecodeError) -> str:
        bare = "".join(t for t, n in tokens(self._text) if n == error.lineno and t[0] not in "\"'")
        near = bare + error.doc[max(error.pos - 1, 0) : error.pos + 1]
        for characters, cause in _LOOKALIKES.items():
            if set(characters) & set(near):
                return f"this line has {cause}."
        if "\0" in self._text:
            return "the file has NUL bytes, as UTF-16 does. Save it as UTF-8."
        if near.endswith("\r"):
            return "a line ends in a bare CR. Save the file with LF or CRLF line endings."
        return f"not valid TOML: {error.msg} (column {error.colno}). Correct this line."


def is_too_deep(value: Any) -> bool:
    """Whether code that calls itself for each level of `value` could run out of stack."""
    level = [value]
    for _ in range(MOST_LEVELS + 1):
        tables = (part.values() if isinstance(part, dict) else part for part in level)
        level = [part for parts in tables for part in parts if isinstance(part, (dict, list))]
        if not level:
            return False
    return True


class Overflow(float):
    """A float that is infinite although it was not written `inf`."""


def _float(text: str) -> float:
    number = float(text)
    return Overflow(number) if math.isinf(number) and "inf" not in text else number


def _too_large() -> TomlError:
    return TomlError("the file is larger than 1 MiB, so it was not read. Is it the right one?")


def explain_type(fault: Any) -> str:
    """One of pydantic's errors about a table's shape, in TOML's words."""
    expected = {
        "string_type": f"{TYPE_WORDS[str]}, in quotes",
        "int_type": f"{TYPE_WORDS[int]}, with no quotes or decimal point",
        "list_type": f'{TYPE_WORDS[list]}, such as ["a", "b"]',
        **dict.fromkeys(("dict_type", "model_type", "model_attributes_type"), TYPE_WORDS[dict]),
    }
    if fault["type"] in expected:
        return f"is {kind_of(fault['input'])}. Write {expected[fault['type']]}."
    if fault["type"] == "literal_error":
        choices = fault["ctx"]["expected"].replace("'", '"')
        return f"is not a value that the host knows. Write {choices}."
    return "is missing. Add it." if fault["type"] == "missing" else f"{fault['msg']}."
