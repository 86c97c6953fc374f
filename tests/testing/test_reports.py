"""A test's agent reports what a real one would, by setting members of its task."""

import subprocess

import pytest

from curupira_sdk import Attempt
from curupira_sdk.testing import FakeHost


@pytest.fixture
def attempt_after(app):
    """What the hook hears after an agent that does `work`, and sets these members."""
    heard = []

    @app.trigger(key="id")
    def items():
        yield {"id": "1"}

    @app.on_finished(items)
    def done(item: dict, attempt: Attempt):
        heard.append(attempt)

    def run(work=None, **members):
        def agent(task):
            vars(task).update(members)
            if work:
                work(task)

        run.host = FakeHost(app, outcomes=True, worktrees=bool(work))
        run.host.automation("a", items)
        run.host.run(agent=agent)
        return heard.pop()

    return run


def test_an_error_fails_the_attempt_though_the_agent_returns(attempt_after):
    attempt = attempt_after(reason="The prompt is too long.")
    assert (attempt.outcome, attempt.exit_code, attempt.final) == ("failed", 0, True)
    assert attempt.reason == "The prompt is too long."


def test_the_hook_hears_what_the_agent_said_and_used(attempt_after, tmp_path):
    members = {"summary": "Done.", "cost": 0.25, "tokens": 900, "log": tmp_path / "log"}
    heard = vars(attempt_after(**members))
    assert heard == heard | members | {"outcome": "succeeded", "reason": None, "commit": None}


def test_a_refused_task_runs_again_with_no_retry(attempt_after):
    attempt = attempt_after(refused=True)
    assert (attempt.outcome, attempt.final, attempt.tokens) == ("failed", False, 0)
    attempt_after.host.advance(120)
    assert len(attempt_after.host.run()) == 1


def test_a_denied_write_fails_only_an_agent_that_changed_nothing(attempt_after):
    idle = attempt_after(lambda task: None, denied=True)
    assert (idle.outcome, idle.changed) == ("failed", False)
    assert "not allowed to write" in idle.reason

    busy = attempt_after(lambda task: (task.worktree / "a.txt").write_text("new"), denied=True)
    assert (busy.outcome, busy.changed, busy.worktree.exists()) == ("succeeded", True, False)
    kept = subprocess.check_output(["git", "show", f"{busy.commit}:a.txt"], cwd=busy.checkout)
    assert kept == b"new"
