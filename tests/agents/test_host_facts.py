"""Finding the host above a process, and reading what it was given."""

import json
import os
import shutil
import subprocess
import sys
import time

import pytest

from curupira_sdk import Curupira
from curupira_sdk._agents import host, watchers
from curupira_sdk._agents.host.entries import matching
from curupira_sdk._agents.host.settings import Arguments, Settings, Unreadable
from curupira_sdk._base import system
from curupira_sdk._base.system import processes
from curupira_sdk.testing import FakeHost
from tests.agents.bare_host import TABLE, BareHost

_TELLING = """
import json
from datetime import datetime
from curupira_sdk import Curupira
from curupira_sdk._agents import host
app = Curupira(name="x", version="1")

def tell(step, table):
    found = host.current(table)
    entry = found and table and found.automation(table)
    facts = found and [found.settings_file, found.finite, found.dry_run, found.launched]
    print(json.dumps([step, entry and entry.name, facts]), file=open("told", "a"))

def poll(params):
    tell("poll", params["automation"])
    return {"values": [{"key": "title", "value": "t"}]}

@app.trigger(key="title")
def items(since: datetime | None = None, ratio: dict[str, float | None] | None = None):
    yield from ()

app.on("trigger/poll", poll)
app.on("trigger/onFinished", lambda _: tell("hook", None))
app.run()
"""


@pytest.fixture
def telling(tmp_path):
    (tmp_path / "telling.py").write_text(_TELLING)
    return [sys.executable, str(tmp_path / "telling.py")]


def told(world):
    return [json.loads(line) for line in world.lines("told")]


def test_the_real_host_is_found_with_each_automation_by_name(world, telling):
    """The file has what Python's reader and the host's spell differently, and TOML 1.1."""
    same = 'trigger_type = "ext/items"\nprompt = """Do\n${title}"""\n'
    tables = {
        "a": same + "since = 2026-01-02T03:04Z",
        "b": same + "since = 2026-01-03 03:04:00+01:00",
        "c": same + "ratio = { most = inf,\n}",
    }
    world.configure(telling, tables, batch_size=1)
    moved = world.root / "my settings.toml"
    moved.write_bytes(b"\xef\xbb\xbf" + world.settings.read_bytes().replace(b"\n", b"\r\n"))
    world.settings.unlink()
    world.host = shutil.copy(world.host, world.root / "curupira-0.4.0")
    assert world.run("run", "--size", "1", "--config", moved.name).returncode == 0
    facts = [str(moved), True, False, False]
    assert told(world) == [*(["poll", name, facts] for name in "abc"), ["hook", None, facts]]


def test_the_hosts_own_home_counts_and_a_dry_run_keeps_nothing(world, telling):
    elsewhere = world.root / "elsewhere"
    variables = f'[environment.vars]\nHOME = "{elsewhere}"'
    world.configure(
        telling, {"a": 'trigger_type = "ext/items"'}, batch_size=1, extra_toml=variables
    )
    assert world.run("run", "--dry-run").returncode == 0
    assert told(world) == [["poll", "a", [str(world.settings), True, True, False]]]
    assert not elsewhere.exists()


def test_tests_that_an_agent_runs_do_not_find_its_host(tmp_path, monkeypatch):
    BareHost(tmp_path, monkeypatch)
    assert host.current(TABLE)
    assert host.current(TABLE | {"prompt": "of a test's own"}) is None
    app, found = Curupira(name="x", version="1"), []

    @app.trigger
    def items():
        found.append(host.current())
        yield from ()

    fake = FakeHost(app)
    fake.automation("a", "items")
    fake.run()
    assert found == [None]


def test_the_facts_outlast_an_edit_and_count_only_while_that_host_lives(tmp_path, monkeypatch):
    first = BareHost(tmp_path, monkeypatch, lines='token = "s3cret-value"')
    token = host.current(TABLE).token
    first.settings.write_text("[settings]\nmax_active_tasks = 7")
    assert (host.current().workers, host.is_alive(token)) == (1, True)
    assert "s3cret" not in (tmp_path / "state/hosts" / token).read_text()
    second = BareHost(tmp_path, monkeypatch, "tui", workers=3)  # with the same process id
    assert (host.current(), host.is_alive(token)) == (None, False)
    assert (host.current(TABLE).workers, host.current().finite) == (3, False)
    assert {*os.listdir(tmp_path / "state/hosts")} == {token, second.token}
    os.utime(tmp_path / "state/hosts" / token, (0, 0))
    third = BareHost(tmp_path, monkeypatch)
    host.current(TABLE)
    assert {*os.listdir(tmp_path / "state/hosts")} == {second.token, third.token}


@pytest.mark.parametrize(
    ("workers", "other_child", "worktree", "expected"),
    [
        (2, False, False, False),
        (2, True, False, True),
        (2, False, True, True),
        (1, True, True, False),
    ],
)
def test_a_task_shows_as_another_child_or_a_worktree(
    tmp_path, monkeypatch, workers, other_child, worktree, expected
):
    pid = int(BareHost(tmp_path, monkeypatch, workers=workers).token.partition("-")[0])
    monkeypatch.setattr(system, "family", lambda: {pid: [os.getpid(), *[1] * other_child]})
    found = host.current(TABLE)
    if worktree:
        os.makedirs(found.automations[0].worktree("a task"))
    assert found.has_a_task() == expected


@pytest.mark.parametrize(("command", "is_missed"), [("run --watch", True), ("run", False)])
def test_a_bare_host_that_was_meant_to_go_on_is_missed(tmp_path, monkeypatch, command, is_missed):
    bare = BareHost(tmp_path, monkeypatch, command)
    host.current(TABLE)
    monkeypatch.setenv("_CURUPIRA_SDK_CLOCK", "1000")
    watchers.clear(str(bare.settings))  # as each round does
    assert watchers.stopped() == []
    bare.lives = False
    assert [one.since > time.time() + 900 for one in watchers.stopped()] == [True] * is_missed


def test_a_process_is_known_by_its_birth_until_it_ends(tmp_path):
    code = "print(flush=True); input()"
    pipe = subprocess.PIPE
    argv = [sys._base_executable, "-c", code, "two words", ""]
    with subprocess.Popen(argv, cwd=tmp_path, stdin=pipe, stdout=pipe) as child:
        child.stdout.readline()
        parent, birth, name = processes.glance(child.pid)
        arguments, folder, _ = processes.invocation(child.pid)
        assert (parent, name.lower()[:6], arguments) == (os.getpid(), "python", argv[1:])
        assert os.path.samefile(folder, tmp_path)
        assert host.is_alive(f"{child.pid}-{birth}")
        assert not host.is_alive(f"{child.pid}-1{birth}")
        child.communicate(b"\n")
    assert not host.is_alive(f"{child.pid}-{birth}")
    assert not host.is_alive("")


@pytest.mark.parametrize(
    ("line", "file", "runs_tasks", "watches"),
    [
        ("run", "home/.curupira/settings.toml", True, False),
        ("--config run tui", "here/run", True, True),
        ("--config a run --watch --config=~/b", "home/b", True, True),
        ("--log-level DEBUG run --watch --dry-run", "home/.curupira/settings.toml", False, False),
        ("run --help", "home/.curupira/settings.toml", False, False),
        ("validate --config ../c", "c", False, False),
    ],
)
def test_arguments(tmp_path, line, file, runs_tasks, watches):
    read = Arguments(line.split(), str(tmp_path / "here"), str(tmp_path / "home"))
    assert read.settings_file == str(tmp_path / file)
    assert (read.runs_tasks, read.watches) == (runs_tasks, watches)


def test_settings_of_any_size_are_read(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text(
        f"# {'.' * 2**20}\n[settings]\nstate_db_path = 'db'\n"
        f"[automations.a]\nrepository = 'api'\nprompt = 'p'\nids = {list(range(21000))}"
    )
    settings = Settings.read(str(path))
    table = {"trigger_type": "plugins-py/github-issues", "repository": "api", "prompt": "p"}
    assert matching(settings.entries(), table).name == "a"
    assert settings.database == str(tmp_path / "db")


@pytest.mark.parametrize("content", [None, b"a = ", b"\xff\xfe", b"a = " + b"[" * 5000])
def test_unreadable_settings_are_named(tmp_path, content):
    path = tmp_path / "settings.toml"
    path.mkdir() if content is None else path.write_bytes(content)
    with pytest.raises(Unreadable, match=r"settings\.toml, cannot be read \(.+\)"):
        Settings.read(str(path))
