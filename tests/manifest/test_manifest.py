import json
import random
import re
import shutil
import sys

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from curupira_sdk import Curupira, RegistrationError, manifest
from curupira_sdk._toml.read import Document
from tests.support.tools import ROOT, check, cli, write_extension

CORPUS = json.loads((ROOT / "tests/data/manifests.json").read_bytes())
UNUSABLE = re.compile("protocol-version-(0|1|3|u32-max)$|trigger-types-slash|launch-positional")
GOOD = CORPUS[0]["toml"] + 'version = "1.2.0"\n'


@pytest.fixture
def problems(tmp_path):
    def of(text):
        data = text if isinstance(text, bytes) else text.encode()
        (tmp_path / "curupira-extension.toml").write_bytes(data)
        return manifest.check(tmp_path)

    return of


@pytest.mark.parametrize("case", CORPUS, ids=lambda case: case["name"])
def test_the_corpus_gets_the_hosts_verdict(case, problems):
    errors = [one for one in problems(case["toml"]) if one.severity == "error"]
    assert (not errors) == (case["host_accepts"] and not UNUSABLE.match(case["name"]))
    assert all(error.line for error in errors)
    if not errors:
        model = manifest.loads(case["toml"])
        assert manifest.loads(manifest.dumps(model)) == model
        schema = json.loads((ROOT / "protocol/schemas/manifest.json").read_bytes())
        Draft202012Validator(schema).validate(tomli.loads(manifest.dumps(model)))


VALUES = (
    '1 2 1.0 true "" "x" "uvx" "npx" "executable" "both" "agent" "node" [] ["a"] ["a","b"] [1] '
    "[[]] {} {both={}} {a=1} 2026-01-02 07:32 1e999 -inf 0x1 '\\' \"\\e\" "
    f"{2**64} {2**128}"
).split()
KEYS = "name version kind runtime type args bin program package capabilities agent_providers x"


def mutate(text, rng):
    lines = text.split("\n")
    at, other = rng.randrange(len(lines)), rng.randrange(len(lines))
    match rng.randrange(6):
        case 0:
            del lines[at]
        case 1:
            lines[at], lines[other] = lines[other], lines[at]
        case 2:
            lines[at] = re.sub("=.*", lambda _: f"= {rng.choice(VALUES)}", lines[at])
        case 3:
            cut = rng.randrange(len(lines[at]) + 1)
            lines[at] = lines[at][:cut] + rng.choice(" \t\"'#.,[]é\r\0") + lines[at][cut:]
        case _:
            lines.insert(at, f"{rng.choice(KEYS.split())} = {rng.choice(VALUES)}")
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_mutated_manifests_get_the_hosts_verdict(seed, verdicts, world, problems, tmp_path):
    def installs():
        done = world.run("plugins", "install", "--yes", f"path:{tmp_path}")
        shutil.rmtree(world.home / ".curupira/extensions", ignore_errors=True)
        return done.returncode == 0

    rng, accepted = random.Random(seed), 0
    for _ in range(150):
        text = mutate(rng.choice(CORPUS[:5])["toml"], rng)
        text = mutate(text, rng) if rng.random() < 0.3 else text
        ours = not any(one.severity == "error" for one in problems(text))
        installed = verdicts.of(["manifest", text], installs)
        assert ours == (installed and tomli.loads(text)["protocol_version"] == 2), text
        accepted += ours
    assert 20 < accepted < 130


def test_every_problem_is_reported_with_its_line_and_fix(problems, tmp_path):
    (tmp_path / ".env").touch()
    found = problems(
        'manifest_version = "1"\nname = "a b"\nverson = "1"\nprotocol_version = 2\n'
        'runtime = "node"\nkind = "triger"\ntrigger_types = [\n  "a",\n  "a",\n  "b c",\n'
        '  "d/e",\n  "",\n]\n[launch]\ntype = "uvx"\npackage = "p"\nagent_providers = []\n'
    )
    expected = [
        ("warning", None, None, ".env"),
        ("error", 1, "manifest_version", "is a string. Write an integer"),
        ("error", 1, "version", 'as in version = "1.0.0"'),
        ("error", 2, "name", "letters"),
        ("warning", 3, "verson", 'Did you mean "version"?'),
        ("warning", 5, "runtime", 'Write "python"'),
        ("error", 6, "kind", 'Did you mean "trigger"?'),
        ("warning", 9, "trigger_types[1]", "repeated"),
        ("warning", 10, "trigger_types[2]", "git branch"),
        ("error", 11, "trigger_types[3]", "deleted by hand"),
        ("warning", 12, "trigger_types[4]", "empty"),
        ("error", 14, "launch.executable", "under [launch]"),
        ("warning", 16, "launch.package", "not pinned"),
        ("warning", 17, "launch.agent_providers", "above the first [table]"),
    ]
    assert [(one.severity, one.line, one.key) for one in found] == [row[:3] for row in expected]
    assert [
        one for one, row in zip(found, expected, strict=True) if row[3] not in one.message
    ] == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (GOOD.encode("utf-16"), "UTF-16"),
        (GOOD.encode("utf-16-le"), "UTF-16"),
        (f"# ação\n{GOOD}".encode("cp1252"), "Windows-1252"),
        (GOOD.replace('"python"', "\u201cpython\u201d"), "curly quotes"),
        (GOOD.replace('"python"', '"python\u201d'), "curly quotes"),
        (GOOD.replace("kind =", "kind\u00a0="), "no-break space"),
        (GOOD.replace("\n", "\r"), "bare CR"),
        (f"```toml\n{GOOD}```", "Markdown"),
        (GOOD.replace("[launch]", "[plugins.acme]"), "settings.toml"),
        ('[project]\nname = "acme"', "pyproject.toml"),
        (GOOD + "#" * 2**20, "1 MiB"),
        (GOOD + "x = " + "[" * 500_000, "80 levels"),
        (GOOD + "a." * 400_000 + "a = 1", "80 levels"),
        (GOOD + ("b." * 78 + "b = {") * 70 + "}" * 70, "200 levels"),
        (GOOD + "x = [" + "1," * 20_000 + "]", "20,000 keys and values"),
        (GOOD + "x = " + "9" * 5000, "too long"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_an_unreadable_file_is_told_why(data, cause, problems):
    assert any(cause in one.message for one in problems(data) if one.severity == "error")


def test_the_deepest_manifest_that_is_read_is_written_again(problems):
    text = GOOD + ("b." * 65 + "b = {") * 3 + "}" * 3
    assert [one.severity for one in problems(text)] == ["warning"]
    assert manifest.dumps(manifest.loads(text)).count("b = ") == 198


def test_a_flood_of_problems_is_counted(problems):
    found = problems(GOOD + "args = [" + "1," * 5000 + "]")
    assert (
        len(found) == 101 and found[0].message == "only the first 100 of 5,000 errors are listed."
    )


def test_a_bom_crlf_and_deep_looking_strings_change_nothing(problems):
    assert problems("\ufeff" + GOOD.replace("\n", "\r\n") + f"args = ['{'[.' * 99}']") == []


def test_lines_are_found_through_strings_comments_and_inline_tables():
    document = Document(
        'a = """\n[b]\nc = 1"""  # [d\n"e.f" . g = { h = [1.5,\n {i = 2}],\n j = 3 }\n'
        "[[k]]\nl = ']'\n[m.'n']\no = 1979-05-27 07:32:00\np = 1"
    )
    paths = [("e.f", "g", "h", 0), ("e.f", "g", "h", 1, "i"), ("e.f", "g", "j"), ("k", "l")]
    assert [document.line(path) for path in [*paths, ("m", "n", "p"), ("b",)]] == [
        4,
        5,
        6,
        8,
        11,
        1,
    ]


TOML = st.recursive(
    st.text() | st.booleans() | st.integers(-99, 99) | st.floats(allow_nan=False) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(st.text(), TOML)
def test_any_text_and_any_unknown_key_survive_a_round_trip(version, extra):
    model = manifest.Manifest(**tomli.loads(GOOD) | {"version": version, "tool": extra})
    assert manifest.loads(manifest.dumps(model)) == model


def test_load_raises_with_the_problems(tmp_path):
    with pytest.raises(manifest.ManifestError, match="No such file"):
        manifest.load(tmp_path)
    with pytest.raises(manifest.ManifestError, match="line 6: error: kind") as caught:
        manifest.loads(GOOD.replace('"trigger"', "1"))
    assert [problem.key for problem in caught.value.problems] == ["kind"]


@pytest.mark.slow
def test_the_command_in_each_format(tmp_path):
    (tmp_path / "good").mkdir()
    (tmp_path / "good/curupira-extension.toml").write_text(GOOD)
    (tmp_path / "a,b.toml").write_text(GOOD + '"\\u001b\\n::error::x" = 1')

    def run(*words):
        return cli("manifest", "check", *words, cwd=tmp_path)

    assert [run(*words).returncode for words in (["good"], ["a,b.toml"], ["no"], [])] == [
        0,
        0,
        1,
        2,
    ]
    good, odd = json.loads(run("./good/", "a,b.toml", "--strict", "--format", "json").stdout)
    assert good == {"path": "./good/", "ok": True, "problems": []}
    assert (odd["ok"], list(odd["problems"][0])) == (False, ["severity", "line", "key", "message"])
    annotation, _summary = run("a,b.toml", "--format", "github").stdout.splitlines()
    assert annotation.startswith("::warning file=a%2Cb.toml,line=14::")
    assert run("a,b.toml").stdout.startswith(
        'a,b.toml:14: warning: launch."\\u001b\\n::error::x": '
    )
    assert json.loads(cli("manifest", "schema").stdout)["title"] == "Manifest"


def test_an_extension_prints_its_manifest_and_nothing_else(tmp_path):
    source = """
        app = Curupira(name='My "ext"', version="1\\n2", package="pkg", executable="run")
        print("starting")
        app.trigger(alias="ação")(lambda: None)
    """
    printed = check(sys.executable, write_extension(tmp_path, source), "--curupira-print-manifest")
    model = manifest.loads(printed)
    assert (model.name, model.version, model.trigger_types) == ("My-ext-", "1\n2", ["ação"])
    assert (model.launch.package, model.launch.executable) == ("pkg", "run")


def test_print_manifest_with_and_without_a_template(capsys):
    app = Curupira(name="a", version="3")
    app.print_manifest("{version} {python} {{x}}")
    assert capsys.readouterr().out == f"3 {sys.executable} {{x}}\n"
    with pytest.raises(RegistrationError, match="needs a trigger"):
        app.print_manifest()
    app.trigger(alias="items")(lambda: None)
    app.print_manifest()
    assert manifest.loads(capsys.readouterr().out).launch.executable == "a"


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("examples/*/example_*.py")), ids=lambda path: path.stem
)
@pytest.mark.slow
def test_each_examples_manifest_is_current(script):
    printed = check(sys.executable, script, "--curupira-print-manifest")
    assert manifest.loads(printed) == manifest.load(script.parent)
    assert manifest.check(script.parent) == []
