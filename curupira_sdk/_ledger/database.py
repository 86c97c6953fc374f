"""What the ledger needs of a database, and the tables that every ledger begins with."""

from __future__ import annotations

from .._base.faults import LedgerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, TypeVar

    _T = TypeVar("_T")

FORMAT = 1
WAIT_SECONDS = 5  # for a lock or a server, before the ledger counts as busy
SCHEMA = (
    """CREATE TABLE curupira_scopes (
        scope TEXT PRIMARY KEY, extension TEXT NOT NULL, trigger_name TEXT NOT NULL,
        repository TEXT NOT NULL, settings TEXT NOT NULL)""",
    """CREATE TABLE curupira_tasks (
        scope TEXT NOT NULL, key TEXT NOT NULL, state TEXT NOT NULL,
        attempt INTEGER NOT NULL, offer INTEGER NOT NULL, failures INTEGER NOT NULL,
        since DOUBLE PRECISION NOT NULL, until DOUBLE PRECISION NOT NULL, pairs TEXT,
        holder TEXT NOT NULL, held_until DOUBLE PRECISION NOT NULL, note TEXT NOT NULL,
        revision BIGINT NOT NULL, PRIMARY KEY (scope, key))""",
    # Finished rows have no pairs, so however many there are, a round never reads them.
    "CREATE INDEX curupira_live ON curupira_tasks (state, until) WHERE pairs IS NOT NULL",
)


class Database:
    """A subclass connects, checks the format, and runs one statement."""

    where = ""  # names the ledger in messages, with no password
    exists = True

    def execute(self, sql: str, values: Sequence[Any] = ()) -> tuple[list[Any], int]:
        """The rows that a statement returns, and how many it changed."""
        raise NotImplementedError

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """How many rows a write changed, run once for each row. Call it inside `atomically`."""
        raise NotImplementedError

    def names(self) -> set[str]:
        """Those of its tables and indexes."""
        raise NotImplementedError

    def begin(self) -> None:
        """Start a transaction, once no other writer of this ledger is in one."""
        raise NotImplementedError

    def atomically(self, work: Callable[[], _T]) -> _T:
        """Every writer waits for this, so `work` must be short and run no author's code."""
        try:
            self.begin()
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

    def check_format(self, found: int | None) -> None:
        if found is not None and found > FORMAT:
            raise LedgerError(
                f"The ledger {self.where} has format {found}, and this SDK reads {FORMAT}. "
                "Upgrade curupira-sdk in this extension."
            )
        if found != FORMAT:
            raise self.damaged("it has no format version")

    def damaged(self, cause: object) -> LedgerError:
        return LedgerError(
            f"The ledger {self.where} is damaged ({cause}), and was left as it is. Restore it "
            "from a backup, or move it away, with any files of the same name beside it, to start "
            "afresh; every item still offered then runs again."
        )
