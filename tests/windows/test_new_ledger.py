"""On Windows an open file and a second name for it get in each other's way."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from curupira_sdk._ledger import sqlite_file
from curupira_sdk._ledger.sqlite import SQLite


def test_each_round_that_races_to_make_the_ledger_can_write_to_it(tmp_path, monkeypatch):
    create_file, all_have_missed_it = sqlite_file.create_file, threading.Barrier(6, timeout=30)

    def create_together(path):
        all_have_missed_it.wait()
        create_file(path)

    def first_round(folder, number):
        with closing(SQLite(folder, create=True)) as database:
            database.execute("INSERT INTO curupira_scopes VALUES (?, '', '', '', '')", [number])

    monkeypatch.setattr(sqlite_file, "create_file", create_together)
    for folder in (str(tmp_path / str(lap)) for lap in range(30)):
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(first_round, [folder] * 6, range(6)))
        with closing(SQLite(folder, create=False)) as database:
            assert database.execute("SELECT count(*) FROM curupira_scopes")[0] == [(6,)]
