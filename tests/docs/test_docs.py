"""What the docs show is what happens."""

import re
import runpy
import shlex
import tomllib

import pytest

from curupira_sdk._tools.cli import build_parser
from curupira_sdk.testing import FakeHost
from tests.support.newcomer import newcomer, publish
from tests.support.tools import ROOT, check, cli

PAGES = [*sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
COMMAND = re.compile(r"(?<!/)curupira-sdk (\w.*?)(?: -- .*| > .*)?$", re.MULTILINE)
SNIPPET = re.compile(r'--8<-- "([^":]+)(:\w+)?"\n')


def blocks(page):
    """The language, title and text of each."""
    pattern = r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```$'
    return re.findall(pattern, (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def expanded(text):
    return SNIPPET.sub(lambda found: (ROOT / found[1]).read_text(), text)


def follow(steps, tmp_path):
    """Save each titled block and run each command, in a new home. Returns the printed lines."""
    script = ["set -e"]
    for language, title, text in steps:
        if title:
            script.append(f"printf %s {shlex.quote(expanded(text))} > {title}")
        elif language == "sh":
            script.append(text)
    env = newcomer(tmp_path / "you", publish(tmp_path / "sdk"))
    return check("sh", "-c", "\n".join(script), cwd=tmp_path / "you", env=env).splitlines()


@pytest.mark.slow
def test_the_tutorial_word_for_word(tmp_path):
    steps = blocks("docs/tutorial.md")
    assert steps == blocks("docs/pt-BR/tutorial.md")
    shown = "".join(text for language, _, text in steps if language == "text").splitlines()
    printed = follow(steps, tmp_path)
    assert [line for line in printed if line in shown] == shown
    prompts = tmp_path / "you/curupira-tutorial/acme-tasks/sandbox/prompts.txt"
    assert prompts.read_text().splitlines() == shown[-2:]
    assert sum("finished" in line for line in printed) == 2


@pytest.mark.slow
def test_write_a_connector_word_for_word(tmp_path):
    installing = blocks("docs/index.md")[0]
    printed = follow([installing, *blocks("docs/connectors/write.md")], tmp_path)
    assert " 1 passed in " in printed[-1]


def test_the_readme_shows_the_real_extension_and_the_real_output():
    texts = {language: text for language, _, text in blocks("README.md")}
    assert texts["python"] == (ROOT / "examples/hello/example_hello.py").read_text()
    assert texts["toml"] == (ROOT / "examples/github/settings.toml").read_text()
    command, _, output = texts["console"].partition("\n")
    assert cli(*command.split()[2:], cwd=ROOT).stdout == output


def test_the_readmes_figures_are_those_of_the_figures_page():
    table = (ROOT / "docs/figures/results.txt").read_text(encoding="utf-8")
    ratios = {row.split(" | ")[0][2:]: re.findall(r"\((\S+)x\)", row) for row in table.splitlines()}
    _, ours, theirs = ratios["A round of one poll"]
    expected = [ours, ratios["The same with `key=`"][0], theirs, ratios["Through `uvx`"][0]]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert re.findall(r"(?<![\d.])\d+\.\d\d\b", readme.replace("Python 3.11", "")) == expected


def test_every_example_is_among_the_connectors():
    linked = re.findall(r"\]\(([\w-]+)\.md\)", (ROOT / "docs/connectors/index.md").read_text())
    examples = [path.parent.name for path in ROOT.glob("examples/*/README.md")]
    assert sorted(linked) == sorted([*examples, "first-party", "pull-requests", "write"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_code_comes_from_a_file_and_commands_exist(page):
    for language, _, text in blocks(page):
        if SNIPPET.fullmatch(text):
            continue
        assert language in ("sh", "toml", "ini", "text", "markdown")
        if language == "toml":
            tomllib.loads(text)
        for command in COMMAND.findall(text):
            assert build_parser().parse_args(shlex.split(command)).run


def test_the_guides_samples(monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "acme-token")
    host = FakeHost(runpy.run_path(str(ROOT / "docs/samples/reviews.py"))["app"])
    settings = tomllib.loads((ROOT / "docs/samples/reviews.toml").read_text())
    for name, table in settings["automations"].items():
        host.automation(name, table.pop("trigger_type").removeprefix("acme/"), **table)
    assert [task.prompt for task in host.run()] == [
        "Review #7 in acme/api: Speed up the login page\nLabels: ui, perf\n",
        "Review #7",
    ]
