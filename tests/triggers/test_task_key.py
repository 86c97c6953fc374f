"""An operator's `task_key`, on triggers that were written for SDK 0.1.0."""

import json
import re
import sys
import tomllib

import pytest

from curupira_sdk import Curupira, RegistrationError
from curupira_sdk.testing import FakeHost, HostError
from tests.support.tools import ROOT, Child, check, cli, write_extension
from tests.support.world import BIN, World

GUIDE = (ROOT / "docs/connectors/first-party.md").read_text()
# One item from each call, out of a feed that lasts as long as the process.
TRACKER = """
    import json, pathlib
    FEEDS = {}

    @dataclass
    class Issue:
        id: str
        title: str
        column: str

    @app.trigger
    def items(file: str, labels: str | list[str] | None = None) -> Issue | None:
        if file not in FEEDS:
            FEEDS[file] = iter(json.loads(pathlib.Path(file).read_text()))
        return next((Issue(*row) for row in FEEDS[file]), None)
"""


@pytest.fixture
def tracker(tmp_path):
    """Sets the open issues, and the policies of a host that has a batch of two."""
    host = FakeHost(write_extension(tmp_path, TRACKER), batch_size=2, outcomes=True)

    def open_issues(*rows, **policies):
        (file := tmp_path / "issues.json").write_text(json.dumps([row.split() for row in rows]))
        host.automation("a", "items", prompt="${title}", file=str(file), **policies)
        return host

    return open_issues


def prompts(tasks):
    return [task.prompt for task in tasks]


@pytest.mark.slow
def test_each_issue_runs_once_under_the_real_host(world):
    script, file = write_extension(world.root, TRACKER), world.root / "issues.json"
    table = f'trigger_type = "ext/items"\nfile = "{file}"\ntask_key = "id"'
    world.configure([sys.executable, script], {"a": table}, batch_size=2)
    for version, more in (("old", ["--size", "2"]), ("edited", []), ("edited again", [])):
        file.write_text(json.dumps([[n, f"{n} {version}", "todo"] for n in "123"]))
        assert world.run("run", *more).returncode == 0
    assert [prompt.split()[1] for prompt in world.prompts()] == ["1", "2", "3"]

    state = {"CURUPIRA_SDK_STATE": str(world.home / ".local/state/curupira-sdk")}
    assert cli("tasks", "retry", "2", env=state).returncode == 0
    assert world.run("run").returncode == 0
    assert [prompt.split()[1] for prompt in world.prompts()] == ["1", "2", "3", "2"]


@pytest.mark.slow
def test_a_list_of_fields_runs_an_issue_again_when_one_changes(tracker):
    key = ["id", "column"]
    assert prompts(tracker("1 a todo", "2 b todo", task_key=key).run()) == ["a", "b"]
    assert prompts(tracker("1 c todo", "2 d review", task_key=key).run()) == ["d"]


@pytest.mark.slow
def test_the_policies_and_outcomes_apply(tracker):
    policies = {"task_key": "id", "task_backlog": "skip", "task_retries": 1, "task_daily_limit": 2}
    assert tracker("1 old todo", **policies).run() == []
    host = tracker("1 old todo", "2 b todo", "3 c todo", **policies)
    assert prompts(host.run(size=1, agent=lambda _: sys.exit(1))) == ["b"]
    assert prompts(host.run()) == ["c"]
    host.advance(25 * 60 * 60)
    assert prompts(host.run()) == ["b"]


def test_a_trigger_that_always_returns_the_same_item_runs_once(app):
    @app.trigger
    def items() -> dict | None:
        calls.append(None)
        return {"id": 1, "read": len(calls)}

    calls, host = [], FakeHost(app)
    host.automation("a", "items", task_key="id")
    assert [len(host.run()) for _ in range(2)] == [1, 0]
    assert len(calls) < 10


def test_a_field_that_is_not_declared_fails_validate(spawn):
    child = spawn(TRACKER)
    assert child.validate({"file": "x", "task_key": ["id", "column"]})["ok"]
    assert 'Did you mean "title"?' in child.validate({"file": "x", "task_key": "titel"})["error"]


@pytest.mark.slow
def test_the_guides_keys_are_fields_of_the_published_connector(published, tmp_path):
    """It is never polled: its source is a public service."""
    rows = re.findall(r"^\| `(github-.*?)` \| `(.*?)` \|", GUIDE, re.MULTILINE)
    plugins = str(published / "curupira-plugins")
    with Child("-m", "curupira_plugins", cwd=tmp_path, PYTHONPATH=plugins) as connector:
        for name, key in rows:
            table = {"repo": "acme/api", "task_key": json.loads(key)}
            table |= {"owner": "acme", "project": 1, "column": "Ready"} if "project" in name else {}
            assert connector.validate(table, name)["ok"]
            assert not connector.validate(table | {"task_key": "nothing"}, name)["ok"]
    assert len(rows) == 3


@pytest.mark.slow
def test_the_guides_tables_pass_the_real_hosts_validate(tmp_path):
    """Through the real uvx. `validate` sends no poll."""
    world = World(tmp_path / "world", shim=False)
    tables = (
        GUIDE.split("```toml\n")[1].split("```")[0].replace("/home/you/curupira-sdk", str(ROOT))
    )
    assert tomllib.loads(tables)["automations"]["fix"]["task_key"] == "id"
    install = re.search("^uv (tool install .*)", GUIDE, re.MULTILINE)[1].split()
    check(BIN / "uv", *install[:-1], ROOT, env=world.env)
    world.settings.write_text(f"{world.preamble()}\n{tables}")
    done = world.run("validate", timeout=300)
    assert done.returncode == 0, done.stderr
    world.settings.write_text(world.settings.read_text().replace('"id"', '"issue_numbr"'))
    assert 'Did you mean "issue_number"?' in world.run("validate", timeout=300).stderr


def test_a_key_function_takes_over_from_a_task_key_and_repeats_nothing(tmp_path):
    def run(task_key, **options):
        app = Curupira(name="case", version="1")
        app.trigger(alias="items", **options)(lambda: iter(items))
        host = FakeHost(app, state=tmp_path / "ledger")
        host.automation("a", "items", prompt="${id} ${event}", task_key=task_key)
        return prompts(host.run())

    def key_of(item):
        return [item["id"], item["event"]] if item["event"] else item["id"]

    items = [{"id": "7", "event": 0}]
    assert run("id", key="id") == ["7 0"]
    items.append({"id": "7", "event": 3})
    assert run("id", key=key_of, former_key="id") == ["7 3"]
    for task_key, options in (("event", {"former_key": "id"}), ("id", {})):
        with pytest.raises(HostError, match="has a key of its own"):
            run(task_key, key=key_of, **options)
    with pytest.raises(RegistrationError, match="needs a function as key="):
        run("id", key="event", former_key="id")
