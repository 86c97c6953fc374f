"""Parsing and rendering. Both raise ValueError for a template that the host fails on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import minijinja

from .syntax import as_the_host_reads
from .values import UNDEFINED, UNDEFINED_NAME, as_the_host_holds, from_json, pretty

# The Python package is built with more than the host is.
_EXTRA_FILTERS = (
    "datetimeformat dateformat filesizeformat pluralize random striptags timeformat truncate "
    "urlencode wordcount wordwrap"
)
_EXTRA_GLOBALS = "cycler joiner lipsum now randrange"
_FAULTS = (minijinja.TemplateError, AttributeError, TypeError)  # the last two, from our values


def undeclared_names(source: str) -> set[str]:
    engine = _engine()
    as_the_host_reads(source)  # for its refusals; the engine's should quote the user's own text
    try:
        engine.add_template("prompt", source)
        return engine.undeclared_variables_in_template("prompt")
    except _FAULTS as error:
        raise ValueError(error) from None


def render(source: str, context: Mapping[str, Any]) -> str:
    engine = _engine()
    for name, value in context.items():  # as keyword arguments, `self` would be taken
        engine.add_global(name, as_the_host_holds(value))
    try:
        return engine.render_str(as_the_host_reads(source))
    except _FAULTS as error:
        raise ValueError(error) from None


def _engine() -> minijinja.Environment:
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
    engine.add_filter("fromjson", from_json)
    engine.add_filter("pprint", pretty)
    engine.add_global(UNDEFINED_NAME, UNDEFINED)
    return engine
