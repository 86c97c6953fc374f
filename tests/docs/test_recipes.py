"""The recipes that no example's tests cover. OAuth meets a service whose tokens work once."""

import ast
import json
import re
import runpy
import stat
import sys
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import example_command
import httpx
import pytest
from platformdirs import user_state_path

from curupira_sdk.testing import FakeHost, HostError
from tests.support.tools import ROOT, Child, check, cli

RECIPE = ROOT / "docs/samples/oauth.py"


class Service(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.settings = {"site": f"http://127.0.0.1:{self.server_port}", "client_id": "acme"}
        self.refreshes, self.lifetime, self.delay, self.busy = 0, 3600, 0, False


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service = self.server
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        if service.busy:
            return self.reply(503, {})
        if form["refresh_token"] != [f"refresh-{service.refreshes}"]:
            return self.reply(400, {"error": "invalid_grant"})
        service.refreshes += 1
        time.sleep(service.delay)
        tokens = {f"{kind}_token": f"{kind}-{service.refreshes}" for kind in ("access", "refresh")}
        return self.reply(200, tokens | {"expires_in": service.lifetime})

    def do_GET(self):
        known = self.headers["Authorization"] == f"Bearer access-{self.server.refreshes}"
        self.reply(200 if known else 401, [{"id": 7, "title": "Fix it"}])

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def tokens(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("ACME_CLIENT_SECRET", "client-secret")
    file = user_state_path("acme-tickets", ensure_exists=True) / "tokens.json"
    file.write_text('{"refresh_token": "refresh-0"}')
    return file


@pytest.fixture
def service(tokens):
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def host(service):
    host = FakeHost(runpy.run_path(str(RECIPE))["app"])
    host.automation("work", "tickets", **service.settings)
    return host


def test_a_token_is_kept_privately_until_it_is_about_to_expire(host, service, tokens):
    service.lifetime = 30
    host.dry_run()
    service.lifetime = 3600
    assert [task.item.id for task in host.run()] == [7]
    assert service.refreshes == 2
    assert stat.S_IMODE(tokens.stat().st_mode) == 0o600


def test_an_outage_costs_no_token(host, service):
    service.busy = True
    assert host.run() == []
    service.busy = False
    host.advance(60)
    assert len(host.run()) == 1


def test_a_spent_or_missing_token_says_where_the_new_one_goes(host, service, tokens):
    service.refreshes = 1
    with pytest.raises(HostError, match=r"was refused\. Log in.*tokens\.json"):
        host.run()
    tokens.unlink()
    with pytest.raises(HostError, match=r"no refresh token\. Log in.*tokens\.json"):
        host.run()


@pytest.mark.slow
def test_processes_that_start_together_spend_one_token(service, tmp_path):
    def poll(_):
        with Child(RECIPE, cwd=tmp_path) as child:
            child.schema("tickets")
            together.wait(60)
            return child.poll(service.settings, "tickets", preview=True)

    service.delay, together = 0.5, threading.Barrier(3)
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(poll, range(3)))
    assert [reply["title"] for reply in replies] == ["Fix it"] * 3
    assert service.refreshes == 1


@pytest.mark.slow
def test_the_harness_leaves_a_token_that_works(host, service, world):
    service.lifetime = 0
    table = [f'{name} = "{value}"' for name, value in service.settings.items()]
    world.configure(["python", RECIPE], {"a": "\n".join([*table, 'trigger_type = "ext/tickets"'])})
    done = cli("conformance", RECIPE, "--settings", world.settings, "--strict", "--hooks")
    assert done.returncode == 0, done.stdout
    assert service.refreshes > 0
    assert len(host.run()) == 1


@pytest.mark.slow
def test_psql_is_a_connector_whose_query_can_be_edited(postgres):
    page = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    table = tomllib.loads(page.split("```toml\n")[1].split("```")[0])["automations"]["tickets"]
    del table["trigger_type"]
    check("psql", "-X", "-c", "CREATE DATABASE tickets", f"{postgres}/postgres")
    rows = "VALUES (1, E'Two\\nlines', true), (2, 'Shut', false)"
    database = f"{postgres}/tickets"
    check("psql", "-X", "-c", f"CREATE TABLE tickets (id, title, open) AS {rows}", database)
    *program, query = table.pop("command")
    host = FakeHost(example_command.app)
    for asked in (query, query.removesuffix(" WHERE open")):
        host.automation("tickets", "objects", command=[*program, asked, database], **table)
        assert len(host.run()) == 1
    assert [task.prompt for task in host.tasks] == [
        "Resolve ticket 1: Two\nlines",
        "Resolve ticket 2: Shut",
    ]


def test_each_recipe_shows_what_it_uses_of_its_own_file():
    page = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    shown = {}
    for file, part in re.findall(r'--8<-- "(.*):(\w+)"', page):
        source = (ROOT / file).read_text(encoding="utf-8")
        snippet = source.split(f"[start:{part}]\n")[1].split(f"[end:{part}]")[0]
        shown[file] = f"{shown.get(file, '')}\n{snippet}"
    assert len(shown) > 4
    for file, text in shown.items():
        used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
        defined = r"^(?:def |class |(?=[A-Z_]+[, ]))(\w+)"
        own = set(re.findall(defined, (ROOT / file).read_text(encoding="utf-8"), re.MULTILINE))
        assert used & own <= set(re.findall(defined, text, re.MULTILINE)), file


class Tracker:
    """Five tickets, on pages of two with an empty one between."""

    def __init__(self):
        self.status, self.busy = dict.fromkeys(range(1, 6), "open"), False
        self.lists = {"/comments": [], "/checks": []}

    def request(self, method, url, *, params=None, json=None, **_):
        request = httpx.Request(method, url)
        if self.busy:
            return httpx.Response(429, headers={"Retry-After": "300"}, request=request)
        if (path := request.url.path) in self.lists:
            body = self.lists[path]
        elif path == "/tickets":
            pages, at = [[1, 2], [], [3, 4], [5]], params.get("after", 0)
            tickets = [{"id": id, "title": f"t{id}"} for id in pages[at]]
            body = {"tickets": tickets, "next": (at + 1) % len(pages)}
        else:
            id = int(path.rpartition("/")[2])
            self.status[id] = json["status"] if json else self.status[id]
            body = {"status": self.status[id]}
        return httpx.Response(200, json=body, request=request)


@pytest.fixture
def tracker(monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "not-real")
    monkeypatch.setattr(httpx, "request", (tracker := Tracker()).request)
    return tracker


def tracker_host(trigger, options, **settings):
    host = FakeHost(runpy.run_path(str(ROOT / "docs/samples/tracker.py"))["app"], **options)
    host.automation("a", trigger, site="http://tracker.invalid", **settings)
    return host


def test_every_page_is_read_after_a_limit_and_each_ticket_moves(tracker):
    host = tracker_host("tickets", {"batch_size": 2, "outcomes": True})
    tracker.busy = True
    assert host.run() == []
    tracker.busy, tracker.status[2] = False, "closed"
    assert host.run() == []
    host.advance(301)
    host.run(agent=lambda task: sys.exit(task.item.id == 3))
    assert list(tracker.status.values()) == ["in review", "closed", "blocked", *["in review"] * 2]


def test_only_the_comments_of_one_ticket_take_turns(tracker):
    asked = [(1, "ana"), (1, "ana"), (2, "ana"), (3, "stranger")]
    tracker.lists["/comments"] = [
        {"id": id, "ticket": ticket, "author": author, "text": "Again"}
        for id, (ticket, author) in enumerate(asked)
    ]
    host = tracker_host("comments", {"max_active_tasks": 4}, trusted=["ana"])
    assert [task.item.id for task in host.run()] == [0, 2, 1]


def test_a_check_that_stays_red_runs_once_a_day(tracker):
    tracker.lists["/checks"] = [{"name": n, "passes": n == "a", "output": "no"} for n in "ab"]
    host = tracker_host("red-checks", {})
    assert [len(host.run()), len(host.run())] == [1, 0]
    host.advance(timedelta(days=1))
    assert [task.values["name"] for task in host.run()] == ["b"]
