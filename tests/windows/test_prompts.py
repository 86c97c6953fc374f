"""Windows' limits on a prompt, as each system reports them, and an install without minijinja."""

import json
import sys
import tomllib

import pytest

from curupira_sdk._display.text import UsageError
from curupira_sdk._host import jinja, prompts
from tests.support.tools import ROOT, cli, write_extension


@pytest.mark.parametrize(
    ("prompt", "limit"),
    [
        pytest.param("é" * 7_900, None, id="characters, not bytes"),
        pytest.param("x" * 8_191, "8,191", id="the agent's name needs room too"),
        pytest.param("🌳" * 4_100, "8,191", id="an emoji counts twice"),
        pytest.param('"' * 17_000, "32,767", id="so does a quote"),
        pytest.param("x" * 32_000, "8,191", id="near"),
        pytest.param("x" * 32_767, "32,767", id="over"),
    ],
)
@pytest.mark.parametrize("on_windows", [True, False])
def test_a_long_prompt_is_named_everywhere_and_refused_on_windows(
    prompt, limit, on_windows, monkeypatch
):
    monkeypatch.setattr(prompts, "WINDOWS", on_windows)
    fault, warning = prompts.too_long(prompt), prompts.length_warning(prompt)
    said, other = (fault, warning) if on_windows and limit == "32,767" else (warning, fault)
    assert other is None
    assert f"the limit of {limit} for" in said if limit else said is None


@pytest.mark.slow
def test_try_and_the_harness_warn_of_a_long_prompt_and_pass(tmp_path):
    path = write_extension(tmp_path, "app.trigger(alias='items')(lambda: [{'title': 'x' * 9000}])")
    tried = cli("try", path, "--prompt", "${title}")
    assert (tried.returncode, "8,191" in tried.stdout + tried.stderr) == (0, True)
    options = ("--strict", "--select", "prompt/size", "--format", "json")
    report = json.loads(cli("conformance", path, "--prompt", "${title}", *options).stdout)
    assert report["ok"]
    assert "8,191" in report["long_prompts"]["items"]


def test_without_minijinja_a_prompts_check_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "minijinja", None)
    monkeypatch.delitem(sys.modules, f"{jinja.__name__}.engine", raising=False)
    monkeypatch.delattr(jinja, "engine", raising=False)
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pin = next(need.partition(";")[0] for need in needs if need.startswith("minijinja"))
    with pytest.raises(UsageError, match=f"Install {pin},"):
        prompts.check("Do ${title}", ["title"])
