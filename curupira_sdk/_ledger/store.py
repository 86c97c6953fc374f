"""An open ledger: statements in the SQL that SQLite and PostgreSQL share, and small records.

Whatever changes more than one row does so in one short transaction, so a kill at any moment
leaves the ledger either as it was or as it was meant to be.
"""

from __future__ import annotations

from .._base.codec import decode, spaced
from .._base.faults import LedgerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, Literal, TypeVar

    from .database import Database

    _T = TypeVar("_T")
    Kind = Literal["table", "feed", "breaker", "host", "key"]

_ADDITIONS = 1
_ONE_RECORD = "curupira_records WHERE owner = ? AND kind = ? AND name = ?"


class Store:
    """When `read_only`, as in a preview, every write does nothing and counts as done."""

    def __init__(self, database: Database, *, read_only: bool = False) -> None:
        self._database, self.read_only = database, read_only or not database.exists
        self.where, self.close = database.where, database.close
        self._in_transaction = False
        try:
            self.has_additions = database.exists and self._find_additions()
        except LedgerError:
            database.close()
            raise

    def _find_additions(self) -> bool:
        database = self._database
        if not database.has_table("curupira_additions"):
            if self.read_only:
                return False
            from . import additions

            database.atomically(lambda: additions.add(database, _ADDITIONS))
        version = database.execute("SELECT max(version) FROM curupira_additions")[0][0][0]
        if version is None:
            raise database.damaged("its additions have no version")
        if version > _ADDITIONS:
            raise LedgerError(
                f"The ledger {self.where} has additions of version {version}, and this SDK reads "
                f"{_ADDITIONS}. Upgrade curupira-sdk in this extension."
            )
        return True

    def read(self, sql: str, values: Sequence[Any] = (), *, added: bool = True) -> list[Any]:
        """`added` says that it reads a table of `additions`. What is not there reads as empty."""
        is_there = self.has_additions if added else self._database.exists
        return self._database.execute(sql, values)[0] if is_there else []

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
        self.write(
            "INSERT INTO curupira_records VALUES (?, ?, ?, ?) "
            "ON CONFLICT (owner, kind, name) DO UPDATE SET data = excluded.data",
            (owner, kind, name, spaced(data)),
        )

    def drop(self, owner: str, kind: Kind, name: str = "") -> bool:
        return self.write(f"DELETE FROM {_ONE_RECORD}", (owner, kind, name))
