"""What FakeHost adds to the host's model: lasting globals, outcomes and worktrees."""

import asyncio
import sqlite3
import sys
from dataclasses import dataclass

import pytest

from curupira_sdk._agents import notes
from curupira_sdk._base.identity import task_id
from curupira_sdk.testing import FakeHost
from tests.support.tools import ROOT, check, write_extension


def host_of(extension, **options):
    host = FakeHost(extension, **options)
    host.automation("a", "items", prompt="${id}")
    return host


def raising(error):
    def agent(task):
        raise error

    return agent


@pytest.fixture
def noted(app):
    """Two items, and the note that each `onFinished` could read."""
    found = []
    app.trigger(alias="items")(lambda: [{"id": 1}, {"id": 2}])

    def read(params):
        pairs = {pair["key"]: pair["value"] for pair in params["values"]}
        found.append(notes.read(task_id(pairs)))

    app.on("trigger/onFinished", read)
    return found


def test_the_pytest_plugin_loads_none_of_the_tools():
    code = "import sys, curupira_sdk.testing._plugin; print(*sys.modules)"
    loaded = set(check(sys.executable, "-c", code).split())
    assert "curupira_sdk.testing._plugin" in loaded
    assert loaded.isdisjoint({"curupira_sdk.testing._fake_host", "pydantic", "minijinja"})


def test_a_connection_made_at_import_lasts_until_close(app):
    db = sqlite3.connect(":memory:")
    app.on_shutdown(db.close)
    app.trigger(alias="items")(lambda: [{"id": n} for (n,) in db.execute("values (1), (2)")])
    for host in (host_of(app), host_of(app)):
        assert [task.prompt for task in host.run()] == ["1", "2"]
    host.close()
    with pytest.raises(sqlite3.ProgrammingError, match="closed"):
        db.execute("select 1")


def test_a_semaphore_made_at_import_works_in_every_step(app):
    gate, loops = asyncio.Semaphore(1), set()

    async def fetch(number):
        async with gate:
            await asyncio.sleep(0)
            return {"id": number}

    @app.trigger
    async def items():
        loops.add(asyncio.get_running_loop())
        return await asyncio.gather(fetch(1), fetch(2))

    @app.on_shutdown
    async def close():
        loops.remove(asyncio.get_running_loop())

    for host in (host_of(app), host_of(app)):
        assert [task.prompt for task in host.run()] == ["1", "2"]
    host.close()
    assert not loops


def test_a_background_task_ends_with_its_step_as_under_the_host(app):
    left = []

    @app.trigger
    async def items():
        left.append(asyncio.create_task(asyncio.sleep(60)))
        return []

    host_of(app).run()
    assert [task.cancelled() for task in left] == [True]


@pytest.mark.slow
def test_an_item_is_typed_for_an_app_and_text_for_a_process(app, tmp_path):
    @dataclass
    class Item:
        id: int

    @app.trigger
    def items() -> list[Item]:
        return [Item(1)]

    source = "app.trigger(alias='items')(lambda: [{'id': 1}])"
    assert host_of(app).dry_run()[0].item == Item(1)
    assert host_of(write_extension(tmp_path, source)).dry_run()[0].item == {"id": "1"}


@pytest.mark.parametrize(
    ("agent", "outcome", "exit_code"),
    [
        (None, "succeeded", 0),
        (raising(SystemExit()), "succeeded", 0),
        (raising(RuntimeError()), "failed", 1),
        (raising(SystemExit(3)), "failed", 3),
        (raising(SystemExit("no login")), "failed", 1),
    ],
)
def test_an_agents_ending_is_noted(app, noted, agent, outcome, exit_code):
    host = host_of(app, outcomes=True, max_active_tasks=2)
    host.run(agent=agent)
    assert [(note.outcome, note.exit_code) for note in noted] == [(outcome, exit_code)] * 2
    assert len(host.failures) == 2 * bool(exit_code)


def test_ctrl_c_ends_the_run_after_on_finished(app, noted):
    tasks = host_of(app, outcomes=True).run(agent=raising(KeyboardInterrupt()))
    assert (len(tasks), [note.outcome for note in noted]) == (1, ["interrupted"])


def test_an_agent_that_cannot_start_has_failed(app, noted):
    host = FakeHost(app, outcomes=True)
    host.automation("a", "items", prompt="x" * 200_000)
    assert host.run() == []
    assert [(note.outcome, note.exit_code) for note in noted] == [("failed", None)] * 2


def test_a_note_is_on_the_sdks_clock(app, noted):
    host = host_of(app, outcomes=True)
    host.run(1, agent=lambda task: host.advance(600))
    assert 600 <= noted[0].ended - noted[0].started < 660


def test_outcomes_are_unknown_unless_asked_for(app, noted):
    host = host_of(app)
    host.run(agent=raising(RuntimeError()))
    assert [(note.outcome, note.worktree) for note in noted] == [("unknown", None)] * 2
    with pytest.raises(SystemExit):
        host.run(agent=raising(SystemExit(3)))
    with pytest.raises(ValueError, match="worktrees=True"):
        host.remote()


def test_a_killed_hosts_agent_leaves_its_note(app, noted, tmp_path):
    host = host_of(app, outcomes=True, state=tmp_path / "state")
    (task,) = host.run(kill_at=1, agent=raising(SystemExit(3)))
    assert noted == []
    assert notes.left_behind(task_id(task.values), lease_over=False).exit_code == 3


@pytest.mark.parametrize("outcomes", [False, True])
def test_a_worktree_can_be_pushed_from_until_on_finished_returns(app, tmp_path, outcomes):
    app.trigger(alias="items")(lambda: [{"id": 1}])

    def agent(task):
        (task.worktree / "fix.txt").write_text("fixed")
        check("git", "add", ".", cwd=task.worktree)
        check("git", "commit", "-m", "Fix", cwd=task.worktree)

    def push(params):
        note = notes.read(task_id({"id": "1"}))
        check("git", "push", "origin", note.branch, cwd=note.worktree)

    app.on("trigger/onFinished", push)
    host = host_of(app, outcomes=outcomes, worktrees=True)
    (task,) = host.run(agent=agent)
    assert check("git", "show", f"{task.branch}:fix.txt", cwd=host.remote()) == "fixed"
    assert not task.worktree.exists()


def test_a_worktree_that_a_kill_left_is_taken_up_again(app, noted):
    host, found = host_of(app, worktrees=True), []
    host.run(kill_at=1, agent=lambda task: (task.worktree / "half").touch())
    host.run(agent=lambda task: found.append((task.worktree / "half").exists()))
    assert found == [True, False]


def test_tasks_share_the_checkout_if_told_to(app, noted):
    host = FakeHost(app, worktrees=True)
    host.automation("a", "items", checkout="main")
    first, second = host.run()
    assert first.worktree == second.worktree
    assert check("git", "branch", "--show-current", cwd=first.worktree) == "main\n"


@pytest.mark.slow
def test_worktrees_are_named_as_the_real_host_names_them(world, tmp_path):
    script = write_extension(tmp_path, "app.trigger(alias='items')(lambda: [{'id': 'é'}])")
    world.configure([sys.executable, script], {"a": 'trigger_type = "ext/items"'}, prompt="${id}")
    world.agent(shell='(git branch --show-current; pwd) > "$0/place"')
    assert world.run("run").returncode == 0
    (task,) = host_of(script, worktrees=True).run()
    branch, worktree = world.lines("place")
    assert (task.branch, task.worktree.parts[-4:]) == (branch, tuple(worktree.split("/")[-4:]))


@pytest.mark.slow
def test_the_testing_guides_samples():
    samples = ROOT / "docs/samples/testing"
    assert "4 passed" in check(sys.executable, "-m", "pytest", "-pno:cacheprovider", samples)
