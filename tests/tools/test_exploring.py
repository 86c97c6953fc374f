"""What `inspect` and `try` tell an operator that the host never would."""

import json
import re
import shlex
import sys

import pytest

from curupira_sdk._host.plugins import Plugin
from curupira_sdk._tools.authoring import registry, starting, views
from curupira_sdk.testing import FakeHost
from tests.support.tools import ROOT, ZOO, cli, write_extension

HELLO = ROOT / "examples/hello/example_hello.py"
ISSUES = """
@app.trigger(key=("number", "part"), lock="number", scope="site", lease=5400, timeout=20)
def issues(site: str, size: int = 3, token: Secret = Secret.env("TRACKER_TOKEN")):
    return [{"number": n // 2, "part": n, "title": f"issue {n}"} for n in range(size)]

@app.trigger
def plain():
    return [{"title": "plain"}]
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "a-token-value")
    return write_extension(tmp_path, ISSUES)


@pytest.mark.slow
def test_inspect_shows_how_an_sdk_trigger_delivers(script):
    assert "site, $TRACKER_TOKEN" in cli("inspect", script).stdout
    shown = cli("inspect", script, "issues").stdout
    lines = ["Key: number, part", "Lock: number", "Scope: site", "Lease: 90 minutes"]
    assert "\n".join([*lines, "Timeout: 20 s"]) in shown
    assert re.search(r"token +secret +\$TRACKER_TOKEN", shown) and "a-token-value" not in shown
    assert re.findall(r"^task_\w+", shown, re.MULTILINE).count("task_scope") == 1
    assert "task_retries" in shown and "task_daily_limit" in shown
    shown = cli("inspect", script, "plain").stdout
    assert "Key: none" in shown and "Lease" not in shown and "Timeout: none" in shown


@pytest.mark.slow
def test_try_says_what_the_ledger_hid_from_each_automation(script, world, tmp_path):
    host = FakeHost(script, state=tmp_path / "state")
    host.automation("a", "issues", site="one", size=3)
    host.automation("d", "plain", task_key="title")
    assert len(host.run()) == 4
    world.configure(
        [sys.executable, script],
        {
            "a": 'trigger_type = "ext/issues"\nsite = "one"\nsize = 3',
            "b": 'trigger_type = "ext/issues"\nsite = "two"\nsize = 2',
            "c": 'trigger_type = "ext/plain"',
            "d": 'trigger_type = "ext/plain"\ntask_key = "title"',
        },
    )
    shown = cli("try", script, "--settings", world.settings).stdout
    assert re.findall(r"^(?:[a-d]: |The ledger).*", shown, re.MULTILINE) == [
        "a: 0 items",
        "The ledger hid 3 items: 3 finished.",
        "b: 1 item",
        "The ledger hid 1 item: 1 waiting for its lock.",
        "c: 1 item",
        "d: 0 items",
        "The ledger hid 1 item: 1 finished.",
    ]
    assert "_defaults" not in shown


@pytest.mark.slow
@pytest.mark.parametrize(
    "policy", ["task_retries=2", "task_daily_limit=1", "task_backlog=skip", "task_scope=7"]
)
def test_the_harness_finds_no_fault_with_a_task_key(policy, script):
    given = ["--trigger", "issues", "--set", "site=one", "--set", policy]
    done = cli("conformance", script, *given, "--hooks", "--strict")
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("guide", ["exploring", "conformance"])
def test_a_guides_first_example_prints_what_it_shows(guide):
    page = (ROOT / f"docs/guides/{guide}.md").read_text()
    commands, shown = re.search(r"```sh\n([^`]*)```\n\n```text\n([^`]*)```", page).groups()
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
