"""Making SQLite's file, opening it and preparing its statements would take half of the time."""

import os
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from multiprocessing.util import Finalize
from unittest import mock

_FILE = "ledger.sqlite3"
_idle = defaultdict(list)  # by path


@cache
def scratch():
    """A folder that lasts as long as this process. A pool's workers do not run `atexit`."""
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    folder = tempfile.mkdtemp(prefix="curupira-simulation-", dir=memory)
    Finalize(None, shutil.rmtree, [folder], exitpriority=0)
    return folder


def emptied_ledger(make):
    """The state folder of earlier seeds, with no row and no other file. `make` makes a ledger."""
    folder = os.path.join(scratch(), "state")
    if not os.path.exists(folder):
        make(folder)
    for entry in os.scandir(folder):
        if entry.is_dir():
            shutil.rmtree(entry)
    db = sqlite3.connect(os.path.join(folder, _FILE), isolation_level=None, check_same_thread=False)
    tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    db.execute("BEGIN")
    for (name,) in set(tables) - {("curupira_additions",)}:
        db.execute(f"DELETE FROM {name}")
    db.execute("COMMIT")
    db.close()
    return folder


class _Lent:
    def __init__(self, path, db):
        self._path, self._db = path, db
        self.execute, self.executemany = db.execute, db.executemany

    def close(self):
        if self._db:
            self._db.rollback()
            _idle[self._path].append(self._db)
        self._db, self.execute, self.executemany = None, _closed, _closed


def _closed(*_):
    raise sqlite3.ProgrammingError("Cannot operate on a closed database.")


@contextmanager
def kept_connections():
    """A connection that the SDK closes is rolled back, and kept for its next process."""
    connect = sqlite3.connect

    def lend(path, **options):
        if not path.endswith(_FILE):
            return connect(path, **options)
        idle = _idle[path]
        return _Lent(path, idle.pop() if idle else connect(path, **options | {"timeout": 0}))

    try:
        # SDK 0.2.0 uses the package, and later ones the module inside it.
        with mock.patch("sqlite3.connect", lend), mock.patch("_sqlite3.connect", lend):
            yield
    finally:
        for path in _idle.keys() - {os.path.join(scratch(), "state", _FILE)}:
            for db in _idle.pop(path):
                db.close()
