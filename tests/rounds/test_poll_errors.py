"""An error that nobody foresaw stops the host only where that costs no work."""

import json

import pytest

from curupira_sdk._agents.host.facts import Host
from tests.agents.bare_host import TABLE, BareHost
from tests.support.tools import Served, cli_in_process

POLL = {"trigger_type": "items", "automation": TABLE, "limit": 9}


def problems():
    scopes = json.loads(cli_in_process("status", "--format", "json").stdout)
    return [problem["text"] for scope in scopes for problem in scope["problems"]]


def raising(app, error, key):
    @app.trigger(key=key)
    def items():
        raise error


@pytest.mark.parametrize("key", ["title", None])
@pytest.mark.parametrize(
    ("command", "at_work", "stops"),
    [
        ("run", False, True),
        ("run", True, False),
        ("run --watch", False, False),
        ("tui", False, False),
    ],
)
def test_it_is_logged_whole_and_is_a_problem(
    command, at_work, stops, key, app, tmp_path, monkeypatch, capsys
):
    BareHost(tmp_path, monkeypatch, command)
    monkeypatch.setattr(Host, "has_a_task", lambda _: at_work)
    raising(app, KeyError("results"), key)
    with Served(app) as served:
        assert ("error" in served.call("trigger/poll", POLL)) == stops
    assert "Traceback" in capsys.readouterr().err
    assert [x for x in problems() if "results" in x] or (stops and not key)


def test_being_stopped_is_no_error(app, tmp_path, monkeypatch):
    BareHost(tmp_path, monkeypatch, "run --watch")
    raising(app, KeyboardInterrupt(), "title")
    with Served(app) as served, pytest.raises(KeyboardInterrupt):
        served.call("trigger/poll", POLL)
    assert problems() == []


def test_a_keyed_poll_has_a_time_limit_with_none_set(spawn):
    source = """
import time
from curupira_sdk._rounds import round
round._KEYED_TIMEOUT = 0.1
app.trigger(alias="items", key="id")(lambda: time.sleep(60))
"""
    with spawn(source) as child:
        assert child.round() == []
        child.call("shutdown")
    assert "timeout" in problems()[0]
