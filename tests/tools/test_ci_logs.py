"""An extension's text never becomes a CI runner's command, in any output."""

import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curupira_sdk._display.terminal import console, table
from curupira_sdk._display.text import defused, json_text
from curupira_sdk._host.faults import HostError
from curupira_sdk.conformance import _reports
from curupira_sdk.conformance._cases import all_cases
from curupira_sdk.conformance._results import Report, Result
from tests.support.tools import cli, write_extension

TEXT = "::error::first ##[error]inline\n \u00a0::error::indented ##vso[task.complete]"
TEXTS = st.lists(st.sampled_from([":", "::", "#", "##", "[", "vso", " ", "\n", "\\"])).map("".join)


def commands(output):
    """As GitHub's runner finds them, and Azure's."""
    lines = re.split("[\r\n]", output)
    return [line for line in lines if line.lstrip()[:2] == "::" or re.search(r"##(vso)?\[", line)]


@given(TEXTS)
def test_defusing_only_adds_backslashes_and_json_reads_back_the_same(text):
    assert commands(defused(text)) == commands(json_text({text: [text]})) == []
    assert defused(text).replace("\\", "") == text.replace("\\", "")
    assert json.loads(json_text({text: [text]})) == {text: [text]}


@pytest.mark.parametrize("width", range(20, 30))
def test_wrapping_starts_no_line_with_a_command(width, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    console().print("w" * 19 + " ::error::wrapped")
    console().print(table(["key"], [["w" * 24 + "::error::folded"], [TEXT]]))
    printed = capsys.readouterr().out
    assert commands(printed) == [] and "error" in printed


def test_each_format_of_a_report_keeps_the_text_and_has_only_its_own_commands():
    fault = HostError("reply/no-error", TEXT, TEXT, TEXT.encode())
    report = Report(TEXT, results=[Result(all_cases()["reply/no-error"], "failed", [fault])])
    report.unpolled[TEXT] = TEXT
    for write in (_reports.as_text, _reports.as_json, _reports.as_junit):
        assert commands(write(report)) == []
    assert json.loads(_reports.as_json(report))["not_polled"] == {TEXT: TEXT}
    assert ElementTree.fromstring(_reports.as_junit(report)).find(".//skipped").text == TEXT
    annotations = _reports.as_github(report)
    assert [line.split()[0] for line in commands(annotations)] == ["::error", "::warning"]
    assert "##[" not in annotations


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "try extension.py --prompt ${title}",
        "inspect extension.py items",
        "inspect extension.py --format json",
        "manifest check odd.toml",
        "manifest check odd.toml --format json",
        "conformance odd.toml",
    ],
)
def test_no_command_prints_one(words, tmp_path):
    source = f"""
        def items(): return [{{"title": {TEXT!r}}}]
        items.__doc__ = {TEXT!r}
        app.trigger(items)
    """
    write_extension(tmp_path, source)
    (tmp_path / "odd.toml").write_text(f"[plugins]\n{json.dumps(TEXT)} = 1\n[{json.dumps(TEXT)}]")
    done = cli(*words.split(), cwd=tmp_path)
    assert "inline" in done.stdout + done.stderr
    assert commands(done.stdout + done.stderr) == []
