"""The settings that the host is about to read. If they cannot be read, it will say why."""

from __future__ import annotations

from ..._agents.host import settings


class Settings(settings.Settings):
    def __init__(self, args: list[str]) -> None:
        arguments = settings.Arguments(args)
        self.watches = arguments.watches
        try:
            data = settings.Settings.read(arguments.settings_file).data
        except settings.Unreadable:
            data = {}
        super().__init__(arguments.settings_file, data)
