import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from curupira_sdk import Cursor, Curupira

app = Curupira(name="acme", version="1.0.0")


@app.trigger(key="id")
def crashes(database: Path, cursor: Cursor[int]) -> Iterator[dict]:
    query = "SELECT id, message FROM crashes WHERE id > ? ORDER BY id"
    with closing(sqlite3.connect(database)) as db:
        for id, message in db.execute(query, [cursor.value or 0]):
            cursor.value = id
            yield {"id": id, "message": message}
