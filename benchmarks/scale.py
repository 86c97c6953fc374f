"""What a keyed round costs when the ledger or the source is large."""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from serving import Entrant, race, write_round


def fill(home: Path, table: str, row: str, numbers: range) -> None:
    """Add rows to the scope that the round uses. In `row`, ?1 is that scope and ?2 a number."""
    with closing(sqlite3.connect(home / "ledger.sqlite3")) as db, db:
        (scope,) = db.execute("SELECT scope FROM curupira_scopes").fetchone()
        db.executemany(f"INSERT INTO {table} VALUES ({row})", ((scope, n) for n in numbers))


def add_finished_keys(home: Path, count: int) -> None:
    row = "?1, ?2, 'finished', 1, 0, 1, 0, 0, NULL, '', 0, '', 1"
    fill(home, "curupira_tasks", row, range(100, count + 100))


def add_history(home: Path, count: int) -> None:
    """One attempt every seven seconds, so that all are young enough to be kept."""
    row = f"?1, ?2, 1, hex(randomblob(32)), {time.time()} - ?2 * 7, 5, 'succeeded', 0, NULL, ''"
    fill(home, "curupira_history", row, range(100, count + 100))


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
    long, timed = begun("long.py", "long"), begun("long.py", "timed", "timeout")
    for entrant in (long, timed):
        with closing(sqlite3.connect(entrant.home / "ledger.sqlite3")) as db, db:
            db.execute("DELETE FROM curupira_tasks")
        add_finished_keys(entrant.home, 100_000)
    return {
        "keys": ratio(empty, keys, laps),
        "history": ratio(empty, history, laps),
        "queue": ratio(begun("queued.py", "one", "1"), begun("queued.py", "queue", "100000"), laps),
        "long": ratio(Entrant(ours, "long_floor.py", long.home), long, laps // 5),
        "timeout": ratio(long, timed, laps // 5),
    }


if __name__ == "__main__":  # with the Python of an install that has its bytecode compiled
    with tempfile.TemporaryDirectory() as scratch:
        for name, figure in measure(Path(sys.executable), Path(scratch), 40).items():
            print(f"{name}: {figure:.2f}x")
