"""examples/gitea between a real Gitea and the real host, with the table from its README."""

import json
import sys
import time

import pytest
from example_gitea import OVERLAP
from real_gitea import Repository, serve

from tests.support.examples import EXAMPLES, pasted_table
from tests.support.tools import cli, wait_until

pytestmark = pytest.mark.slow

SCRIPT = EXAMPLES / "gitea/example_gitea.py"
# The prompt's first line is the title, and its last is the latest comment.
AGENT = """
title=$(printf '%s' "$1" | head -n 1)
echo "+$title" >> "$0/order"
while [ -e "$0/hold-$title" ]; do sleep 0.05; done
case $title in
    Hopeless) echo half > work.txt; exit 3;;
    Nothing) ;;
    *) printf '%s\\n' "$1" | tail -n 1 >> work.txt;;
esac
echo "-$title" >> "$0/order"
"""
STARTED = "An agent has started. (Attempt {}"
PUSHED = "The agent has ended. Its work is in the pull request from `{}`. (Attempt 1"


@pytest.fixture(scope="module")
def server():
    with serve() as server:
        yield server


@pytest.fixture
def repo(server, world):
    repo = Repository(server)
    world.outcomes, world.remote = True, repo.remote
    world.env["GITEA_TOKEN"] = server.tokens["bot"]
    world.agent(shell=AGENT)
    configure(world, repo)
    return repo


def configure(world, repo, **more):
    table = pasted_table("gitea") | repo.settings
    table |= {"prompt": "${title}\n{{ comments or 'first' }}", "task_backlog": "run"}
    lines = [f"{key} = {json.dumps(value)}" for key, value in (table | more).items()]
    world.configure([sys.executable, SCRIPT], {"fix": "\n".join(lines)}, max_active_tasks=3)


def order(world):
    file = world.root / "order"
    return file.read_text().splitlines() if file.exists() else []


def run(world, status=0):
    done = world.run("run", timeout=180)
    assert done.returncode == status, done.stderr
    return done


def test_a_repository_with_a_backlog_a_failing_agent_and_a_restart(world, repo):
    old = [repo.open(f"Old {n}") for n in range(200)]
    time.sleep(OVERLAP.total_seconds() + 1)
    configure(world, repo, task_backlog="skip", task_retries=1)
    run(world)
    assert order(world) == []

    before = len(repo.server.requests())
    run(world)
    asked = [line.partition("?")[0] for line in repo.server.requests()[before:]]
    assert asked == ["GET /api/v1/user", f"GET /api/v1/repos/{repo.name}/issues"]

    (world.root / "hold-Slow").touch()
    host = world.start("run", "--watch")
    try:
        slow, hopeless = repo.open("Slow"), repo.open("Hopeless")
        wait_until(lambda: {"+Slow", "+Hopeless"} <= set(order(world)))
        # The follow-up waits for the first agent, while a later request overtakes it.
        repo.comment(slow, "second")
        repo.comment(old[7], "wake up")
        wait_until(lambda: len(repo.told(old[7])) == 2)
        assert order(world).count("+Slow") == 1
        (world.root / "hold-Slow").unlink()
        wait_until(lambda: len(repo.told(slow)) == 4)
    finally:
        world.kill(host)

    world.advance(3600)
    run(world, status=1)  # the last attempt at the hopeless issue
    world.advance(86_400)
    run(world)

    assert [step for step in order(world) if "Slow" in step] == ["+Slow", "-Slow"] * 2
    assert [step for step in order(world) if "Old" in step] == ["+Old 7", "-Old 7"]
    assert order(world).count("+Hopeless") == 2
    assert repo.pulls() == {f"agent/{n}": f"Closes #{n}" for n in (slow, old[7])}
    assert repo.read(f"agent/{slow}", "work.txt") == "first\ndev: second\n"
    assert repo.told(slow) == [STARTED.format(1), PUSHED.format(f"agent/{slow}")] * 2
    assert repo.told(hopeless) == [
        STARTED.format(1),
        STARTED.format(2),
        "The agent failed. Comment to start another. (Attempt 2",
    ]
    token = repo.server.tokens["bot"].encode()
    assert not [
        file for file in world.root.rglob("*") if file.is_file() and token in file.read_bytes()
    ]


def test_work_whose_push_was_refused_outlives_its_worktree(world, repo):
    repo.call("POST", "/branch_protections", {"rule_name": "agent/*"})
    number = repo.open("Fix it")
    assert "protected branch" in run(world).stderr
    assert not list(world.home.rglob("work.txt"))
    repo.call("DELETE", "/branch_protections/agent%2F*")
    world.advance(3600)
    run(world)
    assert order(world) == ["+Fix it", "-Fix it"]
    assert repo.read(f"agent/{number}", "work.txt") == "first\n"
    assert repo.told(number) == [STARTED.format(1), PUSHED.format(f"agent/{number}")]


def test_a_branch_that_someone_else_has_moved_is_left_alone(world, repo):
    number = repo.open("Slow")
    (world.root / "hold-Slow").touch()
    host = world.start("run")
    try:
        wait_until(lambda: order(world))
        theirs = {"content": "bWluZQ==", "new_branch": f"agent/{number}"}
        repo.call("POST", "/contents/work.txt", theirs, "dev")
        (world.root / "hold-Slow").unlink()
    finally:
        world.finish(host)
    (branch,) = repo.pulls()
    assert repo.read(f"agent/{number}", "work.txt") == "mine"
    assert repo.read(branch, "work.txt") == "first\n"


def test_an_agent_that_changes_nothing_opens_no_pull_request(world, repo):
    number = repo.open("Nothing")
    run(world)
    assert repo.pulls() == {}
    assert repo.told(number)[1:] == ["The agent has ended, and changed nothing. (Attempt 1"]


def test_it_conforms(world, repo):
    repo.open("Fix it")
    configure(world, repo, prompt=pasted_table("gitea")["prompt"])
    assert cli("manifest", "check", "--strict", SCRIPT.parent).returncode == 0
    given = [SCRIPT, "--settings", world.settings, "--strict", "--hooks"]
    done = cli("conformance", *given, env=world.env)
    assert done.returncode == 0 and "Hooks were tried" in done.stdout, done.stdout
