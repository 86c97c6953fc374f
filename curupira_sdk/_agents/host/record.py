"""The host's own record of its agents: the table `running_sessions` of its database.

A task has a row from when its agent prints a session id. After `onFinished` the host removes the
worktree, then the branch, and then the row, but that only if the agent exited with 0.
"""

from __future__ import annotations

import _sqlite3 as sqlite3  # the package around it loads `datetime`
import os

from ..._base.codec import decode

_WAIT_SECONDS = 2.0  # the host holds its lock for one statement
_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23", os.sep: "/"})


class Unreadable(Exception):
    """Its message names the file and the cause."""


class Locked(Unreadable):
    """It may be readable later."""


def sessions(database: str, task_id: str) -> dict[str, str | None]:
    """The session of each row of that task, by the host's name for the row, which is
    `<automation>:<owner/repository>:<trigger>:<task_id>`. Raises Unreadable."""
    query = "SELECT task_key, payload FROM running_sessions WHERE task_key LIKE ?"
    return {str(key): _session(text) for key, text in _ask(database, query, f"%:{task_id}")}


def check(database: str) -> None:
    """Raises Unreadable, unless the host is still to make it."""
    if os.path.lexists(database) and _ask(database, "SELECT 1 FROM sqlite_master LIMIT 1"):
        sessions(database, "")


def _session(payload: object) -> str | None:
    try:
        return str(decode(str(payload))["session_id"])
    except (ValueError, TypeError, KeyError):
        return None


def _ask(database: str, query: str, *values: str) -> list[tuple[object, ...]]:
    # `rw` never creates the file, and unlike `ro` it can undo a write that a crash has left.
    address = f"file://{'/' * (database[:1] != '/')}{database.translate(_ESCAPES)}?mode=rw"
    try:
        connection = sqlite3.connect(address, timeout=_WAIT_SECONDS, uri=True)
        try:
            return connection.execute(query, values).fetchall()
        finally:
            connection.close()
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        kind = Locked if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED) else Unreadable
        raise kind(f"the host's database, {database}, cannot be read ({error})") from None
