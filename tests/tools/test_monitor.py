"""The monitor's pages, health and metrics, and its command."""

import os
import re
import shlex
import socket
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from unittest import mock

import httpx
import pytest

from curupira_sdk import Cursor
from curupira_sdk._rules.problems import Kind
from curupira_sdk._tools.cli import build_parser
from curupira_sdk._tools.monitor import links, overview, serving
from tests.support.monitoring import Inbox, Team, Viewer, monitor_process
from tests.support.operating import DAY, HOUR, operate, report, states
from tests.support.plugin import take_faults
from tests.support.tools import ROOT, wait_until

MARKUP = "<script>alert(1)</script> \"'&=#?/{{ 7*7 }}"


@pytest.fixture
def team(app):
    return Team(app)


def ledger():
    return Path(os.environ["CURUPIRA_SDK_STATE"], "ledger.sqlite3")


def test_the_empty_page_says_how_to_begin_and_makes_no_ledger(team, tmp_path):
    viewer = Viewer(team)
    with mock.patch.dict(os.environ, HOME=str(tmp_path), USERPROFILE=str(tmp_path)):
        guide = re.search(r"Write the host's settings.* (docs/\S+)", viewer.text())[1]
    assert (ROOT / guide).exists() and "curupira-sdk host run --watch" in viewer.text()
    assert "No task was found" in viewer.text("/search?q=a")
    assert (viewer.get("/health").status_code, ledger().parent.exists()) == (200, False)
    assert Viewer(team, max_age=HOUR).get("/health").json()["problems"][0]["kind"] == "no_round"


def test_the_page_tells_what_failed_runs_waits_and_ended_and_what_it_cost(state, app):
    team = Team(app)

    @app.on_started("items")
    def begin(item):
        assert item["id"] != "held", "not today"

    team.run("old", cost=4)
    team.host.advance(3 * DAY)
    team.run("done", cost=1.25, summary="I mended it")
    team.run("broken", reason="the tests fail")
    team.run("held")
    team.run("busy", title="A long job", kill_at=1)
    viewer = Viewer(team)
    assert "Healthy, but 1 task failed" in viewer.text()
    assert re.search("broken .* the tests fail .* Retry Skip", viewer.text(part="needs"))
    assert re.search(r"busy A long job \d+ s", viewer.text(part="running"))
    assert "on_started put it off (AssertionError: not today" in viewer.text(part="waiting")
    assert re.search("done A title succeeded I mended it .* \\$1.25", viewer.text(part="ended"))
    assert "Cost in 24 h $1.25 1 attempt reported none" in viewer.text()
    assert "$5.25 in 7 days" in viewer.text(part="cost")
    days = [dict(one.outcomes) for one in viewer.watch.latest.days.values() if one.outcomes]
    assert days[0] == {"succeeded": 1} and sum(sum(one.values()) for one in days) == 3
    assert [*viewer.buttons(viewer.links("/search?q=BUSY", "task")[0])] == ["Cancel"]
    for path in ("/", "/attempts", "/tasks?state=vetoed", *viewer.links("/", "task")):
        assert not re.search(r"\b(lease|vetoed|round)\b", viewer.text(path))


def test_a_read_only_monitor_gives_commands_and_changes_nothing(team):
    team.run("-a key's", reason="no")
    viewer, before = Viewer(team, read_only=True), report(team.host, "tasks", "list")
    assert not viewer.buttons() and viewer.post(Viewer(team).buttons()["Skip"]).status_code == 403
    command = re.search("curupira-sdk (.*?) Copy", viewer.text(part="needs"))[1]
    assert report(team.host, "tasks", "list") == before
    assert operate(team.host, *shlex.split(command)).returncode == 0
    assert states(team.host) == {"-a key's": "retry"} and "Needs you" not in viewer.text()


def test_a_cost_that_nobody_reported_is_not_shown_as_zero(team):
    team.run("a")
    viewer = Viewer(team)
    assert "Cost in 24 h not known" in viewer.text() and viewer.metric("recent_cost_dollars") == []


def test_a_used_up_limit_and_a_long_queue_are_explained(app):
    @app.trigger(key="id")
    def queued(cursor: Cursor[int]):
        for number in range((cursor.value or 0) + 1, 31):
            cursor.value = number
            yield {"id": f"q{number}"}

    team = Team(app)
    team.host.automation("b", "queued", task_daily_limit=2, task_daily_cost=9)
    team.run(cost=1)
    viewer = Viewer(team)
    waiting = viewer.text(part="waiting")
    verdict = "1 of 2 automations held back case/queued in api: The daily limit of 2 is used"
    assert verdict in viewer.text(part="verdict")
    (count,) = viewer.metric("tasks", state="queued", trigger="queued")
    assert "q3 queued" in waiting and f"And {count - 8:.0f} more" in waiting
    assert "Daily limit 2 of 2 Daily cost $2.00 of $9.00" in viewer.text(part="automations")
    assert "daily limit" in viewer.text(viewer.links("/search?q=q3", "task")[0], "why")


def test_undelivered_work_is_one_problem_and_no_success(app, team):
    app.on_finished("items")(lambda item: sys.exit("the push was refused"))
    team.run("a")
    for _ in range(6):
        team.host.advance(HOUR + 1)
        team.run()
    viewer = Viewer(team)
    assert "1 problem Last" in viewer.text() and "Deliver again" in viewer.text(part="needs")
    assert "a A title undelivered" in viewer.text(part="ended")


def test_a_task_has_a_page_with_its_attempts_and_output(app):
    team = Team(app, task_retries=1)
    team.run("a", reason="it broke", printed="first try")
    team.host.advance(HOUR)
    team.run(summary="Done", tokens=1234, printed="\n".join(f"line {n}." for n in range(300)))
    viewer = Viewer(team)
    task = viewer.links("/", "task")[0]
    text = viewer.text(task)
    assert re.search("Attempt 2 succeeded .* 1,234 .* Done .* Attempt 1 failed .* it broke", text)
    assert "line 299." in text and "line 99." not in text
    second, first = viewer.links(task, "output")
    assert viewer.get(first).text == "first try\n" and "line 0." in viewer.get(second).text
    team.host.tasks[-1].log.unlink()
    assert "None is here" in viewer.text(task) and viewer.get(second).status_code == 404
    operate(team.host, "tasks", "forget", "a")
    assert re.search("forgotten .* Attempt 2", viewer.text(task))
    assert viewer.get(f"{task}x").status_code == viewer.get("/task").status_code == 404


def test_a_ledger_cannot_have_another_file_served_as_output(team, tmp_path):
    team.run("a", printed="")
    (private := tmp_path / "private").write_text("not for the page")
    team.run("b", log=private)
    viewer = Viewer(team)
    text = viewer.text(viewer.links("/search?q=b", "task")[0])
    assert "None is here" in text and "not for the page" not in text


def test_keys_titles_and_output_stay_text(team):
    team.run(MARKUP, title=f"t{MARKUP}\x1b", reason=MARKUP, summary=MARKUP, printed=MARKUP)
    team.away = MARKUP
    team.run()
    viewer = Viewer(team)
    task = viewer.links("/", "task")[0]
    for path in ("/", task, "/search?" + str(httpx.QueryParams(q=MARKUP))):
        reply = viewer.get(path)
        assert "<script>" not in reply.text and f"t{MARKUP}\\x1b" in viewer.text(path)
        assert "default-src 'self'" in reply.headers["Content-Security-Policy"]
    reply = viewer.get(viewer.links(task, "output")[0])
    assert reply.headers["Content-Type"].startswith("text/plain")
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_a_link_leads_to_a_task_without_the_password_in_its_key(team):
    keys = [f"https://me:password-{n}@site.example/" for n in range(2)]
    for number, key in enumerate(keys):
        team.run(key, printed=f"output {number}")
    viewer, (scope,) = Viewer(team), report(team.host, "status")
    for number, key in enumerate(keys):
        task = "/" + links.link("task", scope=scope["scope"], key=key)
        assert "password" not in task and f"output {number}" in viewer.text(task)
        assert viewer.get(viewer.links(task, "output")[0]).text == f"output {number}\n"


def test_health_and_metrics_follow_the_problems_of_status(state, app):
    team = Team(app)
    team.run("secret-key", cost=2)
    viewer = Viewer(team)
    assert (viewer.get("/health").status_code, viewer.metric("healthy")) == (200, [1])
    team.away = "the tracker is away"
    team.run()
    reply, (scope,) = viewer.get("/health"), report(team.host, "status")
    assert reply.status_code == 503 and "the tracker is away" in viewer.text(part="needs")
    assert reply.json()["problems"] == [x | {"scope": scope["scope"]} for x in scope["problems"]]
    assert viewer.metric("healthy") == [0] and viewer.metric("problems", kind="source") == [1]
    assert viewer.metric("tasks", state="finished") == [1]
    assert viewer.metric("recent_cost_dollars") == [2]
    assert all(one.name.startswith("curupira_") for one in viewer.metrics())
    assert "secret-key" not in viewer.get("/metrics").text


def test_every_kind_of_problem_has_a_heading():
    assert {*Kind.__args__, "ledger"} == overview.HEADINGS.keys()


@pytest.mark.parametrize("left", [None, b"not a ledger" * 100])
def test_a_ledger_that_is_away_is_a_problem_until_it_is_back(left, team):
    team.run("a")
    viewer, aside = Viewer(team), ledger().parent.with_name("aside")
    task = viewer.links("/", "task")[0]
    ledger().parent.rename(aside)
    ledger().parent.mkdir()
    if left:
        ledger().write_bytes(left)
    for path in ("/", "/health", task, "/search?q=a"):
        assert viewer.get(path).status_code == 503 and "The ledger" in viewer.text(path)
    assert viewer.metric("ledger_up") == [0] and viewer.metric("tasks") == []
    ledger().parent.rename(aside.with_name("left"))
    aside.rename(ledger().parent)
    assert viewer.get("/health").status_code == 200


def test_a_server_that_is_away_is_a_problem_from_the_start(app, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"postgresql://me:pg-password@127.0.0.1:{unheard.getsockname()[1]}/tasks"
        monkeypatch.setenv("CURUPIRA_SDK_STATE", url)
        reply = Viewer(Team(app)).get("/")
    assert reply.status_code == 503 and "pg-password" not in reply.text
    assert "cannot be used just now" in reply.text


@pytest.mark.parametrize("dump", ["ledger-1.sql", "ledger-1-additions-1.sql"])
def test_a_released_sdks_ledger_is_a_problem_and_is_left_as_it_is(dump, team):
    ledger().parent.mkdir()
    with closing(sqlite3.connect(ledger())) as db:
        db.executescript((ROOT / "tests/data/formats" / dump).read_text())
    before, viewer = ledger().read_bytes(), Viewer(team)
    assert viewer.get("/health").status_code == 503
    assert "curupira-sdk ledger upgrade" in viewer.text() and ledger().read_bytes() == before


def test_a_reading_that_raises_or_hangs_is_not_health(team):
    viewer = Viewer(team)
    with mock.patch.object(overview, "read", side_effect=KeyError("x")):
        assert "KeyError" in viewer.get("/health").json()["problems"][0]["text"]
    take_faults()
    assert viewer.get("/health").status_code == 200
    with mock.patch("curupira_sdk._tools.monitor.watching.time") as clock:
        clock.monotonic.return_value = time.monotonic() + HOUR
        assert viewer.client.get("/health").status_code == 503


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((name, 200) for name in ("127.0.0.1:80", "LOCALHOST:9", "team.example")),
        *(
            (name, 421)
            for name in ("other.example", "localhost.other.example", "", "[", "127.0.0.2")
        ),
    ],
)
def test_it_answers_only_to_its_own_names(host, status, team):
    viewer = Viewer(team)
    for path in ("/", "/metrics", "/static/page.css"):
        assert viewer.get(path, host=host).status_code == status


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--port", "70000"], "up to 65535"),
        (["--every", "0s"], "from 0.1s to 1d"),
        (["--every", "30"], "such as 30s"),
        (["--notify", "nothing://s3cret"], "notify URL number 1 is not one"),
    ],
)
def test_a_wrong_argument_is_explained(words, said, team):
    done = operate(team.host, "monitor", *words)
    assert done.returncode == 2 and said in done.stderr and "s3cret" not in done.stderr


def test_a_port_that_is_taken_is_explained(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = operate(team.host, "monitor", "--port", str(taken.getsockname()[1]))
    assert done.returncode == 2 and "Choose another --port" in done.stderr


@pytest.mark.parametrize(
    ("installer", "is_a_tool", "said"),
    [("uv", True, "uv tool install"), ("uv", False, "install --python"), ("pip", False, "-m pip")],
)
def test_without_the_extra_it_says_how_to_install_it(installer, is_a_tool, said, team, tmp_path):
    if is_a_tool:
        (tmp_path / "uv-receipt.toml").touch()
    with (
        mock.patch.dict(sys.modules, uvicorn=None),
        mock.patch.object(sys, "prefix", str(tmp_path)),
        mock.patch("importlib.metadata.PathDistribution.read_text", return_value=f"{installer}\n"),
    ):
        del sys.modules[serving.__name__]
        done = operate(team.host, "monitor")
    assert done.returncode == 2 and said in done.stderr and ".[all]" in done.stderr


@pytest.mark.parametrize("address", ["127.0.0.1", "0.0.0.0"])
def test_it_warns_of_plain_http_unless_it_is_on_loopback(address, team):
    with mock.patch.object(serving, "_listen") as listen, mock.patch("uvicorn.Server"):
        listen.return_value.__enter__.return_value.getsockname.return_value = (address, 80)
        done = operate(team.host, "monitor", "--bind", address)
    assert ("plain HTTP" in done.stderr) == (address == "0.0.0.0")
    assert operate(team.host, "monitor", "--address").stdout.startswith("http://127.0.0.1:80/?")


def test_the_guides_service_is_a_command_that_parses():
    unit = (ROOT / "docs/samples/delivery/curupira-monitor.service").read_text()
    words = re.search("ExecStart=(.*)", unit)[1].split()[1:]
    assert build_parser(["monitor"]).parse_args(words).max_age == 1800


@pytest.mark.slow
def test_the_command_serves_alerts_and_ends_quietly(team):
    team.run("a", reason="it broke")
    with Inbox() as inbox, monitor_process(CURUPIRA_SDK_NOTIFY=inbox.url) as monitor:
        assert monitor.url.startswith("http://127.0.0.1:")
        page = httpx.get(monitor.link, follow_redirects=True, timeout=60, trust_env=False)
        assert "it broke" in page.text
        assert operate(team.host, "monitor", "--address").stdout == f"{monitor.link}\n"
        wait_until(lambda: inbox.messages)
        monitor.terminate()
        assert monitor.communicate(timeout=60) == ("", "")
        assert monitor.returncode == 0 or sys.platform == "win32"
