"""What follows an agent's end: refusals, a hook's verdict, cost, cancelling, and hosts that die."""

import pytest

from curupira_sdk import Attempt, Failed, RetryLater, Secret, Skip
from curupira_sdk.testing import FakeHost, HostError
from tests.support.operating import (
    DAY,
    HOUR,
    failing,
    ids,
    offered,
    operate,
    process,
    report,
    states,
)


@pytest.fixture
def source():
    return [{"id": name, "issue": name} for name in "abc"]


@pytest.fixture
def heard():
    return []


@pytest.fixture
def verdicts():
    """What on_finished raises for a success of each key."""
    return {}


@pytest.fixture
def host(app, source, heard, verdicts, state):
    @app.trigger(key="id", lock="issue")
    def items(token: Secret = Secret("the-trackers-token")):
        return list(source)

    @app.on_finished(items)
    def finished(item, attempt: Attempt):
        heard.append((item["id"], attempt))
        if attempt.outcome in ("succeeded", "unknown") and item["id"] in verdicts:
            raise verdicts[item["id"]]

    host = FakeHost(app, outcomes=True, state=state)
    host.automation("a", items)
    return host


def reporting(*which, **members):
    def agent(task):
        if not which or task.values["id"] in which:
            vars(task).update(members)

    return agent


def ends(heard):
    return [(key, attempt.outcome, attempt.final) for key, attempt in heard]


def test_the_hook_and_the_log_have_what_the_agent_reported_with_secrets_masked(host, heard):
    host.run(1, agent=reporting(summary="Used the-trackers-token.", cost=0.25, tokens=7))
    ((_, attempt),) = heard
    (entry,) = report(host, "tasks", "log")
    expected = ("Used **********.", 0.25, 7, None)
    assert (attempt.summary, attempt.cost, attempt.tokens, attempt.reason) == expected
    assert (entry["summary"], entry["cost"], entry["tokens"], entry["reason"]) == expected
    assert "$0.25" in operate(host, "tasks", "log").stdout
    assert "summary: Used" in operate(host, "tasks", "log", "a").stdout


class TestRefusals:
    def test_they_cost_no_task_and_no_share_and_the_trials_take_turns(self, host, heard):
        host.automation("a", "items", task_daily_limit=3)
        for _ in range(4):
            assert len(host.run(agent=reporting(refused=True, reason="401 bad key"))) == 1
            host.advance(2 * HOUR)
        assert ends(heard) == [(key, "failed", False) for key in "abca"]
        assert "401 bad key" in report(host, "status")[0]["problems"][0]["text"]
        assert sorted(ids(host.run())) == ["a", "b", "c"]
        assert operate(host, "status").returncode == 0

    def test_the_fourth_that_used_tokens_is_a_failure(self, host, source, heard):
        del source[1:]
        for _ in range(6):
            host.run(agent=reporting(refused=True, tokens=9))
            host.advance(2 * HOUR)
        assert [attempt.final for _, attempt in heard] == [False, False, False, True]
        assert states(host) == {"a": "failed"}


class TestAHooksVerdict:
    def test_failed_makes_a_success_a_failure_with_its_retries(self, host, heard, verdicts):
        verdicts["a"] = Failed("the tests fail")
        host.automation("a", "items", task_retries=1)
        for _ in range(3):
            host.run()
            host.advance(HOUR)
        failures = [(x.number, x.final, x.reason) for _, x in heard if x.outcome == "failed"]
        assert failures == [(1, False, "the tests fail"), (2, True, "the tests fail")]
        assert states(host) == {"a": "failed", "b": "finished", "c": "finished"}
        assert [x["outcome"] for x in report(host, "tasks", "log", "a")] == ["failed"] * 2

    def test_failed_opens_the_breaker_and_keeps_it_open(self, host, source, verdicts):
        source += [{"id": name, "issue": name} for name in "de"]
        verdicts.update(dict.fromkeys("abcde", Failed()))
        assert ids(host.run()) == ["a", "b", "c"]
        host.advance(61)
        assert ids(host.run()) == ["d"]

    def test_failed_reaches_the_hook_of_a_trigger_with_no_key(self, app):
        told = []
        app.trigger(alias="items")(lambda: [{"id": 1}])

        @app.on_finished("items")
        def finished(item, attempt: Attempt):
            told.append((attempt.outcome, attempt.final, attempt.reason))
            raise Failed("no good")

        host = FakeHost(app)
        host.automation("a", "items")
        host.run()
        assert told == [("unknown", True, None), ("failed", True, "no good")]

    def test_skip_rests_the_task_from_either_hook(self, app, host, verdicts):
        @app.on_started("items")
        def start(item):
            if item["id"] == "a":
                raise Skip("it was closed")

        verdicts["b"] = Skip()
        host.run()
        host.advance(DAY)
        host.run()
        assert ids(host.tasks) == ["b", "c"]
        assert states(host) == {"a": "skipped", "b": "skipped", "c": "finished"}
        assert "it was closed" in report(host, "tasks", "why", "a")[0]["why"]

    def test_a_vetos_wait_has_a_floor_that_doubles(self, app, host, source):
        del source[1:]

        @app.on_started("items")
        def start(item):
            raise RetryLater(0)

        for _ in range(8):  # so that the wait is far longer than this test takes
            host.run(size=1)
            host.advance(HOUR)
        vetoes = []
        for seconds in (0, 400, 120):
            host.advance(seconds)
            host.run()
            vetoes.append(len(host.failures))
        assert vetoes == [9, 9, 10]


class TestDailyCost:
    def test_no_agent_starts_while_the_last_day_has_reached_it(self, host, source):
        source += [{"id": name, "issue": name} for name in "defg"]
        host.automation("a", "items", task_daily_cost=10)
        counts = []
        for hours in (0, 12, 13):
            host.advance(hours * HOUR)
            counts.append(len(host.run(agent=reporting(cost=4.0))))
        assert counts == [3, 0, 3]
        assert report(host, "tasks", "why", "g")[0]["obstacle"] == "daily_cost"
        assert report(host, "status")[0]["daily_cost"] == {"limit": 10, "used": 12, "uncounted": 0}

    def test_a_claim_that_comes_late_is_refused(self, host):
        host.automation("a", "items", task_daily_cost=1)
        late = offered(host, {"task_daily_cost": 1})[-1]
        host.advance(60)
        host.run(agent=reporting(cost=2.0))
        with process(host) as served:
            assert "over the daily cost" in served.hook("Started", late)

    def test_an_attempt_that_reported_nothing_is_shown_as_uncounted(self, host):
        host.automation("a", "items", task_daily_cost=2.5)
        host.run(1, agent=failing())
        assert "$0.00 of $2.50 used, and 1 attempt uncounted" in operate(host, "status").stdout


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ({"task_daily_cost": "$20"}, "US dollars as a number"),
        ({"task_daily_cost": -1}, "US dollars as a number"),
        ({"task_daily_cost": True}, "US dollars as a number"),
        ({"task_must_change": "yes"}, "true or false"),
    ],
)
def test_a_policy_that_cannot_work_is_refused(table, says, app):
    app.trigger(alias="items", key="id")(lambda: None)
    host = FakeHost(app)
    host.automation("a", "items", **table)
    with pytest.raises(HostError, match=says):
        host.validate()


@pytest.mark.parametrize(
    ("table", "members", "writes", "reason"),
    [
        ({}, {}, False, None),
        ({"task_must_change": True}, {}, True, None),
        ({"task_must_change": True}, {}, False, "task_must_change"),
        ({}, {"denied": True}, True, None),
        ({}, {"denied": True}, False, "write"),
    ],
)
def test_an_agent_that_changed_nothing_fails_only_if_it_was_denied_or_must(
    table, members, writes, reason, app
):
    told = []
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}])

    @app.on_finished("items")
    def finished(item, attempt: Attempt):
        told.append(attempt)

    def agent(task):
        vars(task).update(members)
        if writes:
            (task.worktree / "new.txt").write_text("new")

    host = FakeHost(app, outcomes=True, worktrees=True)
    host.automation("a", "items", **table)
    host.run(agent=agent)
    assert (told[0].outcome, told[0].changed) == ("failed" if reason else "succeeded", writes)
    assert reason in told[0].reason if reason else told[0].reason is None


class TestCancel:
    def test_a_running_task_ends_as_a_final_failure_that_the_breaker_ignores(self, host, heard):
        host.automation("a", "items", task_retries=3)
        said = []
        host.run(agent=lambda task: said.append(operate(host, "tasks", "cancel", *ids([task]))))
        assert ends(heard) == [(key, "failed", True) for key in "abc"]
        assert "cancelled" in heard[0][1].reason and "was not stopped" in said[0].stderr
        assert set(states(host).values()) == {"skipped"}
        assert operate(host, "status").returncode == 0

    def test_the_hook_hears_only_of_a_task_for_which_an_agent_started(self, host, heard):
        host.automation("a", "items", task_retries=3)
        host.run(1, agent=failing())
        assert "Cancelled 2 tasks" in operate(host, "tasks", "cancel", "a", "b").stdout
        host.advance(DAY)
        assert ids(host.run()) == ["c"]
        assert ends(heard)[:2] == [("a", "failed", False), ("a", "failed", True)]
        assert (heard[1][1].number, heard[1][1].exit_code) == (1, 3)
        assert states(host) == {"a": "skipped", "b": "skipped", "c": "finished"}
        assert "cannot be cancelled" in operate(host, "tasks", "cancel", "c").stdout

    def test_on_another_machine_it_keeps_the_lock_and_a_late_end_is_no_success(
        self, host, source, heard
    ):
        source[:] = [{"id": name, "issue": 1} for name in "ab"]
        (item,) = offered(host)
        with process(host) as served:
            served.hook("Started", item)
        assert "another machine" in operate(host, "tasks", "cancel", "a").stderr
        assert "It was cancelled" in report(host, "tasks", "why", "a")[0]["why"]
        assert host.run() == []
        host.advance(3 * HOUR)
        assert ids(host.run()) == ["b"]
        with process(host) as served:
            served.hook("Finished", item)
        assert [end for end in ends(heard) if end[0] == "a"] == [("a", "failed", True)] * 2

    def test_during_on_started_it_starts_no_agent(self, app, host, source):
        del source[1:]
        app.on_started("items")(lambda item: operate(host, "tasks", "cancel", "a"))
        assert host.run() == []
        assert states(host) == {"a": "skipped"}


class TestHostDeaths:
    def die(self, host, *keys):
        """The host starts what it is offered, and goes down if one of these is among them."""
        items = offered(host)
        for event in ["Started"] if set(keys) & set(ids(items)) else ["Started", "Finished"]:
            for item in items:
                with process(host) as served:
                    assert served.hook(event, item) is None
        host.advance(3 * HOUR)
        return ids(items)

    def test_the_tasks_run_again_one_at_a_time_and_the_killer_rests(self, host, heard):
        rounds = [self.die(host, "a") for _ in range(7)]
        assert rounds == [["a", "b", "c"], ["a"], ["b"], ["c"], ["a"], [], []]
        assert states(host) == {"a": "failed", "b": "finished", "c": "finished"}
        (told,) = [attempt for key, attempt in heard if key == "a"]
        assert (told.outcome, told.final, "died" in told.reason) == ("failed", True, True)

    def test_one_that_the_host_does_not_take_loses_its_turn(self, host):
        self.die(host, "a")
        assert ids(offered(host)) == ["a"]
        assert report(host, "tasks", "why", "b")[0]["obstacle"] == "turn"
        host.advance(11 * 60)
        assert "b" in ids(offered(host))
