"""An alert's words fit its service, and the process that sends them always ends."""

import json
import re
import socket
from unittest import mock

import apprise
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curupira_sdk._tools.monitor import sending
from curupira_sdk._tools.monitor.messages import MOST_BYTES, compose, plain
from curupira_sdk._tools.monitor.sending import Message, Result, send
from tests.support.monitoring import Inbox

COMMAND = "curupira-sdk tasks retry --scope 0123456789ab API-1234"
LONG, SHORT = Message("A title", "long " * 100, "failure"), Message("A title", "short", "failure")
# These are never sent to, so each only stands for its service's limits.
SERVICES = {
    "discord": f"discord://{'1' * 24}/{'a' * 64}",
    "mattermost": f"mmost://127.0.0.1/{'a' * 26}",
    "pushover": f"pover://{'a' * 30}@{'b' * 30}",
    "zulip": f"zulip://bot@team/{'a' * 32}",
    "sms": "clicksend://me:made-up@15550100000",
}


@pytest.fixture
def inbox():
    with Inbox() as inbox:
        yield inbox


def failures(reason, number=8):
    return [["failed", f"Task API-{n} has failed: {reason}\n{COMMAND}"] for n in range(number)]


def service_of(url):
    return apprise.Apprise(url)[0]


@given(st.text("@<>*_~|`[]()\n\r\x1b a"))
def test_plain_text_has_no_markup(text):
    assert not re.search(r"[@<>*~|`\n\r\x1b]|\]\(|(?<!\w)_|_(?!\w)|__", plain(text))


def test_ordinary_words_are_left_as_they_are():
    text = "Raise task_daily_cost (see https://a.example/b?c=d), São Paulo's API-1."
    assert plain(text) == text


@pytest.mark.parametrize("letter", ["a", "я", "😀"])
@pytest.mark.parametrize("name", SERVICES)
def test_a_message_is_within_what_apprise_lists_and_no_command_is_cut(name, letter):
    service = service_of(SERVICES[name])
    others = [[kind, "A problem."] for kind in ("began", "ended") for _ in range(1000)]
    for news in (failures(letter * 400, 1), failures(letter * 400), failures("no", 1000) + others):
        title, body, _ = compose(news, 2, service, MOST_BYTES)
        with mock.patch.object(service, "send") as sent:
            apprise.Apprise(service).notify(body, title, body_format="text")
        title, body = (sent.call_args.kwargs[part] for part in ("title", "body"))
        assert len(f"{title}{body}".encode()) <= service.body_maxlen
        assert len(title) <= service.title_maxlen and re.search("Task API-0|A problem", body)
        assert body.count("curupira-sdk") == body.count(COMMAND)


@pytest.mark.parametrize(("name", "commands"), [("discord", 8), ("pushover", 0)])
def test_reasons_and_commands_give_way_before_a_task_goes_unnamed(name, commands):
    body = compose(failures("why " * 100), 0, service_of(SERVICES[name]), MOST_BYTES).body
    assert (body.count("has failed: why"), body.count(COMMAND)) == (8, commands)


@pytest.mark.parametrize("letter", ["a", '"', "я", "漢", "😀"])
def test_ntfy_gets_a_message_and_not_an_attachment(letter, inbox):
    services = apprise.Apprise(f"ntfy://127.0.0.1:{inbox.server_port}/{'t' * 64}?mode=private")
    title, body, _ = compose(failures(letter * 600), 0, services[0], MOST_BYTES)
    assert services.notify(body, title)
    (message,) = inbox.take()
    assert message["message"].count("has failed") == 8
    assert len(message["message"].encode()) < 4096 and len(json.dumps(message)) < 8000


@pytest.mark.slow
def test_a_refused_draft_gives_way_to_the_next_at_that_service_alone(inbox):
    inbox.most_bytes = 300
    with Inbox() as other:
        assert send(f"{other.url},{inbox.url}", 1, [LONG, SHORT, SHORT]) is Result.TAKEN
    assert [one["message"] for one in inbox.take()] == ["short"] and not other.messages


@pytest.mark.slow
def test_an_answer_may_take_longer_than_apprise_would_wait(inbox):
    inbox.delay = apprise.URLBase.socket_read_timeout + 0.5
    assert send(inbox.url, 0, [LONG]) is Result.TAKEN


@pytest.mark.slow
@pytest.mark.parametrize(("query", "deadline", "delay"), [("", 4, 0), ("?rto=0.5", 45, 45)])
def test_an_answer_that_never_ends_or_never_comes_is_no_refusal(query, deadline, delay, inbox):
    inbox.drips, inbox.delay = True, delay
    with mock.patch.object(sending, "DEADLINE_SECONDS", deadline):
        assert send(inbox.url + query, 0, [LONG, SHORT]) is Result.UNANSWERED
    assert len(inbox.messages) == 1


@pytest.mark.slow
def test_a_service_that_refuses_or_is_away_has_failed(inbox, capfd):
    inbox.status = 500
    assert send(inbox.url, 0, [LONG]) is Result.FAILED
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert send(f"json://127.0.0.1:{unheard.getsockname()[1]}", 0, [LONG]) is Result.FAILED
    assert capfd.readouterr() == ("", "")


def test_a_process_that_cannot_start_has_failed(inbox, tmp_path):
    with mock.patch("sys.executable", str(tmp_path / "gone")):
        assert send(inbox.url, 0, [LONG]) is Result.FAILED
