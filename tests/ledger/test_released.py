"""What each released SDK stored is upgraded, and continued.

Every test runs the real commit, taken from the history, as real processes.
"""

import json
import sys
from pathlib import Path

import pytest

from curupira_sdk.testing import HostError
from tests.support.releases import COMMITS, Installation, ledger, postgres_in_the_matrix, upgrade
from tests.support.tools import ROOT, check, cli_in_process, wait_until, write_extension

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
RARER = [("0.2.0", "postgres"), ("0.3.0", "postgres")]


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
    ("version", "state"),
    [
        pytest.param(version, state, marks=[pytest.mark.matrix] * ((version, state) in RARER))
        for version in COMMITS
        for state in ("sqlite", "postgres")
    ],
    indirect=["state"],
)
def test_what_it_left_under_the_real_host_is_finished(version, state, releases, world, monkeypatch):
    def sdk(*words):
        return cli_in_process(*words, env=world.env)

    def states():
        tasks = json.loads(sdk("tasks", "list", "--format", "json").stdout)
        return {task["key"]: task["state"] for task in tasks}

    monkeypatch.chdir(world.root)
    Path("open").mkdir()
    script = write_extension(world.root, TICKETS)
    table = 'trigger_type = "ext/tickets"\nproject = "api"'
    world.configure([sys.executable, script], {"a": table}, prompt="${id}")
    world.agent(shell='[ "$1" = started ] && [ -e "$0/hold" ] && sleep 60; exit 0')
    world.env |= {"CURUPIRA_SDK_STATE": state, "XDG_STATE_HOME": str(world.root / "state")}
    world.env["PYTHONPATH"], world.outcomes = str(releases[version]), version != "0.2.0"
    troubles = [Path("veto-vetoed"), Path("fail-finishing"), Path("hold")]
    for file in troubles:
        file.touch()
    offer("finished", "finishing", "retry", "vetoed")
    world.run("run")
    offer("started", "waiting")
    host = world.start("run", "--watch")
    try:
        wait_until(lambda: "started" in world.prompts())
        assert "A host is running" in sdk("ledger", "upgrade").stderr
    finally:
        world.kill(host)
    check(sys.executable, "-m", "curupira_sdk", "tasks", "retry", "retry", env=world.env)
    assert set(logged("sdk")) == {str(releases[version])}

    del world.env["PYTHONPATH"]
    world.outcomes = True
    assert "An agent may be at work on started" in sdk("ledger", "upgrade").stderr
    world.advance(3 * HOUR)
    assert "  case, on " in sdk("ledger", "upgrade").stdout
    left = {name: name for name in ("finished", "finishing", "retry", "started", "vetoed")}
    assert states() == left | {"waiting": "offered"}
    for file in troubles:
        file.unlink()
    offer("finished", "finishing", "retry", "vetoed", "waiting")  # the started one is owed
    assert world.run("run").returncode == 0, world.lines("stderr")
    twice, once = ["retry", "started"], ["finished", "finishing", "vetoed", "waiting"]
    assert len(world.prompts()) == len(twice * 2 + once)
    assert [world.prompts().count(name) for name in [*once, "retry"]] == [1, 1, 1, 1, 2]
    assert sorted(logged("reported")) == [
        f"{x} 2026 api 20" for x in sorted(twice + once + ["retry"])
    ]
    assert states() == dict.fromkeys(twice + once, "finished")
    assert sdk("status", "--max-age", "10m").returncode == 0


def test_an_agent_that_was_stopped_for_the_upgrade_keeps_its_files(releases, world, monkeypatch):
    monkeypatch.chdir(world.root)
    Path("open").mkdir()
    offer("1")
    table = 'trigger_type = "ext/tickets"\nproject = "api"'
    world.configure([sys.executable, write_extension(world.root, TICKETS)], {"a": table})
    world.agent(shell='[ -e half ] || { echo work > half; touch "$0/begun"; sleep 60; }')
    world.env["CURUPIRA_SDK_STATE"] = str(world.root / "state")
    world.env["PYTHONPATH"], world.outcomes = str(releases["0.4.0"]), False
    host = world.start("run")
    try:
        wait_until(Path("begun").exists)
    finally:
        world.kill(host)
    world.env["PYTHONPATH"] = str(ROOT)
    assert cli_in_process("ledger", "upgrade", "--force", env=world.env).returncode == 0
    world.advance(3 * HOUR)
    assert world.run("run").returncode == 0, world.lines("stderr")
    assert "+work" in cli_in_process("tasks", "diff", "1", env=world.env).stdout


@pytest.mark.parametrize("name", ["written", pytest.param("named", marks=pytest.mark.matrix)])
def test_its_scope_and_its_pairs_are_continued(name, released):
    site = installation("tickets", released, table=TABLES[name])
    offer("1", "2")
    _, killed = site.host.run(kill_at=2)
    site.upgrade()
    offer("1")
    site.host.advance(3 * HOUR)
    assert [task.id for task in site.host.run()] == [killed.id]  # so the host resumes it
    assert site.tasks("list") == dict.fromkeys("12", "finished")
    clock = {"_CURUPIRA_SDK_CLOCK": str(site.host._clock)}
    status = cli_in_process("status", "--max-age", "10m", env=clock)
    assert status.returncode == 0, status.stdout


def test_a_password_that_it_stored_goes_and_its_scope_stays(released):
    table = {"project": "https://me:first-password@tracker.invalid", "page": 20}
    site = installation("tickets", released, table=table)
    offer("1")
    assert site.run() == ["1"]
    site.upgrade()
    with ledger() as store:
        stored = store.read("SELECT * FROM curupira_scopes JOIN curupira_automations")
    assert "tracker.invalid" in str(stored) and "first-password" not in str(stored)
    table["project"] = table["project"].replace("first", "second")
    assert installation("tickets", ROOT, table=table).run() == []


def test_the_prompt_may_read_a_field_that_a_kept_item_has_gained(releases):
    site = installation("tickets", releases["0.4.0"])
    offer("1")
    site.run(kill_at=1)
    site.upgrade()
    offer()
    site = installation("tickets", ROOT, TICKETS.replace("due: date", "due: date; rank: int = 3"))
    site.host.automation("a", "tickets", prompt="{{ id }} {{ rank }}", project="api")
    site.host.advance(3 * HOUR)
    assert site.run() == ["1 3"]


@postgres_in_the_matrix
def test_a_ledger_that_all_three_have_shared_is_continued(releases, state):
    """The oldest changes a row last, so the details of the others no longer count."""
    sites = [installation(f"site{n}", sdk) for n, sdk in enumerate(reversed(releases.values()))]
    offer(*"1234")
    assert [site.run(kill_at=1) for site in sites] == [["1"], ["2"], ["3"]]
    sites[0].tasks("skip", "4")
    oldest = sites[-1]
    oldest.tasks("retry", "4")
    oldest.host.advance(3 * HOUR)
    Path("fail-1").touch()
    assert oldest.run(1) == ["1"]
    Path("fail-1").unlink()
    oldest.upgrade()
    assert oldest.tasks("list") == {
        "1": "finishing",
        "2": "started",
        "3": "started",
        "4": "offered",
    }
    oldest.host.advance(HOUR)
    assert sorted(oldest.run()) == [*"234"]
    assert sorted(logged("reported")) == [f"{name} 2026 api 20" for name in "1234"]
    assert oldest.tasks("list") == dict.fromkeys("1234", "finished")


def test_an_agent_that_ends_after_a_forced_upgrade_does_not_run_again(releases):
    site = installation("tickets", releases["0.4.0"], outcomes=True)
    offer("1")
    with pytest.raises(HostError, match="has format 2"):
        site.run(agent=lambda _: upgrade("--force"))
    site.install(ROOT)
    assert site.run() == []
    assert site.tasks("list") == {"1": "finished"}


def test_a_binary_key_keeps_the_row_that_it_has_taken(releases):
    keys = """
        from pathlib import Path

        @app.trigger(key=lambda item: bytes([item["id"]]))
        def tickets(project: str):
            return [{"id": int(file.name)} for file in sorted(Path("open").iterdir())]
    """
    site = installation("keys", releases["0.2.0"], keys)
    offer("255")
    assert site.run() == ["255"]
    site.install(releases["0.4.0"])
    assert site.run() == []
    site.upgrade()
    offer("254", "255")  # SDK 0.2.0 gave both one text
    assert site.run() == ["254"]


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
    site.upgrade()
    assert site.run() == []


@postgres_in_the_matrix
def test_its_pauses_are_honoured(released, state):
    site = installation("tickets", released)
    offer("1")
    Path("busy").touch()
    assert site.run() == [] and len(logged("asked")) == 1
    Path("busy").unlink()
    site.upgrade()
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
