"""Each piece of news reaches each notify URL once."""

import json
import os
import re
import shutil
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curupira_sdk._tools.monitor import alerts
from curupira_sdk._tools.monitor.watching import Watch
from tests.support.monitoring import Inbox, Team
from tests.support.operating import DAY, HOUR, beside, operate
from tests.support.tools import ROOT
from tests.tools.test_monitor import Viewer


@pytest.fixture
def team(app):
    return Team(app)


@pytest.fixture
def inbox():
    with Inbox() as inbox:
        yield inbox


def start(team, *inboxes):
    with beside(team.host):
        watch = Watch(30, None, alerts.channels([one.url for one in inboxes]))
    for channel in watch.channels:
        channel._service[0].request_rate_per_sec = 0
    return watch


def look(team, watch, times=3, seconds=30):
    for _ in range(times):
        team.host.advance(seconds)
        with beside(team.host):
            watch.read()
            watch.alert()


def titles(inbox):
    return [one["title"].removeprefix("Curupira: ") for one in inbox.take()]


def break_source(team):
    team.away = "the tracker is away"
    team.run()


def mend_source(team):
    team.away = None
    operate(team.host, "tasks", "resume")
    team.run()


def memories():
    return [*Path(os.environ["CURUPIRA_SDK_STATE"], "alerts").iterdir()]


def test_a_problem_is_told_when_it_begins_and_when_it_ends_whatever_restarts(team, inbox):
    break_source(team)
    for _ in range(2):
        look(team, start(team, inbox))
    (message,) = inbox.take()
    assert re.search("the tracker is away\ncurupira-sdk tasks resume --scope", message["message"])
    mend_source(team)
    for _ in range(2):
        look(team, start(team, inbox))
    (message,) = inbox.take()
    assert message["message"] == "Ended: The source is not being read, case/items in api."
    assert message["type"] == "success"


def test_a_failed_task_is_told_once_and_again_if_its_retry_fails(state, app, inbox):
    team = Team(app)
    watch = start(team, inbox)
    team.run("a", reason="it broke")
    look(team, watch)
    look(team, watch := start(team, inbox))
    (message,) = inbox.take()
    assert re.match("Task a has failed.*it broke\ncurupira-sdk tasks retry", message["message"])
    operate(team.host, "tasks", "retry", "a")
    team.run(reason="it broke")
    look(team, watch)
    assert titles(inbox) == ["1 task failed"]


def test_a_new_url_hears_only_of_the_last_days_failures(team, inbox):
    team.run("old", reason="no")
    team.host.advance(DAY + HOUR)
    team.run("new", reason="no")
    look(team, start(team, inbox))
    assert [re.findall(r"Task (\w+)", one["message"]) for one in inbox.take()] == [["new"]]


def test_a_burst_is_one_message_but_a_stream_is_not_held_for_ever(team, inbox):
    watch = start(team, inbox)
    with (
        mock.patch.object(alerts, "QUIET_SECONDS", 1000),
        mock.patch.object(alerts, "MINUTE", 9000),
    ):
        for number in range(14):
            team.run(f"good-{number}")  # which keeps the breaker closed
            team.run(f"bad-{number}", reason="no")
            look(team, watch, 1, 800)
    (message,) = inbox.take()
    assert re.fullmatch(r"Curupira: 1[0-3] tasks failed", message["title"])
    assert re.search(r"And \d more", message["message"])


def test_a_failed_delivery_is_tried_again_for_that_url_alone(team, inbox, capsys, caplog):
    with Inbox() as broken:
        broken.status = 500
        watch = start(team, inbox, broken)
        break_source(team)
        look(team, watch)
        viewer = Viewer(team)
        viewer.watch.channels = watch.channels
        assert "did not reach notify URL number 2 (JSON)" in viewer.text(part="needs")
        assert viewer.metric("failing_notify_urls") == [1]
        mend_source(team)
        look(team, watch)
        broken.status = 200
        look(team, start(team, inbox, broken))
        assert titles(broken) == ["1 new problem, 1 problem ended"]
    assert titles(inbox) == ["1 new problem", "1 problem ended"]
    said = capsys.readouterr().err + caplog.text
    assert said.count("did not reach") == 1
    kept = "".join(f"{path.name}{path.read_text()}" for path in memories())
    assert not re.search("s3cret|127.0.0.1", said + kept + viewer.text())


def test_a_ledger_that_is_away_is_told_and_ends_no_other_problem(team, inbox, capsys):
    team.run("a", reason="no")
    break_source(team)
    look(team, watch := start(team, inbox))
    assert titles(inbox) == ["1 new problem, 1 task failed"]
    folder = memories()[0].parents[1]
    aside = folder.rename(folder.with_name("aside"))
    look(team, watch)
    assert ["no longer there" in one["message"] for one in inbox.take()] == [True]
    assert capsys.readouterr().err.count("a restart may repeat alerts") == 1
    aside.rename(folder)
    look(team, watch)
    assert [one["message"] for one in inbox.take()] == ["Ended: The ledger cannot be read."]


def test_a_memory_of_version_1_opens(team, inbox):
    start(team, inbox).alert()
    shutil.copy(ROOT / "tests/data/formats/alerts-1.json", memories()[0])
    look(team, start(team, inbox))
    assert titles(inbox) == ["1 task failed, 1 problem ended"]
    assert json.loads(memories()[0].read_text())["version"] == 1


def test_a_key_or_reason_calls_nobody(team, inbox):
    team.run("@channel <!here>", reason="<@U1> **bold** [a](http://b.example)\n# Heading")
    look(team, start(team, inbox))
    (message,) = inbox.take()
    first, second = message["message"].splitlines()
    assert "channel" in first and "Heading" in first and not re.search(r"[@<>*]|\]\(", first)
    assert second == "The monitor's page has the command."


@given(st.text("@<>*_~|`[]()\n\r\x1b a"))
def test_plain_text_has_no_markup(text):
    assert not re.search(r"[@<>*~|`\n\r\x1b]|\]\(|(?<!\w)_|_(?!\w)|__", alerts.plain(text))


def test_ordinary_words_are_left_as_they_are():
    text = "Raise task_daily_cost (see https://a.example/b?c=d), São Paulo's API-1."
    assert alerts.plain(text) == text
