"""examples/gitea between a real Gitea and the real host, with the settings from its README."""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from real_gitea import Repository, serve

from curupira_sdk.connectors._gitea import Gitea
from tests.agents.recordings import recording
from tests.support.examples import EXAMPLES, joined, pasted_table
from tests.support.monitoring import Inbox, monitor_process
from tests.support.releases import COMMITS
from tests.support.tools import ROOT, check, cli, wait_until

pytestmark = pytest.mark.slow

SCRIPT = EXAMPLES / "gitea/example_gitea.py"
# The prompt's first line is the title, and its last is the latest comment.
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
    world.env["CURUPIRA_SDK_STATE"] = os.environ["CURUPIRA_SDK_STATE"]  # as the commands have it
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
    readme = SCRIPT.with_name("README.md")
    own = {"https://git.example.com": repo.server.site, "acme/api": repo.name, '"ana"': '"dev"'}
    own["git@git.example.com:"] = f"{repo.server.site}/"

    def ours(text):
        return re.sub("|".join(own), lambda found: own[found[0]], text)

    check("sh", "-c", ours(re.search(r"git config[^`]*", readme.read_text())[0]), env=world.env)
    without_hello = re.sub(r"(?ms)^\[\w+\.hello\].*?\n\n", "", joined(readme))
    world.settings.write_text(ours(without_hello), encoding="utf-8")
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


@pytest.mark.parametrize(
    "commit", [pytest.param(COMMITS["0.3.0"], marks=pytest.mark.matrix), COMMITS["0.4.0"]]
)
def test_a_released_deployment_is_upgraded_with_nothing_run_twice(world, repo, tmp_path, commit):
    """It has a finished task, one whose push was refused, and one that is still queued."""
    (old := tmp_path / "old").mkdir()
    unpack = f"git archive {commit} curupira_sdk examples/gitea | tar -x -C '{old}'"
    check("sh", "-c", unpack, cwd=ROOT)
    done, refused, queued = map(repo.open, ("Done", "Refused", "Queued"))
    repo.call("POST", "/branch_protections", {"rule_name": f"agent/{refused}"})
    script = old / SCRIPT.relative_to(ROOT)
    world.program("uvx", f"PYTHONPATH='{old}' exec '{sys.executable}' '{script}'")
    launcher = [sys.executable, "-m", "curupira_sdk", "host", "run", "--size", "2"]
    first = subprocess.run(launcher, cwd=old, env=world.env, capture_output=True, text=True)
    assert "protected branch" in first.stderr
    repo.call("DELETE", f"/branch_protections/agent%2F{refused}")
    repo.review("COMMENT", "second")

    world.program("uvx", 'exec "$@"')
    assert cli("ledger", "upgrade", env=world.env).returncode == 0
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
def test_under_the_bare_host_an_agent_runs_once_and_its_work_is_delivered(world, repo):
    world.outcomes, number = False, repo.open("Fix it")
    for _ in range(2):
        run(world)
    assert order(world) == ["+Fix it", "-Fix it"]
    assert repo.read(f"agent/{number}", "work.txt") == "first\n"


@pytest.mark.matrix
def test_a_repository_with_a_backlog_a_failing_agent_and_a_restart(world, repo):
    old = [repo.open(f"Old {n}") for n in range(60)]
    time.sleep(Gitea.overlap.total_seconds() + 1)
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


def test_no_secret_leaves_however_an_agent_spreads_it(world, repo):
    """Each agent prints its environment, and ends with it as its last words. One also writes it
    into its work, one commits that and deletes it again, and one fails."""
    model_key = "a-made-up-key-31415926535"
    said = json.dumps({"type": "text", "sessionID": "s", "part": {"type": "text", "text": "%s"}})
    world.agent(
        shell=f"""
        all=$(env | grep -v '^[_P]' | tr -cs '[:alnum:]=:/_.-' ' ')
        env >&2
        printf '{said}\\n' "$all"
        case $1 in
            Writes*) env > local.cfg;;
            Commits*) env > local.cfg; git add .
                git -c user.name=a -c user.email=a@a.test commit -qm a; rm local.cfg;;
            Fails*) exit 1;;
        esac
        echo mended > work.txt
        """
    )
    configure(world, repo, task_retries=0)
    numbers = [repo.open(title) for title in ("Prints", "Writes", "Commits", "Fails")]
    with Inbox() as inbox:
        world.env |= {"ANTHROPIC_API_KEY": model_key, "CURUPIRA_SDK_NOTIFY": inbox.url}
        host = run(world, status=1)
        with monitor_process("--every", "1s", **world.env):
            wait_until(lambda: inbox.messages)

    assert list(repo.pulls()) == [f"agent/{numbers[0]}"]
    assert "ANTHROPIC_API_KEY=" in repo.pull()["body"] and "GITEA_TOKEN=" not in repo.pull()["body"]
    assert all("The agent failed" in repo.told(number)[-1] for number in numbers[1:])
    check("git", "clone", "--mirror", repo.remote, mirror := world.root / "mirror", env=world.env)
    state = [file for file in Path(world.env["CURUPIRA_SDK_STATE"]).rglob("*") if file.is_file()]
    assert {".sqlite3", ".log"} <= {file.suffix for file in state}
    places = {
        "commits": check("git", "-C", mirror, "log", "--all", "--patch"),
        "comments": str(repo.call("GET", "/issues/comments")),
        "pull requests": str(repo.pulls()),
        "alerts": str(inbox.messages),
        "the host's output": host.stdout + host.stderr,
        "the listing": cli("tasks", "log", "--format", "json", env=world.env).stdout,
    } | {file: file.read_bytes().decode(errors="replace") for file in state}
    secrets = [model_key, world.env["GITEA_TOKEN"], inbox.url.rpartition("/")[2]]
    assert [(at, one) for at, text in places.items() for one in secrets if one in text] == []


def test_it_conforms(world, repo):
    repo.open("Fix it")
    configure(world, repo, prompt=pasted_table("gitea")["prompt"])
    assert cli("manifest", "check", "--strict", SCRIPT.parent).returncode == 0
    given = [SCRIPT, "--settings", world.settings, "--strict", "--hooks"]
    done = cli("conformance", *given, env=world.env)
    assert done.returncode == 0 and "Hooks were tried" in done.stdout, done.stdout
