"""Filling the templates, so that every value stays text."""

from __future__ import annotations

import json
import time

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ... import __version__
from ..._base.clock import now
from ..._base.system import quote_command
from ..._display.text import count, printable
from ..._ledger.scopes import Scope
from ..._rules.problems import tasks_command
from ..._rules.row import QUEUED, STATES
from ..operating import output
from . import links, tasks
from .overview import OUTCOMES


def _as_text(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _ago(moment: float) -> str:
    passed = now() - moment
    return f"{output.length(passed)} ago" if passed >= 1 else "just now"


def _settings(scope: Scope) -> str:
    return ", ".join(f"{k} = {output.as_json(v)}" for k, v in json.loads(scope.settings).items())


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(
    ago=_ago,
    counted=count,
    cut=printable,
    dollars=output.dollars,
    lasting=output.length,
    local=output.local,
    name=output.name_of,
    number="{:,}".format,
    settings=_settings,
    shell=quote_command,
)
_TEMPLATES.globals.update(
    LAST_LINES=tasks.LAST_LINES,
    MOST_ATTEMPTS=tasks.MOST_ATTEMPTS,
    MOST_FOUND=tasks.MOST_FOUND,
    OUTCOMES=OUTCOMES,
    STATES=(QUEUED, *STATES),
    command=lambda *words: output.command(tasks_command(*words)),
    link=links.link,
    now=now,
    version=__version__,
    zone=lambda: time.strftime("%Z"),
)


def render(name: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.html").render(values)
