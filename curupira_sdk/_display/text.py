"""Showing text that came from an extension or a user's file, so that it stays text."""

from __future__ import annotations

import re

from .._base.redaction import redact
from .._base.schemas import map_strings

# Controls, lone surrogates, direction overrides, and the two code points that XML refuses.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\ud800-\udfff\ufffe\uffff]")
# Where a CI runner would see a command: GitHub's "::" and "##[", Azure's "##vso[" and their like.
_LINE_COMMAND = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)
_INLINE_COMMAND = re.compile(r"(##[A-Za-z]*)\[")


class UsageError(Exception):
    """A command cannot do what it was asked. The message gives the fix; the exit code is 2."""


def printable(text: str, most: int | None = None) -> str:
    """Hide secrets, spell out control characters, and cut to `most` characters."""
    text = redact(text if most is None else text[: most + 4096])  # a secret may span the cut
    if most is not None and len(text) > most:
        text = text[:most] + "..."
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def defused(lines: str, colon: str = "\\:", bracket: str = "\\[") -> str:
    """Finished lines, with the mark that would open a CI runner's command spelt another way."""
    lines = _LINE_COMMAND.sub(lambda found: found[1] + colon, lines)
    return _INLINE_COMMAND.sub(lambda found: found[1] + bracket, lines)


def json_text(value: object, indent: int | None = 2) -> str:
    """JSON to print. It reads back as the same value, less its secrets, and holds no command."""
    import json

    value = map_strings(value, lambda text: redact(text, even_plain=False))
    return defused(json.dumps(value, indent=indent), bracket="\\u005b")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def github_annotation(level: str, message: str, **properties: object) -> str:
    """One workflow command, in which nothing can end the line or start another command."""

    def escape(text: str, special: str) -> str:
        return re.sub(f"[%\r\n{special}]", lambda c: f"%{ord(c[0]):02X}", defused(printable(text)))

    listed = ",".join(f"{k}={escape(str(v), ':,')}" for k, v in properties.items() if v is not None)
    return f"::{level} {listed}::{escape(message, '')}"
