"""Each example passes the harness, and under the real host delivers each item once."""

import json
import re
import sys
import tomllib
from contextlib import ExitStack

import pytest
from job_receiver import Receiver
from mock_jira import TOKEN, MockJira
from mock_linear import KEY, MockLinear

from tests.support.examples import EXAMPLES, block, joined, pasted, pasted_table
from tests.support.tools import ROOT, check, cli, cli_in_process

PAGES = [*sorted(EXAMPLES.glob("*/README.md")), ROOT / "docs/connectors/first-party.md"]
# These two have files of their own here.
NAMES = sorted({path.name for path in EXAMPLES.iterdir() if path.is_dir()} - {"gitea", "github"})


def hello(folder, stack):
    return {"names": ["Ana", "Bia"]}, "name", ["Ana", "Bia"]


def jira(folder, stack):
    return stack.enter_context(MockJira(3)).settings, "key", ["API-1", "API-2", "API-3"]


def linear(folder, stack):
    return stack.enter_context(MockLinear(3)).settings, "identifier", ["ENG-1", "ENG-2", "ENG-3"]


def job_queue(folder, stack):
    receiver = stack.enter_context(Receiver(folder / "jobs.db", "secret", 0))
    receiver.write("INSERT INTO jobs VALUES ('a', 'A', '', 0), ('b', 'B', '', 0)")
    return {"database": str(receiver.database)}, "id", ["a", "b"]


def failing_tests(folder, stack):
    reports = str(EXAMPLES / "failing-tests/tests/*.xml")
    return {"reports": reports}, "name", ["test_preço", "connects"]


def daily_digest(folder, stack):
    return {"schedule": "0 9 1 1 *", "periods": 2}, "{{ until[5:16] }}", ["01-01T09:00"] * 2


def command(folder, stack):
    printed = json.dumps([{"number": n, "title": "Fix it", "body": ""} for n in (7, 8)])
    return {"command": ["echo", printed]}, "number", ["7", "8"]


def node_inbox(folder, stack):
    for name in "ab":
        (folder / f"{name}.md").write_text("Do it")
    return {"folder": str(folder)}, "title", ["a", "b"]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_an_example_conforms_and_delivers_each_item_once(name, world, tmp_path):
    module, project = name.replace("-", "_"), EXAMPLES / name
    script = project / ("main.js" if name == "node-inbox" else f"example_{module}.py")
    assert cli_in_process("manifest", "check", "--strict", project).returncode == 0
    table, world.outcomes = pasted_table(name), True
    table.pop("forge", None)  # which names the real GitHub
    world.env |= {"JIRA_API_TOKEN": TOKEN, "LINEAR_API_KEY": KEY}

    def configure(source, stack, *, own_prompt):
        (tmp_path / source).mkdir()
        settings, field, prompts = globals()[module](tmp_path / source, stack)
        prompt = {} if own_prompt else {"prompt": field if "{" in field else f"${{{field}}}"}
        lines = (f"{k} = {json.dumps(v)}" for k, v in (table | settings | prompt).items())
        runtime = "node" if script.suffix == ".js" else sys.executable
        world.configure([runtime, script], {"a": "\n".join(lines)})
        return prompts

    with ExitStack() as stack:
        configure("for-the-harness", stack, own_prompt=True)
        given = [script, "--settings", world.settings, "--strict", "--hooks"]
        done = cli("conformance", *given, env=world.env)
        assert done.returncode == 0 and "Hooks were tried" in done.stdout, done.stdout
        prompts = configure("for-the-host", stack, own_prompt=False)
        for more in (["--dry-run"], ["--size", "1"], [], []):
            assert world.run("run", *more).returncode == 0
    assert world.prompts() == prompts


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*/example_*.py")), ids=lambda at: at.stem)
def test_a_readme_starts_what_its_project_installs(script):
    name, folder = script.parent.name, f"/home/you/curupira-sdk/examples/{script.parent.name}"
    project = tomllib.loads(script.with_name("pyproject.toml").read_text())
    *options, executable = pasted(name)["plugins"][name]["args"]
    assert options == ["--offline", "--from", folder]
    assert project["project"]["scripts"][executable] == f"{script.stem}:app.run"
    modules = [script.name]  # which hatch finds by the project's name
    if hatch := project["tool"].get("hatch"):
        modules = hatch["build"]["targets"]["wheel"]["only-include"]
    assert sorted(modules) == sorted(path.name for path in script.parent.glob("*.py"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.parent.name)
def test_a_connectors_tables_join_those_of_run_it_unattended(page):
    text, theirs = page.read_text(), tomllib.loads(block(ROOT / "docs/guides/operating.md"))
    if page.parent.name == "hello":  # which that page deploys
        assert pasted("hello")["plugins"] == theirs["plugins"]
    else:
        settings = tomllib.loads(joined(page))
        for table in settings["automations"].values():
            assert table["repository"] in settings["repositories"]
            assert table["trigger_type"].partition("/")[0] in settings["plugins"]
    assert set(re.findall(r"[~/][\w/]*/(?:curupira-sdk|examples|checkout)\b", text)) <= {
        "~/curupira-sdk",
        "/home/you/curupira-sdk",
    }
    assert "export " not in text and ("=...\n" not in text or "~/.curupira/secrets.env" in text)


def test_the_node_examples_own_tests():
    assert "fail 0" in check("node", "--test", cwd=EXAMPLES / "node-inbox")


@pytest.mark.slow
def test_the_node_example_as_deployed_files_no_failed_note_as_done(world, tmp_path):
    args = pasted("node-inbox")["plugins"]["node-inbox"]["args"]
    wrap = [word.replace("/home/you/curupira-sdk", str(ROOT)) for word in args[4:]]
    (inbox := tmp_path / "inbox").mkdir()
    for name in ("good", "bad"):
        (inbox / f"{name}.md").write_text("Do it")
    table = f'trigger_type = "ext/notes"\nfolder = "{inbox}"'
    world.configure([sys.executable, "-m", "curupira_sdk", *wrap], {"a": table})
    world.agent(shell='case "$1" in *bad*) exit 3;; esac')
    world.outcomes = True
    world.run("run")
    assert [path.name for path in inbox.glob("started/*")] == ["bad.md"]
    assert [path.name.partition("-")[2] for path in inbox.glob("done/*")] == ["good.md"]
