"""The harness's promise: its verdict is the real host's."""

import json
import py_compile
import re
import runpy
import shutil
import subprocess
import sys

import pytest

from curupira_sdk._host import prompts
from curupira_sdk._host.faults import HostError
from curupira_sdk.conformance._cases import all_cases
from tests.support.prompts import Generator, Sample, by_the_harness, by_the_host
from tests.support.tools import ROOT, ZOO, check, cli, cli_in_process
from tests.support.world import World

pytestmark = pytest.mark.slow  # each may start the real host

MODES = runpy.run_path(str(ZOO))["MODES"]
ZOO_SOURCE, ONE_ITEM = (file.read_text("utf-8") for file in (ZOO, ZOO.with_name("one_item.py")))
TROUBLES = re.findall("^### `(.*)`", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)


def test_every_case_fails_on_some_extension():
    assert {mode.split(":")[1] for mode in MODES} - {""} == set(all_cases())
    levels = [mode.split(":")[0] for mode in MODES]
    assert levels.count("must") >= 40
    assert levels.count("odd") >= 10


@pytest.fixture(scope="session")
def compiled_zoo(tmp_path_factory):
    """Each mode is started some twenty times, and compiling it would be a third of each start."""
    return py_compile.compile(ZOO, tmp_path_factory.mktemp("zoo") / "extension.pyc", doraise=True)


def run_the_host(world, hangs):
    """How it ended, and what it said of a failure, less this machine's paths."""
    try:
        host = world.run("run", timeout=6 if hangs else 120)
    except subprocess.TimeoutExpired:
        return "hung", ""
    if host.returncode == 0:
        return "passed", ""
    said = host.stdout + host.stderr
    for path in (world.root, sys.executable, ROOT, sys.base_prefix):
        said = said.replace(str(path), "...")
    return "failed", said


def by_the_recorded_host(sample, verdicts, world):
    case = ["prompt", sample.prompt, sample.item, sample.declared, ONE_ITEM]
    return tuple(verdicts.of(case, lambda: by_the_host(sample, world)))


@pytest.mark.parametrize("mode", MODES)
def test_the_verdicts_agree(mode, verdicts, compiled_zoo, world, tmp_path):
    level, rule, _ = mode.split(":")
    argv = [sys.executable, "-S", compiled_zoo, mode]
    table = f'trigger_type = "ext/{MODES[mode].name}"'
    world.configure(argv, {"a": table}, prompt="{{ title }}", batch_size=4)
    hangs = rule == "process/answers"
    ending, said = verdicts.of(["extension", mode, ZOO_SOURCE], lambda: run_the_host(world, hangs))
    assert (ending == "hung") == hangs
    host_fails = ending != "passed"

    target = []
    if rule == "manifest/agrees":
        shutil.copy(ROOT / "examples/hello/curupira-extension.toml", world.bin)
        world.program("extension", f"exec {sys.executable} {ZOO} {mode}")
        target = [world.bin / "extension"]
    options = ["--hooks", "--format", "json", "--timeout", 3 if hangs else 30]
    path = {"PATH": world.env["PATH"]}
    done = (cli if verdicts.all_live else cli_in_process)(
        "conformance", *target, "--settings", world.settings, *options, cwd=tmp_path, env=path
    )
    report = json.loads(done.stdout)
    found = {case["id"]: case["status"] for case in report["cases"] if case["findings"]}

    assert host_fails == (level == "must")
    assert done.returncode == int(host_fails), found
    if level == "must":
        assert [id for id, status in found.items() if status == "failed"] == [rule]
    elif level == "should":
        assert found.get(rule) == "warning"
    else:
        assert found == {}
    if level == "must" and not hangs:
        (failed,) = (case for case in report["cases"] if case["id"] == rule)
        assert failed["findings"][0]["host_says"] in said
        assert any(text in said for text in TROUBLES)


@pytest.mark.parametrize(
    "prompt",
    [
        "${title} ${nothing-like-it} $title $$ $automation $automation_x ${repository} ${",
        "{{ _fields['id'] | int + 1 }} {{ [true, none] }} {{ {'a': '<'} | tojson }}\n",
        "a\n  {% if id %}\nb{% endif %}\n{# c #}{% raw %}${title} {% break %}{% endraw %}",
        """{% for k in '{"b": 1, "a": 2.0}' | fromjson %}{{ k }}{% endfor %}""",
        "${titel}",
        "${pr}",
        "${#a[@]}",
        "{{ range(2) }}",
        "{{ title.upper() }}",
        "{{ title | urlencode }}",
        "{{ title | truncate(length=5) }}",
        "{{ title | fromjson }}",
        "{% for x in [1] %}{% break %}{% endfor %}",
        "{% if title %}",
    ],
)
def test_a_prompt_is_refused_or_rendered_as_by_the_host(prompt, verdicts, world):
    def run_one_task():
        argv = [sys.executable, "-S", ZOO, "odd::plain"]
        world.configure(argv, {"a": 'trigger_type = "ext/items"'}, prompt=prompt)
        return world.run("run", "--size", "1").returncode, world.prompts()

    fields = {"id": "1", "title": "task 1", "automation": "a", "repository": "acme/api"}
    try:
        prompts.check(prompt, ["id", "title"])
        ours = 0, [prompts.render(prompt, fields)]
    except HostError as error:
        ours = 2 if error.rule == "prompt/valid" else 1, []
    assert list(ours) == verdicts.of(["task", prompt, ZOO_SOURCE], run_one_task)


@pytest.mark.parametrize("first_seed", range(0, 48, 12))
def test_generated_prompts_get_the_hosts_verdict_and_text(first_seed, verdicts, world):
    samples = [Generator(seed).sample() for seed in range(first_seed, first_seed + 12)]
    by_host = [(sample.prompt, by_the_recorded_host(sample, verdicts, world)) for sample in samples]
    assert [(sample.prompt, by_the_harness(sample)) for sample in samples] == by_host
    assert {exit_code == 0 for _, (exit_code, _) in by_host} == {True, False}


@pytest.mark.parametrize(
    ("prompt", "exit_code"),
    [
        ("{% for k, v in (meta|fromjson).items() %}{{ k }}{% endfor %}", 1),
        ("{{ (meta|fromjson).get('a') }}", 1),
        ("{{ (meta|fromjson).a.count(1) }}", 1),
        ("{{ _fields.keys() }}", 1),
        ("{{ ('[]'|fromjson)[::-1] }}", 1),
        ("{{ 'NaN'|fromjson }}", 1),
        ("{{ ('[' * 128 ~ ']' * 128)|fromjson|length }}", 1),
        ("{{ ('[' * 127 ~ ']' * 127)|fromjson|length }} {{ 7|fromjson }}", 0),
        ("{% set m = meta|fromjson %}{{ m.items is defined }} {{ m is mapping }} {{ m.a[0] }}", 0),
        ("${self} {{ self }} {{ meta|fromjson }} {{ meta|fromjson|pprint }}", 0),
        ("{{ []|max|pprint }} {{ none|pprint }}", 0),
        ("{{ {'b': 1, 'a': {'d': 1, 'c': 2}} }} {{ dict(b=1, a=2) }} {{ '{% break %}' }}", 0),
    ],
)
def test_a_prompt_sees_the_hosts_lists_and_maps(prompt, exit_code, verdicts, world):
    sample = Sample(prompt, {"self": "s", "meta": '{"b": "it\'s", "a": [1, 1e-7]}'}, [])
    by_host = by_the_recorded_host(sample, verdicts, world)
    assert by_the_harness(sample) == by_host and by_host[0] == exit_code


def test_a_compiled_extension_passes_and_runs(world, tmp_path):
    check("cc", "-Wall", "-Werror", "-o", tmp_path / "ext", ROOT / "conformance/extension.c")
    done = cli("conformance", "./ext", "--hooks", "--strict", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    world.configure([tmp_path / "ext"], {"a": 'trigger_type = "ext/items"'})
    assert world.run("run").returncode == 0
    assert world.prompts() == ["Do from C"]


@pytest.mark.matrix
def test_a_node_extension_passes_and_runs_through_the_real_npx(tmp_path):
    world, inbox = World(tmp_path / "world", shim=False), tmp_path / "inbox"
    inbox.mkdir()
    package = ROOT / "examples/node-inbox"
    table = f'trigger_type = "ext/notes"\nfolder = "{inbox}"'
    world.configure(["--yes", "--offline", package], {"a": table}, launcher="npx")

    (inbox / "first.md").write_text("x")
    done = cli("conformance", world.settings, "--hooks", "--strict", env=world.env)
    assert done.returncode == 0, done.stdout + done.stderr

    for name in ("ação", "b"):
        (inbox / f"{name}.md").write_text("x")
    assert [world.run("run", timeout=120).returncode for _ in range(2)] == [0, 0]
    assert world.prompts() == ["Do ação", "Do b"]
