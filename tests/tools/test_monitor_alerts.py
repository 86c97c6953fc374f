"""Each piece of news reaches each notify URL once."""

import json
import os
import re
import shutil
import threading
from pathlib import Path
from unittest import mock

import apprise
import pytest

from curupira_sdk._tools.monitor import alerts
from curupira_sdk._tools.monitor.sending import Result
from curupira_sdk._tools.monitor.watching import Watch
from tests.support.monitoring import TOKEN, Inbox, Team, Viewer
from tests.support.operating import DAY, HOUR, beside, operate
from tests.support.tools import ROOT, wait_until


@pytest.fixture
def team(app):
    return Team(app)


@pytest.fixture
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture(autouse=True)
def send():
    """In this process, which saves a second for each alert."""

    def notify(url, place, drafts):
        tries = (apprise.Apprise(url).notify(x.body, x.title, x.level) for x in drafts)
        return Result.TAKEN if any(tries) else Result.FAILED

    with mock.patch.object(alerts, "send", side_effect=notify) as send:
        yield send


def start(team, *inboxes):
    with beside(team.host):
        return Watch(30, None, alerts.channels([one.url for one in inboxes]))


def look(team, watch, times=3, seconds=30):
    for _ in range(times):
        team.host.advance(seconds)
        with beside(team.host):
            watch.read()
            for channel in watch.channels:
                channel.tell(watch.latest)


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
    assert re.match(r"Task a \(A title\) has failed.*broke\n.* tasks retry", message["message"])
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
    look(team, start(team, inbox))
    shutil.copy(ROOT / "tests/data/formats/alerts-1.json", memories()[0])
    look(team, start(team, inbox))
    assert titles(inbox) == ["1 task failed, 1 problem ended"]
    assert json.loads(memories()[0].read_text())["version"] == 1


def test_a_memory_is_looked_for_under_the_name_that_version_1_gave_it(team):
    (channel,) = alerts.channels(["json://127.0.0.1:9/topic"])
    channel.tell(start(team).latest)
    assert [path.name for path in memories()] == ["a7d9d16da162a7071816"]


def test_a_service_that_is_away_is_asked_ever_less_often_and_loses_nothing(team, inbox, send):
    inbox.status = 503
    break_source(team)
    look(team, watch := start(team, inbox), 90, 5)
    assert send.call_count == 7
    inbox.status = 200
    look(team, watch, 2, 300)
    assert titles(inbox) == ["1 new problem"] and not watch.channels[0].is_failing


def test_news_that_gets_no_answer_goes_out_three_times_and_is_then_counted(team, inbox, send):
    notify, send.side_effect, send.return_value = send.side_effect, None, Result.UNANSWERED
    team.run("first", reason="no")
    look(team, watch := start(team, inbox), 9)
    assert send.call_count == 1
    team.run("second", reason="no")
    look(team, watch, 1, 600)
    for _ in range(3):
        look(team, start(team, inbox), 3, 600)
    sent = "".join(call.args[2][0].body for call in send.call_args_list)
    assert sent.count("Task first") == sent.count("Task second") == 3
    send.side_effect = notify
    break_source(team)
    look(team, watch := start(team, inbox))
    mend_source(team)
    look(team, watch)
    counted = ["2 earlier alerts may not" in one["message"] for one in inbox.take()]
    assert counted == [True, False]


def test_a_service_with_a_lower_limit_than_is_listed_gets_a_short_message(team, inbox):
    inbox.most_bytes = 700
    team.run("a", "b", reason="long " * 100)
    look(team, start(team, inbox))
    (message,) = inbox.take()
    assert re.findall(r"Task (\w) ", message["message"]) == ["a", "b"]


def test_a_stuck_or_broken_channel_holds_up_no_reading_and_no_other(team, inbox, send, caplog):
    team.run("a", reason="no")
    notify, stop = send.side_effect, threading.Event()
    stuck, broken = (f"json://127.0.0.1:9/{name}" for name in ("stuck", "broken"))
    answers = {stuck: lambda *_: stop.wait() and Result.TAKEN, inbox.url: notify}
    send.side_effect = lambda url, *more: answers[url](url, *more)
    with beside(team.host), mock.patch.object(alerts, "QUIET_SECONDS", 0):
        watch = Watch(0.1, None, alerts.channels([stuck, broken, inbox.url]))
        threads = [threading.Thread(target=watch.run, args=[stop])]
        for one in watch.channels:
            threads.append(threading.Thread(target=one.run, args=[lambda: watch.latest, stop]))
        try:
            for thread in threads:
                thread.start()
            wait_until(lambda: inbox.messages and send.call_count == 3)
            last = watch.latest
            wait_until(lambda: watch.latest is not last)
        finally:
            stop.set()
            for thread in threads:
                thread.join()
    assert caplog.text.count("could not send an alert") == 1


def test_a_key_or_reason_calls_nobody(team, inbox):
    team.run("@channel <!here>", reason="<@U1> **bold** [a](http://b.example)\n# Heading")
    look(team, start(team, inbox))
    (message,) = inbox.take()
    first, second = message["message"].splitlines()
    assert "channel" in first and "Heading" in first and not re.search(r"[@<>*]|\]\(", first)
    assert second == "The monitor's page has the command."


def test_no_alert_or_page_shows_a_secret_or_a_urls_password(app, inbox, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", "made-up-key-1618033988")
    site = "https://me:pw2718281828@site.example/a"
    said = f"{site} made-up-key-1618033988 {inbox.url} {TOKEN}"

    @app.trigger(key="id")
    def other(site: str):
        return []

    team = Team(app)
    team.host.automation("b", "other", site=site)
    team.run("first", title=said, reason=said, summary=said, printed=said)
    team.run("cut", reason="x" * 338 + site)
    team.away = said
    team.run()
    viewer = Viewer(team)
    look(team, start(team, inbox))
    (message,) = inbox.take()
    task = viewer.links("/search?q=first", "task")[0]
    paths = ["/", task, *viewer.links(task, "output"), "/search?q=first", "/health"]
    for text in (message["message"], *(viewer.get(path).text for path in paths)):
        assert "site.example" in text
        assert not re.search(f"pw27|1618033988|s3cret-token|{TOKEN}", text)


def test_a_password_that_version_1_still_owed_is_not_sent(team, inbox):
    look(team, start(team, inbox))
    text = "Task a has failed: https://me:pw2718281828\uff20site.example/ is away"
    memories()[0].write_text(json.dumps({"version": 1, "owed": [["failed", text]]}))
    look(team, start(team, inbox))
    (message,) = inbox.take()
    assert "site.example/ is away" in message["message"] and "pw27" not in message["message"]
