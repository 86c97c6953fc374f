"""The CI snippets of the conformance page, and the page on the host's own settings."""

import os
import shlex
import shutil
import sys
import tomllib
from xml.etree import ElementTree

import pytest
import yaml

from curupira_sdk._tools.cli import build_parser
from curupira_sdk._tools.ignored_keys import READ, ignored_keys
from tests.docs.test_docs import blocks
from tests.support.tools import ROOT, check

WORKFLOW = ROOT / "docs/samples/languages/conformance.yml"


def test_the_workflow_gives_the_action_what_it_has_built():
    *_, build, step = yaml.safe_load(WORKFLOW.read_text())["jobs"]["conformance"]["steps"]
    assert step["with"].keys() <= yaml.safe_load((ROOT / "action.yml").read_text())["inputs"].keys()
    target, arguments = step["with"]["target"], shlex.split(step["with"]["arguments"])
    assert f"-o {target.removeprefix('./')} " in build["run"]
    assert build_parser().parse_args(["conformance", target, *arguments]).strict


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_line_for_any_ci_checks_a_binary(tmp_path):
    check("cc", "-o", tmp_path / "ext", ROOT / "conformance/extension.c")
    (lines,) = [text for _, _, text in blocks("docs/guides/conformance.md") if "junit" in text]
    python, *arguments = shlex.split(lines.splitlines()[-1])
    assert python == "python"
    arguments.remove("--strict")  # this extension is the least that the host will run
    assert "PASS" in check(sys.executable, *arguments, cwd=tmp_path, env=os.environ)
    assert ElementTree.parse(tmp_path / "conformance.xml").find("*").get("failures") == "0"


def test_the_page_on_the_hosts_settings_has_every_key_and_a_true_example():
    page = "docs/reference/host-settings.md"
    text, shown = (ROOT / page).read_text(), {language: t for language, _, t in blocks(page)}
    for table in ("settings", "settings.polling"):
        assert all(f"{table}.{key}" in text for key in READ[table].split())
    assert not list(ignored_keys(tomllib.loads(shown["toml"])))
    assert list(ignored_keys({"settings": {"batch_size": 5}})) == shown["text"].splitlines()
