"""The ledger on both stores, and when the store itself fails."""

import json
import random
import signal
import stat
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from curupira_sdk import Secret
from curupira_sdk._base.record import Record
from curupira_sdk._ledger import facts, queue, schema, scopes  # noqa: F401
from curupira_sdk._ledger.location import open_database
from curupira_sdk.testing import FakeHost, HostError
from tests.support.releases import columns, ledger, postgres_in_the_matrix, restore, upgrade
from tests.support.tools import HEADER, cli


def rows():
    with closing(open_database(create=False)) as store:
        return store.execute("SELECT * FROM curupira_tasks")[0] if store.exists else None


@pytest.fixture
def host(app, state):
    @app.trigger(key="id")
    def items(count: int = 2, token: Secret = Secret("unused")):
        return [{"id": number, "text": "snapshot-text"} for number in range(count)]

    host = FakeHost(app, state=state)
    host.automation("a", items, token="a-secret-value")
    return host


def change(sql):
    with ledger() as store:
        store.write(sql)


def test_the_columns_of_each_table_are_the_members_of_its_record(host):
    host.run()
    kinds = {kind.TABLE: kind for kind in Record.__subclasses__() if kind.TABLE}
    without = {f"curupira_{name}" for name in ("queue", "counts", "totals", "costs")}
    assert kinds.keys() == schema.TABLES.keys() - without
    with ledger() as store:
        for table, kind in kinds.items():
            assert {name for name, *_ in columns(store, table)} == kind.__annotations__.keys()


def test_a_preview_creates_nothing(host, tmp_path):
    assert len(host.dry_run()) == 2
    assert rows() is None
    assert list(tmp_path.iterdir()) == []


def test_no_secret_and_no_old_snapshot_is_kept(host):
    host.run(size=1)
    assert "snapshot-text" in str(rows())
    host.run()
    for _ in range(3):
        host.advance(8 * 24 * 3600)
        host.run()
    assert "snapshot-text" not in str(rows())
    assert "a-secret-value" not in str(rows()) + cli("tasks", "list", "--format", "json").stdout


def test_the_snapshot_of_an_item_that_went_away_is_dropped(app, state):
    source = [{"id": 1}, {"id": 2}]
    app.trigger(alias="items", key="id")(lambda: source)
    host = FakeHost(app, state=state)
    host.automation("a", "items")
    host.run(size=1)
    source.pop()
    host.advance(601)
    host.run()
    assert [row[1] for row in rows()] == ["1"]


def test_a_newer_or_damaged_ledger_is_reported_and_left(host, state):
    host.run(size=1)
    version = "UPDATE curupira_format SET version =" if "://" in state else "PRAGMA user_version ="
    change("ALTER TABLE curupira_tasks RENAME TO kept")
    with pytest.raises(HostError, match=r"damaged.*Restore it"):
        host.run()
    change("ALTER TABLE kept RENAME TO curupira_tasks")
    assert len(host.run()) == 1
    change(f"{version} 3")
    with pytest.raises(HostError, match=r"has format 3.*Upgrade"):
        host.dry_run()
    done = cli("tasks", "list")
    assert done.returncode == 1 and "Upgrade" in done.stderr and "pg-password" not in done.stderr


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
class TestSQLite:
    def test_only_its_owner_can_read_it(self, host, state):
        def check(_):
            paths = [Path(state), *Path(state).iterdir()]
            assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600]

        assert host.run(agent=check)

    @pytest.mark.parametrize("keep", [0, 10, 5000])
    def test_a_truncated_file_is_never_replaced(self, keep, host, state):
        host.run()
        file = Path(state, "ledger.sqlite3")
        file.write_bytes(damaged := file.read_bytes()[:keep])
        with pytest.raises(HostError, match="damaged"):
            host.run()
        assert file.read_bytes() == damaged

    def test_a_folder_that_cannot_be_made_is_named(self, host, state):
        Path(state).touch()
        with pytest.raises(HostError, match="Set CURUPIRA_SDK_STATE to a folder"):
            host.run()

    def test_a_ledger_of_format_1_opens_whole(self, host, app, state):
        """It also pins how a scope and the `_task` pair are computed. Never regenerate it."""
        restore("ledger-1.sql")
        upgrade()
        host.automation("a", "items", count=3)
        assert [task.item for task in host.run()] == [
            {"id": 1, "text": "as it was started"},
            {"id": 2, "text": "snapshot-text"},
        ]


WORKER = """
import resource
from curupira_sdk.testing import FakeHost

@app.trigger(key="id")
def items():
    return [{"id": number, "text": "x" * 5000} for number in range(30)]

host = FakeHost(app, state=os.environ["CURUPIRA_SDK_STATE"], batch_size=5)
host.automation("a", items)
host.advance(float(sys.argv[1]))
if sys.argv[2:]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
host.run(agent=lambda task: print(task.values["id"], flush=True))
"""


def worker(*args):
    argv = [sys.executable, "-c", HEADER + WORKER, *map(str, args)]
    return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.slow
@postgres_in_the_matrix
def test_a_kill_at_any_moment_loses_no_task(state):
    chance, ran = random.Random(1), []
    for _ in range(5):
        with worker(0) as process:
            ran.append(process.stdout.readline().strip())
            time.sleep(chance.random() / 50)
            process.send_signal(signal.SIGKILL)
            ran += process.stdout.read().split()
    ran = list(filter(None, ran))
    assert len(ran) == len(set(ran))  # every lease still holds
    ran += worker(3 * 3600).communicate()[0].split()
    assert set(ran) == set(map(str, range(30)))
    assert len(ran) <= 35


@pytest.mark.slow
def test_a_full_disk_loses_no_task():
    ran = []
    for size in (1000, 60_000, 90_000):
        with worker(0, size) as process:
            out, err = process.communicate()
        assert process.returncode == 0 and "cannot be used just now" in err, err
        ran += out.split()
    ran += worker(3 * 3600).communicate()[0].split()
    assert set(ran) == set(map(str, range(30)))


def test_postgres_out_of_reach_locked_or_misnamed(app, postgres, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}, {"id": 2}])

    def run(url, size=None):
        host = FakeHost(app, state=url)
        host.automation("a", "items")
        return host.run(size)

    url = f"{postgres}/postgres"
    assert len(run(url, 1)) == 1
    with psycopg.connect(url) as other:
        other.execute("LOCK curupira_tasks")
        assert run(url) == []
    assert run(f"postgresql://test:pg-password@/x?host={tmp_path}") == []
    log = capsys.readouterr().err
    assert log.count("no task is lost") == 2 and "pg-password" not in log
    assert len(run(url)) == 1
    for wrong, says in [
        (f"{postgres}/nothing", "a database that exists"),
        (f"{postgres}/x?pg-password", "not a valid"),
        ("mysql://db", "a folder or a postgresql"),
    ]:
        with pytest.raises(HostError, match=says) as raised:
            run(wrong)
        assert "pg-password" not in str(raised.value)


@pytest.mark.slow
@postgres_in_the_matrix
def test_the_tasks_command(host):
    def listed(*filters):
        tasks = json.loads(cli("tasks", "list", *filters, "--format", "json").stdout)
        return [(task["key"], task["state"], task["attempt"]) for task in tasks]

    assert "No task matches" in cli("tasks", "list").stdout
    host.automation("b", "items", count=1, task_scope="[b]")
    host.run()
    assert listed("--scope", "[b]") == [("0", "finished", 1)]
    assert listed("--extension", "other") == listed("--state", "started") == []
    assert '"task_scope": "[b]"' in cli("tasks", "list", "--trigger", "items").stdout
    for words, says in [(["0"], "--scope"), (["9"], "no matching task"), ([], "--all")]:
        done = cli("tasks", "retry", *words)
        assert done.returncode == 2 and says in done.stderr
    assert host.run() == []

    assert "1 task will run again" in cli("tasks", "retry", "1").stdout
    assert listed("1") == [("1", "retry", 2)]
    assert [task.values["id"] for task in host.run(restart=False)] == ["1"]
    assert cli("tasks", "forget", "--all").stdout == "Forgot 3 tasks.\n"
    assert len(host.run()) == 3
