"""What an extension remembers between processes: which keys have run, and when to wait.

Every round imports this file, so it only finds the state. Opening it costs the imports.
"""

from __future__ import annotations

import os
import sys
import time

from .._base.rules import CLOCK_VARIABLE, STATE_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .ledger import Ledger
    from .store import Store

STATES = ("offered", "started", "vetoed", "retry", "finishing", "finished")


class LedgerError(Exception):
    """The ledger cannot be used. The message gives the remedy."""


class LedgerBusy(LedgerError):
    """The ledger cannot be used just now: it is locked, full or out of reach."""


class Scope:
    """One list of keys. `settings` is JSON, and holds no secret."""

    def __init__(
        self, id: str, extension: str, trigger: str, repository: str, settings: str
    ) -> None:
        self.id, self.extension, self.trigger = id, extension, trigger
        self.repository, self.settings = repository, settings


def now() -> float:
    return time.time() + float(os.environ.get(CLOCK_VARIABLE, 0))


def state_folder() -> str:
    """Where SQLite's file and the pauses go. Pauses stay here beside a PostgreSQL ledger too."""
    named = os.environ.get(STATE_VARIABLE)
    if named and "://" not in named:
        return os.path.expanduser(named)
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        base = "~/Library/Application Support"
    else:
        base = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return os.path.join(os.path.expanduser(base), "curupira-sdk")


def open_store(*, create: bool) -> Store:
    """Without `create`, a ledger that does not exist yet reads as empty."""
    named = os.environ.get(STATE_VARIABLE, "")
    if "://" not in named:
        from .sqlite import SQLiteStore

        return SQLiteStore(state_folder(), create=create)
    if not named.startswith(("postgresql://", "postgres://")):
        raise LedgerError(f"{STATE_VARIABLE} must name a folder or a postgresql:// URL.")
    try:
        from .postgres import PostgresStore
    except ImportError as error:
        raise LedgerError(
            f"{STATE_VARIABLE} names PostgreSQL, but its driver is missing ({error}). "
            "Install the SDK with its extra, as curupira-sdk[postgres]."
        ) from None
    return PostgresStore(named, create=create)


class State:
    """One process's access to all this, opened on first use."""

    def __init__(self, extension: str) -> None:
        self.extension = extension
        self._ledgers: dict[bool, Ledger] = {}

    def ledger(self, *, read_only: bool = False) -> Ledger:
        if read_only not in self._ledgers:
            from .ledger import Ledger

            self._ledgers[read_only] = Ledger(open_store(create=not read_only), read_only)
        return self._ledgers[read_only]

    def pause_folder(self, trigger: str) -> str:
        name = "".join(c if c.isalnum() else "-" for c in f"{self.extension[:50]}-{trigger[:50]}")
        return os.path.join(state_folder(), "pauses", name)

    def may_be_paused(self, trigger: str) -> bool:
        return os.path.isdir(self.pause_folder(trigger))

    def close(self) -> None:
        while self._ledgers:
            self._ledgers.popitem()[1].store.close()
