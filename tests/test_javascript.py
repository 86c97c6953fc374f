"""The JavaScript SDK from outside. `make javascript` runs its own tests."""

import json
import tomllib

import pytest

from curupira_sdk._triggers.items import to_pairs
from curupira_sdk.errors import SerializationError
from tests.support.tools import ROOT, check, cli

SDK = ROOT / "javascript"
PAIRS = json.loads((ROOT / "protocol/vectors/pairs.json").read_bytes())["vectors"]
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
