"""A host that this process seems to be a child of, with real settings and a real database."""

import itertools
import json
import sqlite3
from contextlib import closing

from curupira_sdk._base.system import processes

TABLE = {"trigger_type": "ext/items", "repository": "api", "prompt": "Do ${title}"}
_PID = 2**31 - 1
_births = itertools.count()


class BareHost:
    """`lines` go in the automation `a`, and `profile` and `repository` in their tables."""

    def __init__(
        self,
        folder,
        monkeypatch,
        command="run",
        *,
        workers=1,
        lines="",
        profile='provider = "opencode"',
        repository='remote = "https://example.invalid/acme/api.git"',
    ):
        self.settings, self.database = folder / "settings.toml", folder / "host's #1.sqlite3"
        self.checkout = folder / "clones" / "api"
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in TABLE.items())
        self.settings.write_text(
            f'[settings]\nmax_active_tasks = {workers}\nworkspace_dir = "clones"\n'
            f'state_db_path = "{self.database.name}"\n[repositories.api]\n{repository}\n'
            f'[agents.defaults]\nprofile = "p"\n[agents.profiles.p]\n{profile}\n'
            f"[automations.a]\n{table}{lines}\n"
        )
        pid, birth = _PID, str(next(_births))
        self.token, self.lives = f"{pid}-{birth}", True
        arguments = [*command.split(), "--config", self.settings.name]

        def glance(asked):
            if asked == pid:
                return (0, birth, "curupira") if self.lives else None
            return (pid, "0", "python") if asked else None

        monkeypatch.setattr(processes, "glance", glance)
        monkeypatch.setattr(processes, "invocation", lambda _: (arguments, str(folder), ""))

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.database, isolation_level=None)) as connection:
            connection.execute(
                "CREATE TABLE IF NOT EXISTS running_sessions (task_key PRIMARY KEY, payload)"
            )
            connection.execute(statement, values)

    def begin(self, task_id, session="s", automation="a"):
        """Its agent has printed a session id."""
        key, payload = f"{automation}:acme/api:ext/items:{task_id}", {"session_id": session}
        self.sql("INSERT INTO running_sessions VALUES (?, ?)", key, json.dumps(payload))

    def succeed(self, task_id):
        self.sql(
            "DELETE FROM running_sessions WHERE task_key = ?", f"a:acme/api:ext/items:{task_id}"
        )
