"""The commands of "Something went wrong" mend the state that each section is for."""

import re
import shlex
from typing import get_args

import pytest

from curupira_sdk import RetryLater
from curupira_sdk._agents import watchers
from curupira_sdk._ledger import rows
from curupira_sdk._rules.problems import Kind
from curupira_sdk._tools.operating.selection import open_ledger
from curupira_sdk.testing import FakeHost
from tests.docs.test_docs import blocks
from tests.support.operating import DAY, HOUR, beside, failing, ids, operate, report, states
from tests.support.tools import ROOT

PAGE = (ROOT / "docs/guides/problems.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGE, re.DOTALL | re.MULTILINE))
HEADINGS = {
    "host_stopped": "The host has stopped",
    "no_round": "There has been no poll",
    "source": "The source waits, or its poll failed",
    "breaker": "An expired login, or an open breaker",
    "nothing_starts": "Nothing starts",
    "undelivered": "Work is undelivered",
    "unjudged": "An outcome is unknown",
    "stranded": "A task is stranded",
    "limit_cannot_hold": "A limit cannot hold",
}


@pytest.fixture
def faults():
    """What the trigger and each hook raise."""
    return {}


@pytest.fixture
def host(app, faults):
    def step(name):
        if name in faults:
            raise faults[name]

    @app.trigger(key="id")
    def items(count: int = 4):
        step("poll")
        return [{"id": number + 1} for number in range(count)]

    app.on_started(items)(lambda item: step("on_started"))
    app.on_finished(items)(lambda item: step("on_finished"))
    host = FakeHost(app, outcomes=True)
    host.automation("a", items)
    return host


def kinds(host, *flags):
    return [one["kind"] for scope in report(host, "status", *flags) for one in scope["problems"]]


def follow(host, heading):
    """Returns what the commands print. There is no systemd here."""
    printed = ""
    for line in re.findall("^curupira-sdk (.*)", SECTIONS[heading], re.MULTILINE):
        if "SCOPE" in line:
            line = line.replace("SCOPE", report(host, "status")[0]["scope"])
        done = operate(host, *shlex.split(line.replace("KEY", "1")))
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    return printed


def mend(host, kind, *flags):
    assert kinds(host, *flags) == [kind]
    printed = follow(host, HEADINGS[kind])
    assert kinds(host, *flags) == []
    return printed


def test_each_kind_of_problem_has_a_section():
    assert [HEADINGS[kind] for kind in get_args(Kind)] == list(SECTIONS)[:-1]


def test_a_host_that_has_stopped(host, tmp_path):
    with beside(host):
        watchers.mark("/srv/settings.toml", str(tmp_path / "a-run"))
    mend(host, "host_stopped")


def test_no_round(host):
    host.run()
    host.advance(HOUR)
    mend(host, "no_round", "--max-age", "30m")


def test_a_source_that_waits(host, faults):
    faults["poll"] = RetryLater(DAY)
    host.run()
    faults.clear()
    mend(host, "source")
    assert len(host.run()) == 4


@pytest.mark.parametrize(
    ("agent", "said"),
    [(lambda task: setattr(task, "refused", True), "0 tasks"), (failing(), "3 tasks")],
    ids=["refusals", "failures"],
)
def test_an_expired_login(agent, said, host):
    host.run(agent=agent)
    assert f"{said} will run again" in mend(host, "breaker")
    assert sorted(ids(host.run())) == list("1234")


def test_nothing_starts(host, faults):
    faults["on_started"] = OSError("no room")
    host.run()
    faults.clear()
    assert kinds(host) == ["nothing_starts"]
    follow(host, HEADINGS["nothing_starts"])
    assert len(host.run()) == 4
    assert kinds(host) == []


def test_undelivered_work(host, faults):
    host.automation("a", "items", count=1)
    faults["on_finished"] = PermissionError("the push was refused")
    for _ in range(7):
        host.run()
        host.advance(2 * HOUR)
    faults.clear()
    mend(host, "undelivered")
    assert (host.run(), states(host)) == ([], {"1": "finished"})


def test_a_stranded_task(host):
    host.automation("a", "items", task_retries=1)
    host.run(agent=failing("1"))
    host.automation("a", "items", count=0, prompt="Something else")
    host.advance(HOUR)
    host.run()
    assert "Skipped 1 task" in mend(host, "stranded")


def test_an_unknown_outcome(host):
    host.run(size=1)
    scope = report(host, "status")[0]["scope"]
    with beside(host), open_ledger(read_only=False) as store:
        rows.change(store, scope, "1", lambda row: row.but(unjudged=True))
    mend(host, "unjudged")


def test_a_limit_that_cannot_hold(host):
    host.automation("a", "items", count=1, task_daily_cost=5)
    host.run()
    assert kinds(host) == ["limit_cannot_hold"]
    host.automation("a", "items", count=1, task_daily_limit=5)
    host.run()
    assert kinds(host) == []


def test_a_task_that_has_failed(host, tmp_path):
    def agent(task):
        task.reason, task.log = "too many turns", tmp_path / "1.claude.log"
        task.log.write_text("I am lost.\n")

    host.automation("a", "items", count=1)
    host.run(agent=agent)
    printed = follow(host, "A task has failed")
    assert "too many turns" in printed and "I am lost." in printed
    assert ids(host.run()) == ["1"]


def test_the_sample_of_tasks_why(host):
    def undated(text):
        return re.sub(r"\d{4}-.*?\)|--scope \w+", "", " ".join(text.split()))

    host.run(agent=failing("1"))
    ((_, _, shown),) = blocks("docs/guides/tasks.md")
    printed = operate(host, "tasks", "why", "1").stdout
    assert undated(printed).endswith(undated(shown.replace("API-104", "1")))
