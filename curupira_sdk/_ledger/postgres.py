"""The ledger in PostgreSQL, for hosts on several machines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from .._base.faults import LedgerBusy, LedgerError
from .._base.redaction import redact, remember
from .._base.rules import STATE_VARIABLE
from .database import FORMAT, SCHEMA, Database

_WAIT_SECONDS = 5
_WRITERS_LOCK = 0x63757275


class Postgres(Database):
    def __init__(self, url: str, *, create: bool) -> None:
        try:
            options: dict[str, Any] = conninfo_to_dict(url)
            remember(unquote(urlsplit(url).password or "") or options.get("password"))
        except (psycopg.Error, ValueError):  # their messages quote the URL, password and all
            raise LedgerError(f"{STATE_VARIABLE} is not a valid postgresql:// URL.") from None
        self.where = (
            f"in database {options.get('dbname', '')!r} on {options.get('host', 'localhost')}"
        )
        waits: dict[str, Any] = {
            "connect_timeout": _WAIT_SECONDS,
            "tcp_user_timeout": _WAIT_SECONDS * 3000,
        }
        try:
            self._db = psycopg.connect(autocommit=True, **(waits | options))
        except psycopg.Error as error:
            raise self._explain(error) from None
        try:
            self.execute(f"SET statement_timeout = '{_WAIT_SECONDS}s'")
            if create and not self._is_there():
                self.atomically(self._create)
            self.exists = self._is_there()
            if self.exists:
                self.check_format(self.execute("SELECT max(version) FROM curupira_format")[0][0][0])
        except LedgerError:
            self.close()
            raise

    def _is_there(self) -> bool:
        return any(self.has_table(f"curupira_{name}") for name in ("format", "scopes", "tasks"))

    def _create(self) -> None:
        if not self._is_there():
            for statement in SCHEMA:
                self.execute(statement)
            self.execute(f"CREATE TABLE curupira_format AS SELECT {FORMAT} AS version")

    def has_table(self, name: str) -> bool:
        visible = "SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)"
        return bool(self.execute(visible, [name])[0])

    def begin(self) -> None:
        self.execute("BEGIN")
        self.execute(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")

    def execute(self, sql: str, values: Sequence[Any] = ()) -> tuple[list[Any], int]:
        try:
            cursor = self._db.execute(sql.replace("?", "%s").encode(), values)
            return cursor.fetchall() if cursor.description else [], cursor.rowcount
        except psycopg.Error as error:
            raise self._explain(error) from None

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        try:
            cursor = self._db.cursor()
            cursor.executemany(sql.replace("?", "%s").encode(), rows)
            return max(cursor.rowcount, 0)
        except psycopg.Error as error:
            raise self._explain(error) from None

    def close(self) -> None:
        self._db.close()

    def _explain(self, error: psycopg.Error) -> LedgerError:
        cause = " ".join(redact(str(error)).split())
        # libpq gives no code when it cannot connect, and a wrong name or password will not pass.
        refused = "does not exist" in cause or "authentication failed" in cause
        if isinstance(error, psycopg.errors.InsufficientPrivilege) or (
            refused and error.sqlstate is None
        ):
            return LedgerError(
                f"The ledger {self.where} cannot be opened ({cause}). Set {STATE_VARIABLE} to "
                "a database that exists and a user who may create and write tables there."
            )
        if isinstance(error, (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction)):
            return LedgerBusy(f"The ledger {self.where} cannot be used just now ({cause}).")
        return self.damaged(cause)
