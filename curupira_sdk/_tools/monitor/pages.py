"""Filling the templates, so that every value stays text."""

from __future__ import annotations

import json
import os
import time

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ... import __version__
from ..._agents.host.settings import Arguments
from ..._base.clock import now
from ..._display.text import count, printable
from ..._ledger.scopes import Scope
from ..._rules.problems import tasks_command
from ..._rules.row import QUEUED, STATES
from ..operating import logs, output
from ..operating.listing import outcome_of
from . import buttons, links, tasks, totals

# For the states and outcomes whose names are the ledger's own jargon.
_WORDS = {
    "started": "running",
    "offered": "ready",
    "vetoed": "put off",
    "retry": "to be retried",
    "finishing": "delivering",
    "lost": "agent gone",
}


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
    number="{:,}".format,
    outcome=outcome_of,
    outward=links.outward,
    settings=_settings,
    size=logs.size_of,
    until=output.until,
    word=lambda name: _WORDS.get(name, name),
)
_TEMPLATES.globals.update(
    GUESSED=logs.GUESSED,
    MOST_ATTEMPTS=tasks.MOST_ATTEMPTS,
    MOST_LISTED=tasks.MOST_LISTED,
    OUTCOMES=totals.OUTCOMES,
    PERIODS=totals.PERIODS,
    STATES=(QUEUED, *STATES),
    buttons=buttons,
    command=lambda *words: output.command(tasks_command(*words)),
    has_settings=lambda: os.path.exists(Arguments([]).settings_file),
    link=links.link,
    now=now,
    version=__version__,
    zone=lambda: time.strftime("%Z"),
)


def render(name: str, **values: object) -> str:
    return _TEMPLATES.get_template(f"{name}.html").render(values)
