"""Prompts, checked and rendered as the host does it, with the host's own engine."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterable, Mapping
from subprocess import list2cmdline
from types import ModuleType

from .._base.rules import HOST_FIELDS, did_you_mean
from .._base.system.commands import WINDOWS
from .._display.text import UsageError
from .faults import HostError

MOST_PROMPT_BYTES = 131_071  # one argument of a command, on Linux
_MOST_ON_WINDOWS = 32_767  # characters of a whole command line
_MOST_THROUGH_CMD = 8_191  # the same, for a `.cmd` program
_REST_OF_THE_LINE = 200  # the agent's path and its other arguments, roughly
_PLACEHOLDER = re.compile(r'\$\{((?:(?!\$\{)[^}\n"\\])+)\}|\$(automation)(?![A-Za-z0-9_])')
_IDENTIFIER = re.compile("[A-Za-z_][A-Za-z0-9_]*")
_ALL_FIELDS = "_fields"


def placeholders(template: str) -> list[str]:
    """The names that are written `${name}`."""
    return [found[1] for found in _PLACEHOLDER.finditer(template) if found[1]]


def prompt_using(fields: Iterable[str]) -> str:
    """The prompt to assume when none is given."""
    return "\n".join(f"${{{name}}}" for name in fields if placeholders(f"${{{name}}}") == [name])


def _as_jinja(template: str, known: Container[str]) -> str:
    def lookup(found: re.Match[str]) -> str:
        if (name := found[1] or found[2]) in known:
            return f'{{{{ {_ALL_FIELDS}["{"".join(map(_escaped, name))}"] }}}}'
        return "${" + _PLACEHOLDER.sub(lookup, name) + "}" if found[1] else found[0]

    return _PLACEHOLDER.sub(lookup, template)


def _escaped(letter: str) -> str:
    """The host quotes a name as Rust does, and its engine then refuses a `\\u{...}`."""
    is_mark = unicodedata.category(letter) in ("Mn", "Me")
    is_plain = letter in "\t\r\0" or (letter.isprintable() and not is_mark)
    return letter if is_plain else f"\\u{{{ord(letter):x}}}"


def check(template: str, declared: list[str]) -> None:
    """The host's check at start-up. With no declared field it looks at the syntax alone."""
    known = [*HOST_FIELDS, *declared]
    try:
        used = _engine().undeclared_names(_as_jinja(template, known))
    except ValueError as error:
        detail = f"The prompt is not valid Jinja: {error}."
        raise HostError("prompt/valid", detail, "prompt template error") from None
    typos = {name for name in placeholders(template) if any(_is_close(name, k) for k in known)}
    if declared and (unknown := sorted({*used, *typos} - {*known, _ALL_FIELDS})):
        detail = (
            f"The prompt uses {', '.join(unknown)}, which the trigger does not declare."
            f"{did_you_mean(unknown[0], known)} Its fields: {', '.join(declared)}."
        )
        raise HostError("prompt/valid", detail, "prompt uses unknown field(s)")


def render(template: str, fields: Mapping[str, str]) -> str:
    source = _as_jinja(template, fields)
    # Only what is used goes to the engine, which copies it: a field may have 16 MiB.
    used = {
        name: fields[name] for name in sorted(fields) if name in source or _ALL_FIELDS in template
    }
    context = {name: text for name, text in used.items() if _IDENTIFIER.fullmatch(name)}
    try:
        return str(_engine().render(source, context | {_ALL_FIELDS: used}))
    except ValueError as error:
        detail = f"The prompt fails on an item with the fields {', '.join(fields)}: {error}."
        raise HostError("prompt/renders", detail, "prompt template error") from None


def _engine() -> ModuleType:
    try:
        from .jinja import engine
    except ModuleNotFoundError as error:
        raise UsageError(
            f"prompts cannot be checked without {error.name}, which has no wheel for Windows on "
            "ARM. Install minijinja==3.0.1, on an x64 Python or with a Rust compiler."
        ) from None
    return engine


def too_long(prompt: str) -> str | None:
    """Why no agent can be started with this prompt, on this system."""
    if WINDOWS and (size := _on_a_command_line(prompt)) > _MOST_ON_WINDOWS:
        return _over(size, _MOST_ON_WINDOWS, "Windows")
    if (size := len(prompt.encode())) > MOST_PROMPT_BYTES:
        return f"The prompt has {size:,} bytes, over the limit of {MOST_PROMPT_BYTES:,}."
    return None


def length_warning(prompt: str) -> str | None:
    """For a prompt that is not too long here, but nearly, or for some agents or systems."""
    if too_long(prompt):
        return None
    warnings = []
    if (size := len(prompt.encode())) > MOST_PROMPT_BYTES * 0.8:
        warnings.append(f"The prompt has {size:,} bytes, near the limit of {MOST_PROMPT_BYTES:,}.")
    if (size := _on_a_command_line(prompt)) > _MOST_ON_WINDOWS:
        warnings.append(_over(size, _MOST_ON_WINDOWS, "Windows"))
    elif size > _MOST_THROUGH_CMD:
        warnings.append(_over(size, _MOST_THROUGH_CMD, "an agent from npm on Windows"))
    return " ".join(warnings) or None


def _on_a_command_line(prompt: str) -> int:
    """Windows counts UTF-16 units, after quoting."""
    if len(prompt) > MOST_PROMPT_BYTES:  # quoting 16 MiB would take seconds
        return len(prompt) + _REST_OF_THE_LINE
    return len(list2cmdline([prompt]).encode("utf-16-le")) // 2 + _REST_OF_THE_LINE


def _over(size: int, limit: int, whose: str) -> str:
    return (
        f"The prompt makes a command line of about {size:,} characters, "
        f"over the limit of {limit:,} for {whose}."
    )


def _is_close(name: str, known: str) -> bool:
    """Whether the edit distance is small enough for the host to call `name` a typo."""
    allowed = max(2, len(known.encode()) // 4)
    if abs(len(name) - len(known)) > allowed:
        return False
    above = list(range(len(known) + 1))
    for row, letter in enumerate(name, 1):
        current = [row]
        for column, other in enumerate(known):
            swap = above[column] + (letter != other)
            current.append(min(swap, above[column + 1] + 1, current[-1] + 1))
        above = current
    return above[-1] <= allowed
