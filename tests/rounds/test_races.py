"""Steps of delivery that come late, overlap, or meet an outage or an upgrade halfway."""

import os
import time
from functools import partial

import pytest

from curupira_sdk import Attempt, Curupira, RetryLater
from curupira_sdk._agents import notes
from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._base.identity import task_id
from curupira_sdk._base.rules import RUN_VARIABLE
from curupira_sdk._ledger.sqlite import SQLite
from curupira_sdk._tools.operating import pausing
from curupira_sdk.testing import FakeHost
from tests.support.operating import (
    DAY,
    HOUR,
    beside,
    ids,
    offered,
    operate,
    process,
    report,
    states,
)


def host_of(app, source, outcomes=False, **options):
    app.trigger(alias="items", key="id", **options)(lambda: list(source))
    host = FakeHost(app, outcomes=outcomes)
    host.automation("a", "items")
    return host


def send(host, event, item):
    with process(host) as served:
        return served.hook(event, item)


def test_a_short_outage_while_a_round_settles_a_task_does_not_stop_the_host(app, monkeypatch):
    host = host_of(app, [{"id": 1}, {"id": 2}], outcomes=True)
    host.run(kill_at=1)
    begin, outages = SQLite.begin, [LedgerBusy("It is away.")]

    def flaky(database):
        if outages:
            raise outages.pop()
        begin(database)

    monkeypatch.setattr(SQLite, "begin", flaky)
    host.advance(60)
    assert ids(host.run() + host.run()) == ["2"]
    assert states(host) == {"1": "finished", "2": "finished"}


def test_a_late_on_finished_is_told_the_outcome_that_a_round_has_settled(app, monkeypatch):
    host, told = host_of(app, [{"id": 1}]), []

    @app.on_finished("items")
    def finished(item, attempt: Attempt):
        told.append(attempt.outcome)

    monkeypatch.setenv(RUN_VARIABLE, "a-run")
    (item,) = offered(host)
    send(host, "Started", item)
    host.advance(3 * HOUR)
    with beside(host):
        notes.leave(task_id(item), notes.Note("failed", 1), run="a-run")
    assert offered(host) == []
    send(host, "Finished", item)
    assert told == ["failed", "failed"]
    with beside(host):
        assert not os.listdir(notes.folder())


def test_an_agent_that_outlives_its_lease_still_counts_after_its_twin_is_vetoed(app):
    host, taken = host_of(app, [{"id": 1}]), []

    @app.on_started("items")
    def start(item):
        if taken:
            raise RetryLater(60, "someone is working on it")
        taken.append(item)

    (item,) = offered(host)
    send(host, "Started", item)
    for _ in range(2):
        host.advance(3 * HOUR)
        assert host.run() == []
    assert len(host.failures) == 2
    send(host, "Finished", item)
    assert states(host) == {"1": "finished"}


def test_a_hook_that_an_upgrade_adds_gets_the_settings_of_a_running_task(tmp_path):
    def version():
        app = Curupira(name="case", version="1")

        @app.trigger(key="id")
        def items(project: str, site: str = "production"):
            return [{"id": 1}]

        return app, FakeHost(app, state=tmp_path / "state")

    (_, old), (app, new), told = version(), version(), []
    app.on_finished("items")(lambda item, project, site: told.append((project, site)))
    (item,) = offered(old, {"project": "api", "site": "staging"})
    send(old, "Started", item)
    assert send(new, "Finished", item) is None
    assert told == [("api", "staging")]


def test_a_kept_item_that_keeps_failing_waits_for_a_fresh_copy(app):
    """Another host, which never claims, fills its batch before the source gives that key."""
    source = [{"id": 1}]
    host = host_of(app, source)
    app.on_started("items")(lambda item: item["url"])
    for _ in range(2):
        host.run()
        host.advance(5 * 60)
    source[:] = [{"id": number, "url": "here"} for number in range(2)]
    assert ids(offered(host, limit=1)) == ["0"]
    assert ids(host.run()) == ["1"]


def test_an_inherited_task_that_keeps_failing_comes_after_new_keys(app):
    @app.trigger(key="id")
    def items(number: int):
        return [{"id": number}]

    app.on_started(items)(lambda item: 1 / item["id"])
    host = FakeHost(app)
    host.automation("a", items, number=0)
    for _ in range(2):
        host.run()
        host.advance(2 * HOUR)
    host.automation("a", items, number=1)
    assert ids(host.run(size=1)) == ["1"]


def test_a_task_that_is_forgotten_as_it_runs_is_retried_under_its_lock(app):
    app.trigger(alias="items", key="id", lock="group")(lambda: source)
    source = [{"id": 1, "group": "a"}]
    host = FakeHost(app, outcomes=True)
    host.automation("a", "items", task_retries=1)

    def agent(task):
        operate(host, "tasks", "forget", "1")
        raise SystemExit(3)

    host.run(agent=agent)
    assert states(host) == {"1": "retry"}
    source[:] = [{"id": 2, "group": "a"}]
    host.advance(HOUR)
    assert ids(offered(host, {"task_retries": 1})) == ["2"]


def test_an_orphans_failure_does_not_end_the_attempt_of_a_later_agent(app):
    host = host_of(app, [{"id": 1}])
    (item,) = offered(host)
    send(host, "Started", item)
    failure = notes.Note("failed", 1, started=time.time())
    host.advance(3 * HOUR)
    send(host, "Started", item)
    with beside(host):
        notes.leave(task_id(item), failure)
    assert offered(host) == []
    send(host, "Finished", item)
    assert states(host) == {"1": "finished"}


def test_keys_that_take_turns_in_a_full_batch_get_new_pairs(app):
    """A host whose checkouts failed ignores the pairs that it has seen."""
    source = [{"id": 1}, {"id": 2}]
    host, offers = host_of(app, source), []
    for _ in range(4):
        offers += offered(host, limit=1)
        source.reverse()
        host.advance(11 * 60)
    assert ids(offers) == ["1", "2", "1", "2"]
    assert len(set(map(task_id, offers))) == 4


class TestEdits:
    @pytest.fixture
    def host(self, app):
        """A task of `web` is owed, and only the ledger has its item."""
        source = {"web": [{"id": 1}]}

        @app.trigger(key="id")
        def items(project: str, page: int = 1):
            return source.get(project, [])

        host = FakeHost(app)
        host.advance(400 * DAY)
        self.configure(host)
        host.run(kill_at=1)
        source.clear()
        return host

    def configure(self, host, **settings):
        for project in ("api", "web"):
            host.automation(project, "items", project=project, prompt=project, **settings)

    def prompts(self, host):
        for _ in range(3):
            host.run()
            host.advance(3 * HOUR)
        return [task.prompt for task in host.tasks[1:]]

    def test_two_tables_that_are_edited_at_once_keep_their_own_tasks(self, host):
        for scope in report(host, "status"):
            its = scope["settings"]["project"]
            host.automation(
                its, "items", project=its, prompt=its, page=2, task_scope=scope["scope"]
            )
        assert self.prompts(host) == ["web"]

    def test_a_clock_that_is_set_back_gives_no_task_to_another_automation(self, host):
        host._clock -= 400 * DAY
        assert self.prompts(host) == ["web"]


def test_a_task_that_was_offered_after_a_death_is_not_refused_for_the_next_in_turn(app):
    host, tables = host_of(app, [{"id": 1}]), [{"task_scope": "a"}, {"task_scope": "b"}]

    def both():
        return [item for table in tables for item in offered(host, table)]

    for item in both():
        send(host, "Started", item)
    host.advance(3 * HOUR)
    assert len(both()) == 1
    host.advance(11 * 60)
    first, second = both()
    assert send(host, "Started", first) is None
    assert "whose host died" in send(host, "Started", second)


def test_a_stranded_task_is_not_hidden_by_another_projects_key(app):
    tickets = {"api": [], "web": [{"id": 1}]}

    @app.trigger(key="id")
    def items(project: str, page: int = 20):
        return list(tickets[project])

    host = FakeHost(app)
    for project in tickets:
        host.automation(project, "items", project=project, prompt=f"Do it for {project}")
    host.run(kill_at=1)
    tickets.update(api=[{"id": 1}], web=[])
    for project in tickets:
        host.automation(project, "items", project=project, prompt=f"Mind {project}", page=50)
    host.advance(3 * HOUR)
    assert ids(host.run()) == ["1"]
    kinds = [one["kind"] for scope in report(host, "status") for one in scope["problems"]]
    assert kinds == ["stranded"]


def test_an_edited_automation_stays_out_of_use_when_another_host_polls(app, monkeypatch):
    @app.trigger(key="id")
    def items(page: int):
        return []

    host = FakeHost(app)
    for machine, page in ("one", 1), ("one", 2), ("other", 2):
        monkeypatch.setattr("curupira_sdk._rounds.process.this_machine", partial(str, machine))
        with process(host) as served:
            served.round({"trigger_type": "ext/items", "repository": "api", "page": page})
            served.call("shutdown", None)
    in_use = {scope["settings"]["page"]: scope["in_use"] for scope in report(host, "status")}
    assert in_use == {1: False, 2: True}


def test_another_hosts_round_does_not_show_that_an_automation_was_removed(app, monkeypatch):
    @app.trigger(key="id")
    def items(page: int):
        return []

    host = FakeHost(app)
    rounds = ("one", [1, 2], True), ("other", [1], True), ("one", [1], False)
    for machine, pages, is_whole in rounds:
        monkeypatch.setattr("curupira_sdk._rounds.process.this_machine", partial(str, machine))
        with process(host) as served:
            for page in pages:
                served.round({"trigger_type": "ext/items", "repository": "api", "page": page})
            if is_whole:
                served.call("shutdown", None)
    in_use = {scope["settings"]["page"]: scope["in_use"] for scope in report(host, "status")}
    assert in_use == {1: True, 2: True}


def test_an_operator_does_not_undo_a_round_that_ends_during_the_command(app, monkeypatch):
    host = host_of(app, [])
    host.run()
    survey = pausing.survey

    def survey_before_a_round(*arguments):
        found = list(survey(*arguments))
        host.advance(HOUR)
        host.run()
        seen.extend(report(host, "status"))
        return found

    seen = []
    monkeypatch.setattr(pausing, "survey", survey_before_a_round)
    (before,) = report(host, "status")
    assert operate(host, "tasks", "resume", "--scope", before["scope"]).returncode == 0
    (after,) = report(host, "status")
    assert before["last_good_round"] < seen[0]["last_good_round"] == after["last_good_round"]
