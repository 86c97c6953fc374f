"""Opening the database that the environment names."""

from __future__ import annotations

import os

from .._base.faults import LedgerError
from .._base.rules import STATE_VARIABLE, names_a_server, state_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .database import Database


def open_database(*, create: bool) -> Database:
    """Without `create`, a ledger that does not exist yet reads as empty."""
    database = connect(create=create)
    try:
        if database.exists:
            database.check_format()
    except LedgerError:
        database.close()
        raise
    return database


def connect(*, create: bool) -> Database:
    """To a ledger of any format."""
    named = os.environ.get(STATE_VARIABLE, "")
    if not names_a_server(named):
        from .sqlite import SQLite

        return SQLite(state_folder(), create=create)
    if not named.startswith(("postgresql://", "postgres://")):
        raise LedgerError(f"{STATE_VARIABLE} must name a folder or a postgresql:// URL.")
    try:
        from .postgres import Postgres
    except ImportError as error:
        raise LedgerError(
            f"{STATE_VARIABLE} names PostgreSQL, but its driver is missing ({error}). "
            "For an extension, run its `uv tool install` again with --with 'psycopg[binary]', and "
            'put "--with", "psycopg[binary]" first in its args. For the curupira-sdk command, run '
            "this in the SDK's checkout: uv tool install '.[all]'"
        ) from None
    return Postgres(named, create=create)
