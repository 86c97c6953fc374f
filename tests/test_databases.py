"""The two databases under the ledger, as they are really run."""

from contextlib import closing

import pytest

from curupira_sdk._ledger.location import open_database


@pytest.fixture
def database(state):
    """An open ledger of each kind, with a table to play in."""
    with closing(open_database(create=True)) as opened:
        opened.atomically(lambda: opened.execute("CREATE TABLE notes (key TEXT PRIMARY KEY)"))
        yield opened


def test_many_rows_are_written_at_once_and_counted(database):
    def write(keys):
        sql = "INSERT INTO notes VALUES (?) ON CONFLICT DO NOTHING"
        return database.atomically(lambda: database.execute_many(sql, ([key] for key in keys)))

    assert [write("ab"), write(""), write("abc")] == [2, 0, 1]
    assert database.execute("SELECT key FROM notes ORDER BY key")[0] == [("a",), ("b",), ("c",)]
