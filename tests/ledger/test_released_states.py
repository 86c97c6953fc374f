"""What SDKs 0.3.0 and 0.4.0 added: cursors, queues, locks, limits, breakers and endings."""

import json
import re
import sys
import time
from pathlib import Path

import pytest

from curupira_sdk._base.digest import digest
from curupira_sdk._ledger import history, reports, rows
from curupira_sdk._rules.breaker import Breaker
from curupira_sdk._rules.row import Row
from tests.support.releases import Installation, ledger, postgres_in_the_matrix, restore, upgrade
from tests.support.tools import ROOT, check, cli, cli_in_process, write_extension

pytestmark = pytest.mark.slow

HOUR, DAY = 3600, 24 * 3600
# The source is the file `events`, and never gives a line twice. "a-1" and "a-2" share a lock.
FEED = """
from pathlib import Path

@app.trigger(key="id", lock="group")
def tickets(cursor: Cursor[int]):
    names = Path("events").read_text().split()
    first, cursor.value = cursor.value or 0, len(names)
    with open("asked", "a") as log:
        print(first, file=log)
    return [{"id": name, "group": name.partition("-")[0]} for name in names[first:]]

@app.on_finished(tickets)
def report(ticket: dict, attempt: Attempt):
    if ticket["id"] == "finishing" and Path("down").exists():
        raise RetryLater(2 * 3600)
    with open("reported", "a") as log:
        print(ticket["id"], attempt.number, attempt.outcome, attempt.final, file=log)
"""
POLICIES = {"task_retries": 1, "task_daily_limit": 6}
EVENTS = ["finished", "failed", "finishing", "retry", "x-started", "x-queued", "skipped"]
SAMPLE_TIME = 1_000_000_000  # when the kept sample was left


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def feed(name, sdk, table, *, outcomes=True):
    return Installation(name, sdk, FEED, table, outcomes=outcomes)


def happen(*events):
    """These are all the events so far."""
    Path("events").write_text("\n".join(events))


def taken(name):
    lines = Path(name).read_text().splitlines()
    Path(name).write_text("")
    return lines


def fail(*names):
    return lambda task: sys.exit(3 if task.prompt in names else 0)


def leave_every_state(sdk, clock=0):
    """It ends an hour after `clock`, with the day's six starts used up."""
    site, bare = feed("site", sdk, POLICIES), feed("bare", sdk, POLICIES, outcomes=False)
    site.host.advance(clock)
    happen(*EVENTS[:2])
    assert site.run(agent=fail("failed")) == EVENTS[:2]
    site.host.advance(HOUR)
    Path("down").touch()
    happen(*EVENTS[:4])
    ran = site.run(agent=fail("failed", "retry"))
    assert sorted(ran) == EVENTS[1:4]
    Path("down").unlink()
    bare.host.advance(clock + HOUR)
    happen(*EVENTS)
    assert bare.run(kill_at=1) == ["x-started"]  # with no launcher, no note says how it ends
    site.tasks("skip", "skipped")
    taken("asked"), taken("reported")


def continue_every_state(clock=0):
    site = feed("site", ROOT, POLICIES)
    site.host.advance(clock + HOUR)
    assert site.tasks("list") == {name: name.removeprefix("x-") for name in EVENTS}
    happen(*EVENTS, "new")
    site.host.advance(3 * HOUR)
    assert site.run() == []
    assert taken("reported") == ["finishing 1 succeeded True"]
    site.host.advance(DAY)
    ran = site.run(agent=fail("retry"))
    assert sorted(ran) == ["new", "retry", "x-queued", "x-started"]
    assert ran.index("x-started") < ran.index("x-queued")
    assert "retry 2 failed True" in taken("reported")  # it had used its one retry
    assert min(map(int, taken("asked"))) == len(EVENTS)
    rested = {"failed": "failed", "retry": "failed", "skipped": "skipped"}
    assert site.tasks("list") == dict.fromkeys([*EVENTS, "new"], "finished") | rested
    site.tasks("retry", "failed")
    assert site.run() == ["failed"]  # from the copy that was kept
    assert taken("reported") == ["failed 3 succeeded True"]


@postgres_in_the_matrix
@pytest.mark.parametrize("version", ["0.3.0", "0.4.0"])
def test_its_ledger_is_continued_in_every_state(version, releases, state):
    leave_every_state(releases[version])
    upgrade("--force")
    continue_every_state()


def test_the_kept_sample_of_format_1_is_continued():
    """SDK 0.3.0 left it by `leave_every_state`. Never regenerate it."""
    restore("ledger-1-additions-1.sql")
    upgrade()
    continue_every_state(SAMPLE_TIME - HOUR - time.time())


def test_the_kept_sample_of_format_2_is_continued():
    """SDK 0.5.0 left it by `leave_every_state`. Never regenerate it."""
    restore("ledger-2.sql")
    upgrade()
    continue_every_state(SAMPLE_TIME - HOUR - time.time())


def test_the_way_back_is_as_the_manual_says(releases, tmp_path):
    restore("ledger-1-additions-1.sql")
    upgrade()
    page = (ROOT / "docs/guides/migration.md").read_text()
    commands = re.findall(r"^rm -f .*\ncp .*", page, re.MULTILINE)
    check("sh", "-ec", *commands, cwd=tmp_path / "state")
    site = feed("site", releases["0.3.0"], POLICIES)
    happen(*EVENTS)
    assert sorted(site.run()) == ["retry", "x-queued", "x-started"]


# Each key has a scope of its own, and is named for what happens to it. The script plays the host
# in its own process, first on SDK 0.4.0 and then on this one.
ENDINGS = """
import json
from curupira_sdk._tools.cli import main
from curupira_sdk.testing import FakeHost

is_old, heard = sys.argv[1] == "old", {}

@app.trigger(key="id")
def tickets(name: str):
    return [{"id": name, "title": f"About {name}"}] if is_old else []

@app.on_finished(tickets)
def report(ticket: dict, attempt: Attempt):
    if is_old and "untold" in ticket["id"]:
        raise RetryLater(600)
    if is_old and "undelivered" in ticket["id"]:
        raise RetryLater(0)
    facts = [attempt.number, attempt.outcome, attempt.final, attempt.reason, attempt.summary]
    heard.setdefault(ticket["id"], []).append(facts)

def agent(task):
    name = task.values["id"]
    task.cost, task.tokens, task.summary = 0.5, 10, "Said \\u2603" if is_old else "Again"
    if is_old and name == "cancelled at work":
        main(["tasks", "cancel", name])
    if is_old and ("failed" in name or "refused" in name or "waiting" in name):
        task.reason, task.refused = "no good", "refused" in name

def host_of(*names):
    host = FakeHost(app, state=os.environ["CURUPIRA_SDK_STATE"], outcomes=True)
    for name in names:
        retries = int("retried" in name or "waiting" in name)
        host.automation(name.replace(" ", "-"), tickets, name=name, task_retries=retries)
    return host

host = host_of(*sys.argv[2:])
if is_old:
    for _ in range(6):
        host.run(agent=agent)
    main(["tasks", "cancel", "cancelled waiting"])
    host.run(agent=agent)
    main(["tasks", "cancel", "untold cancelled waiting"])
else:
    main(["tasks", "resume", "undelivered"])
    main(["tasks", "resume", "undelivered failed"])
    host.advance(3600)
    for _ in range(2):
        host.run(agent=agent)
print(json.dumps(heard))
sys.exit()
"""
CANCELLED, SAID = "cancelled by an operator", "Said \u2603"
AGAIN = [2, "succeeded", True, None, "Again"]
# The state and the outcome after the upgrade, and what the hook hears from then on.
EXPECTED = {
    "finished": ("finished", "succeeded", []),
    "failed": ("failed", "failed", []),
    "refused": ("retry", "refused", [AGAIN]),
    "cancelled at work": ("cancelled", "cancelled", []),
    "cancelled waiting": ("cancelled", "failed", []),
    "untold cancelled waiting": ("finishing", "failed", [[1, "failed", True, CANCELLED, SAID]]),
    "untold": ("finishing", "succeeded", [[1, "succeeded", True, None, SAID]]),
    "untold failed retried": (
        "finishing",
        "failed",
        [[1, "failed", False, "no good", SAID], AGAIN],
    ),
    "untold refused": ("finishing", "refused", [[1, "failed", False, "no good", SAID], AGAIN]),
    "undelivered": ("undelivered", "succeeded", [[1, "succeeded", True, None, SAID]]),
    "undelivered failed": ("undelivered", "failed", [[1, "failed", True, "no good", SAID]]),
}


@postgres_in_the_matrix
def test_each_ending_is_a_true_one_and_reaches_its_hook(releases, state, monkeypatch):
    def play(age):
        return json.loads(check(sys.executable, script, age, *EXPECTED).splitlines()[-1])

    def problems(printed):
        scopes = json.loads(printed)
        return {(one["kind"], x["scope"], one["key"]) for x in scopes for one in x["problems"]}

    script = write_extension(Path.cwd(), ENDINGS)
    with monkeypatch.context() as old:
        old.setenv("PYTHONPATH", str(releases["0.4.0"]))
        play("old")
        told = problems(cli("status", "--format", "json").stdout)
    with ledger() as store:
        sql = "SELECT scope, key, attempt, since FROM curupira_tasks WHERE key = 'failed'"
        (failure,) = store.read(sql)
    upgrade()

    with ledger() as store:
        found = {row.key: (row, history.of_row(store, row)) for row in store.select(Row)}
        tallies = reports.tallies(store, 0, time.time() + DAY)
        counts = [rows.count_states(store, row.scope) for row, _ in found.values()]
        breakers = {one.keys[0]: bool(one.wait) for one in store.select(Breaker)}
    assert {key: (row.state, attempt.outcome) for key, (row, attempt) in found.items()} == {
        key: expected[:2] for key, expected in EXPECTED.items()
    }
    assert counts == [{row.state: 1} for row, _ in found.values()]
    assert {row.title for row, _ in found.values()} == {f"About {key}" for key in EXPECTED}
    assert (len(tallies), sum(one.cost for one in tallies)) == (len(found), 0.5 * len(found))
    assert (breakers["refused"], breakers["failed"]) == (True, False)
    # An alert is known by these, so none is told twice.
    row, _ = found["failed"]
    assert digest(row.scope, row.key, row.attempt, row.since) == digest(*failure)
    assert problems(cli_in_process("status", "--format", "json").stdout) == told != set()
    assert play("new") == {key: heard for key, (*_, heard) in EXPECTED.items() if heard}
