"""Faults that the delivery simulation has found, each in the few steps that show it."""

import os
from dataclasses import dataclass

import pytest

from curupira_sdk import Cursor, Curupira
from curupira_sdk._agents import host as hosts
from curupira_sdk._agents import notes, work
from curupira_sdk._agents.host import pending
from curupira_sdk._agents.host.facts import Host
from curupira_sdk._base.attempt import AttemptRecord
from curupira_sdk._base.identity import task_id
from curupira_sdk._base.rules import CLOCK_VARIABLE
from curupira_sdk._rounds import presence
from curupira_sdk._rounds.process import Process
from curupira_sdk._rules import transitions
from curupira_sdk._rules.row import Row
from curupira_sdk._tools.operating.selection import open_ledger
from curupira_sdk.testing import FakeHost
from tests.agents.bare_host import TABLE, BareHost
from tests.rounds.test_races import host_of, send
from tests.support.operating import HOUR, MINUTE, ids, offered, operate, process, report
from tests.support.tools import Served


@pytest.mark.parametrize("is_at_work", [True, False])
def test_a_late_claim_starts_no_agent_beside_one_that_outlasts_its_lease(
    app, monkeypatch, is_at_work
):
    """Two hosts of one machine were offered the task, and no round has renewed its lease."""
    host = host_of(app, [{"id": 1}])
    (item,) = offered(host)
    assert send(host, "Started", item) is None
    monkeypatch.setattr(notes, "is_working", lambda _: is_at_work)
    host.advance(3 * HOUR)
    assert ("already claimed" in str(send(host, "Started", item))) == is_at_work


def test_a_task_that_was_skipped_while_on_offer_is_not_said_to_run_elsewhere(app):
    host = host_of(app, [{"id": 1}])
    (item,) = offered(host)
    operate(host, "tasks", "skip", "1")
    assert "1 is skipped, so it does not run" in send(host, "Started", item)


def test_a_task_that_was_forgotten_waits_for_its_agent(app, monkeypatch):
    host = host_of(app, [{"id": 1}])
    send(host, "Started", *offered(host))
    operate(host, "tasks", "forget", "1")
    monkeypatch.setattr(notes, "is_working", lambda _: True)
    assert "already claimed" in send(host, "Started", *offered(host))
    monkeypatch.setattr(notes, "is_working", lambda _: False)
    assert send(host, "Started", *offered(host)) is None


@pytest.mark.parametrize("has_started", [True, False])
def test_a_task_that_keeps_its_pairs_gets_the_default_of_a_new_field(tmp_path, has_started):
    @dataclass
    class Old:
        id: int

    @dataclass
    class New(Old):
        label: str = "none"

    def version(kind):
        app = Curupira(name="case", version="1")

        @app.trigger(key="id")
        def items() -> list[kind]:
            return [kind(1)]

        return FakeHost(app, state=tmp_path / "state")

    old, new = version(Old), version(New)
    (item,) = offered(old)
    if has_started:
        send(old, "Started", item)
        new.advance(3 * HOUR)
    (again,) = offered(new)
    assert again["label"] == "none"
    assert offered(new) == [again]


def test_a_first_round_that_is_killed_strands_nothing(app, monkeypatch):
    @app.trigger(key="id")
    def items(cursor: Cursor[int]):
        cursor.value = 1
        return [{"id": 1}, {"id": 2}]

    monkeypatch.setattr(Process, "save_automations", lambda *_, **__: None)
    assert ids(offered(host := FakeHost(app), limit=1)) == ["1"]
    assert [scope["problems"] for scope in report(host, "status")] == [[]]


def test_a_bare_host_keeps_its_own_agents_work_and_not_that_of_a_twin(app, tmp_path, monkeypatch):
    BareHost(tmp_path, monkeypatch, "run --watch")
    app.trigger(alias="items", key="title")(lambda: [{"title": "one"}])
    kept = []
    monkeypatch.setattr(work, "keep", lambda worktree, *_: kept.append(worktree) or work.Work())
    with Served(app) as served:
        (item,) = served.round(TABLE)
        assert served.hook("Started", item) is None
        os.makedirs(own := hosts.current().automations[0].worktree(task_id(item)))
        pending.reserve(Host("1-another"), task_id(item), item, str(tmp_path / "the twin's"))
        served.hook("Finished", item)
    assert kept == [own]


def test_a_late_end_closes_its_own_hosts_attempt_and_not_a_twins(app, tmp_path, monkeypatch):
    first = BareHost(tmp_path, monkeypatch, "run --watch")
    first.begin("another task")  # so its record can be read, and shows at once that ours failed
    app.trigger(alias="items", key="title")(lambda: [{"title": "one"}])
    with Served(app) as served:
        (item,) = served.round(TABLE)
        assert served.hook("Started", item) is None
        monkeypatch.setenv(CLOCK_VARIABLE, str(3 * HOUR))
        monkeypatch.setattr(presence, "this_host", lambda: "1-another")
        assert served.hook("Started", item) is None
        served.hook("Finished", item)
    with open_ledger(read_only=True) as store:
        still_open = {one.host: one.ended is None for one in store.select(AttemptRecord)}
    assert still_open == {first.token: False, "1-another": True}


def test_why_goes_by_the_turn_of_the_machine_that_polled_last(app):
    host = host_of(app, [{"id": 1}, {"id": 2}])
    for item in offered(host):
        send(host, "Started", item)
    host.advance(3 * HOUR)
    (first,) = offered(host)
    with process(host) as served:
        served.hook("Started", first)
    host.advance(MINUTE)
    assert ids(offered(host, home="/a-third")) == ["2"]
    assert [one["obstacle"] for one in report(host, "tasks", "why", "2")] == [None]


def test_a_sweep_keeps_the_attempt_of_an_agent_that_is_still_at_work(app, monkeypatch):
    host = host_of(app, [{"id": 1}])
    with process(host, home=os.path.expanduser("~")) as served:  # the machine of `host.run`
        served.hook("Started", *served.round({"trigger_type": "ext/items", "repository": "api"}))
    monkeypatch.setattr(notes, "is_working", lambda _: True)
    for _ in range(4):
        host.advance(100 * 24 * HOUR)
        host.run()
    assert (host.tasks, len(report(host, "tasks", "log"))) == ([], 1)


def test_a_key_that_waits_for_its_lock_is_not_taken_to_have_left_the_source(app):
    """Or its next offer would have the pairs of its first, which a running host ignores."""
    source = [{"id": id, "repo": "api"} for id in range(3)]
    host, seen = host_of(app, source, lock="repo"), []
    for _ in range(6):
        (item,) = offered(host)
        assert item not in seen
        seen.append(item)
        source.append(source.pop(0))
        host.advance(11 * MINUTE)


def test_a_task_that_began_under_a_wrong_clock_runs_again_once_its_host_has_gone(
    app, tmp_path, monkeypatch
):
    host = host_of(app, [{"id": 1}])
    monkeypatch.setattr(presence, "this_host", lambda: str(tmp_path / "a run that has ended"))
    host.advance(400 * 24 * HOUR)
    send(host, "Started", *offered(host))
    host.advance(-400 * 24 * HOUR)
    offered(host)
    host.advance(3 * HOUR)
    assert ids(offered(host)) == ["1"]


def test_a_start_that_is_confirmed_twice_counts_as_one_agent():
    """A step is taken again when the ledger's reply is lost."""
    claimed = transitions.claim(Row("scope", "1"), 0, 1, 0, "{}", HOUR)
    assert transitions.confirm(transitions.confirm(claimed, 0, 1), 0, 1).unheard == 1


def test_a_lease_that_was_renewed_under_a_wrong_clock_ends(app, monkeypatch):
    host = host_of(app, [{"id": 1}])
    send(host, "Started", *offered(host))
    monkeypatch.setattr(notes, "is_working", lambda _: True)
    host.advance(400 * 24 * HOUR)
    assert offered(host) == []
    host.advance(-400 * 24 * HOUR)
    assert offered(host, home="/a-third") == []
    host.advance(3 * HOUR)
    assert ids(offered(host, home="/a-third")) == ["1"]
