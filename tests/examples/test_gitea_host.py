"""examples/gitea between a real Gitea and the real host, with the settings from its README."""

import json
import re
import shlex
import sys
import time
import tomllib

import pytest
from example_gitea import OVERLAP
from real_gitea import Repository, serve

from tests.agents.recordings import recording
from tests.support.examples import EXAMPLES, pasted_table
from tests.support.releases import COMMITS
from tests.support.tools import ROOT, check, cli, wait_until

pytestmark = pytest.mark.slow

SCRIPT = EXAMPLES / "gitea/example_gitea.py"
# The prompt's first line is the issue's title, and its last is the latest comment.
AGENT = """
title=$(printf '%s' "$1" | head -n 1)
echo "+$title" >> "$0/order"
while [ -e "$0/hold-$title" ]; do sleep 0.05; done
case $title in
    Hopeless) echo half > work.txt; exit 3;;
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


def follow_the_readme(world, repo):
    """With its own words, but for the addresses and the names."""
    readme = (SCRIPT.parent / "README.md").read_text(encoding="utf-8")
    own = {"https://git.example.com": repo.server.site, "acme/api": repo.name, '"ana"': '"dev"'}
    for theirs, ours in own.items():
        readme = readme.replace(theirs, ours)
    credentials = re.search(r"git config[^`]*", readme)[0]
    check("sh", "-c", credentials, env=world.env)
    world.settings.write_text(re.search(r"```toml\n([^`]*)", readme)[1], encoding="utf-8")
    world.program("uvx", f"exec {shlex.join([sys.executable, str(SCRIPT)])}")
    world.outcomes, world.env["GITEA_TOKEN"] = True, repo.server.tokens["bot"]


def test_a_label_goes_through_a_review_and_a_failed_check_to_a_merge(world, server):
    repo = Repository(server, private=True)
    follow_the_readme(world, repo)
    (world.root / "output").write_bytes(recording("claude-answer").stdout)
    agent = "for last; do :; done; printf '%s\\n' \"$last\" | grep . | tail -n 1 >> work.txt"
    world.program("claude", f"{agent}; cat {shlex.quote(str(world.root / 'output'))}")
    assert "the backlog is skipped" in run(world).stderr

    number = repo.open("Mend the clock")
    run(world)
    assert "The mock has finished." in repo.pull()["body"]
    repo.review("COMMENT", "", "Use UTC")
    run(world)
    repo.check()
    run(world)
    repo.check("success")
    repo.review("APPROVED", "Thanks")
    repo.merge("squash")
    run(world)

    assert repo.read("main", "work.txt").splitlines() == [
        f"Resolve issue #{number}: Mend the clock",
        "dev: (work.txt, line 1) Use UTC",
        f"The check unit failed: 3 fail {server.site}/run/7",
    ]
    assert (repo.call("GET", f"/issues/{number}")["state"], repo.pulls()) == ("closed", {})
    assert repo.told(number)[1::2] == [PUSHED.format(f"agent/{number}")] * 3
    token = server.tokens["bot"].encode()
    assert not [
        file for file in world.root.rglob("*") if file.is_file() and token in file.read_bytes()
    ]


@pytest.mark.matrix
def test_a_deployment_of_the_last_release_is_upgraded_with_nothing_run_twice(world, repo, tmp_path):
    """It has a finished task, one whose push was refused, and one that is still queued."""
    (old := tmp_path / "old").mkdir()
    unpack = f"git archive {COMMITS['0.3.0']} curupira_sdk examples/gitea | tar -x -C '{old}'"
    check("sh", "-c", unpack, cwd=ROOT)
    done, refused, queued = map(repo.open, ("Done", "Refused", "Queued"))
    repo.call("POST", "/branch_protections", {"rule_name": f"agent/{refused}"})
    script = old / SCRIPT.relative_to(ROOT)
    world.program("uvx", f"PYTHONPATH='{old}' exec '{sys.executable}' '{script}'")
    assert "protected branch" in world.run("run", "--size", "2", timeout=180).stderr
    repo.call("DELETE", f"/branch_protections/agent%2F{refused}")
    repo.review("COMMENT", "second")

    world.program("uvx", 'exec "$@"')
    world.advance(3600)
    run(world)
    started = sorted(step[1:] for step in order(world) if step[0] == "+")
    assert started == ["Done", "Done", "Queued", "Refused"]
    assert {branch: repo.read(branch, "work.txt") for branch in repo.pulls()} == {
        f"agent/{done}": "first\ndev: second\n",
        f"agent/{refused}": "first\n",
        f"agent/{queued}": "first\n",
    }


@pytest.mark.matrix
def test_under_the_bare_host_an_agent_runs_once_and_the_issue_is_told(world, repo):
    world.outcomes, number = False, repo.open("Fix it")
    for _ in range(2):
        run(world)
    assert order(world) == ["+Fix it", "-Fix it"]
    assert "Only `curupira-sdk host`" in repo.told(number)[1]


@pytest.mark.matrix
def test_a_repository_with_a_backlog_a_failing_agent_and_a_restart(world, repo):
    old = [repo.open(f"Old {n}") for n in range(60)]
    time.sleep(OVERLAP.total_seconds() + 1)
    configure(world, repo, task_backlog="skip", task_retries=1)
    run(world)
    assert order(world) == []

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
    assert set(repo.pulls()) == {f"agent/{n}" for n in (slow, old[7])}
    assert repo.read(f"agent/{slow}", "work.txt") == "first\ndev: second\n"
    assert repo.told(slow) == [STARTED.format(1), PUSHED.format(f"agent/{slow}")] * 2
    assert repo.told(hopeless) == [
        STARTED.format(1),
        STARTED.format(2),
        "The agent failed. Comment to start another. (Attempt 2",
    ]


def test_it_conforms(world, repo):
    repo.open("Fix it")
    configure(world, repo, prompt=pasted_table("gitea")["prompt"])
    assert cli("manifest", "check", "--strict", SCRIPT.parent).returncode == 0
    given = [SCRIPT, "--settings", world.settings, "--strict", "--hooks"]
    done = cli("conformance", *given, env=world.env)
    assert done.returncode == 0 and "Hooks were tried" in done.stdout, done.stdout


def test_uv_is_told_of_each_module_by_name():
    """A pattern such as `*.py` matches inside a .venv too, and uv then builds at every start."""
    project = tomllib.loads(SCRIPT.with_name("pyproject.toml").read_text(encoding="utf-8"))
    named = {key["file"] for key in project["tool"]["uv"]["cache-keys"]}
    assert named == {"pyproject.toml", *(path.name for path in SCRIPT.parent.glob("*.py"))}
