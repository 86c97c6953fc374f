"""Making SQLite's file. It appears whole or not at all, so an empty or partial one is damage."""

from __future__ import annotations

import os
import sqlite3
from contextlib import closing, suppress

from .._base.system.commands import WINDOWS
from .database import FORMAT, WAIT_SECONDS
from .schema import CREATE_TABLES, derived


def create_file(path: str) -> None:
    """Never replaces a ledger, even one that another process has only just made."""
    folder = os.path.dirname(path)
    os.makedirs(folder, 0o700, exist_ok=True)
    draft = os.path.join(folder, f"new-{os.urandom(8).hex()}")
    os.close(os.open(draft, os.O_CREAT | os.O_EXCL, 0o600))
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            steps = ["BEGIN", *CREATE_TABLES, *derived(sqlite=True)]
            steps.append(f"PRAGMA user_version = {FORMAT}")
            db.executescript(";".join([*steps, "COMMIT", "PRAGMA journal_mode = WAL"]))
        # On Windows, removing a file's second name locks out whoever opens it by the first.
        if WINDOWS or not _link(draft, path):
            _rename_unless_taken(draft, path)
    finally:
        if os.path.exists(draft):
            os.remove(draft)


def copy_file(path: str, name: str) -> str:
    """Of what has been committed, to a file of that name beside it, whose path is returned."""
    copy = os.path.join(os.path.dirname(path), name)
    os.close(os.open(draft := f"{copy}.part", os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600))
    try:
        with closing(sqlite3.connect(path)) as source, closing(sqlite3.connect(draft)) as target:
            source.backup(target)
        os.replace(draft, copy)
    finally:
        if os.path.exists(draft):
            os.remove(draft)
    return copy


def _link(draft: str, path: str) -> bool:
    """Whether there is a ledger now. FAT, exFAT and some shared folders have no hard links."""
    with suppress(OSError):
        os.link(draft, path)
    return os.path.exists(path)


def _rename_unless_taken(draft: str, path: str) -> None:
    """A rename replaces, so take turns. SQLite's own lock works wherever the ledger will."""
    with closing(sqlite3.connect(f"{path}-lock", timeout=WAIT_SECONDS)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        if not os.path.exists(path):
            os.rename(draft, path)
