"""What the rounds and hooks of one process share."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._ledger.store import Store
    from .._runtime.runner import Runner


class Process:
    def __init__(self, extension: str, runner: Runner) -> None:
        self.extension, self.runner = extension, runner
        self.tables_by_scope: dict[str, dict[str, Any]] = {}
        self._stores: dict[bool, Store] = {}

    def store(self, *, read_only: bool = False) -> Store:
        """Opened on first use, so that a trigger with no key imports none of it."""
        if read_only not in self._stores:
            from .._ledger.location import open_database
            from .._ledger.store import Store

            database = open_database(create=not read_only)
            self._stores[read_only] = Store(database, read_only=read_only)
        return self._stores[read_only]

    def close(self) -> None:
        while self._stores:
            self._stores.popitem()[1].close()
