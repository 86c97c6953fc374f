"""A ledger that has grown large, an old SQLite, and a disk with no inodes."""

import _sqlite3
import errno
import os
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from curupira_sdk._ledger.store import Store
from curupira_sdk.testing import FakeHost, HostError
from tests.support.filling import fill
from tests.support.monitoring import Viewer
from tests.support.operating import ids, operate, report

SIZE = 16_000
LARGE = ("curupira_tasks", "curupira_attempts", "curupira_costs")
COMMANDS = [
    "status",
    "status --state finished --max-age 1h",
    *(f"tasks {view} {key}" for view in ("list", "log", "why") for key in ("40", "5000040")),
    "tasks log [40,5000040]",
    "tasks log API-40",
    "tasks list",
    "tasks list nothing",
    "tasks list export",
    "tasks list --state cancelled",
    "tasks list --since 1d",
    "tasks list --outcome unknown",
    "tasks log",
    "tasks log --outcome refused",
    "tasks log --state skipped",
    "tasks why",
    "tasks retry 60",
    "tasks resume",
]
PAGES = [
    "/task?scope={scope}&key=[40,5000040]",
    "/search?q=api+940",
    "/search?q=export",
    "/tasks?state=finished",
    "/cost?period=month",
    *(f"/attempts?sort={sort}" for sort in ("started", "oldest", "ended", "cost")),
    "/attempts?sort=cost&day={day}",
    "/attempts?sort=cost&after=5&at=1",
]


def work_in_sqlite(store, sql, values):
    """The steps that it takes, in units of which reading a whole table takes `SIZE` at least."""
    steps, db = [], store._database._db
    db.set_progress_handler(lambda: steps.append(1), 30)
    db.execute(sql, values).fetchall()
    db.set_progress_handler(None, 0)
    return len(steps) * 10


def work_in_postgres(store, sql, values):
    """The rows of the large tables that its plan goes through."""

    def rows(node):
        read = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
        own = read * node["Actual Loops"] if node.get("Relation Name") in LARGE else 0
        return own + sum(map(rows, node.get("Plans", ())))

    ((plans,),), _ = store._database.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql}", values)
    return rows(plans[0]["Plan"])


@pytest.mark.slow
def test_no_first_screen_and_nothing_about_one_key_reads_a_whole_table(state, monkeypatch):
    def read(store, sql, values=(), real=Store.read):
        if any(name in sql for name in (*LARGE, "curupira_words")):
            work[sql] = max(work.get(sql, 0), measure(store, sql, values))
        return real(store, sql, values)

    host, work = fill(state, SIZE, task_daily_cost=10**6), {}
    scope, day = report(host, "status")[0]["scope"], date.today() - timedelta(2)
    measure = work_in_postgres if "://" in state else work_in_sqlite
    monkeypatch.setattr(Store, "read", read)
    monkeypatch.setattr("curupira_sdk._tools.operating.listing.MOST_ROWS", 20)
    monkeypatch.setattr("curupira_sdk._ledger.browsing._PAGE", 20)
    for command in COMMANDS:
        assert operate(host, *command.split()).returncode == 0, command
    viewer = Viewer(SimpleNamespace(host=host))
    for path in PAGES:
        assert viewer.client.get(path.format(scope=scope, day=day)).status_code == 200, path
    dear = (
        f"{n}: {sql.partition(' FROM ')[2][:300]}" for sql, n in work.items() if n >= SIZE * 0.9
    )
    assert not (listed := "\n".join(dear)), listed
    with viewer.watch.open() as store:  # it can tell
        assert measure(store, "SELECT max(tokens) FROM curupira_attempts", ()) >= SIZE * 0.9


@pytest.fixture
def host(app, state):
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}, {"id": 2}])
    host = FakeHost(app, outcomes=True, state=state)
    host.automation("a", "items")
    return host


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
def test_a_sqlite_that_is_too_old_is_named(host, monkeypatch):
    monkeypatch.setattr(_sqlite3, "sqlite_version", "3.22.0")
    with pytest.raises(HostError, match=r"SQLite 3\.22\.0.*needs 3\.24"):
        host.run()


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
def test_a_disk_with_no_inodes_is_full_and_stops_no_host(host, monkeypatch, capsys):
    def cannot_open(*args, **options):
        error = _sqlite3.OperationalError("unable to open database file")
        error.sqlite_errorcode = _sqlite3.SQLITE_CANTOPEN
        raise error

    def no_inode(path, flags, *more, real=os.open, **options):
        if "ledger" in str(path):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, flags, *more, **options)

    host.run(1)
    with monkeypatch.context() as patch:
        patch.setattr(_sqlite3, "connect", cannot_open)
        patch.setattr(os, "open", no_inode)
        assert host.run() == []
    assert "No space left" in capsys.readouterr().err
    assert ids(host.run()) == ["2"]
