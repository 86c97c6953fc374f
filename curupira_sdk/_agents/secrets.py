"""All the secrets of the host's run, for a keeper or a hook.

Extensions tell the launcher only where their secrets are (see `_base/redaction.py`), so the
values come from this process's environment and from the host's settings.
"""

from __future__ import annotations

import os
from contextlib import suppress

from .._base import redaction
from .._base.codec import decode
from .._base.schemas import map_strings, replace_secrets
from . import host, runs
from .host.settings import Settings, Unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from .._base.secrecy import Secrets
    from .._triggers.trigger import Trigger


def known(trigger: Trigger | None = None) -> Secrets:
    """For a hook. Under the bare host nothing is declared, so `trigger` speaks for itself."""
    above = None if runs.current() else host.current()
    settings = above.settings_file if above else runs.settings_file()
    found, trouble = of_run(runs.current(), settings, trigger)
    if trouble:
        from ..framing import log

        log(f"curupira-sdk: {trouble}")
    return found


def of_run(run: str, settings: str, trigger: Trigger | None = None) -> tuple[Secrets, str | None]:
    """With a sentence, if some that were declared cannot be known."""
    declared = list(_declarations(run)) if run else []
    variables = [one for one in declared if isinstance(one, str)]
    places = [one for one in declared if isinstance(one, list)]
    text, written, trouble = "", [], None
    if os.path.isfile(settings):  # what we cannot open, an agent cannot either
        with suppress(OSError), open(settings, encoding="utf-8", errors="replace") as file:
            text = file.read()
    if text and (places or (trigger and not run)):
        try:
            written = _written(Settings.read(settings).tables().values(), places, trigger)
        except Unreadable as error:
            trouble = f"{error}, so the secrets that are written there cannot be masked. Mend them."
    return redaction.secrets(variables, written, text), trouble


def _declarations(run: str) -> Iterator[object]:
    with suppress(OSError), open(os.path.join(run, redaction.DECLARATIONS), "rb") as file:
        for line in file:
            with suppress(ValueError):
                yield decode(line.decode().strip())


def _written(
    tables: Iterable[dict[str, Any]], places: list[list[Any]], trigger: Trigger | None
) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []

    def add(path: Any, secret: Any) -> None:
        name = f"the setting {'.'.join(map(str, path))}"
        map_strings(secret, lambda value: found.append((name, value)))

    for table in tables:
        kind = table["trigger_type"]
        for path in (place[1:] for place in places if place[:1] in ([kind], [None])):
            with suppress(LookupError, TypeError):  # not every automation writes it
                value: Any = table
                for step in path:
                    value = value[step]
                add(path, value)
        if trigger and str(kind).rpartition("/")[2] == trigger.name:
            replace_secrets(trigger.schema, table, add)
    return found
