"""Titles and links, and finding a task by what a person types."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from curupira_sdk import Cursor
from curupira_sdk.testing import FakeHost
from tests.support.operating import DAY, failing, operate, report, states

ITEMS = [
    {"id": "API-118", "title": "Quote commas in exports", "url": ""},
    {"id": "API-1180", "title": "Exports lose a Résumé", "url": ""},
    {"id": "10007", "title": "Expire reset links", "url": "https://jira.example/browse/OPS-7"},
    {"id": "55", "title": "Mend 10007 things", "url": "https://git.example/acme/issues/9"},
]
FOUND = {
    "commas": ["API-118"],
    "EXPORTS": ["API-118", "API-1180"],
    "exports quote": ["API-118"],
    "#118": ["API-118"],
    "api 118": ["API-118"],
    "api118": ["API-118"],
    "comm": ["API-118"],
    "résumé": ["API-1180"],
    "ops-7": ["10007"],
    "https://git.example/acme/issues/9": ["55"],
    "#55": ["55"],
    "api 55": ["55"],  # its repository
    "10007": ["10007"],  # a key hides a word
    **{text: [] for text in ("11", "%", "_", '"', "a' OR 'x", "key: NEAR(*", "\\", "\u2014")},
}


def host_of(app, state, items, key="id", **options):
    app.trigger(alias="items", key=key)(lambda: list(items))
    host = FakeHost(app, outcomes=True, state=state, **options)
    host.automation("a", "items", task_retries=0)
    return host


def found(host, *words):
    return sorted(row["key"] for row in report(host, "tasks", "list", *words))


def test_a_task_is_found_however_it_is_typed(app, state):
    (host := host_of(app, state, ITEMS)).run()
    assert {text: found(host, text) for text in FOUND} == FOUND
    assert "OPS-7 Expire reset links\n  https://jira" in operate(host, "tasks", "list").stdout
    assert "succeeded" in operate(host, "tasks", "log", "OPS-7").stdout
    operate(host, "tasks", "forget", "API-118")
    assert found(host, "commas") == []


def test_a_sqlite_with_no_index_of_words_finds_the_same(app, tmp_path, monkeypatch):
    monkeypatch.setattr("curupira_sdk._ledger.schema.has_fts5", lambda: False)
    (host := host_of(app, tmp_path, ITEMS)).run()
    with closing(sqlite3.connect(Path(tmp_path, "ledger.sqlite3"))) as db:
        assert not db.execute("SELECT 1 FROM sqlite_master WHERE sql LIKE '%fts5%'").fetchall()
    assert {text: found(host, text) for text in FOUND} == FOUND


def test_an_item_that_is_only_queued_is_found_too(app, state):
    @app.trigger(key="id")
    def items(cursor: Cursor[int]):
        return [{"id": "first", "title": "", "url": ""}, *ITEMS]

    host = FakeHost(app, state=state, batch_size=1)
    host.automation("a", items)
    host.run(1)
    assert states(host)["API-118"] == "queued"
    assert {text: found(host, text) for text in FOUND} == FOUND


def test_a_new_title_replaces_the_old_and_goes_with_the_attempts(app, state):
    items = [{"id": "a", "title": "Old words", "url": "https://me:hunter2@site.example/"}]
    (host := host_of(app, state, items)).run(agent=failing())
    items[0] = items[0] | {"title": "New words"}
    operate(host, "tasks", "retry", "a")
    host.run()
    items.clear()
    assert (found(host, "old"), found(host, "new")) == ([], ["a"])
    for words in (
        ["list"],
        ["log", "a"],
        ["list", "--format", "json"],
        ["log", "--format", "json"],
    ):
        printed = operate(host, "tasks", *words).stdout
        assert "site.example" in printed and "hunter2" not in printed
    for days, titles in ((80, ["New words"]), (11, [None])):
        for wait in (days * DAY, DAY):  # a sweep deletes what was due at the one before
            host.advance(wait)
            host.run()
        assert [row["title"] for row in report(host, "tasks", "list")] == titles
    assert found(host, "new") == [] and found(host, "--outcome", "unknown") == ["a"]


@pytest.mark.parametrize("action", ["retry", "skip", "cancel", "forget", "resume"])
def test_a_change_takes_no_word_and_no_later_part_of_a_key(action, app, tmp_path):
    items = [{"n": 1, "event": 4, "title": "commas"}, {"n": 2, "event": 5, "title": "links"}]
    host = host_of(app, tmp_path, items, key=("n", "event"))
    host.automation("a", "items", task_retries=1)
    host.run(agent=lambda task: 1 / 0)
    before = report(host, "tasks", "list")
    for text in ("4", "commas"):
        assert "such as: [1,4]" in operate(host, "tasks", action, text).stderr
    assert report(host, "tasks", "list") == before
    assert len(report(host, "tasks", action, "1")) == 1
    assert report(host, "tasks", "list", "2") == before[1:]
