"""The connectors that open pull requests on GitHub, between its mock and the real host."""

import json
import os
import shlex
import sys
import tomllib

import pytest
from github_description import check_all
from mock_github import TOKENS, MockGitHub
from mock_jira import TOKEN, MockJira

from tests.agents.recordings import recording
from tests.support.examples import EXAMPLES, pasted, pasted_table
from tests.support.tools import check, cli

SETTINGS = EXAMPLES / "github/settings.toml"


@pytest.fixture
def hub(world, tmp_path):
    with MockGitHub(tmp_path / "github") as hub:
        world.outcomes, world.remote = True, hub.remote
        world.env["GITHUB_TOKEN"] = TOKENS["robot"]
        world.env["CURUPIRA_SDK_STATE"] = os.environ[
            "CURUPIRA_SDK_STATE"
        ]  # as the commands have it
        helper = '!f() { echo username=token; echo "password=$GITHUB_TOKEN"; }; f'
        check("git", "config", "--global", "credential.helper", helper, env=world.env)
        yield hub
    check_all(hub.log)


def run(world):
    done = world.run("run", timeout=180)
    assert done.returncode == 0, done.stderr
    return done


def test_the_whole_settings_file_has_the_pages_tables():
    whole = tomllib.loads(SETTINGS.read_text())
    assert pasted("github") == {name: whole[name] for name in ("plugins", "automations")}


def test_a_label_goes_through_a_review_and_a_failed_check_to_a_merge(world, hub):
    """With that file's own words, but for the addresses and a user's name."""
    settings = SETTINGS.read_text().replace("git@github.com:acme/api.git", hub.remote)
    world.settings.write_text(settings.replace('"ana"', '"lead"') + f'site = "{hub.site}"\n')
    script = SETTINGS.with_name("example_github.py")
    world.program("uvx", f"exec {shlex.join([sys.executable, str(script)])}")
    (output := world.root / "output").write_bytes(recording("claude-answer").stdout)
    agent = "for last; do :; done; printf '%s\\n' \"$last\" | grep . | tail -n 1 >> work.txt"
    world.program("claude", f"{agent}; cat {shlex.quote(str(output))}")
    assert "the backlog is skipped" in run(world).stderr

    number = hub.open("Mend the clock")
    run(world)
    assert "The mock has finished." in hub.pull()["body"]
    assert hub.pull()["html_url"] in cli("tasks", "log", "--format", "json", env=world.env).stdout
    hub.review("CHANGES_REQUESTED", "", "Use UTC")
    run(world)
    hub.check("unit", "failure", "9 is not 10")
    run(world)
    hub.review("APPROVED", "Thanks")
    hub.merge()
    run(world)

    assert hub.read("main", "work.txt") == [
        f"Resolve issue #{number}: Mend the clock",
        "lead: (work.txt, line 1) Use UTC",
        f"The check unit failed: work.txt, line 1: 9 is not 10 {hub.web}/runs/2000000001",
    ]
    assert (hub.issues[number]["state"], len(hub.pulls)) == ("closed", 1)

    hub.open("Another")
    assert cli("manifest", "check", "--strict", script.parent).returncode == 0
    done = cli("conformance", script, "--settings", world.settings, "--strict", env=world.env)
    assert done.returncode == 0, done.stdout


def test_a_jira_ticket_becomes_a_pull_request_and_its_agent_gets_neither_token(world, hub):
    world.env["JIRA_API_TOKEN"] = TOKEN
    world.agent(shell='echo "tokens: $GITHUB_TOKEN$JIRA_API_TOKEN." > work.txt')
    with MockJira(1) as jira:
        table = pasted_table("jira") | jira.settings
        forge = table.pop("forge") | {"site": hub.site}
        lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
        lines += [f"forge.{key} = {json.dumps(value)}" for key, value in forge.items()]
        world.configure(
            [sys.executable, EXAMPLES / "jira/example_jira.py"], {"a": "\n".join(lines)}
        )
        run(world)
    assert (hub.read("agent/API-1", "work.txt"), jira.statuses) == (
        ["tokens: ."],
        {"1": "In Review"},
    )
    assert "API-1" in cli("tasks", "list", env=world.env).stdout
    assert "succeeded" in cli("tasks", "log", "API-1", env=world.env).stdout
