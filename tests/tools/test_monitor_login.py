"""Who may see what the monitor knows."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from curupira_sdk._tools.monitor import login
from tests.support.monitoring import TOKEN, Team, Viewer
from tests.support.operating import DAY, beside, operate, states
from tests.support.tools import ROOT

ADDRESS = "http://127.0.0.1:8642/"
posix = pytest.mark.skipif(sys.platform == "win32", reason="files have no modes there")


@pytest.fixture
def team(app):
    return Team(app)


@pytest.fixture
def viewer(team):
    return Viewer(team)


@pytest.fixture
def stranger(viewer):
    return TestClient(viewer.application, "http://127.0.0.1")


@pytest.fixture
def file():
    return Path(os.environ["CURUPIRA_SDK_STATE"], "monitor.json")


def test_with_no_login_there_are_only_numbers_kinds_and_times(app, team, viewer, stranger):
    app.on_finished("items")(lambda item: sys.exit("private error"))
    team.run("private-key", title="private title", printed="private output")
    for _ in range(6):
        team.host.advance(3601)
        team.run()
    team.away = "private reason"
    team.run()
    task = viewer.links("/", "task")[0]
    paths = ["/", task, *viewer.links(task, "output"), "/search?q=p", "/static/page.js", "/other"]
    for path in [*paths, "/health/", "/health%2F..", "/metrics%3F", f"/search?token={TOKEN}"]:
        reply = stranger.get(path)
        assert reply.status_code == 401 and "monitor --address" in reply.text, path
        assert "private" not in reply.text
    health, metrics = stranger.get("/health"), stranger.get("/metrics")
    assert (health.status_code, metrics.status_code) == (503, 200)
    assert [[*one] for one in health.json()["problems"]] == [["kind", "since"]] * 2
    assert "private" not in health.text + metrics.text
    assert "private-key" in viewer.get("/health").text


def test_with_no_login_a_ledgers_error_is_only_a_kind(viewer, stranger, file):
    file.parent.mkdir()
    file.with_name("ledger.sqlite3").write_text("not a ledger" * 100)
    assert "ledger.sqlite3" in viewer.get("/health").text
    assert "sqlite" not in stranger.get("/health").text + stranger.get("/metrics").text


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (f"Bearer {TOKEN}", 200),
        (f"bearer  {TOKEN}", 200),
        *((x, 401) for x in ("Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer é")),
    ],
)
def test_a_bearer_header_needs_the_whole_token(header, status, stranger):
    assert stranger.get("/", headers={"Authorization": header.encode()}).status_code == status


def test_the_address_sets_a_cookie_that_reads_for_thirty_days(team, stranger):
    for wrong in ("", "é", TOKEN[:-1]):
        assert stranger.get(f"/?token={wrong}").status_code == 401 and not stranger.cookies
    reply = stranger.get(f"/?token={TOKEN}")
    assert (reply.status_code, reply.url) == (200, "http://127.0.0.1/")
    headers = reply.history[0].headers
    assert headers["Referrer-Policy"] == "no-referrer" and TOKEN not in f"{headers}{reply.text}"
    assert "HttpOnly" in headers["Set-Cookie"] and "Secure" not in headers["Set-Cookie"]
    assert stranger.get("/search", headers={"Authorization": "Basic a-proxys"}).status_code == 200
    assert stranger.post("/search").status_code == 401
    for days, status in ((29, 200), (2, 401)):
        team.host.advance(days * DAY)
        with beside(team.host):
            assert stranger.get("/").status_code == status


def test_a_cookie_that_came_by_https_stays_on_it(stranger):
    reply = stranger.get(f"https://team.example/?token={TOKEN}", follow_redirects=False)
    assert "Secure" in reply.headers["Set-Cookie"]


def test_a_cookie_is_no_token_and_fits_no_other_monitor():
    ours, theirs = login.Login(TOKEN, ADDRESS), login.Login("another-token", ADDRESS)
    cookie = ours.new_cookie()
    assert ours.is_cookie(cookie) and not ours.is_token(cookie)
    assert not any(map(ours.is_cookie, ["", ".", "é.", TOKEN, f"9{cookie}", theirs.new_cookie()]))
    assert ours.cookie_name != theirs.cookie_name


def test_the_token_outlasts_a_restart_and_the_command_prints_the_last_address(team, file):
    done = operate(team.host, "monitor", "--address")
    assert done.returncode == 2 and "Start the monitor" in done.stderr and not file.exists()
    first, second = login.begin(ADDRESS), login.begin("http://127.0.0.1:9/")
    assert second.is_cookie(first.new_cookie()) and len(first.token) > 40
    printed = operate(team.host, "monitor", "--address").stdout
    assert printed == f"http://127.0.0.1:9/?token={first.token}\n"
    assert json.loads(file.read_text())["version"] == 1


def test_a_file_of_version_1_opens(file):
    login.begin(ADDRESS)
    file.write_bytes((ROOT / "tests/data/formats/monitor-1.json").read_bytes())
    assert login.saved().link == f"{ADDRESS}?token=made-up-token-of-version-1"


@posix
@pytest.mark.parametrize(
    "spoil",
    [
        Path.unlink,
        lambda file: file.chmod(0o644),
        lambda file: file.write_text("{"),
        lambda file: file.write_text('{"version": 1, "token": ""}'),
    ],
)
def test_a_file_that_is_gone_open_or_damaged_gives_way_to_a_new_token(spoil, file):
    old = login.begin(ADDRESS)
    spoil(file)
    new = login.begin(ADDRESS)
    assert not new.is_token(old.token) and not new.is_token("")
    assert file.stat().st_mode & 0o777 == 0o600 and login.saved().token == new.token


def test_a_state_folder_that_cannot_be_written_still_gives_a_login(file, capsys):
    file.parent.touch()
    assert login.begin(ADDRESS).token and "cannot be saved" in capsys.readouterr().err


@posix
@pytest.mark.parametrize("is_journal", [False, True])
def test_the_token_goes_to_no_log_that_others_can_read(is_journal, tmp_path):
    (log := tmp_path / "log").touch()
    log.chmod(0o644)
    stream = f"{log.stat().st_dev}:{log.stat().st_ino if is_journal else 0}"
    code = f"from {login.__name__} import *; announce(Login({TOKEN!r}, {ADDRESS!r}))"
    with log.open("w") as output:
        env = os.environ | {"JOURNAL_STREAM": stream}
        subprocess.run([sys.executable, "-c", code], stdout=output, env=env, check=True)
    said = log.read_text()
    assert ADDRESS in said and (TOKEN in said, "--address" in said) == (not is_journal, is_journal)
    assert log.stat().st_mode & 0o777 == 0o600


def test_a_browsers_cookie_is_for_a_path_that_other_servers_cannot_guess(stranger):
    stranger.headers["Accept"] = "text/html"
    reply = stranger.get(f"/?token={TOKEN}")
    (cookie,), home = stranger.cookies.jar, reply.url.path
    assert reply.status_code == 200 and f"{cookie.path}/" == home and len(home) > 20
    assert stranger.get(f"{home}static/page.js").status_code == 200
    plain = stranger.get("/cost")
    assert plain.status_code == 401 and "cookie" not in plain.request.headers
    assert "monitor --address" in plain.text and home not in plain.text


def test_a_change_needs_the_cookie_its_proof_and_the_pages_own_origin(team, viewer, stranger):
    team.run("a", reason="no")
    skip, own = viewer.buttons()["Skip"], {"Origin": "http://127.0.0.1"}
    proof = {"X-Proof": login.Login(TOKEN, ADDRESS).proof}
    assert stranger.post(skip, headers=own | proof).status_code == 401
    assert proof["X-Proof"] not in stranger.get(f"/?token={TOKEN}").text
    for headers, status in [
        (own, 401),
        (own | {"X-Proof": "wrong"}, 401),
        (proof, 403),
        (proof | {"Origin": "null"}, 403),
        (proof | {"Origin": "http://127.0.0.1:9"}, 403),
        (proof | own | {"Sec-Fetch-Site": "same-site"}, 403),
    ]:
        assert stranger.post(skip, headers=headers).status_code == status
    assert viewer.client.post(skip).status_code == 403 and viewer.get(skip).status_code == 405
    assert states(team.host) == {"a": "failed"}
    assert stranger.post(skip, headers=own | proof).text == "a: Skipped 1 task."
