"""Is it healthy, what ran, and why did this item not run?"""

import json
import shlex
from pathlib import Path

import pytest

from curupira_sdk import Cursor, RetryLater
from curupira_sdk.testing import FakeHost, HostError
from tests.support.operating import DAY, HOUR, failing, ids, operate, report, states

TABLES = [("list",), ("log",)]


@pytest.fixture
def source():
    return [{"id": name} for name in "abcd"]


@pytest.fixture
def faults():
    return []


@pytest.fixture
def host(app, source, faults, state):
    @app.trigger(key="id")
    def items(label: str = ""):
        if faults:
            raise faults[0]
        return list(source)

    host = FakeHost(app, outcomes=True, state=state)
    host.automation("a", items)
    return host


def said(host, *words):
    done = operate(host, *words)
    for line in done.stdout.splitlines():  # what is to be copied is not wrapped
        is_whole = "curupira-sdk " in line or "the ledger" in line or words[1:2] in TABLES
        assert len(line) <= 80 or is_whole, done.stdout
    return " ".join((done.stdout + done.stderr).split())


def follow_the_advice(host, key):
    (answer,) = report(host, "tasks", "why", key)
    assert answer["command"] in said(host, "tasks", "why", key)
    assert operate(host, *shlex.split(answer["command"])[1:]).returncode == 0
    return answer["why"]


def test_status_shows_a_healthy_scope(host):
    host.automation("a", "items", task_daily_limit=3)
    host.run(agent=failing("b"))
    (scope,) = report(host, "status")
    assert scope["healthy"] and scope["last_good_round"] and scope["last_error"] is None
    assert (scope["counts"], scope["daily_limit"]) == (
        {"finished": 2, "failed": 1},
        {"limit": 3, "used": 3},
    )
    assert "2 finished, 1 failed daily limit 3 of 3 used" in said(host, "status")
    assert operate(host, "status").returncode == 0
    assert report(host, "status", "--state", "failed")[0]["counts"] == {"failed": 1}
    assert "Nothing matches" in said(host, "status", "--extension", "other")
    assert "daily limit of 3 is used up" in said(host, "tasks", "why", "d")


def test_a_wait_is_seen_explained_and_lifted(host, faults, capsys):
    faults.append(RetryLater(80_000, "quota used up"))
    host.run()
    faults.clear()
    capsys.readouterr()
    assert host.run() == []
    assert "quota used up. `curupira-sdk tasks resume" in capsys.readouterr().err
    assert operate(host, "status").returncode == 1
    assert "(in 22 h): RetryLater: quota used up" in said(host, "status")
    assert "quota used up" in follow_the_advice(host, "a")
    assert len(host.run()) == 4
    assert operate(host, "status").returncode == 0
    assert "quota" in report(host, "status")[0]["last_error"]["message"]
    assert "Nothing that matches waits" in said(host, "tasks", "resume")


def test_a_failed_round_is_unhealthy_until_its_table_is_mended_or_replaced(host, faults):
    faults.append(KeyError("broken"))
    with pytest.raises(HostError):
        host.run()
    assert operate(host, "status").returncode == 1
    assert "its last poll failed" in said(host, "status")
    assert "broken" in said(host, "tasks", "why", "a")
    operate(host, "tasks", "resume", "--scope", report(host, "status")[0]["scope"])
    assert "curupira-sdk host run" in said(host, "status")  # since that error has stopped it
    faults.clear()
    host.automation("a", "items", label="mended")
    host.run()
    assert operate(host, "status").returncode == 0
    assert "no longer polled" in said(host, "status")


def test_an_open_breaker_is_seen_and_lifted(host):
    host.run(agent=failing())
    assert operate(host, "status").returncode == 1
    assert "the agents of a, b, c failed in a row" in said(host, "status")
    assert "breaker" in follow_the_advice(host, "d")
    assert ids(host.run()) == ["d"]
    assert "exit code 3" in follow_the_advice(host, "a")
    assert ids(host.run()) == ["a"]


def test_the_wait_of_a_trigger_with_no_key_is_shown_with_no_ledger(app):
    @app.trigger
    def items():
        raise RetryLater(HOUR, "rate limit")

    host = FakeHost(app)
    host.automation("a", items)
    host.run()
    assert "case/items in api" in said(host, "status") and operate(host, "status").returncode == 1
    (pause,) = Path(host._state).glob("pauses/*/*")
    pause.write_text(json.dumps({"version": 1, "until": json.loads(pause.read_text())["until"]}))
    assert "its reason was not kept" in said(host, "status")
    assert "Lifted 1 wait" in said(host, "tasks", "resume")
    assert operate(host, "status").returncode == 0
    assert list(Path(host._state).glob("*.sqlite3")) == []


def test_the_log_has_each_attempt_and_finds_the_hosts_line(app, host, source):
    @app.on_started("items")
    def start(item):
        if item["id"] == "c":
            raise OSError

    def agent(task):
        host.advance(300)
        failing("b")(task)

    del source[3:]
    host.automation("a", "items", task_retries=1)
    host.run(agent=agent)
    operate(host, "tasks", "skip", "c")
    host.advance(3 * DAY)
    host.run()
    log = report(host, "tasks", "log")
    assert [(row["key"], row["attempt"], row["outcome"], row["exit_code"]) for row in log] == [
        ("a", 1, "succeeded", 0),
        ("b", 1, "failed", 3),
        ("c", 1, "vetoed", None),
        ("b", 2, "succeeded", 0),
    ]
    assert 300 <= log[0]["seconds"] < 330
    assert report(host, "tasks", "log", "--since", "1d") == log[3:]
    assert report(host, "tasks", "log", "--since", "2020-01-01", "--state", "skipped") == log[2:3]
    for failure, row in zip(host.failures, log[1:3], strict=True):
        assert report(host, "tasks", "log", failure.id) == [row]
        assert row["id"] in said(host, "tasks", "log", row["id"][:8])
    assert "failed (3) 5 min" in said(host, "tasks", "log")
    assert "No attempt matches" in said(host, "tasks", "log", "zzz")
    assert "give an age" in said(host, "tasks", "log", "--since", "yesterday")


def test_why_has_an_answer_for_each_state(app, host):
    @app.on_started("items")
    def start(item):
        if item["id"] == "b" and not host.failures[1:]:
            raise RetryLater(DAY, "not yet")

    @app.on_finished("items")
    def finished(item):
        if item["id"] == "c":
            raise RetryLater(HOUR)

    host.automation("a", "items", task_retries=1)
    host.run(size=3, agent=failing("a"))
    assert "on_finished has yet to succeed" in said(host, "tasks", "why", "c")
    assert "Nothing holds it back" in said(host, "tasks", "why", "d")
    assert "No round has offered it" in said(host, "tasks", "why", "z")
    assert len(report(host, "tasks", "why")) == 4
    assert "last attempt failed" in follow_the_advice(host, "a")
    assert "not yet" in follow_the_advice(host, "b")
    assert sorted(ids(host.run())) == ["a", "b", "d"]


def test_retry_runs_an_item_that_the_source_has_closed_for_a_week(app, host, source):
    app.on_finished("items")(lambda item: source.remove(item))
    host.run()
    host.advance(6 * DAY)
    host.run()
    assert said(host, "tasks", "retry", "a") == "1 task will run again."
    assert ids(host.run()) == ["a"]
    for _ in range(2):  # the second sweep deletes what was due at the first
        host.advance(2 * DAY)
        host.run()
    assert "if the source still offers" in said(host, "tasks", "retry", "b")


def test_retry_and_skip_warn_of_an_agent_that_may_be_running(host):
    host._outcomes = False
    host.run(kill_at=1)
    (answer,) = report(host, "tasks", "why", "a")
    assert "If its host has died, it runs again" in answer["why"] and not answer["command"]
    assert "may still be running" in said(host, "tasks", "retry", "a")


def test_skip_keeps_a_key_from_running_until_it_is_retried(host, source):
    host.run(size=1)
    scope = report(host, "status")[0]["scope"]
    source.append({"id": "later"})
    assert "add --scope" in said(host, "tasks", "skip", "later")
    assert "No task has the key later yet" in said(host, "tasks", "skip", "later", "--scope", scope)
    assert said(host, "tasks", "skip", "--all", "--state", "offered") == "Skipped 3 tasks."
    operate(host, "tasks", "skip", "--all")
    assert host.run() == [] and states(host)["a"] == "finished"
    assert "by an operator" in follow_the_advice(host, "later")
    assert ids(host.run()) == ["later"]


def test_a_compound_key_is_found_by_any_of_its_parts(app, state):
    items = [{"id": 'o"k é', "n": 12}, {"id": "other", "n": 1}, {"id": "queued", "n": 12}]

    @app.trigger(alias="items", key=("id", "n"))
    def read(cursor: Cursor[int]):
        return items

    host = FakeHost(app, state=state, batch_size=1)
    host.automation("a", read)
    host.run(size=2)

    def found(*words):
        return [json.loads(row["key"])[0] for row in report(host, "tasks", *words)]

    assert found("list", "12") == found("why", "12") == ['o"k é', "queued"]
    assert found("list", "1") == ["other"]
    assert found("list", 'o"k é') == found("log", "12") == ['o"k é']
    assert 'such as: ["o\\"k é",12], ["queued",12]' in said(host, "tasks", "retry", "12")
    assert "queued" in said(host, "tasks", "list", "--state", "queued")
    assert found("skip", "queued") == ["queued"]
    assert host.run() == []
    assert "name a --scope" in said(host, "tasks", "reset-cursor")
    assert "no matching scope has a cursor" in said(host, "tasks", "reset-cursor", "--all")


def test_a_reason_that_is_a_sentence_gets_no_second_full_stop(app, host, faults, capfd):
    @app.on_finished("items")
    def finished(item):
        raise ValueError("It is shut.")

    host.run(1, agent=lambda task: vars(task).update(refused=True, reason="The key is bad."))
    assert operate(host, "tasks", "resume").returncode == 0
    faults.append(RetryLater(60, reason="It is down."))
    host.run()
    text = said(host, "tasks", "why", "z") + capfd.readouterr().err
    for words in ("bad. See", "shut. It will", "down. Asking", "down. To ask"):
        assert words in text
