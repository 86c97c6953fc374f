"""Kept work under the real host, which deletes each worktree and its branch."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from curupira_sdk import Attempt, Curupira
from curupira_sdk.testing import FakeHost
from tests.agents.clone import COMMIT, needs_sh, sh
from tests.support.tools import is_running, wait_until, write_extension
from tests.support.world import World

pytestmark = [needs_sh, pytest.mark.slow]
KEYLESS = """
@app.trigger()
def items():
    yield {"title": "t"}
"""
KEYED = """
import json

@app.trigger(key="title")
def items(login: Secret = Secret("unset")):
    yield {"title": "t"}

@app.on_finished(items)
def report(item: dict, attempt: Attempt):
    with open(os.path.expanduser("~/seen"), "w") as file:
        json.dump(vars(attempt), file, default=str)
    attempt.link = "https://forge.example/pulls/7"
"""


def world_of(folder, source, agent, *, table="", outcomes=True):
    world = World(folder, outcomes=outcomes)
    script = write_extension(folder, source)
    world.configure([sys.executable, script], {"a": f'trigger_type = "ext/items"\n{table}'})
    world.agent(shell=agent)
    return world


def in_clone(world, script):
    return sh(world.home / ".curupira/workspaces/api", script)


def seen(world):
    return json.loads((world.home / "seen").read_text())


def test_a_task_with_no_key_and_no_hook_is_kept(tmp_path):
    world = world_of(tmp_path, KEYLESS, "echo edit > a")
    assert world.run("run").returncode == 0
    assert "+edit" in in_clone(world, "git log --all -p")


def test_an_agent_that_succeeds_with_half_a_commit_has_failed(tmp_path):
    agent = f"echo a > a; {COMMIT}; echo b > b; echo rest > git~1"
    (world := world_of(tmp_path, KEYED, agent)).run("run")
    got = seen(world)
    assert got["outcome"] == "failed"
    assert in_clone(world, "git diff --name-only {base} {commit}".format(**got)) == "a\nb"
    assert sh(got["reason"].rpartition("; see ")[2], "cat git~1") == "rest"


def test_so_has_one_under_the_bare_host_whose_work_holds_a_secret_setting(tmp_path):
    table, agent = 'login = "made-up-login-16180339"', "grep login ~/.curupira/*.toml > a"
    (world := world_of(tmp_path, KEYED, agent, table=table, outcomes=False)).run("run")
    wait_until(lambda: (world.home / "seen").exists() and (world.home / "seen").stat().st_size)
    got = seen(world)
    assert (got["outcome"], got["commit"]) == ("failed", None)
    assert "the setting login" in got["reason"]


def test_a_killed_hosts_worktree_goes_once_its_task_is_settled(tmp_path):
    agent = 'echo edit > a; echo $PPID > "$0/pid"; until [ -e "$0/go" ]; do sleep 0.05; done'
    world, pid = world_of(tmp_path, KEYED, agent), tmp_path / "pid"
    host = world.start("run")
    try:
        wait_until(lambda: pid.exists() and pid.read_text())
        host.kill()
        (tmp_path / "go").touch()
        wait_until(lambda: not is_running(pid.read_text().strip()))
    finally:
        world.kill(host)
    world.run("run")
    world.run("run")
    assert in_clone(world, f"git show {seen(world)['commit']}:a") == "edit"
    assert in_clone(world, "git branch --list 'curupira/*'; ls ../api.worktrees/a") == ""


def test_a_hook_behind_wrap_gets_the_base_and_gives_a_link(tmp_path):
    world = World(tmp_path, outcomes=True)
    world.env["CURUPIRA_SDK_STATE"] = str(tmp_path / "state")
    script = write_extension(tmp_path, KEYED.replace('key="title"', ""))
    argv = [sys.executable, "-m", "curupira_sdk", "wrap", "--", sys.executable, script]
    world.configure(argv, {"a": 'trigger_type = "ext/items"\ntask_key = "title"'})
    world.agent(shell=f"echo a > a; {COMMIT}")
    world.run("run")
    assert seen(world)["base"] == in_clone(world, "git rev-parse origin/main")
    with closing(sqlite3.connect(tmp_path / "state/ledger.sqlite3")) as ledger:
        links = ledger.execute("SELECT link FROM curupira_attempts").fetchall()
    assert links == [("https://forge.example/pulls/7",)]


def test_the_fake_host_gives_the_base_too():
    app, changes = Curupira(name="acme", version="1.0.0"), []

    @app.trigger(key="title")
    def items():
        yield {"title": "t"}

    @app.on_finished(items)
    def report(item: dict, attempt: Attempt):
        changes.append(
            sh(attempt.checkout, f"git diff --name-only {attempt.base} {attempt.commit}")
        )

    host = FakeHost(app, outcomes=True, worktrees=True)
    host.automation("a", items)
    host.run(agent=lambda task: sh(task.worktree, f"echo a > a; {COMMIT}; echo b > b"))
    assert changes == ["a\nb"]
