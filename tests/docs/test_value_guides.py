"""The examples that open the guides to settings and items give what the guides show."""

import runpy
import tomllib

import pytest

from curupira_sdk.testing import FakeHost, HostError
from tests.support.tools import ROOT


def host_of(sample, **renamed):
    path = ROOT / "docs/samples/values" / sample
    host = FakeHost(runpy.run_path(f"{path}.py")["app"])
    for name, table in tomllib.loads(path.with_suffix(".toml").read_text())["automations"].items():
        trigger = table.pop("trigger_type").removeprefix("acme/")
        host.automation(name, trigger, **{renamed.get(k, k): v for k, v in table.items()})
    return host


def shown(guide):
    return (ROOT / "docs/guides" / guide).read_text().split("```text\n")[1].split("\n```")[0]


def test_the_settings_guide(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/a.md").write_text("Add a test.")
    assert [task.prompt for task in host_of("inbox").run()] == [
        "Do what this note asks: Add a test."
    ]
    with pytest.raises(HostError) as refusal:
        host_of("inbox", folder="fodler").validate()
    assert shown("settings.md") in str(refusal.value)


def test_the_items_guide(capsys):
    assert [task.prompt for task in host_of("builds").run()] == [shown("items.md")]
    assert "the build of 31 January" in capsys.readouterr().out
