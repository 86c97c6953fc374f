"""Opening SQLite and preparing its statements would take a third of the simulation's time."""

from collections import defaultdict
from contextlib import contextmanager
from unittest import mock

from curupira_sdk._ledger import sqlite


@contextmanager
def kept_connections():
    """A connection that the SDK closes is rolled back, and kept for its next process."""
    connect, idle, every = sqlite.sqlite3.connect, defaultdict(list), []

    class Lent:
        def __init__(self, path, db):
            self._path, self._db = path, db

        def __getattr__(self, name):
            if not self._db:
                raise sqlite.sqlite3.ProgrammingError("Cannot operate on a closed database.")
            return getattr(self._db, name)

        def close(self):
            if self._db:
                self._db.rollback()
                idle[self._path].append(self._db)
            self._db = None

    def lend(path, **options):
        if not path.endswith("ledger.sqlite3"):
            return connect(path, **options)
        if not idle[path]:
            every.append(connect(path, **options | {"timeout": 0}))
            idle[path].append(every[-1])
        return Lent(path, idle[path].pop())

    try:
        with mock.patch.object(sqlite.sqlite3, "connect", lend):
            yield
    finally:
        for db in every:
            db.close()
