"""A `[plugins.x]` to work on: how to start it, and which automations to give it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._base.rules import MANIFEST_FILE, did_you_mean
from .._display.text import UsageError
from .automations import Automation
from .host import DEFAULT_BATCH, Host
from .process import Process, launcher
from .session import Note


@dataclass
class Plugin:
    label: str  # as the user named it
    argv: list[str]
    alias: str = "ext"
    variables: dict[str, str] = field(default_factory=dict)
    source: Path | None = None  # its file or folder, when it is local
    tools: list[str] = field(default_factory=list)
    batch_size: int = DEFAULT_BATCH
    automations: list[Automation] | None = None  # None: it is not from a settings.toml

    @property
    def manifest(self) -> Path | None:
        """The one beside its code, if there is one."""
        if self.source is None:
            return None
        file = (self.source if self.source.is_dir() else self.source.parent) / MANIFEST_FILE
        return file if file.is_file() else None

    def launcher(self, timeout: float) -> AbstractContextManager[Callable[..., Process]]:
        return launcher(self.argv, self.variables, timeout)

    @contextmanager
    def host(self, timeout: float, note: Note = lambda _: None) -> Iterator[Host]:
        with self.launcher(timeout) as start:
            yield Host(
                start, alias=self.alias, tools=self.tools, batch_size=self.batch_size, note=note
            )

    def choose(
        self,
        exposed: list[str],
        trigger: str | None,
        typed: Mapping[str, str],
        prompt: str | None,
    ) -> list[Automation]:
        """The user's automations, else one for each trigger. No setting is ever invented."""
        names = exposed if trigger is None else [find_trigger(trigger, exposed)]
        if self.automations is None:
            chosen = [Automation(name, name, optional=not typed) for name in names]
        else:
            chosen = [one for one in self.automations if trigger is None or one.trigger in names]
            if trigger is not None and not chosen:
                chosen = [Automation(names[0], names[0], optional=not typed)]
        if typed and len({automation.trigger for automation in chosen}) > 1:
            raise UsageError(f"--set needs to know the trigger. Name one of: {', '.join(exposed)}.")
        own = {} if prompt is None else {"prompt": prompt}
        return [replace(one, table=one.table | own, typed=dict(typed)) for one in chosen]


def find_trigger(name: str, exposed: list[str]) -> str:
    """A trigger's local name, from that or from its id."""
    if (local := name.rpartition("/")[2]) in exposed:
        return local
    raise UsageError(
        f"there is no trigger {name!r}.{did_you_mean(local, exposed)} "
        f"Choose from: {', '.join(exposed)}."
    )
