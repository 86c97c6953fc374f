"""The released SDKs, taken from the history, and extensions that run on them as real processes."""

import io
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from zipfile import ZipFile

import psycopg
import pytest

from curupira_sdk._ledger.location import connect
from curupira_sdk._ledger.store import Store
from curupira_sdk.testing import FakeHost
from tests.support.tools import ROOT, cli, cli_in_process, write_extension

COMMITS = {"0.2.0": "fee217a", "0.3.0": "94ace94", "0.4.0": "3381226"}
# Each start on PostgreSQL costs several on SQLite, so `make test` takes a sample there.
postgres_in_the_matrix = pytest.mark.parametrize(
    "state", ["sqlite", pytest.param("postgres", marks=pytest.mark.matrix)], indirect=True
)


def unpack(version, folder):
    commit = COMMITS[version]
    command = ["git", "archive", "--format=zip", commit, "curupira_sdk"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.fail(
            f"These tests need commit {commit}, which this checkout lacks. Use a git clone, and "
            f"run `git fetch --unshallow` if it is shallow. git said: {done.stderr.decode()}"
        )
    ZipFile(io.BytesIO(done.stdout)).extractall(folder)
    return folder


@contextmanager
def ledger():
    """Of any format."""
    with closing(connect(create=False)) as database:
        yield Store(database)


def columns(store, table):
    """The name and the type of each, and whether it may be NULL."""
    if store.where.endswith(".sqlite3"):
        return store.read('SELECT name, type, "notnull" FROM pragma_table_info(?)', [table])
    sql = "SELECT column_name, data_type, is_nullable FROM information_schema.columns"
    return store.read(f"{sql} WHERE table_name = ? ORDER BY ordinal_position", [table])


def restore(sample):
    """Make the ledger from a dump in `tests/data/formats`. Format 1's fit PostgreSQL too."""
    dump = (ROOT / "tests/data/formats" / sample).read_text()
    if "://" in (state := os.environ["CURUPIRA_SDK_STATE"]):
        dump = dump.replace(
            "PRAGMA user_version = 1", "CREATE TABLE curupira_format AS SELECT 1 AS version"
        )
        with psycopg.connect(state, autocommit=True) as db:
            db.execute(dump.replace("additions(version)", "additions (version INTEGER)"))
        return
    Path(state).mkdir(exist_ok=True)
    with closing(sqlite3.connect(Path(state, "ledger.sqlite3"))) as db:
        db.executescript(f"{dump} PRAGMA journal_mode = WAL")


def upgrade(*options):
    done = cli_in_process("ledger", "upgrade", *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Installation:
    """An extension and its host. Each process uses the SDK that is installed as it starts."""

    def __init__(self, name, sdk, source, table, **options):
        self._link = Path(f"sdk-of-{name}").absolute()
        self.install(sdk)
        script = write_extension(Path.cwd(), source, name=f"{name}.py")
        argv = ["env", f"PYTHONPATH={self._link}", sys.executable, str(script)]
        self.host = FakeHost(argv, state=os.environ["CURUPIRA_SDK_STATE"], **options)
        self.host.automation("a", "tickets", prompt="${id}", **table)

    def install(self, sdk):
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(sdk)

    def upgrade(self):
        """Its tasks' leases may be running, although their hosts were killed."""
        self.install(ROOT)
        upgrade("--force")

    def run(self, *args, **options):
        return [task.prompt for task in self.host.run(*args, **options)]

    def tasks(self, *words):
        env = {"PYTHONPATH": str(self._link), "_CURUPIRA_SDK_CLOCK": str(self.host._clock)}
        done = cli("tasks", *words, "--format", "json", env=env)
        assert done.returncode == 0, done.stderr
        return {task["key"]: task["state"] for task in json.loads(done.stdout)}
