"""The tables that SDK 0.3.0 adds to a ledger of format 1.

One user's extensions share a ledger, and each brings its own version of the SDK. So nothing that
is there changes, and SDK 0.2.0 goes on working without knowing of these. They have a version of
their own, which changes only when an SDK that knows the one before would do harm.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .database import Database

_SCHEMA = (
    "CREATE INDEX curupira_live_by_scope ON curupira_tasks (scope, state) WHERE pairs IS NOT NULL",
    # The rest of a task's row. It counts only while `revision` is the row's own.
    """CREATE TABLE curupira_details (
        scope TEXT NOT NULL, key TEXT NOT NULL, revision BIGINT NOT NULL, ended_as TEXT, item TEXT,
        lock_held TEXT, budget TEXT NOT NULL, offered_until DOUBLE PRECISION NOT NULL,
        expires DOUBLE PRECISION, data TEXT NOT NULL, PRIMARY KEY (scope, key))""",
    """CREATE INDEX curupira_locks ON curupira_details (scope, lock_held)
        WHERE lock_held IS NOT NULL""",
    """CREATE INDEX curupira_offers ON curupira_details (budget, offered_until)
        WHERE offered_until > 0""",
    "CREATE INDEX curupira_expiry ON curupira_details (expires) WHERE expires IS NOT NULL",
    """CREATE TABLE curupira_history (
        scope TEXT NOT NULL, key TEXT NOT NULL, attempt INTEGER NOT NULL, id TEXT NOT NULL,
        started DOUBLE PRECISION NOT NULL, seconds DOUBLE PRECISION, outcome TEXT,
        exit_code INTEGER, branch TEXT, budget TEXT NOT NULL)""",
    "CREATE INDEX curupira_history_keys ON curupira_history (scope, key)",
    "CREATE INDEX curupira_history_starts ON curupira_history (started)",
    "CREATE INDEX curupira_history_budgets ON curupira_history (budget, started)",
    # Not rows of curupira_tasks, since SDK 0.2.0 deletes any `offered` row that is a day old.
    """CREATE TABLE curupira_queue (
        scope TEXT NOT NULL, key TEXT NOT NULL, feed TEXT NOT NULL, place BIGINT NOT NULL,
        since DOUBLE PRECISION NOT NULL, lock_value TEXT NOT NULL, pairs TEXT NOT NULL,
        PRIMARY KEY (scope, key, feed))""",
    "CREATE INDEX curupira_queue_order ON curupira_queue (feed, place)",
    # Whatever there is little of, as JSON: tables, cursors, breakers and reservations.
    """CREATE TABLE curupira_records (
        owner TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, data TEXT NOT NULL,
        PRIMARY KEY (owner, kind, name))""",
)


def add(database: Database, version: int) -> None:
    if not database.has_table("curupira_additions"):  # another process may have been quicker
        for statement in _SCHEMA:
            database.execute(statement)
        database.execute(f"CREATE TABLE curupira_additions AS SELECT {version} AS version")
