"""The JavaScript SDK from outside. `make javascript` runs its own tests."""

import json
import shutil
import sys
import tomllib

import pytest

from curupira_sdk._triggers.items import to_pairs
from curupira_sdk.errors import SerializationError
from curupira_sdk.testing import FakeHost
from tests.docs.test_docs import SNIPPET, blocks
from tests.support.tools import ROOT, check, cli
from tests.support.world import World

SDK = ROOT / "javascript"
PAIRS = json.loads((ROOT / "protocol/vectors/pairs.json").read_bytes())["vectors"]
WRAP = [sys.executable, "-m", "curupira_sdk", "wrap", "--"]
TWENTY = """#!/usr/bin/env node
import { defineTriggers, RetryLater, runExtension, trigger } from "curupira-sdk";
import fs from "node:fs";
const items = trigger({
  fields: ["id", "title"],
  async *poll({ count = 3, busy = "" }) {
    for (let id = 0; id < count; id++) {
      yield { id, title: `t${id}` };
      if (fs.existsSync(busy)) throw new RetryLater("rate limited");
    }
  },
  onFinished: ({ id }) => fs.appendFileSync("finished", `${id}\\n`),
});
await runExtension(defineTriggers({ items }), { name: "acme-todo", version: "1.0.0" });
"""
FIRST_PARTY = """
import { defineTriggers, runExtension } from "@caipora-labs/curupira-sdk";
console.log("loading");
const triggers = defineTriggers({
  async openTickets({ project, labels = [], ...others }) {
    return { title: `${project} is broken`, labels, others, gone: undefined };
  },
});
await runExtension(triggers, { name: "@acme/tickets", version: '1 "é" \\x7f' });
"""


@pytest.mark.parametrize("vector", PAIRS, ids=lambda vector: vector["name"])
def test_python_writes_the_pairs_that_javascript_does(vector):
    declared = vector.get("declared", ())
    if "error" in vector:
        with pytest.raises(SerializationError, match=vector["error"]):
            to_pairs(vector["item"], declared)
    else:
        assert [list(pair) for pair in to_pairs(vector["item"], declared).items()] == vector[
            "pairs"
        ]


@pytest.mark.slow
def test_a_program_for_the_first_party_sdk_runs_unchanged(world, tmp_path):
    project = tmp_path / "project"
    named = f"@caipora-labs/curupira-sdk@file:{SDK}"
    check("npm", "install", "--offline", "--prefix", project, named, env=world.env)
    (main := project / "main.mjs").write_text(FIRST_PARTY)

    printed = check("node", main, "--curupira-print-manifest", input="")
    assert tomllib.loads(printed)["launch"]["version"] == '1 "é" \x7f'
    (manifest := project / "curupira-extension.toml").write_text(printed)
    assert cli("manifest", "check", manifest).returncode == 0
    assert world.run("plugins", "install", "--yes", f"path:{manifest}").returncode == 0

    table = 'trigger_type = "ext/open-tickets"\nproject = "api"\nlabels = ["bug"]'
    world.configure(["node", main], {"a": table}, prompt="${title} ${labels} ${others}")
    assert world.run("run").returncode == 0
    assert world.prompts() == ['api is broken ["bug"] {}']


@pytest.mark.slow
def test_the_tutorial_word_for_word(tmp_path):
    world, folder = World(tmp_path / "world", shim=False), tmp_path / "empty"
    folder.mkdir()
    paths = {"/path/to/curupira-sdk": ROOT, "/home/you": world.home, "/path/to": folder}
    script, shown = ["set -e"], []
    for language, title, text in blocks("docs/javascript.md"):
        text = SNIPPET.sub(lambda found: (ROOT / found[1]).read_text(), text)
        if title:
            (folder / title).write_text(text)
        elif language == "sh":
            script.append(text)
        elif language == "toml":
            for placeholder, path in paths.items():
                text = text.replace(placeholder, str(path))
            world.settings.write_text(f"{world.preamble()}\n{text}")
        else:
            shown += text.splitlines()
    env = world.env | {"SDK": str(ROOT), "UV_TOOL_BIN_DIR": str(world.bin)} | npm_registry()
    printed = check("sh", "-c", "\n".join(script), cwd=folder, env=env).splitlines()
    assert [line for line in printed if line in shown] == shown

    shutil.rmtree(folder / "node_modules")
    assert (world.home / "extensions/node_modules/acme-todo/node_modules/curupira-sdk").is_dir()
    first, second = (world.run("run", timeout=300) for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 0), first.stderr
    assert world.prompts() == [line.removeprefix("| ") for line in shown[:2]]
    assert "The agent has ended: Add a licence" in first.stderr


def npm_registry():
    """The user's settings for reaching it, which a scratch home would hide."""
    return {"npm_config_userconfig": check("npm", "config", "get", "userconfig").strip()}


@pytest.fixture
def packed(world, tmp_path):
    """An extension's tarball, with the SDK inside it. Its sources are gone."""
    (project := tmp_path / "project").mkdir()
    shutil.copy(ROOT / "docs/samples/javascript/package.json", project)
    (project / "main.js").write_text(TWENTY)

    def npm(*words):
        return check("npm", "--offline", "--silent", *words, cwd=project, env=world.env).strip()

    npm("install", "--save-bundle", project / npm("pack", SDK))
    tarball = tmp_path / npm("pack", "--pack-destination", tmp_path)
    shutil.rmtree(project)
    return tarball


@pytest.mark.slow
def test_a_packed_extension_delivers_20_items_once_through_npx_and_wrap(packed, world, tmp_path):
    prefix = tmp_path / "installed"
    check("npm", "install", "--offline", "--prefix", prefix, packed, env=world.env)
    installed = prefix / "node_modules/acme-todo"
    done = cli("conformance", installed, "--strict", "--hooks", cwd=tmp_path)
    assert done.returncode == 0 and "Hooks were tried" in done.stdout, done.stdout

    npx = ["npx", "--yes", "--offline", f"file:{packed}"]
    table = 'trigger_type = "ext/items"\ntask_key = "id"\ncount = 20'
    world.configure([*WRAP, *npx], {"a": table}, batch_size=5, max_active_tasks=4)
    for more in (["--size", "7"], [], []):
        done = world.run("run", *more, timeout=900)
        assert done.returncode == 0, done.stderr
    assert sorted(world.prompts()) == sorted(f"Do t{n}" for n in range(20))
    assert sorted((world.root / "finished").read_text().split()) == sorted(map(str, range(20)))


@pytest.mark.slow
def test_retry_later_behind_wrap_does_not_end_the_backlog(tmp_path):
    (script := tmp_path / "main.mjs").write_text(
        TWENTY.replace('"curupira-sdk"', json.dumps((SDK / "src/index.js").as_uri()))
    )
    host = FakeHost([*WRAP, "node", script])
    host.automation("a", "items", task_key="id", task_backlog="skip", busy=str(tmp_path / "busy"))
    (tmp_path / "busy").touch()
    assert host.run() == []
    (tmp_path / "busy").unlink()
    host.advance(120)
    assert host.run() == []
