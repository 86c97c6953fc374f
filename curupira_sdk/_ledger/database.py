"""What the ledger needs of a database."""

from __future__ import annotations

from .._base.faults import LedgerError, OtherFormat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence
    from typing import Any, TypeVar

    _T = TypeVar("_T")

FORMAT = 2
WAIT_SECONDS = 5  # for a lock or a server, before the ledger counts as busy


class Database:
    """A subclass connects, and runs one statement."""

    where = ""  # names the ledger in messages, with no password
    exists = True
    is_sqlite, is_unicode = False, True
    _is_ours = False  # it had this SDK's format when that was last checked

    def execute(self, sql: str, values: Sequence[Any] = ()) -> tuple[list[Any], int]:
        """The rows that a statement returns, and how many it changed."""
        raise NotImplementedError

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """How many rows a write changed, run once for each row. Call it inside `atomically`."""
        raise NotImplementedError

    def format(self) -> int | None:
        raise NotImplementedError

    def begin(self) -> None:
        """Start a transaction, once no other writer of this ledger is in one."""
        raise NotImplementedError

    def atomically(self, work: Callable[[], _T]) -> _T:
        """Every writer waits for this, so `work` must be short and run no author's code."""
        try:
            self.begin()
            if self._is_ours:  # it may have been upgraded while it was open
                self.check_format()
            result = work()
            self.execute("COMMIT")
        except BaseException:
            self.roll_back()
            raise
        return result

    def roll_back(self) -> None:
        """Never raises: there may be no transaction, or no connection."""
        try:  # noqa: SIM105
            self.execute("ROLLBACK")
        except LedgerError:
            pass

    def close(self) -> None:
        raise NotImplementedError

    def check_format(self) -> None:
        if not (found := self.format()):
            raise self.damaged("it has no format version")
        if found != FORMAT:
            remedy = "Upgrade curupira-sdk here."
            if found < FORMAT:
                remedy = "Stop its hosts, and run `curupira-sdk ledger upgrade`."
            raise OtherFormat(
                f"The ledger {self.where} has format {found}, and this SDK reads {FORMAT}. {remedy}"
            )
        self._is_ours = True

    def damaged(self, cause: object) -> LedgerError:
        """A table or a column is also missing once the ledger has been upgraded."""
        if self._is_ours:
            self._is_ours = False  # so that a fault of this look causes no other
            try:
                self.roll_back()
                self.check_format()
            except LedgerError as error:
                return error
            finally:
                self._is_ours = True
        return LedgerError(
            f"The ledger {self.where} is damaged ({cause}), and was left as it is. Restore it "
            "from a backup, or move it away, with any files of the same name beside it, to start "
            "afresh; every item still offered then runs again."
        )

    # The rest is for a migration, inside its transaction.

    def names(self) -> set[str]:
        """Of what `ALTER TABLE` can rename."""
        raise NotImplementedError

    def take_over(self) -> None:
        """Keep every other writer out, for as long as it takes."""

    def back_up(self) -> str | None:
        """The path of a copy, where one can be made."""

    def pages(self, sql: str, values: Sequence[Any] = ()) -> Iterator[list[Any]]:
        raise NotImplementedError

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Insert a great many."""
        names, marks = '", "'.join(columns), ", ".join("?" * len(columns))
        self.execute_many(f'INSERT INTO {table} ("{names}") VALUES ({marks})', rows)

    def set_format(self) -> None:
        raise NotImplementedError
