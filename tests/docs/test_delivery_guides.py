"""The examples that open the guides to delivery do what the guides say."""

import runpy
import sqlite3
import tomllib
from contextlib import closing

from curupira_sdk.testing import FakeHost
from tests.docs.test_docs import blocks
from tests.support.operating import HOUR
from tests.support.tools import ROOT, check

SAMPLES = ROOT / "docs/samples/delivery"


def host_of(sample, **options):
    return FakeHost(runpy.run_path(str(SAMPLES / sample))["app"], **options)


def configure(host, guide, folder):
    (text,) = [text for kind, _, text in blocks(f"docs/guides/{guide}") if kind == "toml"]
    ((name, table),) = tomllib.loads(text)["automations"].items()
    trigger = table.pop("trigger_type").removeprefix("acme/")
    host.automation(name, trigger, **table | {"folder": folder})


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(name)


def test_running_each_task_once(tmp_path):
    write(tmp_path, "a.md")
    host = host_of("once.py")
    for pattern, count in [("*.md", 1), ("a*.md", 0)]:
        host.automation("a", "notes", folder=tmp_path, pattern=pattern)
        assert len(host.run()) == count
        assert (tmp_path / "a.md.done").exists()
        write(tmp_path, "a.md")


def test_a_note_whose_agent_failed_is_not_archived(tmp_path):
    write(tmp_path, "a.md")
    host = host_of("once.py", outcomes=True)
    host.automation("a", "notes", folder=tmp_path)
    assert len(host.run(agent=lambda task: 1 / 0)) == 1
    assert (tmp_path / "a.md").exists()


def test_when_an_agent_fails(tmp_path):
    def agent(task):
        if task.item["name"] == "bad.md":
            raise SystemExit(1)

    write(tmp_path, "good.md", "bad.md")
    host = host_of("outcomes.py", outcomes=True, worktrees=True)
    configure(host, "failures.md", tmp_path)
    for _ in range(4):
        host.run(agent=agent)
        host.advance(HOUR)
    assert (tmp_path / "bad.md.failed").read_text() == "Gave up after 3 attempts."
    pushed = check("git", "-C", host.remote(), "branch", "--list", "curupira/*").split()
    assert pushed == [task.branch for task in host.tasks if not task.error]


def test_reading_only_what_changed(tmp_path):
    host = host_of("cursor.py", batch_size=1)
    host.automation("a", "crashes", database=tmp_path / "db", prompt="${message}")
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as db:
        db.execute("CREATE TABLE crashes (id INTEGER PRIMARY KEY, message)")
        for messages in ("ab", "cd"):
            db.executemany("INSERT INTO crashes (message) VALUES (?)", messages)
            host.run(size=1)
    host.run()
    assert [task.prompt for task in host.tasks] == list("abcd")


def test_limiting_cost(tmp_path):
    write(tmp_path, "7/old.md")
    host = host_of("locks.py")
    configure(host, "cost.md", tmp_path)
    assert host.run() == []
    write(tmp_path, "7/a.md", "7/b.md", "8/a.md")
    assert [task.item["text"] for task in host.dry_run()] == ["7/a.md", "8/a.md"]
