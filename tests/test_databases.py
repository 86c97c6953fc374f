"""The two databases under the ledger, as they are really run."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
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


@pytest.mark.parametrize("hard_links", [True, False])
def test_rounds_that_race_to_make_sqlites_file_share_one(hard_links, tmp_path, monkeypatch):
    link, all_have_drafts = os.link, threading.Barrier(6, timeout=30)

    def link_together(*paths):
        all_have_drafts.wait()
        if not hard_links:
            raise OSError(errno.EPERM, "Operation not permitted")  # as on FAT
        link(*paths)

    def first_round(number):
        with closing(open_database(create=True)) as database:
            database.execute("INSERT INTO curupira_scopes VALUES (?, '', '', '', '')", [number])

    monkeypatch.setattr(os, "link", link_together)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(first_round, range(6)))
    with closing(open_database(create=False)) as database:
        assert database.execute("SELECT count(*) FROM curupira_scopes")[0] == [(6,)]
    assert not list(tmp_path.glob("state/new-*"))
