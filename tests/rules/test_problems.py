"""Each problem begins with its cause, and ends with it or by its command."""

import shlex

import pytest

from curupira_sdk import Attempt, RetryLater
from curupira_sdk._agents import watchers
from curupira_sdk.testing import FakeHost
from tests.support.operating import (
    DAY,
    HOUR,
    beside,
    offered,
    operate,
    process,
    report,
    states,
)


@pytest.fixture
def source():
    return {"api": [{"id": 1}]}


@pytest.fixture
def host(app, source, state):
    @app.trigger(key="id")
    def items(project: str = "api", page: int = 1):
        return list(source.get(project, ()))

    host = FakeHost(app, outcomes=True, state=state)
    host.automation("a", items, prompt="Fix")
    return host


def problems(host, *flags):
    found = [problem for scope in report(host, "status", *flags) for problem in scope["problems"]]
    done = operate(host, "status", *flags)
    assert done.returncode == bool(found)
    assert all((one["command"] or "") in done.stdout for one in found)
    return found


def kinds(host, *flags):
    return [problem["kind"] for problem in problems(host, *flags)]


def mend(host, *flags):
    (problem,) = problems(host, *flags)
    assert operate(host, *shlex.split(problem["command"])[1:]).returncode == 0
    assert problems(host, *flags) == []
    return problem["text"]


class TestNothingStarts:
    def offer_for_two_hours(self, host):
        for _ in range(3):
            offered(host)
            host.advance(HOUR)

    @pytest.mark.parametrize("end", ["a claim", "no offer", "the command"])
    def test_a_host_that_starts_nothing_for_an_hour(self, end, host, source):
        offered(host)
        host.advance(50 * 60)
        offered(host)
        assert kinds(host) == []
        self.offer_for_two_hours(host)
        assert kinds(host) == ["nothing_starts"]
        assert "unable to clone" in report(host, "tasks", "why", "1")[0]["why"]
        if end == "a claim":
            with process(host) as served:
                served.hook("Started", served.round({"repository": "api"})[0])
        elif end == "no offer":
            source.clear()
            offered(host)
        else:
            mend(host)
        assert kinds(host) == []

    @pytest.mark.parametrize("keys", [1, 3])
    def test_on_started_that_raises_three_times_in_a_row(self, keys, app, host, source):
        source["api"], faults = [{"id": n} for n in range(keys)], [OSError("no room")] * 3

        @app.on_started("items")
        def start(item):
            if faults:
                raise faults.pop()

        while faults:
            assert kinds(host) == []
            host.advance(HOUR)
            host.run()
        assert "no room" in problems(host)[0]["text"]
        host.advance(HOUR)
        assert (len(host.run()), kinds(host)) == (keys, [])

    def test_a_hook_that_asks_to_wait_is_none(self, app, host):
        @app.on_started("items")
        def start(item):
            raise RetryLater(60)

        for _ in range(5):
            host.run()
            host.advance(HOUR)
        assert kinds(host) == []


@pytest.mark.parametrize("command", ["resume", "retry", "skip"])
def test_undelivered_work_waits_with_its_ending_however_long(command, app, host):
    faults, delivered = [PermissionError("refused")], []

    @app.on_finished("items")
    def finished(item, attempt: Attempt):
        if faults:
            raise faults[0]
        delivered.append(attempt.summary)

    for _ in range(8):
        host.run(agent=lambda task: setattr(task, "summary", "first"))
        host.advance(50 * DAY)
    assert (states(host), kinds(host)) == ({"1": "failed"}, ["undelivered"])
    assert report(host, "tasks", "why", "1")[0]["obstacle"] == "undelivered"
    faults.clear()
    if command == "resume":
        assert "refused" in mend(host)
    else:
        operate(host, "tasks", command, "1")
    host.run()
    assert delivered == {"resume": ["first"], "retry": [None], "skip": []}[command]
    assert (len(host.tasks), kinds(host)) == (1 + (command == "retry"), [])


class TestStranded:
    @pytest.fixture(autouse=True)
    def owed(self, host):
        host._outcomes = False
        host.run(kill_at=1)

    def test_it_is_said_once_its_lease_has_ended_and_retry_refuses_it(self, host):
        host.automation("a", "items", prompt="Delete", project="web")
        host.run()
        assert kinds(host) == []
        host.advance(3 * HOUR)
        for words in (["1"], ["--all"]):
            refused = operate(host, "tasks", "retry", *words)
            assert refused.returncode == 2 and "edited or removed" in refused.stderr
        assert "Put the old settings back" in mend(host)
        assert states(host) == {"1": "skipped"}


class TestALimitThatCannotHold:
    def test_where_no_host_is_found(self, host):
        host._outcomes = False
        host.automation("a", "items", task_daily_cost=5)
        host.run()
        assert kinds(host) == ["limit_cannot_hold"]

    @pytest.mark.parametrize("mend", [{"profile": "other"}, {"task_daily_cost": None}, None])
    def test_with_an_agent_that_reports_no_cost(self, mend, host, source):
        host.automation("a", "items", task_daily_cost=5)
        host.run()
        assert kinds(host) == ["limit_cannot_hold"]
        if mend:
            host.automation("a", "items", **{"task_daily_cost": 5} | mend)
        else:
            source["api"].append({"id": 2})
        host.run(agent=lambda task: setattr(task, "cost", 1.0))
        assert kinds(host) == []


class TestMaxAge:
    def test_a_host_with_no_round_is_a_problem_until_one_comes(self, host):
        assert kinds(host, "--max-age", "1h") == ["no_round"]
        for _ in range(2):
            host.run()
            assert kinds(host, "--max-age", "1h") == []
            host.advance(2 * HOUR)
            assert kinds(host) == []
            operate(host, "tasks", "resume", "--scope", report(host, "status")[0]["scope"])
            assert kinds(host, "--max-age", "1h") == ["no_round"]

    def test_a_busy_one_is_not(self, host):
        found = []

        def agent(task):
            host.advance(HOUR)
            found.extend(kinds(host, "--max-age", "5m"))

        assert (len(host.run(agent=agent)), found) == (1, [])

    def test_an_age_needs_its_unit(self, host):
        assert "such as 30s" in operate(host, "status", "--max-age", "5").stderr


def test_a_watching_host_that_has_gone_is_a_problem_that_resume_does_not_hide(host, tmp_path):
    with beside(host):
        watchers.mark("/srv/settings.toml", str(tmp_path / "a-run"))
    (problem,) = problems(host)
    assert (problem["kind"], problem["key"]) == ("host_stopped", "/srv/settings.toml")
    assert "host --config /srv/settings.toml run --watch" in problem["command"]
    operate(host, "tasks", "resume")
    assert problems(host) == [problem]
