"""What each released SDK stored is continued, and that SDK works on beside this one.

Every test runs the real commit, taken from the history, as real processes.
"""

import sys
from pathlib import Path

import pytest

from tests.support.releases import COMMITS, Installation, postgres_in_the_matrix
from tests.support.tools import ROOT, check, write_extension

pytestmark = pytest.mark.slow

HOUR, DAY = 3600, 24 * 3600

# Files in the working folder are the source: open/ has its items, and others make trouble.
TICKETS = """
from datetime import date
from pathlib import Path
import curupira_sdk

@dataclass
class Ticket:
    id: str
    title: str
    due: date

def note(*words):
    with open("log", "a") as log:
        print(*words, file=log)

note("sdk", Path(curupira_sdk.__file__).resolve().parents[1])

@app.trigger(key="id")
def tickets(
    project: str, page: int = 20, labels: list[str] = ["agent"], token: Secret = Secret("none")
) -> Iterator[Ticket]:
    note("asked")
    if Path("busy").exists():
        raise RetryLater(600)
    for file in sorted(Path("open").iterdir()):
        yield Ticket(file.name, f"{file.name} of {project}", date(2026, 1, 2))

@app.on_started(tickets)
def start(ticket: Ticket, project: str):
    if Path(f"veto-{ticket.id}").exists():
        raise RetryLater(60)

@app.on_finished(tickets)
def report(ticket: Ticket, project: str, page: int):
    if Path(f"fail-{ticket.id}").exists():
        raise RetryLater(60)
    note("reported", ticket.id, ticket.due.year, project, page)
"""
TABLES = {
    "defaults": {"project": "api"},
    "written": {"project": "é", "page": 20, "labels": ["a", "b"], "token": "a-secret"},
    "named": {"project": "api", "task_scope": "mine"},
}


@pytest.fixture(params=COMMITS)
def released(request, releases):
    return releases[request.param]


def installation(name, sdk, source=TICKETS, table=TABLES["defaults"], **options):
    return Installation(name, sdk, source, table, **options)


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("open").mkdir()


def offer(*names):
    """From now on the source has these items, and no others."""
    for file in Path("open").iterdir():
        file.unlink()
    for name in names:
        Path("open", name).touch()


def logged(word):
    """What the extension has noted under this word since the last look."""
    lines = [line.partition(" ") for line in Path("log").read_text().splitlines()]
    Path("log").write_text("".join(f"{one} {rest}\n" for one, _, rest in lines if one != word))
    return [rest for one, _, rest in lines if one == word]


@pytest.mark.parametrize(
    ("state", "name"),
    [
        ("sqlite", "defaults"),
        ("sqlite", "written"),
        pytest.param("sqlite", "named", marks=pytest.mark.matrix),
        pytest.param("postgres", "written", marks=pytest.mark.matrix),
    ],
    indirect=["state"],
)
def test_its_ledger_is_continued_in_every_state(name, released, state):
    table = TABLES[name]
    site = installation("tickets", released, table=table)
    troubles = [Path("veto-vetoed"), Path("fail-finishing")]
    for file in troubles:
        file.touch()
    offer("finished", "finishing", "retry", "vetoed")
    site.run()
    offer("started", "waiting")
    (killed,) = site.host.run(kill_at=1)
    site.tasks("retry", "retry")
    states = {name: name for name in ("finished", "finishing", "retry", "started", "vetoed")}
    assert site.tasks("list") == states | {"waiting": "offered"}
    assert set(logged("sdk")) == {str(released)}
    logged("reported")

    site.install(ROOT)
    assert site.tasks("list") == states | {"waiting": "offered"}
    for file in troubles:
        file.unlink()
    offer("finished", "finishing", "retry", "vetoed", "waiting")  # the started one is owed
    site.host.advance(120)
    assert sorted(site.run()) == ["retry", "vetoed", "waiting"]
    site.host.advance(3 * HOUR)
    assert [task.id for task in site.host.run()] == [killed.id]  # so the host resumes it
    assert sorted(logged("reported")) == [
        f"{name} 2026 {table['project']} 20"
        for name in ("finishing", "retry", "started", "vetoed", "waiting")
    ]
    assert site.tasks("list") == dict.fromkeys([*states, "waiting"], "finished")
    assert set(logged("sdk")) == {str(ROOT.resolve())}


@postgres_in_the_matrix
def test_an_upgrade_under_a_running_host_repeats_nothing(released, state):
    """One task is with its agent, one is admitted, and one has only been offered."""
    site = installation("tickets", released, max_active_tasks=2)
    offer("1", "2", "3")
    assert site.run(agent=lambda _: site.install(ROOT)) == ["1", "2", "3"]
    assert site.host.failures == []
    assert logged("reported") == [f"{name} 2026 api 20" for name in "123"]
    site.host.advance(DAY)
    assert site.run() == []


def test_the_keys_that_it_stored_still_match(released):
    keys = """
        import enum, uuid
        from datetime import UTC, date, datetime
        from decimal import Decimal
        from pathlib import Path

        KEYS = [
            7, 2**70, 1.5, True, "text", "é \\U0001f600", "x" * 300, "nul\\0", "\\udc80", b"ascii",
            ("a", 1), {"b": 1, "a": None}, date(2026, 1, 2), datetime(2026, 1, 2, 3, tzinfo=UTC),
            uuid.UUID(int=1), Decimal("1.10"), Path("a/b"), enum.Enum("Kind", "BUG").BUG,
        ]

        @app.trigger(key=lambda item: KEYS[item["id"]])
        def tickets(project: str):
            return [{"id": number} for number in range(len(KEYS))]
    """
    site = installation("keys", released, keys, max_active_tasks=18)
    assert len(site.run()) == 18
    site.install(ROOT)
    assert site.run() == []


@postgres_in_the_matrix
def test_both_sdks_share_the_keys_of_one_extension(released, state):
    old, new = installation("old", released), installation("new", ROOT)
    offer(*"12345")
    ran = new.run(1) + old.run(1) + new.run(kill_at=1) + old.run(kill_at=1)
    assert ran + new.run() + old.run() == [*"12345"]
    offer()
    for site in (old, new):
        site.host.advance(3 * HOUR)
    assert old.run(1) + new.run() == ["3", "4"]  # each takes up what the other was killed in
    offer(*"12345")
    assert old.run() + new.run() == []
    assert old.tasks("list") == new.tasks("list") == dict.fromkeys("12345", "finished")


def test_all_three_sdks_share_the_keys_of_one_extension(releases, state):
    sites = [installation(f"site{n}", sdk) for n, sdk in enumerate([ROOT, *releases.values()])]
    offer(*"123")
    assert [site.run(kill_at=1) for site in sites] == [["1"], ["2"], ["3"]]
    for site in sites:
        site.host.advance(3 * HOUR)
    ran = [site.run(1) for site in reversed(sites)]
    assert sorted(ran) == [["1"], ["2"], ["3"]]
    assert [site.run() for site in sites] == [[], [], []]
    assert sorted(logged("reported")) == [f"{name} 2026 api 20" for name in "123"]


@postgres_in_the_matrix
def test_it_works_beside_what_only_this_sdk_stores_and_harms_none_of_it(released, state):
    """SDK 0.2.0 deletes any extension's `offered` rows once they are a day old."""
    feed = """
        app.name = "feed"

        @app.trigger(key="id", lock="group")
        def tickets(cursor: Cursor[int]):
            first, cursor.value = cursor.value or 0, 4
            return [{"id": f"f{number}", "group": number % 2} for number in range(first, 4)]
    """
    new = installation("new", ROOT, feed, {"task_retries": 1}, outcomes=True)
    old = installation("old", released)
    assert new.run(1, agent=lambda _: sys.exit(3)) == ["f0"]
    new.tasks("skip", "f3")
    for site in (old, new):
        site.host.advance(3 * DAY)
    offer("1", "2")
    assert old.run() == ["1", "2"]
    seen_by = {
        "0.2.0": {"f3": "finished"},
        "0.3.0": {"f1": "queued", "f2": "queued", "f3": "skipped"},
    }
    own = dict.fromkeys("12", "finished")
    assert old.tasks("list") == {"f0": "retry"} | own | seen_by[released.name]
    assert sorted(new.run()) == ["f0", "f1", "f2"]
    assert new.tasks("list")["f3"] == "skipped"


@postgres_in_the_matrix
def test_its_pauses_are_honoured(released, state):
    site = installation("tickets", released)
    offer("1")
    Path("busy").touch()
    assert site.run() == [] and len(logged("asked")) == 1
    Path("busy").unlink()
    site.install(ROOT)
    site.host.advance(300)
    assert site.run() == [] and logged("asked") == []
    site.host.advance(301)
    assert site.run() == ["1"]


@pytest.mark.parametrize(
    "table", ["", pytest.param("page = 50\ntask_scope = 'mine'", marks=pytest.mark.matrix)]
)
def test_its_recordings_replay_as_passes(table, released, world):
    script = write_extension(world.root, TICKETS)
    (world.root / "open").mkdir()
    for name in "12":
        (world.root / "open" / name).touch()
    python = ["env", f"PYTHONPATH={released}", sys.executable]
    record = [*python, "-m", "curupira_sdk", "record", "-o", "session.jsonl", "--"]
    lines = f'trigger_type = "ext/tickets"\nproject = "api"\n{table}'
    world.configure([*record, sys.executable, script], {"a": lines})
    assert [world.run("run", *more).returncode for more in (["--dry-run"], [])] == [0, 0]
    assert world.prompts() == ["Do 1 of api", "Do 2 of api"]
    assert f"sdk {released}\n" in (world.root / "log").read_text()

    replay = ["conformance", script, "--replay", "session.jsonl", "--hooks"]
    report = check(sys.executable, "-m", "curupira_sdk", *replay, cwd=world.root)
    assert "18 passed" in report and "not run" not in report
    assert (world.root / "log").read_text().count(f"sdk {ROOT.resolve()}\n") == 18
