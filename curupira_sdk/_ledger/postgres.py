"""The ledger in PostgreSQL, for hosts on several machines.

Every statement runs in a transaction that carries its own limits, so nothing is left in a
session that a pooler will lend to others, and a write that was given up on is rolled back.
"""

from __future__ import annotations

import socket
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from .._base.faults import LedgerError
from .database import FORMAT, WAIT_SECONDS, Database
from .postgres_server import Server, cause_of
from .postgres_text import escape, unescape
from .schema import CREATE_TABLES, derived

_WRITERS_LOCK = 0x63757275
_SILENCE_SECONDS = 2 * WAIT_SECONDS  # a living server has ended the statement by then
_ROWS_AT_ONCE = 500
# Under a stricter isolation, a writer would not see what the one that it waited for wrote.
# The idle limit frees the locks of a machine that has frozen or gone.
_BEGIN = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '{WAIT_SECONDS}s'; "
    "SET LOCAL idle_in_transaction_session_timeout = '60s'"
)
# New tables go to the owner of the old ones, whoever upgrades them.
_UNHURRIED = f"""SELECT set_config('statement_timeout', '0', true),
    set_config('lock_timeout', '{WAIT_SECONDS}s', true),
    set_config('cursor_tuple_fraction', '1', true),
    set_config('work_mem', '64MB', true), set_config('role', pg_get_userbyid(relowner), true)
    FROM pg_class WHERE oid = 'curupira_tasks'::regclass"""
_DAMAGE = (
    errors.UndefinedTable,
    errors.UndefinedColumn,
    errors.DataCorrupted,
    errors.IndexCorrupted,
)
_NAMES = "SELECT relname FROM pg_class WHERE relname LIKE 'curupira%' AND pg_table_is_visible(oid)"


class Postgres(Database):
    def __init__(self, url: str, *, create: bool) -> None:
        self._server = Server(url)
        self.where = self._server.where
        self._db = self._server.connect()
        self._codec = self._db.info.encoding
        self.is_unicode = self._db.info.parameter_status("server_encoding") == "UTF8"
        # A handle of our own, since libpq may close its one while the watchdog holds the number.
        self._socket = socket.socket(fileno=socket.dup(self._db.fileno()))
        self._silent, self._is_hurried = False, True
        try:
            self._open(create)
        except LedgerError:
            self.close()
            raise

    def _open(self, create: bool) -> None:
        if not self._is_there():
            if self.execute("SELECT current_schema()")[0] == [(None,)]:
                raise self._server.refused("its search_path has no schema that this user can use")
            self.exists = create
            if create:
                self.atomically(self._create)

    def format(self) -> int | None:
        found: int | None = self.execute("SELECT max(version) FROM curupira_format")[0][0][0]
        return found

    def _is_there(self) -> bool:
        return bool(self.names() & {"curupira_format", "curupira_scopes", "curupira_tasks"})

    def _create(self) -> None:
        if not self._is_there():
            for statement in (*CREATE_TABLES, *derived(sqlite=False)):
                self.execute(statement)
            self.execute(f"CREATE TABLE curupira_format AS SELECT {FORMAT} AS version")

    def names(self) -> set[str]:
        return {name for (name,) in self.execute(_NAMES)[0]}

    def begin(self) -> None:
        with self._watched():
            self._db.execute(f"{_BEGIN}; SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")

    def execute(self, sql: str, values: Sequence[Any] = ()) -> tuple[list[Any], int]:
        with self._watched(), self._cursor() as cursor:
            cursor.execute(_query(sql), self._escaped(values))
            rows = cursor.fetchall() if cursor.description else []
            return [_unescaped(row) for row in rows], cursor.rowcount

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        changed, remaining = 0, iter(rows)
        while some := list(islice(remaining, _ROWS_AT_ONCE)):  # each with a deadline of its own
            with self._watched(), self._cursor() as cursor:
                cursor.executemany(_query(sql), [self._escaped(row) for row in some])
                changed += cursor.rowcount
        return changed

    def close(self) -> None:
        self._db.close()
        self._socket.close()

    def take_over(self) -> None:
        self.execute("LOCK curupira_tasks")  # SDK 0.2.0 takes no writers' lock
        self.execute(_UNHURRIED)
        self._is_hurried = False

    def pages(self, sql: str, values: Sequence[Any] = ()) -> Iterator[list[Any]]:
        self.execute(f"DECLARE curupira_pages NO SCROLL CURSOR FOR {sql}", values)
        while page := self.execute("FETCH 5000 FROM curupira_pages")[0]:
            yield page
        self.execute("CLOSE curupira_pages")

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        names = '", "'.join(columns)
        sql = _query(f'COPY {table} ("{names}") FROM STDIN')
        with self._watched(), self._cursor() as cursor, cursor.copy(sql) as copy:
            for row in rows:
                copy.write_row(self._escaped(row))

    def set_format(self) -> None:
        self.execute(f"UPDATE curupira_format SET version = {FORMAT}")

    def _escaped(self, values: Sequence[Any]) -> list[Any]:
        codec = self._codec
        return [escape(value, codec) if isinstance(value, str) else value for value in values]

    @contextmanager
    def _cursor(self) -> Iterator[psycopg.Cursor[Any]]:
        """In the caller's transaction, or else in one of its own."""
        alone = self._db.info.transaction_status == TransactionStatus.IDLE
        try:
            if alone:
                self._db.execute(_BEGIN)
            yield self._db.cursor()
        finally:
            if alone and not self._db.closed:
                self._db.commit()  # after a failure, the server rolls back

    @contextmanager
    def _watched(self) -> Iterator[None]:
        """A frozen server enforces no timeout, and its kernel still acknowledges what we send."""
        watchdog = threading.Timer(_SILENCE_SECONDS, self._hang_up)
        watchdog.daemon = True
        if self._is_hurried:
            watchdog.start()
        try:
            yield
        except psycopg.Error as error:
            if self._silent:
                raise self._server.busy(f"no answer in {_SILENCE_SECONDS} s") from None
            if isinstance(error, _DAMAGE):
                raise self.damaged(cause_of(error)) from None
            raise self._server.explain(error) from None
        finally:
            watchdog.cancel()

    def _hang_up(self) -> None:
        self._silent = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


def _query(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%s").encode()


def _unescaped(row: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(unescape(value) if isinstance(value, str) else value for value in row)
