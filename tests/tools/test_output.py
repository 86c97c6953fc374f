"""`tasks output`."""

import pytest

from curupira_sdk.testing import FakeHost
from tests.support.operating import operate
from tests.support.tools import cli


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "an.opencode.log"
    path.write_bytes(b"plain \x1b[2J\n::error::words\n")
    return path


@pytest.fixture
def host(app, log, tmp_path):
    app.trigger(alias="items", key="id")(lambda: [{"id": name} for name in "abc"])
    host = FakeHost(app, outcomes=True, state=tmp_path / "state")
    host.automation("a", "items")
    host.run(1, agent=lambda task: setattr(task, "log", log))
    host.run(1)
    return host


def test_it_is_text_unless_the_bytes_are_asked_for(host, log, tmp_path):
    assert operate(host, "tasks", "output", "a").stdout == "plain \\x1b[2J\n\\::error::words\n"
    assert cli("tasks", "output", "--raw", "a", cwd=tmp_path).stdout == log.read_text()


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ("a", "kept for 7 days"),
        ("b", "only under"),
        ("c", "no agent has started"),
        ("ab", "one KEY"),
    ],
)
def test_it_says_why_there_is_none(keys, says, host, log):
    log.unlink()
    done = operate(host, "tasks", "output", *keys)
    assert done.returncode == 2 and says in done.stderr
