"""Where the state lives. Every round imports this file, so it opens nothing until asked."""

from __future__ import annotations

import os
import sys

from .._base.faults import LedgerError
from .._base.rules import STATE_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .database import Database


def _names_a_server(named: str) -> bool:
    """A mistyped URL or libpq's other form too: a folder of that name would show its password."""
    marks = ("://", "password=", "dbname=")
    return named.startswith(("postgres:", "postgresql:")) or any(mark in named for mark in marks)


def state_folder() -> str:
    """Where SQLite's file and the pauses go. Pauses stay here beside a PostgreSQL ledger too."""
    named = os.environ.get(STATE_VARIABLE)
    if named and not _names_a_server(named):
        return os.path.expanduser(named)
    if sys.platform == "win32":
        base = os.environ.get("LOCALAPPDATA") or "~/AppData/Local"
    elif sys.platform == "darwin":
        base = "~/Library/Application Support"
    else:
        base = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
    return os.path.join(os.path.expanduser(base), "curupira-sdk")


def pause_folder(extension: str, trigger: str) -> str:
    name = "".join(c if c.isalnum() else "-" for c in f"{extension[:50]}-{trigger[:50]}")
    return os.path.join(state_folder(), "pauses", name)


def open_database(*, create: bool) -> Database:
    """Without `create`, a ledger that does not exist yet reads as empty."""
    named = os.environ.get(STATE_VARIABLE, "")
    if not _names_a_server(named):
        from .sqlite import SQLite

        return SQLite(state_folder(), create=create)
    if not named.startswith(("postgresql://", "postgres://")):
        raise LedgerError(f"{STATE_VARIABLE} must name a folder or a postgresql:// URL.")
    try:
        from .postgres import Postgres
    except ImportError as error:
        raise LedgerError(
            f"{STATE_VARIABLE} names PostgreSQL, but its driver is missing ({error}). "
            "Install the SDK with its extra, as curupira-sdk[postgres]."
        ) from None
    return Postgres(named, create=create)
