"""`tasks pause`, automations by their names, and hosts and agents that have gone."""

import json
import os
import signal
import sys

import pytest

from curupira_sdk._agents import watchers
from curupira_sdk.testing import FakeHost
from tests.support.operating import HOUR, beside, ids, operate, report
from tests.support.tools import cli_in_process, wait_until, write_extension
from tests.support.world import World

SOURCE = """
@app.trigger(key="title")
def items(names: list[str]):
    return [{"title": name} for name in names]
"""


@pytest.fixture
def host(app, state):
    @app.trigger(key="id")
    def items(label: str):
        return [{"id": label}]

    host = FakeHost(app, outcomes=True, state=state)
    for name in "ab":
        host.automation(name, "items", label=name, task_scope=f"scope-{name}")
    return host


def test_a_pause_holds_everything_for_its_time_even_before_the_first_round(app, host):
    app.trigger(alias="unkeyed")(lambda: [{"id": "unkeyed"}])
    host.automation("c", "unkeyed")
    assert "in 60 min" in operate(host, "tasks", "pause", "--for", "1h").stdout
    assert host.run() == []
    status = operate(host, "status")
    assert status.returncode == 0 and "Everything is paused until" in status.stdout
    assert report(host, "tasks", "why", "a")[0]["command"] == "curupira-sdk tasks resume"
    host.advance(HOUR + 1)
    assert sorted(ids(host.run())) == ["a", "b", "unkeyed"]
    assert "paused" not in operate(host, "status").stdout


def test_a_scopes_pause_and_that_of_everything_end_apart(host):
    host.run()
    operate(host, "tasks", "pause", "--scope", "scope-a")
    assert "It is paused" in operate(host, "tasks", "retry", "--all").stderr
    assert ids(host.run()) == ["b"]
    assert [bool(one["paused"]) for one in report(host, "status")] == [True, False]
    assert "A pause still holds" in operate(host, "tasks", "resume", "a").stdout
    operate(host, "tasks", "pause")
    assert "still paused" in operate(host, "tasks", "resume", "--scope", "scope-a").stdout
    assert host.run() == []
    assert operate(host, "tasks", "resume").stdout == "The pause has ended.\n"
    assert ids(host.run()) == ["a"]


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
def test_a_pause_that_would_hold_nothing_is_refused(host):
    host.run()
    for words, said in (("--scope typo", "knows: scope-a, scope-b"), ("--for 0s", "above 0")):
        done = operate(host, "tasks", "pause", *words.split())
        assert done.returncode == 2 and said in done.stderr


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
@pytest.mark.parametrize("words", ["status", "tasks resume", "tasks retry --all", "tasks cancel a"])
def test_a_mistyped_scope_is_neither_healthy_nor_changed(words, host):
    host.run()
    done = operate(host, *words.split(), "--scope", "typo")
    assert done.returncode == 2 and "knows: scope-a, scope-b" in done.stderr


@pytest.mark.parametrize("state", ["sqlite"], indirect=True)
@pytest.mark.parametrize(("has_settings", "afterwards"), [(True, 1), (False, 0)])
def test_only_a_pause_hides_a_host_that_has_stopped(has_settings, afterwards, host, tmp_path):
    if has_settings:
        (tmp_path / "settings.toml").touch()
    with beside(host):
        watchers.mark(str(tmp_path / "settings.toml"), str(tmp_path / "a-run"))
    codes = []
    for action in ("resume", "pause", "resume"):
        operate(host, "tasks", action)
        codes.append(operate(host, "status").returncode)
    assert codes == [1, 0, afterwards]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it needs the launcher")
def test_the_commands_go_by_names_and_by_what_is_at_work(tmp_path):
    def sdk(*words):
        return cli_in_process(*words, env=world.env | {"CURUPIRA_SDK_STATE": state})

    def listed(*words):
        return json.loads(sdk(*words, "--format", "json").stdout)

    world, state = World(tmp_path / "world", outcomes=True), os.environ["CURUPIRA_SDK_STATE"]
    world.env["CURUPIRA_SDK_STATE"] = state
    argv = [sys.executable, write_extension(world.root, SOURCE)]
    tables = {"bugs": 'names = ["t"]', "chores": "names = []"}
    tables = {name: f'trigger_type = "ext/items"\n{line}' for name, line in tables.items()}
    world.configure(argv, tables)
    world.agent(shell='echo my last words; echo $$ $PPID > "$0/pids"; exec sleep 100')
    host = world.start("run", "--watch")
    try:
        wait_until(
            lambda: world.lines("pids") and "last words" in sdk("tasks", "output", "t").stdout
        )
        bugs, chores = listed("status")
        assert (bugs["automation"], chores["automation"]) == ("bugs", "chores")
        assert bugs["scope"] not in sdk("status").stdout
        world.advance(3 * HOUR)  # long past its lease
        (answer,) = listed("tasks", "why", "t", "--scope", "bugs")
        assert answer["command"] == "curupira-sdk tasks output --scope bugs t"
        assert "is at work" in sdk("tasks", "retry", "t").stderr
        host.send_signal(signal.SIGSTOP)
        for pid in reversed(world.lines("pids")[0].split()):
            os.kill(int(pid), signal.SIGKILL)
    finally:
        world.kill(host)
    world.advance(120 - 3 * HOUR)  # well within it
    wait_until(lambda: listed("status")[0]["agents_gone"] == 1)
    for words in (["status"], ["tasks", "list"], ["tasks", "why", "t"]):
        assert "no longer at work" in " ".join(sdk(*words).stdout.split())
    assert "my last words" in sdk("tasks", "output", "t").stdout
    world.configure(argv, {"bugs": tables["bugs"]})
    assert [one["in_use"] for one in listed("status")] == [True, False]
    assert sdk("tasks", "resume", "--scope", "bugs").returncode == 0
    assert sdk("status").returncode == 1
    assert sdk("tasks", "pause", "--scope", "bugs").returncode == sdk("status").returncode == 0
