"""What SDK 0.3.0 added to the ledger: cursors, queues, locks, retries, limits and breakers.

They are continued, they are shared with that SDK, and what a later SDK adds to them is kept.
"""

import json
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from curupira_sdk._ledger.location import open_database
from tests.support.releases import Installation, postgres_in_the_matrix
from tests.support.tools import ROOT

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


@pytest.fixture
def old(releases):
    return releases["0.3.0"]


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
def test_its_ledger_is_continued_in_every_state(old, state):
    leave_every_state(old)
    continue_every_state()


def test_the_kept_sample_of_its_ledger_opens_whole(tmp_path):
    """SDK 0.3.0 left it by `leave_every_state`. Never regenerate it."""
    (tmp_path / "state").mkdir()
    with closing(sqlite3.connect(tmp_path / "state/ledger.sqlite3")) as db:
        db.executescript((ROOT / "tests/data/formats/ledger-1-additions-1.sql").read_text())
    continue_every_state(SAMPLE_TIME - HOUR - time.time())


@postgres_in_the_matrix
def test_it_continues_what_this_sdk_left(old, state):
    """An upgrade can be taken back."""
    leave_every_state(ROOT)
    site = feed("site", old, POLICIES)
    site.host.advance(DAY + 2 * HOUR)
    assert sorted(site.run()) == ["retry", "x-queued", "x-started"]
    assert "finishing 1 succeeded True" in taken("reported")


@postgres_in_the_matrix
def test_both_share_a_cursor_a_queue_retries_and_the_daily_limit(old, state):
    policies = POLICIES | {"task_daily_limit": 4}
    sites = one, other = feed("old", old, policies), feed("new", ROOT, policies)
    happen("a", "b")
    assert one.run(1, agent=fail("a")) + other.run(1, agent=fail("b")) == ["a", "b"]
    for site in sites:
        site.host.advance(HOUR)
    assert other.run(1, agent=fail("a")) + one.run(1) == ["a", "b"]
    happen("a", "b", "c")
    assert one.run() + other.run() == []
    for site in sites:
        site.host.advance(DAY)
    assert other.run() + one.run() == ["c"]
    assert taken("reported") == [
        *("a 1 failed False", "b 1 failed False", "a 2 failed True", "b 2 succeeded True"),
        "c 1 succeeded True",
    ]


@postgres_in_the_matrix
@pytest.mark.parametrize("first", ["old", "new"])
def test_each_honours_the_others_lock_and_breaker(first, old, state):
    sites = feed("old", old, {}), feed("new", ROOT, {})
    one, other = sites if first == "old" else reversed(sites)
    happen("x-1", "x-2")
    meanwhile = []
    assert one.run(1, agent=lambda _: meanwhile.extend(other.run())) == ["x-1"]
    assert (meanwhile, other.run()) == ([], ["x-2"])
    happen("x-1", "x-2", *"abcd")
    assert one.run(agent=fail(*"abcd")) == [*"abc"]
    assert other.run() == []
    other.host.advance(DAY)
    assert other.run() == ["d"]


@postgres_in_the_matrix
def test_what_a_later_sdk_has_added_survives_this_ones_rewrites(old, state):
    """A member in every JSON object, a column in every table, and a kind of record."""
    identities = {
        "curupira_details": ["scope", "key"],
        "curupira_records": ["owner", "kind", "name"],
    }

    def objects(db, table):
        found, _ = db.execute(f"SELECT data, {', '.join(identities[table])} FROM {table}")
        return {tuple(identity): json.loads(data) for data, *identity in found}

    leave_every_state(old)
    with closing(open_database(create=False)) as db:
        db.execute("INSERT INTO curupira_records VALUES ('later', 'later', '', '{}')")
        before = {table: objects(db, table) for table in identities}
        for table, columns in identities.items():
            where = " AND ".join(f"{column} = ?" for column in columns)
            for identity, data in before[table].items():
                added = json.dumps(data | {"later": {"kept": [1]}})
                db.execute(f"UPDATE {table} SET data = ? WHERE {where}", [added, *identity])
        for table in ("scopes", "tasks", "details", "history", "queue", "records"):
            db.execute(f"ALTER TABLE curupira_{table} ADD COLUMN later TEXT")

    continue_every_state()

    with closing(open_database(create=False)) as db:
        for table in identities:
            after = objects(db, table)
            kept = {key: after[key] for key in before[table].keys() & after.keys()}
            assert {
                key for key, data in kept.items() if data.pop("later", 0) != {"kept": [1]}
            } == set()
            assert any(data != before[table][key] for key, data in kept.items()), (
                "none was rewritten"
            )
        assert ("later", "later", "") in kept
