"""The tables of the current format, each with the record whose members are its columns.

JSON is only for values that are JSON to begin with. Format 1, and how it becomes this one, is in
`migrations/`.
"""

from .._rules.row import STATES

_TEXT, _COUNT, _FLAG = "TEXT NOT NULL", "BIGINT NOT NULL", "BOOLEAN NOT NULL"
_REAL = "DOUBLE PRECISION"
_TIME = f"{_REAL} NOT NULL"
OUTCOMES = ("succeeded", "failed", "refused", "cancelled", "interrupted", "unknown", "vetoed")


def _one_of(column: str, values: tuple[str, ...]) -> str:
    """For `IN` in a constraint, SQLite would build a table at each row."""
    return "CHECK (" + " OR ".join(f"{column} = '{value}'" for value in values) + ")"


TABLES = {
    # scopes.Scope
    "curupira_scopes": f"""id {_TEXT} PRIMARY KEY, extension {_TEXT}, "trigger" {_TEXT},
        repository {_TEXT}, settings {_TEXT}""",
    # row.Row
    "curupira_tasks": f"""scope {_TEXT}, key {_TEXT}, state {_TEXT} {_one_of("state", STATES)},
        since {_TIME}, remark {_TEXT}, attempt {_COUNT}, offer {_COUNT}, revision {_COUNT},
        pairs TEXT, title TEXT, url TEXT, suffix {_TEXT}, feed {_TEXT}, prompt {_TEXT},
        budget {_TEXT}, lock {_TEXT}, locked {_FLAG}, offered_until {_TIME}, holder {_TEXT},
        held_until {_TIME}, resumed {_TIME}, looked_up {_FLAG}, rested {_TIME}, urgent {_FLAG},
        claim BIGINT, lease_until {_TIME}, confirmed {_FLAG}, unjudged {_FLAG}, wait_until {_TIME},
        vetoes {_COUNT}, passed_over {_COUNT}, retries {_COUNT}, spared {_FLAG}, unheard {_COUNT},
        refusals {_COUNT}, next_state TEXT, hook_at {_TIME}, hook_tries {_COUNT},
        hook_error {_TEXT}, PRIMARY KEY (scope, key),
        CHECK ((next_state IS NOT NULL) = (state IN ('finishing', 'undelivered'))),
        CHECK (next_state IS NULL OR (claim IS NOT NULL AND pairs IS NOT NULL))""",
    # attempt.AttemptRecord
    "curupira_attempts": f"""serial INTEGER PRIMARY KEY, scope {_TEXT}, key {_TEXT},
        number {_COUNT}, id {_TEXT}, machine {_TEXT}, host {_TEXT}, budget {_TEXT}, lock {_TEXT},
        started {_TIME}, lease_until {_TIME}, outcome TEXT {_one_of("outcome", OUTCOMES)},
        ended {_REAL}, seconds {_REAL}, exit_code BIGINT, reason TEXT, summary TEXT, cost {_REAL},
        cost_is_partial {_FLAG}, tokens BIGINT, log TEXT, branch TEXT, worktree TEXT,
        checkout TEXT, base TEXT, "commit" TEXT, changed BOOLEAN, link TEXT""",
    # Items that a cursor has passed, and where that cursor is: queue.Feed.
    "curupira_queue": f"""scope {_TEXT}, key {_TEXT}, feed {_TEXT}, place {_COUNT}, since {_TIME},
        lock {_TEXT}, pairs {_TEXT}, PRIMARY KEY (scope, key, feed)""",
    "curupira_feeds": f"""id {_TEXT} PRIMARY KEY, scope {_TEXT}, cursor TEXT, version {_COUNT},
        backlog {_FLAG}""",
    # automations.Known and Sighting
    "curupira_automations": f"""id {_TEXT} PRIMARY KEY, family {_TEXT}, scope {_TEXT},
        feed {_TEXT}, written {_TEXT}, task_scope TEXT, task_key TEXT, created {_TIME},
        arguments {_TEXT}, prompt {_TEXT}, prompt_since {_TIME}, reads TEXT, launch {_TEXT},
        budget {_TEXT}, daily_limit BIGINT, daily_cost {_REAL},
        repeat_after {_REAL}, skipping {_FLAG}, condemned {_TIME}""",
    "curupira_sightings": f"""automation {_TEXT}, machine {_TEXT}, site {_TEXT},
        settings_file {_TEXT}, name {_TEXT}, seen {_TIME}, polled {_TIME},
        removed {_FLAG}, good {_TIME}, failing_since {_TIME}, error {_TEXT}, error_at {_TIME},
        done_at {_TEXT}, PRIMARY KEY (automation, machine, site, settings_file)""",
    # breaker.Breaker
    "curupira_breakers": f"""scope {_TEXT} PRIMARY KEY, keys {_TEXT}, wait {_TIME}, until {_TIME},
        trial {_TEXT}, since {_TIME}""",
    # admission.Pause
    "curupira_pauses": f"scope {_TEXT} PRIMARY KEY, since {_TIME}, until {_REAL}",
    # facts.Reservation, Turn and Unstarted
    "curupira_reservations": f"""machine {_TEXT}, scope {_TEXT}, since {_TIME},
        PRIMARY KEY (machine, scope)""",
    "curupira_turns": f"""machine {_TEXT} PRIMARY KEY, scope {_TEXT}, key {_TEXT},
        unheard {_COUNT}, since {_TIME}""",
    "curupira_unstarted": f"""machine {_TEXT}, automation {_TEXT}, since {_TIME}, last {_TIME},
        starts {_TEXT}, PRIMARY KEY (machine, automation)""",
    # Sums, so that no reading grows with the ledger: of tasks, and of attempts by their hour.
    "curupira_counts": f"scope {_TEXT}, state {_TEXT}, tasks {_COUNT}, PRIMARY KEY (scope, state)",
    "curupira_totals": f"""hour {_COUNT}, scope {_TEXT}, outcome {_TEXT}, attempts {_COUNT},
        cost {_TIME}, with_cost {_COUNT}, partial {_COUNT}, PRIMARY KEY (hour, scope, outcome)""",
    # And of each task's attempts that reported a cost. The last of those began on that day of UTC.
    "curupira_costs": f"""scope {_TEXT}, key {_TEXT}, cost {_TIME}, last {_TIME}, day {_COUNT},
        PRIMARY KEY (scope, key)""",
}
# A partial index serves only a statement that has its condition, word for word.
TITLED = "pairs IS NULL AND coalesce(title, url, CAST(claim AS TEXT)) IS NOT NULL"
UNCLAIMED = "claim IS NULL AND state || '' = 'finished'"  # which no other index can serve
INDEXES = {
    "curupira_by_state": "curupira_tasks (scope, state, since, key)",
    "curupira_waiting": "curupira_tasks (scope, wait_until, key) "
    "WHERE state IN ('vetoed', 'retry') AND pairs IS NOT NULL",
    "curupira_locks": "curupira_tasks (scope, lock) WHERE locked",
    "curupira_unjudged": "curupira_tasks (scope) WHERE unjudged",
    "curupira_urgent": "curupira_tasks (scope, since) WHERE urgent",
    "curupira_offers": "curupira_tasks (budget, offered_until) WHERE offered_until > 0",
    "curupira_items": "curupira_tasks (state, since) WHERE pairs IS NOT NULL",
    "curupira_titled": f"curupira_tasks (since) WHERE {TITLED}",
    "curupira_unclaimed": f"curupira_tasks (scope, since, key) WHERE {UNCLAIMED}",
    "curupira_of_key": "curupira_attempts (scope, key, serial)",
    "curupira_of_id": "curupira_attempts (id)",
    "curupira_starts": "curupira_attempts (started)",
    "curupira_outcomes": "curupira_attempts (scope, outcome, started, serial, cost, ended)",
    **{
        f"curupira_by_{name}": f"curupira_attempts (scope, outcome, {name}, serial) "
        f"WHERE {name} IS NOT NULL"
        for name in ("ended", "cost")
    },
    "curupira_dearest": "curupira_costs (day, cost, last)",
    "curupira_budgets": "curupira_attempts (budget, started, cost, ended, lease_until)",
    "curupira_open": "curupira_attempts (scope, lock, lease_until) WHERE ended IS NULL",
    "curupira_queue_order": "curupira_queue (feed, place, lock, key)",
}
CREATE_TABLES = [f"CREATE TABLE {name} ({columns})" for name, columns in TABLES.items()]
CREATE_INDEXES = [f"CREATE INDEX {name} ON {what}" for name, what in INDEXES.items()]

# The words of each task's key, title and link. PostgreSQL would take a whole address for one word.
_WORDS_OF = "to_tsvector('simple', regexp_replace({}, '[[:punct:]]', ' ', 'g'))"
WORDS = _WORDS_OF.format("key || ' ' || coalesce(title, '') || ' ' || coalesce(url, '')")
PARTS, COMPOUND = _WORDS_OF.format("key"), "substr(key, 1, 1) IN ('[', '{')"
_GIN = [
    f"CREATE INDEX curupira_words ON curupira_tasks USING gin ({WORDS})",
    f"CREATE INDEX curupira_parts ON curupira_tasks USING gin ({PARTS}) WHERE {COMPOUND}",
]
# SQLite's index is a table. A task is found there by `id`, since a VACUUM may change its rowid.
_ADD = "INSERT INTO curupira_words VALUES (new.scope, hex(new.key), new.key, new.title, new.url);"
_REMOVE = """DELETE FROM curupira_words WHERE scope = old.scope
    AND curupira_words MATCH 'id: "' || hex(old.key) || '"';"""
_FTS5 = [
    "CREATE VIRTUAL TABLE curupira_words USING fts5(scope, id, key, title, url, columnsize=0)",
    "INSERT INTO curupira_words SELECT scope, hex(key), key, title, url FROM curupira_tasks "
    "ORDER BY since",
    f"CREATE TRIGGER curupira_added AFTER INSERT ON curupira_tasks BEGIN {_ADD} END",
    f"CREATE TRIGGER curupira_removed AFTER DELETE ON curupira_tasks BEGIN {_REMOVE} END",
    "CREATE TRIGGER curupira_renamed AFTER UPDATE OF title, url ON curupira_tasks "
    f"WHEN (old.title, old.url) IS NOT (new.title, new.url) BEGIN {_REMOVE} {_ADD} END",
]


def derived(*, sqlite: bool) -> list[str]:
    """What makes the indexes and the tasks' costs, once the tables hold whatever they begin with.
    A SQLite with no FTS5 gets no index of words, and a search then reads every task."""
    day = "CAST(max(started) / 86400 AS INTEGER)" if sqlite else "floor(max(started) / 86400)"
    costs = (
        f"INSERT INTO curupira_costs SELECT scope, key, sum(cost), max(started), {day} "
        "FROM curupira_attempts WHERE cost IS NOT NULL GROUP BY scope, key"
    )
    return [costs, *CREATE_INDEXES, *(_FTS5 * has_fts5() if sqlite else _GIN)]


def has_fts5() -> bool:
    import sqlite3
    from contextlib import closing

    with closing(sqlite3.connect(":memory:")) as db:
        return ("ENABLE_FTS5",) in db.execute("PRAGMA compile_options").fetchall()
