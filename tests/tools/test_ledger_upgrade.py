"""`curupira-sdk ledger upgrade` itself, and what an SDK does with a ledger of another format."""

import json
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing
from unittest import mock

import psycopg
import pytest

from curupira_sdk import Attempt
from curupira_sdk._base.attempt import AttemptRecord
from curupira_sdk._base.digest import digest
from curupira_sdk._base.faults import OtherFormat
from curupira_sdk._ledger import schema
from curupira_sdk._ledger.database import FORMAT
from curupira_sdk._ledger.facts import Turn, Unstarted
from curupira_sdk._ledger.location import open_database
from curupira_sdk._ledger.migrations import format_2
from curupira_sdk._ledger.store import Store
from curupira_sdk._rules import endings
from curupira_sdk._rules.automations import Known, Sighting
from curupira_sdk._rules.row import Row
from curupira_sdk.testing import FakeHost, HostError
from tests.support.releases import columns, ledger, restore, upgrade
from tests.support.tools import cli_in_process

SAMPLE = "ledger-1-additions-1.sql"
SCOPE, AUTOMATION = "8622ab5812c779db2a50", "114d7f78a96933e44ba3"  # in that sample
# The tables that SDK 0.4.0 adds to it.
ATTEMPTS = """CREATE TABLE curupira_attempts AS SELECT scope, key, id, started, 'm' AS machine,
    '' AS lock_value, started + 7200 AS until, seconds AS cost, '{}' AS data
    FROM curupira_history"""
EXTRAS = "CREATE TABLE curupira_extras (scope TEXT, key TEXT, data TEXT)"


def change(sql, *values):
    with ledger() as store:
        store.write(sql, values)


def set_format(state, number):
    version = "UPDATE curupira_format SET version =" if "://" in state else "PRAGMA user_version ="
    change(f"{version} {number}")


def shape(state):
    """The ledger's tables, indexes, constraints and triggers."""
    with ledger() as store:
        if "://" not in state:
            found = store.read("SELECT name, coalesce(sql, '') FROM sqlite_master")
            return {name: sql.split() for name, sql in found}
        tables = store.read("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        rules = "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint"
        return [
            {name: columns(store, name) for (name,) in tables},
            sorted(store.read("SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'")),
            sorted(store.read(f"{rules} WHERE conname LIKE 'curupira%'")),
        ]


def everything(state):
    with ledger() as store:
        return shape(state), sorted(store.read("SELECT * FROM curupira_tasks"), key=str)


def refusal(*options):
    done = cli_in_process("ledger", "upgrade", *options)
    assert done.returncode == 1, done.stdout
    return done.stderr


@pytest.mark.parametrize("sample", ["ledger-1.sql", SAMPLE])
def test_an_upgraded_ledger_has_the_schema_of_a_new_one(sample, state):
    restore(sample)
    upgrade()
    upgraded = shape(state)
    if "://" in state:
        change(f"DROP TABLE curupira_format, {', '.join(schema.TABLES)}")
    else:
        shutil.rmtree(state)
    open_database(create=True).close()
    assert shape(state) == upgraded


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
def test_the_schema_changes_only_with_the_format(state):
    restore(f"ledger-{FORMAT}.sql")
    kept = shape(state)
    shutil.rmtree(state)
    open_database(create=True).close()
    assert shape(state) == kept


def test_it_lists_what_to_upgrade_and_a_second_run_does_nothing(state):
    assert "nothing to upgrade" in upgrade()
    restore(SAMPLE)
    box = digest(ascii("box:/srv/host"))
    change("UPDATE curupira_records SET data = replace(data, '8ed985b5af446ed09680', ?)", box)
    said = upgrade()
    assert "  case, on box:/srv/host, last at 2001-09" in said and "pg-password" not in said
    before = everything(state)
    assert "Nothing was changed" in upgrade()
    assert everything(state) == before
    set_format(state, 3)
    assert "Upgrade curupira-sdk here" in refusal("--force")


def test_sqlites_file_is_copied_first_with_what_is_only_in_its_log(tmp_path):
    restore(SAMPLE)
    copy = tmp_path / "state/ledger-format-1.sqlite3"
    with closing(sqlite3.connect(copy.with_name("ledger.sqlite3"), isolation_level=None)) as db:
        db.execute("UPDATE curupira_tasks SET note = 'the last write'")
        before = [*db.iterdump()]
        assert str(copy) in upgrade()
    with closing(sqlite3.connect(copy)) as db:
        assert [*db.iterdump()] == before
        assert db.execute("PRAGMA user_version").fetchall() == [(1,)]
    assert sys.platform == "win32" or stat.S_IMODE(copy.stat().st_mode) == 0o600


def test_with_no_room_for_the_copy_nothing_is_changed(tmp_path):
    restore(SAMPLE)
    before = everything(str(tmp_path))
    with mock.patch("os.replace", side_effect=OSError(28, "No space left on device")):
        assert "No space left" in refusal()
    assert everything(str(tmp_path)) == before
    assert not list(tmp_path.glob("state/ledger-format*"))


@pytest.mark.parametrize(
    ("write", "is_refused"),
    [
        ("UPDATE curupira_tasks SET until = ? WHERE state = 'started'", True),
        ("UPDATE curupira_attempts SET until = ? WHERE key = 'x-started'", True),  # as if skipped
        ("UPDATE curupira_attempts SET until = ? WHERE key <> 'x-started'", False),
        ("UPDATE curupira_tasks SET state = 'offered', until = ?, held_until = 4e9", False),
    ],
)
def test_it_refuses_only_while_a_lease_runs(write, is_refused, state):
    restore(SAMPLE)
    change(ATTEMPTS)
    change(write, time.time() + 600)
    if is_refused:
        before = everything(state)
        assert "at work on x-started" in refusal()
        assert everything(state) == before
    assert "now has format 2" in upgrade(*["--force"] * is_refused)


KILLED = """
import os, signal, sys
from curupira_sdk._ledger.migrations import format_2
from curupira_sdk._tools.cli import main

format_2._small = lambda _: os.kill(os.getpid(), int(sys.argv[1]))  # nearly the last step
sys.exit(main(["ledger", "upgrade"]))
"""


@pytest.mark.slow
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGTERM", 130)])
def test_one_that_is_interrupted_leaves_format_1_whole(name, status, state):
    number = getattr(signal, name)
    restore(SAMPLE)
    before = everything(state)
    assert subprocess.run([sys.executable, "-c", KILLED, str(number)]).returncode == status
    assert everything(state) == before
    assert "now has format 2" in upgrade()


def test_a_slow_one_shows_its_progress(monkeypatch):
    restore(SAMPLE)
    monkeypatch.setattr("curupira_sdk._tools.cli.ledger._QUIET_SECONDS", 0.01)
    with mock.patch.object(format_2, "_spell_out_json", lambda *_: time.sleep(0.3)):
        assert "Upgrading: attempts (" in cli_in_process("ledger", "upgrade").stderr


@pytest.mark.parametrize("state", ["postgres"], indirect=True)
class TestPostgreSQL:
    def test_no_limit_ends_a_long_statement(self, state, monkeypatch):
        restore(SAMPLE)
        slow = "SELECT pg_sleep(1.2), 1 / (current_setting('statement_timeout') = '0')::int"
        monkeypatch.setattr("curupira_sdk._ledger.migrations.format_2._LAST_STEPS", [slow])
        monkeypatch.setattr(schema, "derived", lambda **_: ["SELECT 1 AS curupira_of_key "])
        monkeypatch.setattr("curupira_sdk._ledger.postgres._SILENCE_SECONDS", 1)
        assert "now has format 2" in upgrade()

    def test_it_lists_each_machine_that_shares_an_automation(self, state):
        restore(SAMPLE)
        change(ATTEMPTS)
        change("UPDATE curupira_attempts SET started = ? WHERE key = 'finished'", time.time())
        change("UPDATE curupira_attempts SET machine = 'long ago' WHERE key = 'failed'")
        change("UPDATE curupira_tasks SET holder = 'other:/srv' WHERE key = 'retry'")
        said = upgrade()
        assert "  case, on another machine (m), " in said and "  case, on other:/srv, " in said
        assert "(long a" not in said

    def test_the_tables_keep_their_owner_and_others_are_left_alone(self, state):
        restore("ledger-1.sql")
        owner = f"owner_of_{state[-8:]}"
        with psycopg.connect(state, autocommit=True) as db:
            db.execute(f"CREATE ROLE {owner}; GRANT CREATE ON SCHEMA public TO {owner}")
            for table in ("format", "scopes", "tasks"):
                db.execute(f"ALTER TABLE curupira_{table} OWNER TO {owner}")
            db.execute("CREATE TABLE curupira_mine AS SELECT 1")
            upgrade()
            others = (
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tableowner <> "
            )
            assert db.execute(f"{others}'{owner}'").fetchall() == [("curupira_mine",)]


@pytest.mark.parametrize(
    ("state", "encoding"),
    [("sqlite", ""), *(("postgres", name) for name in ("UTF8", "LATIN1", "SQL_ASCII"))],
    indirect=["state"],
)
def test_any_text_that_json_held_is_carried_over(state, encoding, request, monkeypatch):
    if encoding:
        options = f"TEMPLATE template0 LOCALE 'C' ENCODING '{encoding}'"
        name = request.getfixturevalue("new_database")(options)
        monkeypatch.setenv("CURUPIRA_SDK_STATE", f"{state.rpartition('/')[0]}/{name}")
    restore(SAMPLE)
    change(ATTEMPTS)
    told = {
        "summary": "é ☃ 😀 a\0b \\ud \t\n%s?",
        "log": "/tmp/\udc80",
        "changed": False,
        "tokens": 0,
    }
    change("UPDATE curupira_attempts SET data = ? WHERE key = 'finished'", json.dumps(told))
    plain = json.dumps({"reason": "é ☃", "commit": "123", "refused": True})
    change("UPDATE curupira_attempts SET data = ? WHERE key = 'retry'", plain)
    upgrade()
    with ledger() as store:
        found, other = store.select(AttemptRecord, "key IN ('finished', 'retry') ORDER BY key")
    mended = {"log": "/tmp/?", "summary": told["summary"].replace("\0", " ")}
    assert {name: getattr(found, name) for name in told} == told | mended
    assert (other.reason, other.commit, other.outcome) == ("é ☃", "123", "refused")


def test_attempts_keep_what_limits_and_locks_go_by(state):
    restore(SAMPLE)
    vetoed = "outcome = 'vetoed', seconds = NULL, started = 3599.9 WHERE key = 'finished'"
    change(f"UPDATE curupira_history SET {vetoed}")
    change("DELETE FROM curupira_history WHERE key = 'finishing'")
    upgrade()
    with ledger() as store:
        rows = {row.key: row for row in store.select(Row)}
        last = {key: store.get(AttemptRecord, row.claim) for key, row in rows.items() if row.claim}
        hours = store.read("SELECT hour, attempts FROM curupira_totals WHERE outcome = 'vetoed'")
    assert {key: (x.key, x.number, x.outcome, bool(x.ended)) for key, x in last.items()} == {
        "finished": ("finished", 1, "vetoed", True),
        "failed": ("failed", 2, "failed", True),
        "finishing": ("finishing", 1, "succeeded", True),
        "retry": ("retry", 1, "failed", True),
        "x-started": ("x-started", 1, None, False),
    }
    assert (last["finished"].budget, hours) == ("", [(0, 1)])
    assert last["x-started"].lock == "x"
    assert last["x-started"].lease_until == rows["x-started"].lease_until == 1000007215.5672929


def test_a_task_that_was_cancelled_at_work_still_waits_for_its_agent(state):
    restore(SAMPLE)
    change(ATTEMPTS)
    ending = {"outcome": "failed", "reason": endings.CANCELLED, "then": "skipped", "number": 1}
    change("UPDATE curupira_tasks SET state = 'finishing' WHERE key = 'x-started'")
    data = json.dumps({"ending": ending | {"cancelled": True}})
    change("UPDATE curupira_details SET data = ? WHERE key = 'x-started'", data)
    upgrade()
    with ledger() as store:
        row = store.get(Row, SCOPE, "x-started")
        attempt = store.get(AttemptRecord, row.claim)
    assert endings.awaits_its_agent(row) and row.hook_at == attempt.lease_until
    assert attempt.outcome == "cancelled" and attempt.may_be_working(attempt.started + 60)


def test_small_records_become_rows(state):
    restore(SAMPLE)
    change(EXTRAS)
    change("INSERT INTO curupira_extras VALUES (?, 'x-started', ?)", SCOPE, '{"unheard": 2}')
    turn = {"scope": SCOPE, "key": "x-started", "unheard": 2, "since": 5}
    unstarted = {"automation": AUTOMATION, "machine": "m", "since": 6, "last": 7}
    edited = {"id": "old", "scope": SCOPE, "feed": "old", "polled": 8, "moved": 9, "removed": 10}
    edited |= {"failing": True, "error": "down", "error_at": 4, "skipping": True}
    for kind, name, data in [
        ("turn", "", turn),
        ("unstarted", "a", unstarted),
        ("table", "old", edited),
    ]:
        change("INSERT INTO curupira_records VALUES ('m', ?, ?, ?)", kind, name, json.dumps(data))
    upgrade()
    with ledger() as store:
        assert store.get(Row, SCOPE, "x-started").unheard == 2
        assert vars(store.get(Turn, "m")) == turn | {"machine": "m"}
        assert vars(store.get(Unstarted, "m", AUTOMATION)) == unstarted | {"starts": ""}
        assert {x.id: x.daily_limit for x in store.select(Known)} == {"old": None, AUTOMATION: 6}
        (old,) = store.select(Sighting, "automation = 'old'")
    assert (old.seen, old.polled, old.removed, old.failing_since) == (8, 0, True, 4)


@pytest.mark.parametrize("name", ["items", "others"])
def test_the_scope_of_an_automation_that_left_before_the_upgrade_raises_no_alarm(name, app):
    restore("ledger-1.sql")
    change("UPDATE curupira_tasks SET state = 'finished', pairs = NULL")
    upgrade()

    @app.trigger(alias=name, key="id")
    def items(count: int):
        return []

    host = FakeHost(app, state=os.environ["CURUPIRA_SDK_STATE"])
    host.automation("a", name, count=4)
    host.run()
    status = cli_in_process("status", "--max-age", "10m")
    assert status.returncode == 0, status.stdout


@pytest.mark.parametrize("retired", [True, False])
def test_no_poll_is_expected_of_an_automation_that_was_retired(retired):
    restore(SAMPLE)
    with ledger() as store:
        ((data,),) = store.read("SELECT data FROM curupira_records WHERE kind = 'table'")
    data = json.dumps(json.loads(data) | {"retired": retired})
    change("UPDATE curupira_records SET data = ? WHERE kind = 'table'", data)
    upgrade()
    status = cli_in_process("status", "--max-age", "10m", "--format", "json")
    kinds = [one["kind"] for one in json.loads(status.stdout)[0]["problems"]]
    assert ("no_round" in kinds) is not retired


def test_an_older_ledger_is_refused_and_left_as_it_is(app, state):
    restore("ledger-1.sql")
    before = everything(state)
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}])
    host = FakeHost(app, state=state)
    with pytest.raises(HostError, match="curupira-sdk ledger upgrade"):
        host.automation("a", "items")
        host.run()
    for words in (["status"], ["tasks", "list"], ["tasks", "forget", "--all"]):
        done = cli_in_process(*words)
        assert done.returncode == 1 and "curupira-sdk ledger upgrade" in done.stderr
    assert everything(state) == before


def test_a_ledger_that_is_upgraded_while_it_is_open_is_neither_written_nor_called_damaged(state):
    with closing(open_database(create=True)) as database:
        store = Store(database)
        set_format(state, 3)
        with pytest.raises(OtherFormat):
            store.atomically(pytest.fail)
        change("DROP TABLE curupira_turns")
        with pytest.raises(OtherFormat):
            store.select(Turn)


def test_an_ending_that_meets_another_format_is_kept_whole(app, state, monkeypatch, capsys):
    monkeypatch.setattr("curupira_sdk._rounds.lifecycle._PATIENCE", ())
    heard = []

    @app.trigger(key="id")
    def items():
        return [{"id": 1}, {"id": 2}]

    @app.on_finished(items)
    def report(item: dict, attempt: Attempt):
        heard.append((item["id"], attempt.outcome, attempt.summary, attempt.cost))

    def agent(task):
        task.summary, task.cost = "Done", 0.5
        set_format(state, 3)

    host = FakeHost(app, state=state, outcomes=True)
    host.automation("a", items)
    assert len(host.run(agent=agent)) == 1
    assert "This round ends here" in capsys.readouterr().err
    set_format(state, 2)
    assert [task.values["id"] for task in host.run()] == ["2"]
    assert set(heard) == {(1, "succeeded", "Done", 0.5), (2, "succeeded", None, None)}
    with ledger() as store:
        (found,) = store.select(AttemptRecord, "key = '1'")
    assert (found.outcome, found.summary, found.cost) == ("succeeded", "Done", 0.5)
