"""The ledger beside a later SDK, an old SQLite and a disk with no inodes."""

import _sqlite3
import errno
import json
import os

import pytest

from curupira_sdk._ledger import additions
from curupira_sdk._tools.operating.selection import open_ledger
from curupira_sdk.testing import FakeHost, HostError
from tests.support.operating import beside, failing, ids, operate, report


@pytest.fixture
def host(app, state):
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}, {"id": 2}])
    host = FakeHost(app, outcomes=True, state=state)
    host.automation("a", "items")
    return host


def test_a_missing_addition_reads_as_empty_and_is_made_by_the_next_round(host):
    host.run(1)
    with beside(host), open_ledger(read_only=False) as store:
        for name in ("TABLE curupira_attempts", "TABLE curupira_extras", "INDEX curupira_waiting"):
            store.write(f"DROP {name}")
    assert [one["outcome"] for one in report(host, "tasks", "log")] == ["succeeded"]
    assert operate(host, "status", "--max-age", "1h").returncode == 0
    assert ids(host.run()) == ["2"]
    with beside(host), open_ledger(read_only=True) as store:
        assert store._database.names() >= set(additions.NAMES)


def test_a_later_sdks_members_and_columns_survive_a_rewrite(host):
    host.run(1, agent=failing())
    later = json.dumps({"later": 1})
    with beside(host), open_ledger(read_only=False) as store:
        store.write("ALTER TABLE curupira_details ADD COLUMN more TEXT")
        store.write("ALTER TABLE curupira_history ADD COLUMN more TEXT")
        store.write("UPDATE curupira_details SET data = ?, more = 'kept'", [later])
        store.write("INSERT INTO curupira_extras SELECT scope, key, data FROM curupira_details")
    operate(host, "tasks", "retry", "1")
    assert sorted(ids(host.run())) == ["1", "2"]
    with beside(host), open_ledger(read_only=True) as store:
        found = store.read("SELECT data, more FROM curupira_details")
        assert [(json.loads(data)["later"], more) for data, more in found] == [(1, "kept")] * 2
        assert store.read("SELECT data FROM curupira_extras") == [(later,)] * 2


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
