"""The examples that open the guides to settings and items give what the guides show."""

import runpy
import tomllib

import httpx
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


def test_the_settings_guides_dataclass_and_scratch(monkeypatch, capsys):
    def get(url, headers):
        statuses.append(304 if headers.get("If-None-Match") == '"v1"' else 200)
        cards = [{"id": 1, "title": "Mend it"}] if statuses[-1] == 200 else None
        request = httpx.Request("GET", url)
        return httpx.Response(statuses[-1], json=cards, headers={"ETag": '"v1"'}, request=request)

    statuses, host = [], host_of("boards")
    monkeypatch.setattr(httpx, "get", get)
    monkeypatch.setenv("BOARD_TOKEN", "not-real")
    assert len(host.dry_run()) == 1
    assert [task.prompt for task in host.run()] == ["Do what card 1 asks: Mend it"]
    assert statuses[:2] == [200, 304]
    assert "Telling Email(kind='email', to='team@example.com')" in capsys.readouterr().out
