"""The JavaScript SDK from outside. `make javascript` runs its own tests."""

import json
import shutil
import sys
import tomllib

import pytest

from curupira_sdk import Attempt
from curupira_sdk._triggers.items import to_pairs
from curupira_sdk._triggers.policy import DESCRIPTIONS
from curupira_sdk.errors import SerializationError
from curupira_sdk.testing import FakeHost
from tests.support.tools import ROOT, check, cli, wait_until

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


def test_it_knows_the_same_task_keys_and_attempt_as_python():
    program = """
        const { WRAP_KEYS } = await import("./src/settings.js");
        const { unknownAttempt } = await import("./src/attempt.js");
        console.log(JSON.stringify([WRAP_KEYS, Object.keys(unknownAttempt())]));
    """
    keys, members = json.loads(check("node", "--input-type=module", "-e", program, cwd=SDK))
    assert set(keys) == DESCRIPTIONS.keys()
    assert set(members) == {name.replace("_c", "C") for name in vars(Attempt())}


@pytest.mark.slow
def test_a_misspelt_field_is_named_by_the_harness_and_by_try(tmp_path):
    script = write_program(tmp_path, TWENTY.replace("id, title: ", "id, titel: "))
    says = 'The declared "title" is null in every item, and "titel" is not declared.'
    done = cli("conformance", script, "--strict", "--format", "json")
    (case,) = [one for one in json.loads(done.stdout)["cases"] if one["status"] == "failed"]
    assert (case["id"], case["findings"][0]["detail"]) == ("item/declared-fields", says)
    assert says in cli("try", script).stdout


def write_program(folder, source):
    sdk = json.dumps((SDK / "bundle.js").as_uri())
    (script := folder / "main.mjs").write_text(source.replace('"curupira-sdk"', sdk))
    return script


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
@pytest.mark.parametrize(
    ("count", "runner"), [(2, "node"), pytest.param(20, "npx", marks=pytest.mark.matrix)]
)
def test_a_packed_extension_delivers_each_item_once(count, runner, packed, world, tmp_path):
    prefix = tmp_path / "installed"
    check("npm", "install", "--offline", "--prefix", prefix, packed, env=world.env)
    installed = prefix / "node_modules/acme-todo"
    done = cli("conformance", installed, "--strict", "--hooks", cwd=tmp_path)
    assert done.returncode == 0 and "Hooks were tried" in done.stdout, done.stdout

    args = ["--yes", "--offline", f"file:{packed}"] if runner == "npx" else [installed / "main.js"]
    table = f'trigger_type = "ext/items"\ntask_key = "id"\ncount = {count}'
    world.configure([*WRAP, runner, *args], {"a": table}, batch_size=5, max_active_tasks=4)
    for more in (["--size", str(count // 3 + 1)], [], []):
        done = world.run("run", *more, timeout=900)
        assert done.returncode == 0, done.stderr
    assert sorted(world.prompts()) == sorted(f"Do t{n}" for n in range(count))
    assert sorted((world.root / "finished").read_text().split()) == sorted(map(str, range(count)))


@pytest.mark.slow
def test_retry_later_behind_wrap_does_not_end_the_backlog(tmp_path):
    host = FakeHost([*WRAP, "node", write_program(tmp_path, TWENTY)])
    host.automation("a", "items", task_key="id", task_backlog="skip", busy=str(tmp_path / "busy"))
    (tmp_path / "busy").touch()
    assert host.run() == []
    (tmp_path / "busy").unlink()
    host.advance(120)
    assert host.run() == []


# With a `count`, its first round gives two tasks. The others fail.
FAILS_LATER = """
import { defineTriggers, runExtension } from "curupira-sdk";
import fs from "node:fs";
async function* items({ count }) {
  if (count && !fs.existsSync("given")) {
    fs.writeFileSync("given", "");
    return yield* [{ title: "quick" }, { title: "slow" }];
  }
  fs.appendFileSync("errors", "one\\n");
  throw new Error("the service is away");
}
await runExtension(defineTriggers({ items }), { name: "acme-todo", version: "1.0.0" });
"""


@pytest.mark.slow
def test_an_error_in_a_poll_stops_only_a_finite_run_with_no_task_at_work(world, tmp_path):
    argv = ["node", write_program(tmp_path, FAILS_LATER)]
    world.configure(argv, {"a": 'trigger_type = "ext/items"\ncount = 0'})
    done = world.run("run")
    assert done.returncode != 0 and "the service is away" in done.stderr
    host = world.start("run", "--watch")
    try:
        wait_until(lambda: len(world.lines("errors")) >= 3, 60)
    finally:
        world.kill(host)


@pytest.mark.slow
def test_an_error_in_a_poll_kills_no_agent(world, tmp_path):
    argv = ["node", write_program(tmp_path, FAILS_LATER)]
    world.configure(argv, {"a": 'trigger_type = "ext/items"\ncount = 2'}, max_active_tasks=2)
    quick = "until [ -e begun ]; do sleep 0.1; done"
    slow = "touch begun; until [ -e errors ]; do sleep 0.1; done; sleep 1; echo done >ended"
    world.agent(shell=f'cd $0; case "$1" in *quick*) {quick};; *) {slow};; esac')
    world.run("run")
    assert world.lines("ended") == ["done"]
