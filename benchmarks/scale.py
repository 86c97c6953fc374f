"""What a keyed round costs when the ledger or the source is large."""

import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

from serving import Entrant, race, write_round

from curupira_sdk._base.attempt import AttemptRecord
from curupira_sdk._ledger.scopes import find_scopes
from curupira_sdk._tools.operating.selection import open_ledger


def fill(home: Path, table: str, count: int, **columns: str) -> None:
    """Add copies of the table's one row. In the SQL of `columns`, `n` is a copy's number."""
    with closing(sqlite3.connect(home / "ledger.sqlite3")) as db, db:
        names = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        copy = ", ".join(columns.get(name, f'"{name}"') for name in names)
        numbers = f"numbers(n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM numbers LIMIT {count})"
        db.execute(
            f"WITH RECURSIVE {numbers} INSERT INTO {table} SELECT {copy} FROM {table}, numbers"
        )


def add_finished_keys(home: Path, count: int) -> None:
    ended = {"state": "'finished'", "pairs": "NULL", "title": "NULL", "offered_until": "0"}
    fill(home, "curupira_tasks", count, key="CAST(n AS TEXT)", **ended)


def add_history(home: Path, count: int) -> None:
    """One attempt every seven seconds, so that all are young enough to be kept."""
    with (
        mock.patch.dict(os.environ, CURUPIRA_SDK_STATE=str(home)),
        open_ledger(read_only=False) as store,
    ):
        (scope,) = find_scopes(store)
        store.save(AttemptRecord(serial=1, scope=scope.id, outcome="succeeded"))
    times = dict.fromkeys(("started", "ended"), f"{time.time()} - n * 7")
    fill(home, "curupira_attempts", count, serial="n", key="n", id="hex(randomblob(32))", **times)


def measure(ours: Path, folder: Path, laps: int) -> dict[str, float]:
    """Each figure is a ratio of CPU times."""
    one = write_round(folder, 1)

    def ratio(base: Entrant, other: Entrant, laps: int) -> float:
        return race({"base": base, "other": other}, one, 1, laps)["other"]["ratio"]

    def begun(script: str, name: str, *args: str) -> Entrant:
        entrant = Entrant(ours, script, folder / name, args)
        entrant.cpu_ms(one, 1)
        return entrant

    empty, keys, history = (begun("keyed.py", name) for name in ("empty", "keys", "history"))
    add_finished_keys(keys.home, 1_000_000)
    add_history(history.home, 1_000_000)
    long = begun("long.py", "long")
    with closing(sqlite3.connect(long.home / "ledger.sqlite3")) as db, db:
        db.execute("UPDATE curupira_tasks SET key = 'first', state = 'finished'")
    add_finished_keys(long.home, 100_000)
    return {
        "keys": ratio(empty, keys, laps),
        "history": ratio(empty, history, laps),
        "queue": ratio(begun("queued.py", "one", "1"), begun("queued.py", "queue", "100000"), laps),
        "long": ratio(Entrant(ours, "long_floor.py", long.home), long, laps // 5),
    }


if __name__ == "__main__":  # with the Python of an install that has its bytecode compiled
    with tempfile.TemporaryDirectory() as scratch:
        for name, figure in measure(Path(sys.executable), Path(scratch), 40).items():
            print(f"{name}: {figure:.2f}x")
