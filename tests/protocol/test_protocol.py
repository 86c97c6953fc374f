"""`protocol/` agrees with the models, the harness and the real host."""

import hashlib
import io
import json
import re
import runpy
import sys

import pytest
from jsonschema import Draft202012Validator

from curupira_sdk import Attempt, read_frame, write_frame
from curupira_sdk._triggers.relay import attempt_text, read_attempt
from curupira_sdk.conformance._cases import all_cases, unobserved
from curupira_sdk.protocol import task_hash
from tests.support.tools import ROOT, write_extension

SPECIFICATION = (ROOT / "protocol/README.md").read_text(encoding="utf-8")


def load(path):
    return json.loads((ROOT / "protocol" / path).read_bytes())


def validator(name):
    return Draft202012Validator(load(f"schemas/{name.replace('/', '-')}.json"))


def vectors(name):
    return pytest.mark.parametrize("vector", load(name)["vectors"], ids=lambda one: one["name"])


def test_no_generated_file_is_stale():
    made = runpy.run_path(str(ROOT / "docs/generate.py"))["files"]()
    assert set(ROOT.glob("[dp]*/schemas/*")) <= made.keys()
    stale = [path.name for path, text in made.items() if path.read_text("utf-8") != text]
    assert stale == [], "run `make generate`"


def test_every_rule_has_a_case_of_its_level_or_a_reason():
    rules = re.findall(r"^\| `(\S+)` \| (MUST|SHOULD) \|", SPECIFICATION, re.MULTILINE)
    assert sorted(id for id, _ in rules) == sorted([*all_cases(), *unobserved()])
    observed = {id: level.lower() for id, level in rules if id not in unobserved()}
    assert observed == {case.id: case.level for case in all_cases().values()}


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/data/host-traffic").iterdir()), ids=lambda path: path.stem
)
def test_real_traffic_fits_the_schemas(path):
    for line in path.read_bytes().splitlines():
        entry = json.loads(line)
        message = entry["message"]
        if entry["from"] == "host":
            method = message["method"]
            validator("request").validate(message)
            validator(f"{method}.params").validate(message["params"])
        else:
            validator("response").validate(message)
            if "result" in message:
                validator(f"{method}.result").validate(message["result"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("response", {"jsonrpc": "2.0", "id": 1, "result": None}),
        ("response", {"jsonrpc": "2.0", "result": {}}),
        ("trigger/poll.result", {"values": None, "more": True}),
        ("trigger/poll.result", {"values": [{"key": "n", "value": 1}]}),
        ("trigger/onStarted.result", None),
        ("describe.params", {}),
    ],
)
def test_the_schemas_refuse_what_the_host_does(name, message):
    assert not validator(name).is_valid(message)


def test_the_specifications_samples_are_right():
    pattern = r"^### (\S+).*\n\n```json\n(.*)\n(.*)\n```"
    samples = re.findall(pattern, SPECIFICATION, re.MULTILINE)
    assert len(samples) == 6
    for method, params, result in samples:
        validator(f"{method}.params").validate(json.loads(params))
        validator(f"{method}.result").validate(json.loads(result))
    stream = io.BytesIO(re.search(r"```text\n(.*)", SPECIFICATION)[1].encode())
    assert json.loads(read_frame(stream))["method"] == "describe"


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 1))


@vectors("vectors/frames.json")
@pytest.mark.slow
def test_frames_are_read_as_the_host_reads_them(vector, world):
    stream = bytes.fromhex(vector["stream"])
    (world.root / "stream").write_bytes(stream)
    script = "head -c 1 >/dev/null; cat stream; exec >&-; cat >/dev/null"
    world.configure(["sh", "-c", script], {"a": 'trigger_type = "ext/items"'})
    said = world.run("validate").stderr
    if "error" in vector:
        assert "(initialize)" in said and vector.get("host_says", vector["error"]) in said
    else:
        assert "(describe)" in said  # the first reply was taken
    for reader in (io.BytesIO(stream), Trickle(stream)):
        if "error" in vector:
            with pytest.raises((ValueError, EOFError), match=vector["error"]):
                read_frame(reader)
        else:
            assert read_frame(reader).decode() == vector["body"]


def test_a_frames_length_is_in_bytes():
    write_frame(stream := io.BytesIO(), "ação".encode())
    assert stream.getvalue() == "00000006ação".encode()


@vectors("vectors/task-hashes.json")
@pytest.mark.slow
def test_task_hashes_are_the_hosts(vector, world):
    source = f"""
        app.trigger(alias="items")(lambda: None)
        app.on("trigger/poll", lambda _: {{"values": {vector["values"]!r}}})
    """
    argv = [sys.executable, write_extension(world.root, source)]
    world.configure(argv, {"a": 'trigger_type = "ext/items"'}, batch_size=1)
    assert f"a:acme/api:ext/items:{vector['hash']}\n" in world.run("run", "--dry-run").stdout
    assert task_hash((pair["key"], pair["value"]) for pair in vector["values"]) == vector["hash"]


@pytest.mark.slow
def test_a_branch_is_named_by_the_hash_of_the_tasks_hash(world):
    extension = write_extension(world.root, "app.trigger(alias='items')(lambda: [{'id': '7'}])")
    world.configure([sys.executable, extension], {"a": 'trigger_type = "ext/items"'})
    note = f"git branch --show-current > {world.root}/branch"
    world.program("opencode", f'[ "$1" = --version ] && exec echo 1.0.0\n{note}')
    done = world.run("run")
    assert done.returncode == 0, done.stderr
    task = done.stdout.strip().rpartition(":")[2]
    digest = hashlib.sha256(task.encode()).hexdigest()
    assert (world.root / "branch").read_text() == f"curupira/a/ext-items-{digest}\n"


def test_what_wrap_adds_fits_its_schemas():
    attempt, error = re.findall(r"```json\n(.*)", SPECIFICATION.partition("## Behind wrap")[2])
    validator("wrap-error").validate(json.loads(error))
    validator("wrap-attempt").validate(json.loads(attempt))
    assert json.loads(attempt_text(read_attempt(attempt))) == json.loads(attempt)
    assert vars(Attempt()).keys() == load("schemas/wrap-attempt.json")["properties"].keys()
