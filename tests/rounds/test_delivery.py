"""Every task runs once: the same scenarios under the real host and under FakeHost."""

import json
import re
import sqlite3
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from curupira_sdk.testing import FakeHost, HostError
from tests.support.tools import cli, wait_until, write_extension
from tests.support.world import World

TICKETS = """
@dataclass
class Ticket:
    id: int
    title: str
    read_at: float  # differs on every read

def once(flag):
    return os.path.exists(flag) and not os.remove(flag)

@app.trigger(key="id", lease=600)
def tickets(project: str, count: int) -> Iterator[Ticket]:
    for number in range(count):
        if number == 2 and once("busy"):
            raise RetryLater(600)
        yield Ticket(number, f"{project}-{number}", time.time())

@app.on_started(tickets)
def start(ticket: Ticket, project: str) -> None:
    if project == "locked" and ticket.id < 2:
        raise PermissionError("this ticket is locked")
    if once("not-yet"):
        raise RetryLater(1)

@app.on_finished(tickets)
def note(ticket: Ticket, project: str) -> None:
    if once("down"):
        raise ConnectionError("the tracker is down")
    with open("finished", "a") as log:
        print(project, ticket.id + 100, file=log)

@app.trigger
def popped(count: int) -> dict | None:
    for number in range(count):
        if not os.path.exists(f"popped-{number}"):
            open(f"popped-{number}", "w").close()
            return {"title": f"api-{number}"}

@app.trigger
def stable(count: int) -> list[dict]:
    return [{"title": f"api-{number}"} for number in range(count)]
"""


class Real:
    """The real host, behind the few calls that a scenario needs."""

    def __init__(self, folder, state):
        self.world = World(folder)
        self.world.env["CURUPIRA_SDK_STATE"] = state
        self.folder, self.prompts = self.world.root, self.world.prompts
        self.argv = [sys.executable, write_extension(self.folder, TICKETS)]

    def configure(self, automations, **options):
        tables = {}
        for name, settings in automations.items():
            table = {"trigger_type": f"ext/{settings.get('trigger', 'tickets')}"} | settings
            lines = (f"{k} = {json.dumps(v)}" for k, v in table.items() if k != "trigger")
            tables[name] = "\n".join(lines)
        self.world.configure(self.argv, tables, **options)

    def run(self, size=None, *, fails=False):
        done = self.world.run("run", *(["--size", str(size)] if size else []))
        assert done.returncode == fails, done.stderr

    def dry_run(self):
        assert self.world.run("run", "--dry-run").returncode == 0

    def kill_in_the_first_task(self):
        self.world.agent(sleep=60)
        host = self.world.start("run")
        wait_until(self.prompts)
        self.world.kill(host)
        self.world.agent()

    def advance(self, seconds):
        self.world.env["_CURUPIRA_SDK_CLOCK"] = str(seconds)


class Fake:
    def __init__(self, folder, state):
        self.folder, self.state = folder, state
        self.script = write_extension(folder, TICKETS)
        self.hosts = []

    def configure(self, automations, prompt="Do ${title}", **options):
        self.hosts.append(host := FakeHost(self.script, state=self.state, **options))
        self.dry_run, self.advance = host.dry_run, host.advance
        for name, settings in automations.items():
            table = {"prompt": prompt} | settings
            host.automation(name, table.pop("trigger", "tickets"), **table)

    def run(self, size=None, *, fails=False, **options):
        before = len(self.hosts[-1].failures)
        self.hosts[-1].run(size, **options)
        assert (len(self.hosts[-1].failures) > before) == fails

    def kill_in_the_first_task(self):
        self.run(kill_at=1)

    def prompts(self):
        return [task.prompt for host in self.hosts for task in host.tasks]


def source(project, count, **more):
    return {"project": project, "count": count, **more}


def prompts(project, count, verb="Do"):
    return [f"{verb} {project}-{number}" for number in range(count)]


def notes(host):
    return sorted((host.folder / "finished").read_text().splitlines())


def more_items_than_a_batch(host):
    host.configure({"a": source("api", 9)}, batch_size=4, max_active_tasks=3)
    host.dry_run()
    host.run(size=5)
    assert len(host.prompts()) == 5
    host.run()
    host.run()
    return prompts("api", 9)


def two_sources_with_the_same_ids(host):
    host.configure({"a": source("api", 2), "b": source("web", 2)})
    host.run()
    assert notes(host) == ["api 100", "api 101", "web 100", "web 101"]
    return prompts("api", 2) + prompts("web", 2)


def two_prompts_on_one_source(host):
    review = source("api", 2, task_scope="review", prompt="Review ${title}")
    host.configure({"a": source("api", 2), "b": review})
    host.run()
    return prompts("api", 2) + prompts("api", 2, "Review")


def an_edited_prompt(host):
    for prompt in ("Do ${title}", "Please do ${title}"):
        host.configure({"a": source("api", 2)}, prompt=prompt)
        host.run()
    return prompts("api", 2)


def a_rate_limit_in_mid_round(host):
    host.configure({"a": source("api", 4)})
    (host.folder / "busy").touch()
    host.run()
    assert host.prompts() == prompts("api", 1)
    host.advance(601)
    host.run()
    return prompts("api", 4)


def a_killed_host(host):
    host.configure({"a": source("api", 2)})
    host.kill_in_the_first_task()
    host.run()
    assert host.prompts() == prompts("api", 2)  # the lease still holds
    host.advance(601)
    host.run()
    return prompts("api", 1) + prompts("api", 2)


def a_batch_full_of_vetoes(host):
    host.configure({"a": source("locked", 5)}, batch_size=2)
    host.run(fails=True)
    return prompts("locked", 5)[2:]


def a_failing_hook(host):
    host.configure({"a": source("api", 2)})
    (host.folder / "down").touch()
    host.run()
    host.run()
    assert notes(host) == ["api 100", "api 101"]
    return prompts("api", 2)


def a_queue_that_pops_loses_the_surplus(host):
    host.configure({"a": {"trigger": "popped", "count": 3}}, max_active_tasks=2)
    host.run()
    return prompts("api", 2)


def with_no_key_a_batch_starves_and_a_restart_repeats(host):
    host.configure({"a": {"trigger": "stable", "count": 5}}, batch_size=2)
    host.run()
    host.run()
    return prompts("api", 2) * 2


KEYED = [
    more_items_than_a_batch,
    two_sources_with_the_same_ids,
    two_prompts_on_one_source,
    an_edited_prompt,
    a_rate_limit_in_mid_round,
    a_killed_host,
    a_batch_full_of_vetoes,
    a_failing_hook,
]
UNKEYED = [a_queue_that_pops_loses_the_surplus, with_no_key_a_batch_starves_and_a_restart_repeats]


def on_each_ledger(scenario):
    """Each start on PostgreSQL costs several on SQLite, so `make test` takes a sample there."""
    in_the_sample = scenario in (a_killed_host, a_failing_hook)
    yield pytest.param("sqlite", scenario)
    yield pytest.param("postgres", scenario, marks=[] if in_the_sample else pytest.mark.matrix)


@pytest.mark.parametrize(
    ("state", "scenario"),
    [case for scenario in KEYED for case in on_each_ledger(scenario)],
    indirect=["state"],
)
@pytest.mark.slow
def test_under_the_real_host(scenario, state, tmp_path):
    host = Real(tmp_path / "world", state)
    assert sorted(scenario(host)) == sorted(host.prompts())


@pytest.mark.parametrize("scenario", UNKEYED)
@pytest.mark.slow
def test_what_the_real_host_does_with_no_key(scenario, tmp_path):
    host = Real(tmp_path / "world", str(tmp_path / "state"))
    assert sorted(scenario(host)) == sorted(host.prompts())


@pytest.mark.parametrize("scenario", KEYED + UNKEYED)
@pytest.mark.slow
def test_fake_host_gives_the_same_prompts(scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    host = Fake(tmp_path, tmp_path / "state")
    assert sorted(scenario(host)) == sorted(host.prompts())


@pytest.mark.slow
def test_a_passed_veto_and_a_retry_reach_a_running_host(state, tmp_path):
    """It ignores pairs that it has seen, so each attempt must differ."""
    host = Real(tmp_path / "world", state)
    host.configure({"a": source("api", 1)})
    (host.folder / "not-yet").touch()
    running = host.world.start("run", "--watch")
    try:
        wait_until((host.folder / "finished").exists)
        assert host.prompts() == ["Do api-0"]
        assert cli("tasks", "retry", "0").returncode == 0
        wait_until(lambda: len(notes(host)) == 2)
    finally:
        host.world.kill(running)
    assert host.prompts() == ["Do api-0"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("count", [20, pytest.param(100, marks=pytest.mark.matrix)])
def test_two_real_hosts_share_the_items(count, state, tmp_path):
    hosts = [Real(tmp_path / name, state) for name in ("one", "two")]
    for host in hosts:
        host.configure({"a": source("api", count)}, batch_size=count // 10, max_active_tasks=2)
    running = [host.world.start("run") for host in hosts]
    try:
        done = [host.world.finish(one, 900) for host, one in zip(hosts, running, strict=True)]
    finally:
        for host, one in zip(hosts, running, strict=True):
            host.world.kill(one)
    shares = [host.prompts() for host in hosts]
    assert Counter(shares[0] + shares[1]) == Counter(prompts("api", count))
    assert all(shares)
    said = "".join(one.stdout + one.stderr for one in done)
    lost = len(set(re.findall(r"(\d+) is already claimed", said)))
    assert lost < 5
    assert lost or [one.returncode for one in done] == [0, 0]


CONNECTOR = """
import json
from urllib.request import urlopen

@dataclass
class Ticket:
    id: int
    title: str

@app.trigger(key="id")
def tickets(site: str) -> Iterator[Ticket]:
    after = 0
    while after is not None:
        page = json.load(urlopen(f"{site}/open/{after}"))
        yield from (Ticket(id, f"ticket {id}") for id in page["ids"])
        after = page["next"]

@app.on_started(tickets)
def start(ticket: Ticket, site: str) -> None:
    urlopen(f"{site}/started/{ticket.id}", b"")

@app.on_finished(tickets)
def finish(ticket: Ticket, site: str) -> None:
    urlopen(f"{site}/done/{ticket.id}", b"")
"""


def test_an_obvious_paged_connector_makes_few_calls(world):
    statuses, calls = dict.fromkeys(range(1, 21), "open"), []

    class Tracker(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            _, status, number = self.path.split("/")
            if self.command == "POST":
                statuses[int(number)] = status
            ids = [id for id, now in statuses.items() if now == "open" and id > int(number)]
            self.send_response(200)
            self.end_headers()
            page = {"ids": ids[:10], "next": ids[9] if ids[10:] else None}
            self.wfile.write(json.dumps(page).encode())

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Tracker) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        table = f'trigger_type = "ext/tickets"\nsite = "http://127.0.0.1:{server.server_port}"'
        world.configure([sys.executable, write_extension(world.root, CONNECTOR)], {"a": table})
        assert world.run("run", timeout=300).returncode == 0
        server.shutdown()
    assert world.prompts() == [f"Do ticket {id}" for id in statuses]
    assert set(statuses.values()) == {"done"}
    assert len(calls) <= 75


def test_a_source_that_hangs_does_not_stop_the_real_host(world):
    script = """
        @app.trigger(timeout=1)
        def items() -> Iterator[dict]:
            yield {"title": "first"}
            time.sleep(600)
    """
    argv = [sys.executable, write_extension(world.root, script)]
    world.configure(argv, {"a": 'trigger_type = "ext/items"'})
    done = world.run("run")
    assert (done.returncode, world.prompts()) == (0, ["Do first"])
    assert "Asking the source again in 60 s" in done.stderr
    assert "not asking the source for another" in done.stderr


@pytest.mark.slow
def test_a_locked_ledger_loses_no_task(tmp_path):
    host = Real(tmp_path / "world", str(tmp_path / "state"))
    host.configure({"a": source("api", 2)})
    host.run(size=1)
    with closing(sqlite3.connect(tmp_path / "state/ledger.sqlite3")) as other:
        other.execute("BEGIN EXCLUSIVE")
        done = host.world.run("run")
    assert (done.returncode, host.prompts()) == (0, prompts("api", 1))
    assert "database is locked" in done.stderr
    host.run()
    assert host.prompts() == prompts("api", 2)


def test_real_processes_expose_reliance_on_memory(tmp_path):
    script = """
        cache = {}

        @app.trigger(key="id")
        def items() -> Iterator[dict]:
            cache[1] = "polled"
            yield {"id": 1}

        @app.on_started(items)
        def start(item):
            cache[item["id"]]
    """
    host = FakeHost([sys.executable, write_extension(tmp_path, script)])
    host.automation("a", "items")
    assert host.run() == []
    assert "KeyError" in host.failures[0].error


@pytest.mark.slow
def test_fake_host_stops_an_endless_run_and_explains_misuse(app, fake_host):
    @app.trigger
    def items() -> list[dict]:
        return [{"now": time.monotonic_ns()}]

    host = fake_host(app)
    with pytest.raises(ValueError, match="call automation"):
        host.run()
    with pytest.raises(ValueError, match="not one trigger"):
        host.automation("a", print)
    host.automation("a", items)
    with pytest.raises(HostError, match="give the trigger a key="):
        host.run()
    with pytest.raises(AssertionError, match="the test's own"):
        host.run(agent=lambda _: exec('assert False, "the test\'s own"'))
