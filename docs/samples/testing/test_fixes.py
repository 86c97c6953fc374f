import subprocess
from datetime import timedelta

import pytest
from fixes import COMMENTS, Bug, app, bugs, report

from curupira_sdk import Attempt, Cursor
from curupira_sdk.testing import FakeHost


@pytest.fixture(autouse=True)
def no_comments_yet():
    COMMENTS.clear()


# --8<-- [start:outcomes]
def test_a_failed_agent_gets_one_more_try():
    def agent(task):
        raise RuntimeError("the tests still fail")

    host = FakeHost(app, outcomes=True)
    host.automation("fix", bugs, task_retries=1)
    host.run(agent=agent)
    assert COMMENTS == []
    host.advance(timedelta(minutes=2))  # a retry waits for a minute
    host.run(agent=agent)
    assert COMMENTS == ["Gave up on #1 after 2 attempts"]
    # --8<-- [end:outcomes]


# --8<-- [start:worktrees]
def test_the_agents_work_is_pushed():
    def agent(task):
        (task.worktree / "login.py").write_text("CACHE = True")
        task.summary = "It is cached now."

    host = FakeHost(app, outcomes=True, worktrees=True)
    host.automation("fix", bugs)
    host.run(agent=agent)
    pushed = subprocess.check_output(["git", "show", "fix-1:login.py"], cwd=host.remote())
    assert pushed == b"CACHE = True"
    assert COMMENTS == ["Fixed #1: It is cached now."]
    # --8<-- [end:worktrees]


# --8<-- [start:direct]
def test_the_last_failure_is_reported():
    report(Bug(7, "A typo"), Attempt(number=3, outcome="failed", final=True))
    assert COMMENTS == ["Gave up on #7 after 3 attempts"]


def test_a_bug_is_read_once():
    cursor = Cursor[int]()
    assert [bug.number for bug in bugs(cursor)] == [1]
    assert cursor.value == 1
    assert list(bugs(Cursor(1))) == []
    # --8<-- [end:direct]
