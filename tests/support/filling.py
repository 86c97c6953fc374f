"""A large ledger in a short time: a few real tasks, copied by the database itself."""

import os
from contextlib import closing
from unittest import mock

from curupira_sdk import Curupira
from curupira_sdk._base.attempt import AttemptRecord
from curupira_sdk._base.rules import names_a_server
from curupira_sdk._ledger import schema
from curupira_sdk._ledger.location import open_database
from curupira_sdk._rules.row import Row
from curupira_sdk.testing import FakeHost

SPAN = 89 * 86400  # attempts are kept for 90 days
_TITLES = "CASE n % 3 WHEN 0 THEN 'Fix the export of report ' ELSE 'Update the page of team ' END"


def fill(state, size, **limits):
    """One success and one failure are run, and then copied, 19 to 1, evenly over `SPAN`. The keys
    are `[n,n+5000000]`, and their links end in `API-n`. Returns the host."""

    def agent(task):
        task.cost, task.summary = 0.5, "I changed the code, and the tests pass."
        task.reason = "the tests fail" if task.values["id"] == "bad" else None

    app = Curupira(name="bench", version="1.0.0")
    app.trigger(alias="items", key="id")(lambda: [{"id": "bad"}, {"id": "good"}])
    host = FakeHost(app, state=state, outcomes=True)
    host.automation("a", "items", task_retries=0, **limits)
    host.run(agent=agent)
    with (
        mock.patch.dict(os.environ, CURUPIRA_SDK_STATE=str(state)),
        closing(open_database(create=False)) as database,
    ):
        statements = [*_statements(size, sqlite=not names_a_server(str(state)))]
        database.atomically(lambda: [database.execute(sql) for sql in statements])
    return host


def _statements(size, *, sqlite):
    if sqlite:
        yield from (f"DROP TRIGGER curupira_{name}" for name in ("added", "removed", "renamed"))
        yield "DROP TABLE curupira_words"
    else:
        yield from ("SET LOCAL statement_timeout = 0", "DROP INDEX curupira_words, curupira_parts")
    yield from (f"DROP INDEX {name}" for name in schema.INDEXES)
    yield from (f"DELETE FROM curupira_{name}" for name in ("costs", "counts", "totals"))
    ago = f"({size} - n) * {SPAN / size}"
    changes = {name: f"{name} - {ago}" for name in ("since", "started", "ended")} | {
        "key": "'[' || n || ',' || (n + 5000000) || ']'",
        "serial": "n",
        "claim": "n",
        "id": "n || substr(id, 9)",
        "title": f"{_TITLES} || (n % 997)",
        "url": "'https://tracker.example/browse/API-' || n",
        "cost": "cost + n % 1009 / 100.0",
        "seconds": "n % 3001",
    }
    numbers = f"WITH RECURSIVE s(n) AS (SELECT 3 UNION ALL SELECT n + 1 FROM s WHERE n < {size})"
    model = "key = CASE n % 20 WHEN 0 THEN 'bad' ELSE 'good' END"
    for kind in (Row, AttemptRecord):
        names = ", ".join(f'"{name}"' for name in kind.__annotations__)
        values = ", ".join(changes.get(name, f'"{name}"') for name in kind.__annotations__)
        models = f"(SELECT * FROM {kind.TABLE} LIMIT 2) models"
        copies = f"{numbers} SELECT {values} FROM s CROSS JOIN {models} WHERE {model}"
        yield f"INSERT INTO {kind.TABLE} ({names}) {copies}"
    hour = "CAST(started / 3600 AS INTEGER)" if sqlite else "floor(started / 3600)"
    yield (
        f"INSERT INTO curupira_totals SELECT {hour}, scope, outcome, count(*), sum(cost), "
        "count(*), 0 FROM curupira_attempts GROUP BY 1, 2, 3"
    )
    counts = "SELECT scope, state, count(*) FROM curupira_tasks GROUP BY 1, 2"
    yield f"INSERT INTO curupira_counts {counts}"
    yield from schema.derived(sqlite=sqlite)
    yield from () if sqlite else ["ANALYZE"]  # as its autovacuum would have
