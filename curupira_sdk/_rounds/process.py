"""What the rounds and hooks of one process share."""

from __future__ import annotations

import os
from functools import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .._agents.host import Host
    from .._ledger.database import Database
    from .._ledger.store import Store
    from .._rules.automations import Automations, Known, Sighting
    from .._runtime.runner import Runner


def _working_folder() -> str:
    try:
        return os.getcwd()
    except OSError:  # it has been deleted
        return ""


def this_machine() -> str:
    from .._base.digest import digest

    name = os.uname().nodename if hasattr(os, "uname") else os.getenv("COMPUTERNAME")
    return digest(ascii(f"{name}:{os.path.expanduser('~')}"))


class Process:
    def __init__(self, extension: str, runner: Runner) -> None:
        self.extension, self.runner = extension, runner
        self.folder = _working_folder()
        self.polled: dict[str, tuple[Known, Sighting]] = {}  # previews aside
        self.missed_one = False  # a round failed before the ledger knew of it
        self.first_in_scope: dict[str, tuple[str, dict[str, Any]]] = {}  # a feed, and its table
        self.new_scopes: set[str] = set()
        self.offered_by: dict[tuple[str, str], dict[str, Any]] = {}  # the table, for each row
        self.hidden: dict[str, int] = {}  # how many items were not offered, by reason
        self._database: Database | None = None
        self._stores: dict[bool, Store] = {}
        self._automations: dict[Store, Automations] = {}
        self._host: Host | None = None
        self._done: set[str] = set()

    @cached_property
    def machine(self) -> str:
        return this_machine()

    def host(self, table: dict[str, Any]) -> Host | None:
        from .._agents import host

        if self.is_first("host"):
            self._host = host.current(table)
        return self._host

    def is_first(self, work: str) -> bool:
        """True once, for work that one round does for all."""
        is_first = work not in self._done
        self._done.add(work)
        return is_first

    def hide(self, reason: str) -> None:
        self.hidden[reason] = self.hidden.get(reason, 0) + 1

    def store(self, *, read_only: bool = False) -> Store:
        """Opened on first use, so that a trigger with no key imports none of it."""
        if read_only not in self._stores:
            from .._ledger.location import open_database
            from .._ledger.store import Store

            if not (self._database and self._database.exists):
                self.close()
                self._database = open_database(create=not read_only)
            self._stores[read_only] = Store(self._database, read_only=read_only)
        return self._stores[read_only]

    def automations(self, store: Store) -> Automations:
        """Read once, so that a round's cost grows no faster than its automations."""
        from .._ledger.scopes import automations

        if store not in self._automations:
            self._automations[store] = automations(store)
        return self._automations[store]

    def save_automations(self, whole_round: bool) -> None:
        """The host polls all of a plugin's automations in one process. So after a whole round,
        an automation that is missing has been edited or removed."""
        if not self.polled:
            return
        from .._base.clock import now

        def save() -> None:
            for known, sighting in polled:
                sighting.seen = moment
                sighting.polled = moment if whole_round and not self.missed_one else sighting.polled
                self.store().save(known)
                self.store().save(sighting)

        polled, self.polled, moment = self.polled.values(), {}, now()
        self.store().atomically(save)

    def give_up_on_the_ledger(self) -> None:
        """It is busy, and each further try would keep the host waiting as long again."""
        self.polled, self.missed_one = {}, True
        self.close()

    def close(self) -> None:
        database, self._database, self._stores = self._database, None, {}
        if database:
            database.close()
