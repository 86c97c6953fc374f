"""An open ledger: statements in the SQL that SQLite and PostgreSQL share, and whole records.

Whatever changes more than one row does so in one short transaction, so a kill at any moment
leaves the ledger either as it was or as it was meant to be.
"""

from __future__ import annotations

from .._base.codec import decode, spaced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, TypeVar

    from .._base.record import Record
    from .database import Database

    _T = TypeVar("_T")
    _R = TypeVar("_R", bound=Record)

_JSON = ("dict", "list", "Any")  # how the annotation of a member that is stored as JSON begins


class Store:
    """When `read_only`, as in a preview, every write does nothing and counts as done."""

    def __init__(self, database: Database, *, read_only: bool = False) -> None:
        self._database, self.read_only = database, read_only or not database.exists
        self.where, self.close = database.where, database.close
        self._in_transaction = False

    def read(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        return self._database.execute(sql, values)[0] if self._database.exists else []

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

    def select(self, kind: type[_R], where: str = "TRUE", values: Sequence[Any] = ()) -> list[_R]:
        types, records = kind.__annotations__, []
        names = '", "'.join(types)
        for columns in self.read(f'SELECT "{names}" FROM {kind.TABLE} WHERE {where}', values):
            records.append(record := kind.__new__(kind))
            vars(record).update(zip(types, map(_loaded, types.values(), columns), strict=True))
        return records

    def get(self, kind: type[_R], *key: object) -> _R | None:
        return next(iter(self.select(kind, _is_key(kind), key)), None)

    def save(self, record: Record) -> None:
        types = type(record).__annotations__
        names, marks = '", "'.join(types), ", ".join("?" * len(types))
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in types)
        self.write(
            f'INSERT INTO {record.TABLE} ("{names}") VALUES ({marks}) '
            f"ON CONFLICT ({record.KEY}) DO UPDATE SET {changes}",
            [_stored(kind, getattr(record, name)) for name, kind in types.items()],
        )

    def drop(self, kind: type[Record], *key: object) -> bool:
        """The records whose key begins so."""
        return self.write(f"DELETE FROM {kind.TABLE} WHERE {_is_key(kind, len(key))}", key)


def marks(values: Sequence[object] | set[str]) -> str:
    return f"({', '.join('?' * len(values))})"


def _is_key(kind: type[Record], parts: int | None = None) -> str:
    return " AND ".join(f"{name} = ?" for name in kind.KEY.split(", ")[:parts])


def _loaded(kind: str, value: Any) -> Any:
    if value is not None and kind.startswith(_JSON):
        return decode(value)
    return bool(value) if value is not None and kind.startswith("bool") else value


def _stored(kind: str, value: Any) -> Any:
    return spaced(value) if value is not None and kind.startswith(_JSON) else value
