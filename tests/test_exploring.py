"""What `inspect` and `try` tell an operator that the host never would."""

import json
import re
import shlex
import sys

import pytest

from curupira_sdk._authoring import registry, starting, views
from curupira_sdk._host.plugins import Plugin
from tests.support.tools import ROOT, ZOO, cli

HELLO = ROOT / "examples/hello/example_hello.py"


@pytest.mark.slow
@pytest.mark.parametrize("guide", ["exploring", "conformance"])
def test_a_guides_first_example_prints_what_it_shows(guide):
    page = (ROOT / f"docs/guides/{guide}.md").read_text()
    commands, shown = re.findall(r"^```\w+\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)[:2]
    printed = "".join(cli(*shlex.split(one)[1:], cwd=ROOT).stdout for one in commands.splitlines())
    assert [line.rstrip() for line in printed.splitlines()] == shown.splitlines()


@pytest.mark.parametrize(
    ("argv", "online", "offline", "says"),
    [
        ("uvx --from /a/b acme", 0.6, 0.1, "in 100 ms. uvx asks the package index at every start."),
        (
            "uvx --with c --from=/a/b acme",
            0.6,
            0.1,
            "`uv tool install --with c /a/b` once, and put",
        ),
        ("uvx acme", 0.6, 0.1, "`uv tool install SOURCE`"),
        ("uvx --from git+file:///a@v1 acme", 0.6, None, "must name a full commit hash"),
        ("npx --yes acme", 0.9, 0.4, "npx asks the registry at every start"),
        ("uvx --from /a/b acme", 2.0, 1.9, None),
        ("uvx --from /a/b acme", 0.2, 0.1, None),
        ("uvx --offline --from /a/b acme", 0.6, 0.1, None),
        ("python acme.py", 0.6, 0.1, None),
    ],
)
def test_the_launcher_is_blamed_only_if_the_network_is_what_takes_the_time(
    argv, online, offline, says, monkeypatch
):
    monkeypatch.setattr(starting, "_fastest", lambda _, variables: offline if variables else online)
    seconds, advice = starting.measure(Plugin("", argv.split()), 30)
    assert seconds == online
    assert says in advice if says else advice is None


@pytest.mark.slow
def test_inspect_times_each_plugin_of_the_settings(world):
    world.program("uvx", '[ -z "$UV_OFFLINE" ] && sleep 0.3 && exec "$@"')
    world.configure([sys.executable, HELLO], {})
    done = cli("inspect", world.settings, "--format", "json", env=world.env)
    (found,) = json.loads(done.stdout)["extensions"]
    assert found["start_seconds"] >= 0.3
    assert found["start_advice"].startswith("It cannot start without the network.")


def test_the_time_and_the_remedy_are_shown(capsys):
    extension = {"target": "plugins.a", "name": "acme", "version": "1", "starts": True}
    timing = {"start_seconds": 0.614, "start_advice": "Do this."}
    views.show_registry([extension | timing | {"error": None, "triggers": []}], in_full=False)
    shown = "acme 1 (plugins.a): starts in 614 ms\nslow launcher: Do this.\n"
    assert capsys.readouterr().out == shown


@pytest.mark.slow
@pytest.mark.parametrize(
    "reaction", ["sys.exit(1)", "time.sleep(600)", "{}", "{'key': 7}", "1 / 0"]
)
def test_another_extension_may_do_anything_when_it_is_asked_about_the_sdk(reaction, tmp_path):
    (tmp_path / "other.py").write_text(
        f"import sys, time\nsys.path.insert(0, {str(ZOO.parent)!r})\nfrom extension import Plain\n"
        "class Other(Plain):\n"
        "    def result(self, method, params):\n"
        f"        return {reaction} if 'sdk/' in method else super().result(method, params)\n"
        "Other().serve()\n"
    )
    (found,) = registry.read([Plugin("", [sys.executable, str(tmp_path / "other.py")])], 30)
    assert found["starts"] and [(t["name"], t["sdk"]) for t in found["triggers"]] == [
        ("items", None)
    ]


@pytest.mark.slow
def test_the_sdks_own_questions_reach_no_recording(tmp_path):
    record = [sys.executable, "-m", "curupira_sdk", "record", "-o", tmp_path / "file", HELLO]
    assert cli("inspect", "--", *record).returncode == 0
    entries = [json.loads(line) for line in (tmp_path / "file").read_text().splitlines()[1:]]
    assert [entry["from"] for entry in entries] == ["host", "extension"] * (len(entries) // 2)
    methods = {entry["message"]["method"] for entry in entries[::2]}
    assert methods == {"initialize", "describe", "trigger/schema", "shutdown"}
