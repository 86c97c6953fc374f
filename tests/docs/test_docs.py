"""What the docs show is what happens."""

import os
import re
import runpy
import shlex
import tomllib

import pytest

from curupira_sdk._tools.cli import build_parser
from curupira_sdk.testing import FakeHost
from tests.support.tools import ROOT, check, cli
from tests.support.world import BIN, download_settings

PAGES = [*sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
SNIPPET = re.compile(r'--8<-- "([^":]+)(:\w+)?"\n')


def blocks(page):
    """The language, title and text of each."""
    pattern = r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```$'
    return re.findall(pattern, (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_tutorial_word_for_word(tmp_path):
    steps = blocks("docs/tutorial.md")
    assert steps == blocks("docs/pt-BR/tutorial.md")
    script, shown = ["set -e"], []
    for language, title, text in steps:
        text = SNIPPET.sub(lambda found: (ROOT / found[1]).read_text(), text)
        if title:
            script.append(f"printf %s {shlex.quote(text)} > {title}")
        elif language == "sh":
            script.append(text)
        else:
            shown += text.splitlines()
    (tmp_path / "bin").mkdir()
    for program in ("uv", "uvx"):  # all that the reader is told to have
        (tmp_path / "bin" / program).symlink_to(BIN / program)
    path = f"{tmp_path}/bin:{os.environ['PATH']}"
    env = os.environ | download_settings() | {"HOME": str(tmp_path), "PATH": path}
    printed = check("sh", "-c", "\n".join(script), cwd=ROOT, env=env).splitlines()
    assert [line for line in printed if line in shown] == shown
    prompts = tmp_path / "curupira-tutorial/acme-tasks/sandbox/prompts.txt"
    assert prompts.read_text().splitlines() == shown[-2:]
    assert sum("finished" in line for line in printed) == 2


def test_the_readme_shows_the_real_extension_and_the_real_output():
    texts = {language: text for language, _, text in blocks("README.md")}
    assert texts["python"] == (ROOT / "examples/hello/example_hello.py").read_text()
    command, _, output = texts["console"].partition("\n")
    assert cli(*command.split()[2:], cwd=ROOT).stdout == output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_code_comes_from_a_file_and_commands_exist(page):
    for language, _, text in blocks(page):
        if SNIPPET.fullmatch(text):
            continue
        assert language in ("sh", "toml", "text", "markdown")
        if language == "toml":
            tomllib.loads(text)
        for command in re.findall(r"curupira-sdk (\w.*?)(?: -- .*| > .*)?$", text, re.MULTILINE):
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
