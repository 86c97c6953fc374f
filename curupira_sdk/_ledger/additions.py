"""The tables and indexes that later SDKs add to a ledger of format 1.

One user's extensions share a ledger, and each brings its own version of the SDK. So nothing that
is there changes, and each addition is made when it is missing. SDK 0.3.0 names no columns when it
inserts, so its tables can gain none. The additions have a version of their own, which changes
only when an SDK that knows the one before would do harm.
"""

VERSION = 1
_TIME = "DOUBLE PRECISION"
WAITING = "pairs IS NOT NULL AND state IN ('vetoed', 'retry')"  # of curupira_tasks
# Of curupira_details. Only a task that has kept its ending has an item that never expires.
UNDELIVERED = "ended_as = 'failed' AND item IS NOT NULL AND expires IS NULL"

# Each table's columns, and its primary key.
TABLES = {
    # The rest of a task's row. It counts only while `revision` is the row's own.
    "curupira_details": (
        "scope TEXT NOT NULL, key TEXT NOT NULL, revision BIGINT NOT NULL, ended_as TEXT, "
        f"item TEXT, lock_held TEXT, budget TEXT NOT NULL, offered_until {_TIME} NOT NULL, "
        f"expires {_TIME}, data TEXT NOT NULL",
        "scope, key",
    ),
    "curupira_history": (
        "scope TEXT NOT NULL, key TEXT NOT NULL, attempt INTEGER NOT NULL, id TEXT NOT NULL, "
        f"started {_TIME} NOT NULL, seconds {_TIME}, outcome TEXT, exit_code INTEGER, "
        "branch TEXT, budget TEXT NOT NULL",
        "",
    ),
    # Not rows of curupira_tasks, since SDK 0.2.0 deletes any `offered` row that is a day old.
    "curupira_queue": (
        "scope TEXT NOT NULL, key TEXT NOT NULL, feed TEXT NOT NULL, place BIGINT NOT NULL, "
        f"since {_TIME} NOT NULL, lock_value TEXT NOT NULL, pairs TEXT NOT NULL",
        "scope, key, feed",
    ),
    # Whatever there is little of, as JSON: automations, cursors, breakers and reservations.
    "curupira_records": (
        "owner TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, data TEXT NOT NULL",
        "owner, kind, name",
    ),
    # SDK 0.3.0 knows none of the rest. This has what it would erase from the details.
    "curupira_extras": ("scope TEXT NOT NULL, key TEXT NOT NULL, data TEXT NOT NULL", "scope, key"),
    # The rest of a row of the history.
    "curupira_attempts": (
        f"scope TEXT NOT NULL, key TEXT NOT NULL, id TEXT NOT NULL, started {_TIME} NOT NULL, "
        f"machine TEXT, lock_value TEXT NOT NULL, until {_TIME} NOT NULL, cost {_TIME}, "
        "data TEXT NOT NULL",
        "scope, key, id, started",
    ),
}
_INDEXES = {
    "curupira_live_by_scope": "curupira_tasks (scope, state) WHERE pairs IS NOT NULL",
    "curupira_locks": "curupira_details (scope, lock_held) WHERE lock_held IS NOT NULL",
    "curupira_offers": "curupira_details (budget, offered_until) WHERE offered_until > 0",
    "curupira_expiry": "curupira_details (expires) WHERE expires IS NOT NULL",
    "curupira_history_keys": "curupira_history (scope, key)",
    "curupira_history_starts": "curupira_history (started)",
    "curupira_history_budgets": "curupira_history (budget, started)",
    "curupira_queue_order": "curupira_queue (feed, place)",
    "curupira_queue_locks": "curupira_queue (feed, place, lock_value, key)",
    "curupira_waiting": f"curupira_tasks (scope, until, key) WHERE {WAITING}",
    "curupira_unended": "curupira_tasks (scope, state) WHERE state <> 'finished'",
    "curupira_ended_as": "curupira_details (scope, ended_as) WHERE ended_as IS NOT NULL",
    "curupira_history_scopes": "curupira_history (scope, started)",
    "curupira_attempts_starts": "curupira_attempts (started)",
    "curupira_attempts_leases": "curupira_attempts (until)",
    "curupira_attempts_locks": "curupira_attempts (scope, lock_value, until)",
    "curupira_undelivered": f"curupira_details (scope) WHERE {UNDELIVERED}",
}
NAMES = (*TABLES, *_INDEXES, "curupira_additions")  # in the order in which they are made


def statement(name: str) -> str:
    if name in TABLES:
        columns, key = TABLES[name]
        return f"CREATE TABLE {name} ({columns}{key and f', PRIMARY KEY ({key})'})"
    if name in _INDEXES:
        return f"CREATE INDEX {name} ON {_INDEXES[name]}"
    return f"CREATE TABLE {name} AS SELECT {VERSION} AS version"


def as_empty(table: str) -> str:
    """A part of a WITH clause that stands for a table with no rows."""
    columns = (one.removesuffix(" NOT NULL").split(" ", 1) for one in TABLES[table][0].split(", "))
    nulls = ", ".join(f"CAST(NULL AS {kind}) AS {name}" for name, kind in columns)
    return f"{table} AS (SELECT {nulls} WHERE 1 = 0)"
