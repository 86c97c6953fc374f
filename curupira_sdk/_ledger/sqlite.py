"""The ledger in one SQLite file."""

from __future__ import annotations

import _sqlite3 as sqlite3  # the package around it loads `datetime`, for adapters that we never use
import os

from .._base.faults import LedgerBusy, LedgerError
from .._base.rules import STATE_VARIABLE
from .database import FORMAT, WAIT_SECONDS, Database

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

_PASSING = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PROTOCOL,
}
_NO_ACCESS = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM}


class SQLite(Database):
    is_sqlite = True

    def __init__(self, folder: str, *, create: bool) -> None:
        self.where = os.path.join(folder, "ledger.sqlite3")
        if tuple(map(int, sqlite3.sqlite_version.split("."))) < (3, 24):
            raise LedgerError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and the ledger needs 3.24 or "
                "later. Use a newer Python, such as one that `uv python install` gives."
            )
        try:
            try:
                os.stat(self.where)
            except FileNotFoundError:
                self.exists = create
                if not create:
                    return
                from .sqlite_file import create_file

                create_file(self.where)
            # Any thread: one that takes over from a stuck trigger carries on with it.
            self._db = sqlite3.connect(
                self.where, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from None

    def format(self) -> int | None:
        if not self._db.in_transaction:
            # A power cut may then undo the last writes, which repeats a task and loses none.
            self.execute("PRAGMA synchronous = NORMAL")
        return int(self.execute("PRAGMA user_version")[0][0][0])

    def execute(self, sql: str, values: Sequence[Any] = ()) -> tuple[list[Any], int]:
        try:
            cursor = self._db.execute(sql, values)
            return cursor.fetchall(), cursor.rowcount
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        try:
            return self._db.executemany(sql, rows).rowcount
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def close(self) -> None:
        if self.exists:
            self._db.close()

    def names(self) -> set[str]:
        tables, _ = self.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {name for (name,) in tables}

    def take_over(self) -> None:
        self.execute("PRAGMA secure_delete = OFF")  # the copy has it all anyway
        self.execute("PRAGMA cache_size = -64000")
        self.execute("PRAGMA threads = 2")  # for sorting
        self.execute("PRAGMA mmap_size = 2000000000")

    def back_up(self) -> str:
        from .sqlite_file import copy_file

        try:
            return copy_file(self.where, f"ledger-format-{self.format()}.sqlite3")
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from None

    def pages(self, sql: str, values: Sequence[Any] = ()) -> Iterator[list[Any]]:
        try:
            cursor = self._db.execute(sql, values)
            while page := cursor.fetchmany(5000):
                yield page
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def set_format(self) -> None:
        self.execute(f"PRAGMA user_version = {FORMAT}")

    def _explain(self, error: OSError | sqlite3.Error) -> LedgerError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in _NO_ACCESS and (cause := self._why_no_new_file()):
            error = cause  # SQLite does not say why it cannot make the files beside the ledger
        if code in _PASSING or _is_full(error):
            return LedgerBusy(f"The ledger {self.where} cannot be used just now ({error}).")
        if code in _NO_ACCESS or isinstance(error, OSError):
            return LedgerError(
                f"The ledger {self.where} cannot be opened ({error}). "
                f"Set {STATE_VARIABLE} to a folder that this user can write to."
            )
        if "no such module: fts5" in str(error):
            return LedgerError(
                f"The ledger {self.where} has an index of words, which needs a SQLite with FTS5. "
                "Use another Python, such as one that `uv python install` gives."
            )
        return self.damaged(error)

    def _why_no_new_file(self) -> OSError | None:
        probe = f"{self.where}-{os.urandom(4).hex()}"
        try:
            os.close(os.open(probe, os.O_CREAT | os.O_EXCL, 0o600))
            os.remove(probe)
        except OSError as error:
            return error if _is_full(error) else None
        return None


def _is_full(error: Exception) -> bool:
    """Of bytes or of inodes."""
    import errno

    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
