"""An open ledger: statements in the SQL that SQLite and PostgreSQL share, and small records.

Whatever changes more than one row does so in one short transaction, so a kill at any moment
leaves the ledger either as it was or as it was meant to be.
"""

from __future__ import annotations

from .._base.codec import decode, spaced
from .._base.faults import LedgerError
from . import additions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, Literal, TypeVar

    from .database import Database

    _T = TypeVar("_T")
    Kind = Literal["table", "feed", "breaker", "host", "key", "turn", "unstarted"]

_ONE_RECORD = "curupira_records WHERE owner = ? AND kind = ? AND name = ?"


class Store:
    """When `read_only`, as in a preview, every write does nothing and counts as done."""

    def __init__(self, database: Database, *, read_only: bool = False) -> None:
        self._database, self.read_only = database, read_only or not database.exists
        self.where, self.close = database.where, database.close
        self._in_transaction = False
        try:
            self._missing = additions.TABLES.keys() - self._open() if database.exists else set()
        except LedgerError:
            database.close()
            raise

    def _open(self) -> set[str]:
        """The names of the ledger's tables and indexes, once the missing ones have been made."""
        database, names = self._database, self._database.names()
        if "curupira_additions" in names:
            self._check_version()
        if self.read_only or names.issuperset(additions.NAMES):
            return names

        def add() -> None:
            found = database.names()  # another process may have been quicker
            for name in additions.NAMES:
                if name not in found:
                    database.execute(additions.statement(name))

        database.atomically(add)
        return database.names()

    def _check_version(self) -> None:
        version = self._database.execute("SELECT max(version) FROM curupira_additions")[0][0][0]
        if version is None:
            raise self._database.damaged("its additions have no version")
        if version > additions.VERSION:
            raise LedgerError(
                f"The ledger {self.where} has additions of version {version}, and this SDK reads "
                f"{additions.VERSION}. Upgrade curupira-sdk in this extension."
            )

    def read(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """A table that a reader may not make, and that is not there yet, reads as empty."""
        if not self._database.exists:
            return []
        if self._missing:
            sql = f"WITH {', '.join(map(additions.as_empty, self._missing))} {sql}"
        return self._database.execute(sql, values)[0]

    def insert(self, table: str, columns: dict[str, Any], *, or_update: str = "") -> bool:
        """Whether it wrote. A row that has the same values in the columns `or_update` is updated,
        so that it keeps any column that this SDK does not know. Otherwise it is left as it is."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in columns)
        then = f"({or_update}) DO UPDATE SET {changes}" if or_update else "DO NOTHING"
        marks = ", ".join("?" * len(columns))
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks}) ON CONFLICT {then}"
        return self.write(sql, [*columns.values()])

    def write(self, sql: str, values: Sequence[Any] = ()) -> bool:
        """Whether it changed a row."""
        return self.read_only or self._database.execute(sql, values)[1] > 0

    def write_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if not self.read_only:
            self.atomically(lambda: self._database.execute_many(sql, rows))

    def atomically(self, work: Callable[[], _T]) -> _T:
        """Every writer waits for this, so `work` must be short and run no author's code."""
        if self._in_transaction or self.read_only:
            return work()
        self._in_transaction = True
        try:
            return self._database.atomically(work)
        finally:
            self._in_transaction = False

    def record(self, owner: str, kind: Kind, name: str = "") -> dict[str, Any]:
        """Empty if there is none."""
        found = self.read(f"SELECT data FROM {_ONE_RECORD}", (owner, kind, name))
        return dict(decode(found[0][0])) if found else {}

    def records(self, kind: Kind, owner: str | None = None) -> list[dict[str, Any]]:
        mine, values = ("", [kind]) if owner is None else (" AND owner = ?", [kind, owner])
        found = self.read(f"SELECT data FROM curupira_records WHERE kind = ?{mine}", values)
        return [decode(data) for (data,) in found]

    def keep(self, owner: str, kind: Kind, name: str, data: dict[str, Any]) -> None:
        columns = {"owner": owner, "kind": kind, "name": name, "data": spaced(data)}
        self.insert("curupira_records", columns, or_update="owner, kind, name")

    def drop(self, owner: str, kind: Kind, name: str = "") -> bool:
        return self.write(f"DELETE FROM {_ONE_RECORD}", (owner, kind, name))

    def drop_all(self, owner: str, kind: Kind) -> None:
        self.write("DELETE FROM curupira_records WHERE owner = ? AND kind = ?", (owner, kind))
