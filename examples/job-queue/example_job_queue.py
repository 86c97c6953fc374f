"""The jobs of a SQLite table as tasks. `job_receiver` fills the table."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from curupira_sdk import Attempt, Curupira, RetryLater, ValidationError

app = Curupira(name="example-job-queue", version="1.0.0")

# --8<-- [start:trigger]
DONE, FAILED = 1, 2  # the column `done` is 0 until then


@dataclass
class Job:
    id: str
    title: str
    body: str


def execute(database: Path, sql: str, *values: object) -> list[Any]:
    """All the rows at once, so that no lock is held while the host takes its time."""
    address = f"{database.expanduser().absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as db:
            return db.execute(sql, values).fetchall()
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise RetryLater(5, "the queue is locked") from error
        raise


@app.trigger(key="id", scope="database")
def jobs(database: Annotated[Path, "The file that the receiver writes"]) -> Iterator[Job]:
    """Jobs that are not done, oldest first."""
    sql = "SELECT rowid, id, title, body FROM jobs WHERE NOT done AND rowid > ? ORDER BY 1 LIMIT 50"
    last = 0
    while rows := execute(database, sql, last):  # only reads: the host discards what it cannot run
        yield from (Job(*row[1:]) for row in rows)
        last = rows[-1][0]


@app.on_finished(jobs)
def mark_done(job: Job, attempt: Attempt, database: Path) -> None:
    if attempt.final:  # no other attempt is planned
        done = FAILED if attempt.outcome == "failed" else DONE
        execute(database, "UPDATE jobs SET done = ? WHERE id = ?", done, job.id)
        # --8<-- [end:trigger]


def is_a_queue(settings: dict[str, Any]) -> None:
    try:
        execute(settings["database"], "SELECT id, title, body, done FROM jobs LIMIT 0")
    except RetryLater:
        pass
    except sqlite3.Error as error:
        raise ValidationError(
            f"database: {settings['database']} is not a job queue ({error}). "
            "Start the receiver with this path first: it makes the file."
        ) from None


app.param_check("jobs", is_a_queue)

if __name__ == "__main__":
    app.run()
