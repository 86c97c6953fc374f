"""Outcomes, retries and the breaker."""

from datetime import UTC, datetime

import pytest

from curupira_sdk import Attempt, RegistrationError
from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._ledger.sqlite import SQLite
from curupira_sdk.testing import FakeHost, HostError
from tests.support.operating import DAY, HOUR, failing, ids, operate, report, states
from tests.support.tools import Served


@pytest.fixture
def source():
    return [{"id": "a"}]


@pytest.fixture
def told(app, source):
    attempts = []
    app.trigger(alias="items", key="id")(lambda: list(source))

    @app.on_finished("items")
    def finished(item, attempt: Attempt):
        attempts.append(attempt)

    return attempts


def host_of(app, outcomes=True, **table):
    host = FakeHost(app, outcomes=outcomes)
    host.automation("a", "items", **table)
    return host


def brief(attempts):
    return [(one.number, one.outcome, one.exit_code, one.final) for one in attempts]


def test_both_hooks_learn_where_and_when_the_task_ran(app, told):
    @app.on_started("items")
    def started(item, attempt: Attempt):
        told.append(attempt)
        assert attempt.worktree.is_dir()

    host = FakeHost(app, outcomes=True, worktrees=True)
    host.automation("a", "items")
    before = datetime.now(UTC)
    (task,) = host.run()
    assert brief(told) == [(1, None, None, None), (1, "succeeded", 0, True)]
    for attempt in told:
        assert (attempt.branch, attempt.worktree) == (task.branch, task.worktree)
        assert before <= attempt.started <= datetime.now(UTC)


def test_a_shared_checkout_has_outcomes_too(app, told):
    host = host_of(app, checkout="main")
    host.run(agent=lambda _: 1 / 0)
    assert (brief(told), states(host)) == ([(1, "failed", 1, True)], {"a": "failed"})


def test_with_no_host_found_the_outcome_is_unknown_and_the_task_finishes(app, told):
    host = host_of(app, outcomes=False, task_retries=2)
    host.run(agent=lambda _: 1 / 0)
    host.advance(DAY)
    assert host.run() == []
    assert (brief(told), states(host)) == ([(1, "unknown", None, True)], {"a": "finished"})


def test_a_trigger_with_no_key_gets_outcomes_too(app):
    told = []
    app.trigger(alias="items")(lambda: [{"id": "a"}])

    @app.on_finished("items")
    def finished(item, attempt: Attempt):
        told.append(attempt)

    host_of(app).run(agent=failing())
    assert brief(told) == [(1, "failed", 3, True)]


def test_a_failure_is_retried_after_a_doubling_wait_though_the_source_hides_it(app, told, source):
    app.on_started("items")(lambda item: source.clear())
    host = host_of(app, task_retries=2)
    counts = []
    for seconds in (0, 55, 10, 115, 10, DAY):
        host.advance(seconds)
        counts.append(len(host.run(agent=failing(), restart=False)))
    assert counts == [1, 0, 1, 0, 1, 0]
    assert states(host) == {"a": "failed"}
    host.advance(30 * DAY)
    host.run()
    operate(host, "tasks", "retry", "a")
    host.run(restart=False)
    assert brief(told) == [
        (1, "failed", 3, False),
        (2, "failed", 3, False),
        (3, "failed", 3, True),
        (4, "succeeded", 0, True),
    ]


def test_ctrl_c_uses_no_retry_and_no_wait(app, told):
    def ctrl_c(_):
        raise KeyboardInterrupt

    host = host_of(app)
    host.run(agent=ctrl_c)
    host.run()
    assert [(one.outcome, one.final) for one in told] == [
        ("interrupted", False),
        ("succeeded", True),
    ]


def test_a_hook_that_is_tried_again_is_told_the_same_and_the_retry_waits_for_it(app):
    told = []
    app.trigger(alias="items", key="id")(lambda: [{"id": "a"}])

    @app.on_finished("items")
    def finished(item, attempt: Attempt):
        told.append(vars(attempt))
        if len(told) == 1:
            raise ConnectionError

    host = FakeHost(app, outcomes=True, worktrees=True)
    host.automation("a", "items", task_retries=1)
    host.run(agent=failing())
    assert len(told) == 2 and told[0] == told[1]
    assert states(host) == {"a": "retry"}


@pytest.mark.parametrize(("agent", "state"), [(None, "finished"), (failing(), "failed")])
def test_a_later_round_settles_a_task_whose_host_was_killed(agent, state, app, told):
    host = host_of(app)
    host.run(agent=agent, kill_at=1)
    assert told == []
    host.advance(DAY)
    assert host.run() == []
    assert (len(told), states(host)) == (1, {"a": state})


def test_a_ledger_that_is_away_as_an_agent_ends_repeats_nothing(app, told, monkeypatch):
    def away(_):
        raise LedgerBusy("It is away.")

    monkeypatch.setattr("time.sleep", lambda _: None)
    host = host_of(app, outcomes=False)
    with monkeypatch.context() as patch:
        host.run(agent=lambda _: patch.setattr(SQLite, "begin", away))
    assert states(host) == {"a": "started"}
    host.advance(DAY)
    assert host.run() == []
    assert states(host) == {"a": "finished"}


class TestBreaker:
    @pytest.fixture
    def host(self, app, told, source):
        source[:] = [{"id": str(number)} for number in range(9)]
        return host_of(app)

    def test_three_keys_open_it_and_each_failed_trial_doubles_the_wait(self, host, capsys):
        assert ids(host.run(agent=failing())) == ["0", "1", "2"]
        assert "0, 1, 2 failed in a row" in capsys.readouterr().err
        tried = []
        for seconds in (55, 10, 115, 10, 235, 10):
            host.advance(seconds)
            tried.append(ids(host.run(agent=failing())))
        assert tried == [[], ["3"], [], ["3"], [], ["4"]]  # a trial is spared once

    def test_the_wait_is_an_hour_at_most_and_a_success_ends_it(self, host):
        for _ in range(9):
            assert host.run(agent=failing())
            host.advance(HOUR + 1)
        host.run()
        assert list(states(host).values()) == ["failed"] * 7 + ["finished"] * 2
        assert operate(host, "status").returncode == 0

    def test_one_task_is_the_trial_however_many_workers_are_free(self, app, host):
        host.run(agent=failing())
        wide = FakeHost(app, outcomes=True, max_active_tasks=4, state=host._state)
        wide.automation("a", "items")
        wide.advance(61)
        assert len(wide.run(agent=failing())) == 1

    def test_a_success_between_or_one_key_failing_often_does_not_open_it(self, app, host):
        assert len(host.run(agent=failing("0", "1", "3", "4"))) == 9
        host.automation("a", "items", task_retries=4)
        operate(host, "tasks", "retry", "0")
        for _ in range(5):
            assert len(host.run(agent=failing())) == 1
            assert report(host, "status")[0]["waits"] == []
            host.advance(HOUR)

    def test_one_command_brings_back_what_an_expired_login_cost(self, host):
        host.run(agent=failing())
        operate(host, "tasks", "retry", "--state", "failed", "--all")
        assert sorted(ids(host.run())) == list("012345678")


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ({"task_retries": "2"}, "with no quotes"),
        ({"task_retries": True}, "whole number"),
        ({"task_daily_limit": -1}, "0 or more"),
        ({"task_daily_limit": 2.5}, "whole number"),
        ({"task_backlog": "drop"}, 'expected "skip"'),
        ({"task_backlog": ["skip"]}, 'expected "skip"'),
        ({"task_retrys": 1}, 'Did you mean "task_retries"'),
        ({"task_key": "title"}, "has a key of its own"),
    ],
)
def test_a_wrong_policy_fails_validate_with_the_fix(table, says, app, told):
    with pytest.raises(HostError, match=says):
        host_of(app, **table).validate()


def test_a_policy_needs_a_key_unless_it_is_the_triggers_own_setting(app):
    @app.trigger
    def items(task_retries: str = ""):
        return [{"id": task_retries}]

    assert ids(host_of(app, task_retries="mine").run()) == ["mine"]
    with Served(app) as served:
        assert 'task_key = "id"' in served.validate({"task_daily_limit": 3})["error"]


def test_only_a_hook_takes_an_attempt(app):
    def items(attempt: Attempt): ...

    with pytest.raises(RegistrationError, match="only a hook"):
        app.trigger(items)
    assert "outcome='failed'" in repr(Attempt(outcome="failed"))
