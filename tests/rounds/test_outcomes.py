"""What a hook and the ledger get of an attempt, whatever comes between."""

import pytest

from curupira_sdk import Attempt, Cursor, Curupira, Failed, Poll
from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._ledger.sqlite import SQLite
from curupira_sdk._rounds import lifecycle
from curupira_sdk._tools.operating.selection import open_ledger
from curupira_sdk.testing import FakeHost
from tests.support.operating import HOUR, beside, failing, ids, operate, report, states


def host_of(app, count=2, **options):
    app.trigger(alias="items", key="id")(lambda: [{"id": n} for n in range(count)])
    host = FakeHost(app, outcomes=True, **options)
    host.automation("a", "items")
    return host


def test_a_hook_that_takes_no_attempt_hears_only_of_tasks_that_finish(app):
    host, heard = host_of(app, 3), []

    @app.on_finished("items")
    def archive(item):
        heard.append(item["id"])
        if item["id"] == 2:
            raise Failed("the tests fail")

    host.run(agent=failing("0"))
    assert (heard, states(host)) == ([1, 2], {"0": "failed", "1": "finished", "2": "failed"})


def test_an_ending_that_meets_an_outage_keeps_its_work(app, monkeypatch):
    host, heard, outage = host_of(app, 1, worktrees=True), [], pytest.MonkeyPatch()

    def away(_):
        raise LedgerBusy("It is away.")

    def agent(task):
        (task.worktree / "work.txt").write_text("work")
        outage.setattr(SQLite, "begin", away)

    @app.on_finished("items")
    def deliver(item, attempt: Attempt):
        heard.append((attempt.outcome, attempt.commit, attempt.base, attempt.changed))
        outage.undo()

    monkeypatch.setattr(lifecycle, "_PATIENCE", ())
    host.run(agent=agent)
    assert heard[0] == heard[1] and all(heard[0])
    assert (len(host.tasks), states(host)) == (1, {"0": "finished"})


def test_a_scope_that_a_renamed_extension_continues_retries_its_hooks(tmp_path):
    host = host_of(Curupira(name="old", version="1"), 1, state=tmp_path / "state")
    host.run()
    app, tries = Curupira(name="new", version="2"), []
    renamed = host_of(app, state=tmp_path / "state")
    renamed.automation("a", "items", task_scope=report(host, "status")[0]["scope"])

    @app.on_finished("items")
    def deliver(item):
        tries.append(item["id"])
        if len(tries) == 1:
            raise RuntimeError("the forge is away")

    assert (ids(renamed.run()), tries) == (["1"], [1, 1])


def test_a_hook_is_tried_again_after_its_automation_has_moved_to_another_source(app):
    tries = []

    @app.trigger(key="id")
    def items(project: str):
        return [{"id": 1}] if project == "api" else []

    @app.on_finished(items)
    def deliver(item, project: str):
        tries.append(project)
        if len(tries) == 1:
            raise RuntimeError("the forge is away")

    host = FakeHost(app)
    for project in ("api", "web", "web"):
        host.automation("a", items, project=project)
        host.run(size=1)
    assert (tries, states(host)) == (["api", "api"], {"1": "finished"})


def test_the_link_that_a_hook_gives_is_kept_with_the_attempt(app):
    host = host_of(app, 1)

    @app.on_finished("items")
    def deliver(item, attempt: Attempt):
        attempt.link = "https://example.com/pull/7"

    host.run()
    with beside(host), open_ledger(read_only=True) as store:
        assert store.read("SELECT link FROM curupira_attempts") == [("https://example.com/pull/7",)]


class TestCommandsThatTakeAll:
    def test_skipping_spares_undelivered_work(self, app):
        host, mended = host_of(app, 1), []
        app.on_finished("items")(lambda item: mended[0])
        for _ in range(7):
            host.run()
            host.advance(2 * HOUR)
        for words in (["skip"], ["skip", "--state", "failed"], ["retry", "--state", "failed"]):
            operate(host, "tasks", *words, "--all")
        mended.append(True)
        operate(host, "tasks", "resume")
        assert (host.run(), states(host)) == ([], {"0": "finished"})

    def test_retrying_failures_spares_the_cancelled(self, app):
        host = host_of(app)

        def agent(task):
            if task.values["id"] == "1":
                operate(host, "tasks", "cancel", "1")
            raise SystemExit(3)

        host.run(agent=agent)
        assert [x["outcome"] for x in report(host, "tasks", "log")] == ["failed", "cancelled"]
        operate(host, "tasks", "retry", "--outcome", "failed", "--all")
        assert ids(host.run()) == ["0"]


class TestARetryByKey:
    def test_it_runs_next_with_the_sources_fresh_copy(self, app):
        source = [{"id": 9, "title": "as it was"}]
        app.trigger(alias="items", key="id")(lambda: list(source))
        host = FakeHost(app)
        host.automation("a", "items", prompt="${title}")
        host.run()
        source[:] = [{"id": 1, "title": "new"}, {"id": 9, "title": "mended"}]
        operate(host, "tasks", "retry", "9")
        assert [task.prompt for task in host.run()] == ["mended", "new"]

    def test_it_runs_next_from_the_back_of_a_queue(self, app):
        @app.trigger(key="id")
        def items(cursor: Cursor[int]):
            yield from ({"id": n} for n in range(cursor.value or 0, 4))
            cursor.value = 4

        host = FakeHost(app, batch_size=1)
        host.automation("a", items)
        host.run(size=1)
        operate(host, "tasks", "retry", "3")
        assert ids(host.run()) == ["3", "1", "2"]


def test_a_trigger_is_told_when_it_reads_a_backlog(app):
    told = []

    @app.trigger(key="id")
    def items(poll: Poll):
        told.append(poll.backlog)
        return []

    host = FakeHost(app)
    host.automation("a", items, task_backlog="skip")
    host.run()
    host.run()
    assert told == [True, False]


def test_a_dry_run_says_what_task_backlog_will_do(app, capsys):
    @app.trigger(key="id", scope="project")
    def items(project: str, label: str):
        return [{"id": f"{label}-{n}"} for n in range(2)]

    host = FakeHost(app)
    host.automation("a", items, project="api", label="old", task_backlog="skip")
    assert ids(host.dry_run()) == ["old-0"]
    assert "will skip all" in capsys.readouterr().err
    assert host.run() == []
    host.automation("a", items, project="api", label="new", task_backlog="skip")
    host.dry_run()
    assert "so they will all run" in capsys.readouterr().err
