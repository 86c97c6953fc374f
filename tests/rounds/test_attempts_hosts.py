"""Outcomes, retries, cursors, limits and locks, with two real hosts on one PostgreSQL ledger.

Each host has a home and notes of its own, as on two machines. They share only the ledger and a
folder, which stands for the source and takes their logs.
"""

import json
import os
import signal
import sys

import pytest

from tests.support.tools import cli, is_running, wait_until, write_extension
from tests.support.world import World

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("state", ["postgres"], indirect=True)]

PRELUDE = """
from pathlib import Path
SHARED = Path(os.environ["SHARED"])

def log(name, *words):
    with open(SHARED / name, "a") as file:
        file.write(" ".join(map(str, words)) + "\\n")
"""
REPORT = """
@app.on_finished(items)
def report(item: dict, attempt: Attempt):
    log("seen", item["title"], attempt.number, attempt.outcome, attempt.exit_code, attempt.final)
"""


def titles(count):
    return f"""
@app.trigger(key="title")
def items():
    return [{{"title": f"t{{n}}"}} for n in range({count})]
"""


class Hosts:
    def __init__(self, folder, state):
        self.shared = folder
        self.worlds = [World(folder / name, outcomes=True) for name in ("one", "two")]
        self.started = []
        for world in self.worlds:
            world.env |= {"CURUPIRA_SDK_STATE": state, "SHARED": str(folder)}

    def configure(self, source, *, table="", agent="", **options):
        script = write_extension(self.shared, PRELUDE + source + REPORT)
        automations = {"a": f'trigger_type = "ext/items"\n{table}'}
        for world in self.worlds:
            world.configure([sys.executable, script], automations, prompt="${title}", **options)
        self.agent(agent)

    def agent(self, shell):
        for world in self.worlds:
            world.agent(shell=f'cd "$SHARED"; echo "$1" >> ran\n{shell}')

    def start(self, world, *args):
        self.started.append((world, host := world.start("run", *args)))
        return host

    def run(self, *args):
        """Both at once, to their ends. Returns all that they printed."""
        hosts = [(world, self.start(world, *args)) for world in self.worlds]
        ends = [world.finish(host, 240) for world, host in hosts]
        printed = "".join(end.stdout + end.stderr for end in ends)
        for fault in ("Plugin error: ", "Traceback", "Configuration error"):  # a veto is one too
            assert fault not in printed, printed
        return printed

    def advance(self, seconds):
        for world in self.worlds:
            world.advance(seconds)

    def lines(self, name):
        path = self.shared / name
        return path.read_text().splitlines() if path.exists() else []

    def sdk(self, *words):
        done = cli(*words, env=self.worlds[0].env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def states(self):
        return [row["state"] for row in json.loads(self.sdk("tasks", "list", "--format", "json"))]


@pytest.fixture
def hosts(tmp_path, state):
    yield (hosts := Hosts(tmp_path, state))
    for world, host in hosts.started:
        if host.returncode is None:
            world.kill(host)


@pytest.mark.matrix
def test_each_outcome_reaches_the_hook_once(hosts):
    hosts.configure(titles(8), agent="case $1 in t2|t5) exit 3;; esac", max_active_tasks=2)
    printed = hosts.run()
    endings = ["failed 3" if n in (2, 5) else "succeeded 0" for n in range(8)]
    assert sorted(hosts.lines("seen")) == [f"t{n} 1 {endings[n]} True" for n in range(8)]
    assert (printed.count("ok\t"), printed.count("fail\t")) == (6, 2)


@pytest.mark.matrix
def test_retries_are_counted_across_hosts_though_the_source_hides_the_item(hosts):
    source = """
@app.trigger(key="title")
def items():
    return [] if (SHARED / "taken").exists() else [{"title": "t"}]

@app.on_started(items)
def take(item: dict):
    (SHARED / "taken").touch()
"""
    hosts.configure(source, table="task_retries = 2", agent="exit 1")
    for world in hosts.worlds:  # so that the second attempt is surely the other host's
        world.run("run")
        hosts.advance(3600)
    for _ in range(2):
        hosts.run()
        hosts.advance(3600)
    assert hosts.states() == ["failed"]
    hosts.agent("")
    hosts.sdk("tasks", "retry", "t")
    hosts.run()
    assert hosts.lines("seen") == [
        "t 1 failed 1 False",
        "t 2 failed 1 False",
        "t 3 failed 1 True",
        "t 4 succeeded 0 True",
    ]


@pytest.mark.matrix
def test_an_expired_login_stops_both_hosts_after_a_few_tasks(hosts):
    hosts.configure(titles(10), agent="exit 1")
    hosts.run()
    assert 3 <= len(hosts.lines("ran")) <= 4  # the other host may have one under way
    hosts.agent('echo "$1" >> good')
    hosts.sdk("tasks", "retry", "--state", "failed", "--all")
    hosts.run()
    assert sorted(hosts.lines("good")) == [f"t{n}" for n in range(10)]


@pytest.mark.matrix
def test_a_task_that_ctrl_c_stopped_runs_at_once_on_the_other_host(hosts):
    hosts.configure(titles(1), agent="exec sleep 60")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # not ignored, if it was
    host = hosts.start(hosts.worlds[0])
    signal.signal(signal.SIGINT, handler)
    wait_until(lambda: hosts.lines("ran"))
    os.killpg(host.pid, signal.SIGINT)
    assert host.wait(60) == 130
    hosts.agent("")
    hosts.worlds[1].run("run")
    assert hosts.lines("seen") == ["t0 1 interrupted -2 False", "t0 2 succeeded 0 True"]


@pytest.mark.parametrize(
    "outcomes", [True, pytest.param(False, marks=pytest.mark.matrix)], ids=["launcher", "bare"]
)
def test_a_later_run_settles_the_task_of_a_killed_host(hosts, outcomes):
    hosts.configure(titles(1), agent="echo $PPID > pid; until [ -e go ]; do sleep 0.05; done")
    world = hosts.worlds[0]
    host = hosts.start(world)
    wait_until(lambda: hosts.lines("pid"))
    host.kill()
    host.wait()
    try:
        hosts.worlds[1].run("run")
        assert hosts.lines("seen") == []
    finally:
        (hosts.shared / "go").touch()
    wait_until(lambda: not is_running(hosts.lines("pid")[0]))
    world.outcomes = outcomes
    hosts.run()
    assert hosts.lines("seen") == ["t0 1 succeeded 0 True"]
    hosts.advance(86400)
    hosts.run()
    assert (hosts.lines("ran"), hosts.states()) == (["t0"], ["finished"])


@pytest.mark.matrix
def test_a_cursor_loses_nothing_and_repeats_nothing(hosts):
    """It moves before any item is given, and the source never gives an item twice."""
    source = """
@app.trigger(key="title")
def items(cursor: Cursor[int]):
    first, cursor.value = cursor.value or 0, int((SHARED / "count").read_text())
    log("asked", first)
    for n in range(first, cursor.value):
        if n == 7 and (SHARED / "busy").exists():
            raise RetryLater(300)
        yield {"title": f"t{n:02}"}
"""
    hosts.configure(source, batch_size=4, max_active_tasks=2)
    (hosts.shared / "count").write_text("10")
    hosts.run("--dry-run")
    (hosts.shared / "busy").touch()
    hosts.run("--size", "1")
    (hosts.shared / "busy").unlink()
    hosts.advance(600)
    hosts.run("--size", "2")
    (hosts.shared / "count").write_text("12")
    hosts.advance(86400)
    hosts.run()
    assert sorted(hosts.lines("ran")) == [f"t{n:02}" for n in range(12)]
    assert hosts.lines("asked")[-1] == "12"


@pytest.mark.matrix
def test_the_daily_limit_is_one_for_both_hosts(hosts):
    source = """
import random

@app.trigger(key="title")
def items():
    order = random.Random(os.getpid()).sample(range(8), 8)  # no two rounds need agree
    return [{"title": f"t{n}"} for n in order]
"""
    hosts.configure(source, table="task_daily_limit = 3", max_active_tasks=4)
    counts = []
    for hours in (12, 13, 25, 0):
        hosts.run()
        counts.append(len(hosts.lines("ran")))
        hosts.advance(hours * 3600)
    assert counts == [3, 3, 6, 8]
    assert len(set(hosts.lines("ran"))) == 8


def test_a_lock_holds_across_hosts(hosts):
    source = """
@app.trigger(key="title", lock="issue")
def items():
    return [{"issue": issue, "title": f"{issue}{n}"} for issue in "ab" for n in range(3)]
"""
    # Each agent waits for the other issue's first, so two must run side by side.
    agent = "echo +$1 >> order; until grep -q a0 ran && grep -q b0 ran; do sleep 0.05; done"
    hosts.configure(source, agent=f"{agent}; sleep 0.5; echo -$1 >> order")
    for world in hosts.worlds:
        hosts.start(world, "--watch")
    wait_until(lambda: len(hosts.lines("seen")) == 6, 180)
    for issue in "ab":
        turns = [f"{sign}{issue}{n}" for n in range(3) for sign in "+-"]
        assert [line for line in hosts.lines("order") if line[1] == issue] == turns
    for world in hosts.worlds:  # the launcher names the ledger's URL, which agents do not get
        assert world.prompts() and all("CURUPIRA_SDK_STATE" in x for x in world.lines("stderr"))


@pytest.mark.matrix
def test_neither_host_runs_the_backlog(hosts):
    source = """
@app.trigger(key="title")
def items():
    for n in range(301 if (SHARED / "more").exists() else 300):
        if n == 150 and (SHARED / "busy").exists():
            raise RetryLater(300)
        yield {"title": f"t{n}"}
"""
    hosts.configure(source, table='task_backlog = "skip"')
    hosts.run("--dry-run")
    (hosts.shared / "busy").touch()
    hosts.run("--size", "2")
    (hosts.shared / "busy").unlink()
    hosts.advance(600)
    hosts.run("--size", "2")
    (hosts.shared / "more").touch()
    hosts.run("--size", "2")
    assert hosts.lines("ran") == ["t300"]
