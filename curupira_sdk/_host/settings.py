"""The parts of the host's `settings.toml` that concern extensions."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .._base.rules import NAME_CHARACTERS, did_you_mean
from .._base.words import KeyPath, dotted
from .._display.text import UsageError
from .._toml.read import Document, TomlError, explain_type
from .automations import Automation
from .host import DEFAULT_BATCH
from .plugins import Plugin

_Name = Annotated[str, Field(pattern=f"^[{NAME_CHARACTERS}]+$")]
_Variable = Annotated[str, Field(pattern="^[A-Za-z_][A-Za-z0-9_]*$")]


class _Table(BaseModel):
    model_config = ConfigDict(strict=True)


class _Polling(_Table):
    batch_size: int = Field(DEFAULT_BATCH, ge=0)


class _General(_Table):
    polling: _Polling = _Polling(batch_size=DEFAULT_BATCH)


class _Environment(_Table):
    vars: dict[_Variable, str] = {}


class _Repository(_Table):
    remote: str


class _Plugin(_Table):
    type: Literal["uvx", "npx"]
    args: list[str] = Field(min_length=1)
    tools: list[str] = []


class _Automation(_Table):
    repository: str
    prompt: str
    trigger_type: str | None = None
    schedule: Any = None


class _Settings(_Table):
    settings: _General = _General()
    environment: _Environment = _Environment()
    repositories: dict[str, _Repository] = {}
    plugins: dict[_Name, _Plugin] = {}
    automations: dict[_Name, _Automation] = {}


def read_plugins(path: Path) -> list[Plugin]:
    try:
        document = Document.read(path)
    except TomlError as error:
        raise UsageError(f"{path}:{error.line or 1}: {error}") from None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}.") from None

    def refusal(problems: list[tuple[KeyPath, str]]) -> UsageError:
        lines = (f"{path}:{document.line(key)}: {dotted(key)}: {text}" for key, text in problems)
        return UsageError("\n".join(lines))

    try:
        settings = _Settings.model_validate(document.data)
    except ValidationError as invalid:
        faults = invalid.errors()
        raise refusal([(_key(fault["loc"]), explain_type(fault)) for fault in faults]) from None
    if not settings.plugins:
        raise UsageError(f"{path} has no [plugins.x] table. Is it the host's settings.toml?")
    automations: dict[str, list[Automation]] = {alias: [] for alias in settings.plugins}
    problems: list[tuple[KeyPath, str]] = []
    for name, automation in settings.automations.items():
        default = "plugins-py/github-issues" if automation.schedule is None else "cron"
        alias, slash, trigger = (automation.trigger_type or default).partition("/")
        if (alias, slash) == ("cron", ""):
            continue
        if alias not in automations or not slash:
            text = f"names no [plugins.{alias}].{did_you_mean(alias, automations)}"
            problems.append((("automations", name, "trigger_type"), f'{text} Write "alias/name".'))
            continue
        # A file cut down to the extension's own tables may leave out the repositories.
        repository = settings.repositories.get(automation.repository)
        if repository is None and settings.repositories:
            hint = did_you_mean(automation.repository, settings.repositories)
            problems.append(
                (("automations", name, "repository"), f"is not in [repositories].{hint}")
            )
        remote = _owner_and_name(repository.remote) if repository else automation.repository
        table = document.data["automations"][name]
        automations[alias].append(Automation(name, trigger, table, remote=remote))
    if problems:
        raise refusal(problems)
    return [
        Plugin(
            label=f"plugins.{alias}",
            argv=[plugin.type, *plugin.args],
            alias=alias,
            variables=dict(settings.environment.vars),
            tools=plugin.tools,
            batch_size=settings.settings.polling.batch_size,
            automations=automations[alias],
        )
        for alias, plugin in sorted(settings.plugins.items())
    ]


def _key(location: KeyPath) -> KeyPath:
    return tuple(step for step in location if step != "[key]")


def _owner_and_name(remote: str) -> str:
    return "/".join(re.split("[/:]", remote.rstrip("/").removesuffix(".git"))[-2:])
