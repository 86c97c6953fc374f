"""Making SQLite's file, opening it and preparing its statements would take half of the time."""

import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from contextlib import closing, contextmanager
from functools import cache
from itertools import chain
from multiprocessing.util import Finalize
from unittest import mock

from curupira_sdk._ledger.sqlite import SQLite
from curupira_sdk._ledger.store import Store

_FILE = "ledger.sqlite3"


@cache
def scratch():
    """A folder that lasts as long as this process. A pool's workers do not run `atexit`."""
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    folder = tempfile.mkdtemp(prefix="curupira-simulation-", dir=memory)
    Finalize(None, shutil.rmtree, [folder], exitpriority=0)
    return folder


@cache
def _in_memory():
    """A folder with a new ledger, and a copy of that which stands in for it."""
    Store(SQLite(folder := os.path.join(scratch(), "state"), create=True)).close()
    db = sqlite3.Connection(":memory:", isolation_level=None, cached_statements=1000)
    with closing(sqlite3.Connection(os.path.join(folder, _FILE))) as file:
        file.backup(db)
    return folder, db


def emptied_ledger():
    """The folder of earlier seeds' ledger, with no row. All processes share one connection to it,
    since none is interrupted by another inside a transaction."""
    folder, db = _in_memory()
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '%words%'"
    for (name,) in db.execute(tables).fetchall():  # triggers empty the index of words
        db.execute(f"DELETE FROM {name}")
    return folder


class _Lent:
    def __init__(self, db, idle):
        self._db, self._idle = db, idle
        self.execute, self.executemany = db.execute, db.executemany

    @property
    def in_transaction(self):
        return self._db.in_transaction

    def close(self):
        if self._db:
            self._db.rollback()
            self._idle.append(self._db)
        self._db, self.execute, self.executemany = None, _closed, _closed


def _closed(*_):
    raise sqlite3.ProgrammingError("Cannot operate on a closed database.")


@contextmanager
def kept_connections():
    """A connection that the SDK closes is rolled back, and kept for its next process."""
    connect, idle, (folder, shared) = sqlite3.connect, defaultdict(list), _in_memory()

    def lend(path, **options):
        if not path.endswith(_FILE):
            return connect(path, **options)
        if path.startswith(folder):
            return _Lent(shared, [])
        kept = idle[path]
        return _Lent(kept.pop() if kept else connect(path, **options | {"timeout": 0}), kept)

    try:
        with mock.patch("_sqlite3.connect", lend):
            yield
    finally:
        for db in chain(*idle.values()):
            db.close()
