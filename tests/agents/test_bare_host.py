"""Outcomes under the real host, started as plain `curupira`."""

import json
import signal
import sys

import pytest

from tests.support.tools import check, cli, wait_until, write_extension
from tests.wrap.test_hooks import NOTING, attempts
from tests.wrap.test_wrap import Wrapped

SOURCE = """
import json
from pathlib import Path

@app.trigger(key="title")
def items():
    yield from ({"title": title} for title in Path("titles").read_text().split())

@app.on_finished(items)
def done(item: dict, attempt: Attempt):
    print(json.dumps(item | vars(attempt), default=str), file=open("heard", "a"))
"""
AGENT = 'echo "$1" > made.txt; case "$1" in *bad*) exit 3;; esac'


@pytest.fixture
def start(world):
    def configure(titles, lines="", *, agent=AGENT, before=(), source=SOURCE, **options):
        argv = [sys.executable, *before, write_extension(world.root, source)]
        world.configure(argv, {"a": f'trigger_type = "ext/items"\n{lines}'}, **options)
        world.agent(shell=agent)
        (world.root / "titles").write_text(titles)

    return configure


def heard(world):
    return [json.loads(line) for line in world.lines("heard")]


def outcomes(world):
    return {one["title"]: one["outcome"] for one in heard(world)}


def sdk(world, *words):
    return cli(*words, env=world.env | {"CURUPIRA_SDK_STATE": ""})


def states(world):
    listed = json.loads(sdk(world, "tasks", "list", "--format", "json").stdout)
    return {task["key"]: task["state"] for task in listed}


def test_each_task_gets_its_verdict_and_its_work_even_with_no_round_after_it(world, start):
    start("good bad last")
    assert world.run("run", "--size", "3").returncode == 1
    assert [one["outcome"] for one in heard(world)] == ["succeeded", "failed", "succeeded"]
    for one in heard(world):
        made = check("git", "show", f"{one['commit']}:made.txt", cwd=one["checkout"])
        assert (made, one["changed"], one["worktree"]) == (f"Do {one['title']}\n", True, None)
    assert states(world) == {"good": "finished", "bad": "failed", "last": "finished"}


def test_the_last_task_is_settled_on_postgresql_too(world, start, postgres, new_database):
    start("good bad")
    world.env["CURUPIRA_SDK_STATE"] = f"{postgres}/{new_database()}"
    world.run("run", "--size", "2")
    listed = json.loads(cli("tasks", "list", "--format", "json", env=world.env).stdout)
    assert {task["key"]: task["state"] for task in listed} == {"good": "finished", "bad": "failed"}
    assert outcomes(world) == {"good": "succeeded", "bad": "failed"}


def test_a_failure_is_retried_and_three_open_the_breaker(world, start):
    start("bad1 bad2 bad3 good", "task_retries = 1")
    world.run("run")
    assert [(one["outcome"], one["final"]) for one in heard(world)] == [("failed", False)] * 3
    world.agent()
    world.advance(120)
    assert world.run("run").returncode == 0
    assert set(states(world).values()) == {"finished"}


def test_an_agent_that_is_missing_finishes_nothing(world, start):
    start("one")
    world.settings.write_text(world.settings.read_text().replace('"opencode"', '"kilo"'))
    world.run("run")
    assert states(world) == {"one": "failed"}
    assert "could not be started" in heard(world)[0]["reason"]


def test_an_agent_with_no_session_that_changed_files_is_a_problem(world, start):
    start("one")
    world.agent(shell=AGENT, session=False)
    world.run("run")
    assert (outcomes(world), sdk(world, "status").returncode) == ({"one": "unknown"}, 1)


def test_a_watching_host_with_two_workers_waits_for_a_slow_clean_up(world, start):
    start("good bad", max_active_tasks=2)
    slowly = '[ "$1 $2" = "branch -D" ] && sleep 2'
    world.program("git", f'{slowly}\nPATH=${{PATH#*:}} exec git "$@"')
    host = world.start("run", "--watch")
    try:
        wait_until(lambda: len(heard(world)) == 2, 90)
    finally:
        world.kill(host)
    assert outcomes(world) == {"good": "succeeded", "bad": "failed"}


def test_a_watching_host_that_is_stopped_leaves_its_last_task_to_the_next(world, start):
    start("good", agent=f"kill -{signal.SIGINT.value} $PPID; {AGENT}")
    assert (world.run("run", "--watch").returncode, heard(world)) == (130, [])
    world.advance(86400)  # long past its lease
    world.run("run")
    assert (outcomes(world), len(world.prompts())) == ({"good": "succeeded"}, 1)


@pytest.mark.parametrize("options", [(), ("--watch",), ("--size", "1")])
def test_ctrl_c_fails_an_agent_that_answers_it_by_exiting_with_0(world, start, options):
    """As claude does. The host then prints `ok`."""
    start("half", agent="echo half > made.txt; trap 'exit 0' INT; kill -INT 0; sleep 60")
    assert world.run("run", *options).stdout.startswith("ok\t")
    (told,) = heard(world)
    assert (told["outcome"], told["changed"], "Ctrl-C" in told["reason"]) == ("failed", True, True)
    assert states(world) == {"half": "failed"}
    assert not [*world.home.glob(".local/state/curupira-sdk/pending/*")]


@pytest.mark.parametrize("launched", [False, True])
def test_tasks_that_share_a_checkout_have_outcomes(world, start, launched):
    start("good bad", 'checkout = "main"', max_active_tasks=2)
    world.outcomes = launched
    world.run("run")
    assert outcomes(world) == {"good": "succeeded", "bad": "failed"}
    assert {one["exit_code"] for one in heard(world)} == ({0, 3} if launched else {None})


def test_must_change_holds_with_settings_of_any_size(world, start):
    source = SOURCE.replace("def items()", "def items(ids: tuple[int, ...] = ())")
    start("idle", f"task_must_change = true\nids = {[*range(21000)]}", agent="true", source=source)
    world.run("run")
    assert "task_must_change is set" in heard(world)[0]["reason"]


def test_no_agent_starts_whose_verdict_would_have_nowhere_to_wait(world, start):
    start("one")
    (state := world.home / ".local/state/curupira-sdk").mkdir(parents=True)
    (state / "pending").touch()
    assert "nothing can be written in" in world.run("run").stderr
    assert (world.prompts(), states(world)) == ([], {"one": "vetoed"})


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_profile_that_may_not_write_is_refused_and_a_dry_run_says_so(world, start, wrapped):
    wrap = ("-m", "curupira_sdk", "wrap", "--", sys.executable)
    source = "app.on('trigger/schema', lambda _: {'schema': {}, 'prompt_fields': []})"
    source += "\napp.on('trigger/validate', lambda _: {'ok': True})" + SOURCE
    options = {"before": wrap, "source": source.replace('key="title"', "")} if wrapped else {}
    start("one", 'task_key = "title"', **options)
    world.settings.write_text(world.settings.read_text().replace('"opencode"', '"codex"'))
    refused, dry = world.run("run"), world.run("run", "--dry-run")
    assert (refused.returncode, dry.returncode) == (2, 0)
    assert [done.stderr.count('`sandbox = "workspace-write"`') for done in (refused, dry)] == [1, 1]


def test_wrap_has_verdicts_and_refuses_an_unanswered_edit(world):
    argv = [sys.executable, *Wrapped(world.root, NOTING % "pass").argv]
    world.configure(argv, {"a": 'trigger_type = "ext/items"\ncount = 2\ntask_key = "id"'})
    world.agent(shell='[ "$1" = "Do t0" ] || exit 3')
    world.run("run", "--size", "2")
    told = [one["outcome"] for one in attempts(world.root)]
    assert told == [None, "succeeded", None, "failed"]
    world.settings.write_text(world.settings.read_text().replace("count = 2", "count = 3"))
    refused = world.run("run")
    assert (refused.returncode, refused.stderr.count("task_scope = ")) == (2, 2), refused.stderr
