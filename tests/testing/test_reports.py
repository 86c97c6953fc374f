"""A test's agent reports what a real one would, by setting members of its task."""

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
