"""Prompts, checked and rendered as the host does it, with the host's own engine."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterable, Mapping
from functools import cache
from typing import Any

import minijinja

from .._base.rules import HOST_FIELDS, did_you_mean
from .faults import HostError

MOST_PROMPT_BYTES = 131_071  # one argument of a command, on Linux
_PLACEHOLDER = re.compile(r'\$\{((?:(?!\$\{)[^}\n"\\])+)\}|\$(automation)(?![A-Za-z0-9_])')
_IDENTIFIER = re.compile("[A-Za-z_][A-Za-z0-9_]*")
_ALL_FIELDS = "_fields"
# The Python package is built with more than the host is.
_EXTRA_FILTERS = (
    "datetimeformat dateformat filesizeformat pluralize random striptags timeformat truncate "
    "urlencode wordcount wordwrap"
)
_EXTRA_GLOBALS = "cycler joiner lipsum now randrange"
_LOOP_CONTROL = re.compile(r"\{%[-+]?\s*(?:break|continue)\s*[-+]?%\}")
_LITERAL_TEXT = re.compile(r"\{#.*?#\}|\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\}", re.DOTALL)


@cache
def _engine() -> Any:
    engine = minijinja.Environment(
        undefined_behavior="strict",
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_escape_callback=lambda _: False,
        pycompat=False,
        debug=False,
    )
    for name in _EXTRA_FILTERS.split():
        engine.remove_filter(name)
    for name in _EXTRA_GLOBALS.split():
        engine.remove_global(name)
    engine.add_filter("fromjson", _from_json)
    return engine


def _from_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=lambda pairs: dict(sorted(dict(pairs).items())))


def placeholders(template: str) -> list[str]:
    """The names that are written `${name}`."""
    return [found[1] for found in _PLACEHOLDER.finditer(template) if found[1]]


def prompt_using(fields: Iterable[str]) -> str:
    """The prompt to assume when none is given."""
    return "\n".join(f"${{{name}}}" for name in fields if placeholders(f"${{{name}}}") == [name])


def _as_jinja(template: str, known: Container[str]) -> str:
    def lookup(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return f'{{{{ {_ALL_FIELDS}["{name}"] }}}}' if name in known else found[0]

    return _PLACEHOLDER.sub(lookup, template)


def check(template: str, declared: list[str]) -> None:
    """The host's check at start-up. With no declared field it looks at the syntax alone."""
    known = [*HOST_FIELDS, *declared]
    source = _as_jinja(template, known)
    try:
        if _LOOP_CONTROL.search(_LITERAL_TEXT.sub("", template)):
            raise ValueError("the host has no break or continue")
        used = _engine().undeclared_variables_in_str(source)
        _engine().add_template("prompt", source)  # this one reports syntax
    except (minijinja.TemplateError, ValueError) as error:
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
        return str(_engine().render_str(source, None, **context | {_ALL_FIELDS: used}))
    except (minijinja.TemplateError, ValueError, TypeError) as error:
        detail = f"The prompt fails on an item with the fields {', '.join(fields)}: {error}."
        raise HostError("prompt/renders", detail, "prompt template error") from None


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
