"""Which edits and upgrades keep the record of what has run, and what is said when in doubt."""

import re
import sys
import uuid
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pytest

from curupira_sdk import Curupira, RegistrationError, Secret, SerializationError
from curupira_sdk._ledger import rows
from curupira_sdk._rules.automations import Sighting
from curupira_sdk._rules.row import Row
from curupira_sdk._tools.operating.selection import open_ledger
from curupira_sdk._triggers.keys import key_text
from curupira_sdk.testing import FakeHost, HostError
from tests.support.operating import DAY, HOUR, beside, ids, offered, operate, report, states


def version(tmp_path, page=20, since=date(2026, 1, 1), **options):
    """A host of one version of an extension. All share a ledger."""
    app = Curupira(name="case", version="1")

    @app.trigger(key="id", **options)
    def items(
        project: str = "api",
        page: int = page,
        since: date = since,
        ratio: float = 0.5,
        tags: frozenset[str] = frozenset(),
        every: timedelta | None = None,
        file: Path | None = None,
    ):
        return [{"id": 1}]

    return FakeHost(app, state=tmp_path / "state")


def runs(host, **table):
    host.automation("a", "items", **table)
    return len(host.run())


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"ratio": 1}, {"ratio": 1.0}),
        ({"since": date(2026, 2, 3)}, {"since": "2026-02-03"}),
        ({"tags": ["a", "b"]}, {"tags": ["b", "a"]}),
        ({"every": "PT1H"}, {"every": "PT60M"}),
        ({}, {"task_retries": 1, "task_daily_limit": 9, "task_backlog": "skip"}),
    ],
)
def test_respelling_a_setting_or_adding_a_policy_repeats_nothing(one, other, tmp_path, capsys):
    host = version(tmp_path)
    assert [runs(host, **one), runs(host, **other)] == [1, 0]
    assert capsys.readouterr().err == ""


def test_a_urls_password_is_not_stored_and_changing_it_repeats_nothing(tmp_path):
    host = version(tmp_path)
    sites = [f"https://ana:{word}@example.com" for word in ("first-password", "other-password")]
    assert [runs(host, project=site) for site in sites] == [1, 0]
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("state/ledger*"))
    assert b"example.com" in stored and b"-password" not in stored


def test_a_new_versions_defaults_repeat_nothing(tmp_path, capsys):
    assert runs(version(tmp_path), page=100) == 1
    assert runs(version(tmp_path, page=100), page=100) == 0
    assert runs(version(tmp_path, page=100)) == 0
    assert capsys.readouterr().err == ""
    assert runs(version(tmp_path, page=7, since=date(2026, 1, 2))) == 0
    assert re.search("another page, since.*task_scope", capsys.readouterr().err)


def test_a_default_that_moves_under_a_running_host_repeats_nothing(tmp_path):
    polled = {"project": "api", "since": "2026-01-01", "_defaults": ["project", "since"]}
    assert runs(version(tmp_path)) == 1
    assert offered(version(tmp_path, since=date(2026, 1, 2)), polled) == []


def test_a_table_does_not_take_the_record_of_other_arguments_with_the_same_id(tmp_path):
    assert runs(version(tmp_path), page=20) == 1
    assert runs(version(tmp_path, page=50)) == 1


def test_scope_names_what_identifies_the_source(tmp_path):
    assert runs(version(tmp_path), page=10) == 1
    host = version(tmp_path, scope="project")
    assert [runs(host, page=10), runs(host, page=11), runs(host, project="web")] == [0, 0, 1]


def test_two_sources_that_may_share_a_record_are_reported(tmp_path, capsys, monkeypatch):
    host = version(tmp_path)
    for change in (
        lambda: monkeypatch.chdir(tmp_path),
        lambda: monkeypatch.setattr(sys, "argv", ["ext", "--site", "us"]),
    ):
        runs(host, file="jobs.txt")
        assert capsys.readouterr().err == ""
        change()
        runs(host, file="jobs.txt")
        assert "task_scope" in capsys.readouterr().err
        host.advance(HOUR)
    offered(host, {"file": "jobs.txt", "trigger_type": "other/items"})
    assert "another plugin alias" in capsys.readouterr().err


def test_an_automation_that_shares_a_record_costs_no_failed_task(app):
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}])
    host = FakeHost(app, max_active_tasks=2)
    host.automation("a", "items", prompt="Fix")
    host.automation("b", "items", prompt="Review")
    assert (len(host.run()), host.failures) == (1, [])


@pytest.mark.parametrize(
    ("scope", "says"),
    [("projetc", 'Did you mean "project"'), ("token", "is a secret"), (7, "a setting's name")],
)
def test_a_scope_that_cannot_work_fails_at_registration(scope, says, app):
    def items(project: str, token: Secret): ...

    with pytest.raises(RegistrationError, match=says):
        app.trigger(key="id", scope=scope)(items)


class TestOwedTasksOfAnEditedAutomation:
    @pytest.fixture
    def hooks(self):
        return []

    @pytest.fixture
    def host(self, app, hooks):
        source = {"api": [{"id": 1}]}

        @app.trigger(key="id")
        def items(project: str, page: int = 1):
            return list(source.get(project, ()))

        @app.on_started(items)
        def start(item, project: str):
            hooks.append(project)
            source.clear()

        host = FakeHost(app)
        host.automation("a", items, project="api", prompt="Fix")
        host.run(kill_at=1)
        return host

    def test_they_stay_in_their_scope_until_it_is_continued(self, host, hooks):
        scope = report(host, "status")[0]["scope"]
        host.automation("a", "items", project="api", page=2, prompt="Fix")
        host.advance(3 * HOUR)
        assert host.run() + host.run() == []
        host.automation("a", "items", project="api", page=2, prompt="Fix", task_scope=scope)
        assert [task.prompt for task in host.run() + host.run()] == ["Fix"]
        assert (hooks, states(host)) == (["api", "api"], {"1": "finished"})

    def test_another_automation_does_not_take_them_while_it_is_polled(self, host):
        host.automation("0", "items", project="web", prompt="Review")
        host.run()
        host.advance(DAY)
        assert [task.prompt for task in host.run()] == ["Fix"]

    def test_with_no_heir_they_are_reported(self, app, host, capsys):
        host.automation("b", "items", project="web", prompt="Review")
        host.run()
        host.run()
        del host._automations["a"]
        for _ in range(3):
            host.advance(2 * HOUR)
            assert host.run() == []
        assert "no automation offers 1 unfinished" in capsys.readouterr().err
        assert "edited or removed" in operate(host, "tasks", "why", "1").stdout

    def test_no_successor_is_guessed_and_the_old_settings_bring_them_back(self, host, capsys):
        host.automation("a", "items", project="api", page=2, prompt="Please fix")
        host.advance(4 * HOUR)
        assert host.run() + host.run() == []
        assert "no automation offers 1 unfinished" in capsys.readouterr().err
        host.automation("a", "items", project="api", prompt="Please fix")
        assert ids(host.run()) == ["1"]


def test_what_is_old_is_swept_and_one_wrong_clock_drops_no_scope(tmp_path):
    host = version(tmp_path)
    runs(host, project="gone")

    def kept(days):
        for seconds in (days * DAY, HOUR):  # a sweep deletes what was due at the one before
            host.advance(seconds)
            runs(host, project="other")
        with beside(host), open_ledger(read_only=True) as store:
            items = store.read("SELECT count(pairs) FROM curupira_tasks")[0][0]
        return items, len(report(host, "tasks", "log")), len(report(host, "status"))

    assert [kept(0), kept(6), kept(2), kept(83)] == [(2, 2, 2), (2, 2, 2), (0, 2, 2), (0, 0, 2)]
    assert [kept(700), kept(1), kept(31)] == [(0, 0, 2), (0, 0, 2), (0, 0, 1)]
    assert len(host.tasks) == 2


@dataclass
class Nested:
    version: bytes


@pytest.mark.parametrize(
    "key", [lambda v: v, lambda v: ("table", v), Nested, lambda v: {v}, lambda v: b"x" * 300 + v]
)
def test_binary_keys_that_read_as_the_same_text_are_different_keys(key, app):
    versions = [number.to_bytes(8) for number in (2001, 2002, 2003)]
    source = [{"id": number} for number in range(3)]
    app.trigger(alias="items", key=lambda item: key(versions[item["id"]]))(lambda: source)
    host = FakeHost(app)
    assert [runs(host), runs(host)] == [3, 0]


def test_a_binary_key_that_the_released_sdk_stored_still_matches_one_item(app):
    source = []
    app.trigger(alias="items", key="version")(lambda: source)
    host = FakeHost(app)
    runs(host)
    source += [{"id": n, "version": (2001 + n).to_bytes(8)} for n in range(3)]
    with beside(host), open_ledger(read_only=False) as store:
        scope = report(host, "status")[0]["scope"]
        rows.put(store, Row(scope, key_text(source[0]["version"]), "finished"))
    assert ids(host.run()) == ["1", "2"]
    source.reverse()
    assert host.run() == []


def test_a_masked_secret_is_no_key():
    with pytest.raises(SerializationError, match="each item needs its own"):
        key_text(str(Secret(uuid.uuid4().hex)))


def test_a_hook_never_gets_another_secret_than_the_poll(app, monkeypatch):
    @app.trigger(key="id")
    def items(token: Secret = Secret.env("TOKEN")):
        return [{"id": 1}]

    @app.on_started(items)
    def start(item, token: Secret = Secret.env("TOKEN")): ...

    monkeypatch.setenv("TOKEN", "first-tenant")
    host = FakeHost(app)
    with pytest.raises(HostError, match="the poll would use another") as raised:
        runs(host, token="second-tenant")
    assert "tenant" not in str(raised.value)
    assert runs(host, token="first-tenant") == 1


@pytest.mark.parametrize("shuts_down", [True, False])
def test_only_a_round_that_the_host_ends_shows_which_tables_it_has(shuts_down, spawn):
    with spawn('app.trigger(alias="items", key="id")(lambda: None)') as child:
        assert child.round() == []
        if shuts_down:
            child.call("shutdown")
    with open_ledger(read_only=True) as store:
        assert [bool(table.polled) for table in store.select(Sighting)] == [shuts_down]
