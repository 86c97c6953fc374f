"""Learning how an agent ended from the bare host's own record."""

import os
import sqlite3
import time
from contextlib import closing
from functools import partial
from itertools import count

import pytest

from curupira_sdk._agents import host as hosts
from curupira_sdk._agents.host import pending, record
from curupira_sdk._agents.host.facts import Host
from tests.agents.bare_host import TABLE, BareHost
from tests.agents.clone import Clone

ID = "7" * 64


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "_WAIT_SECONDS", 0)
    return partial(BareHost, tmp_path, monkeypatch)


def finish(**end):
    """What `onFinished` learns at once."""
    pending.reserve(host := hosts.current(TABLE), ID, {}, None)
    assert not pending.is_waiting(ID)
    return pending.leave(host, ID, "x/items", {}, {"outcome": "succeeded"} | end)


def outcome(polled=None):
    """As a round of that automation sees it, or else the waiter."""
    end = pending.verdict(ID, *([hosts.current(), polled] if polled else []))
    return end and end["outcome"]


def test_a_row_that_has_gone_is_a_success_whatever_older_hosts_left(start):
    (host := start()).begin(ID)
    host.begin(ID, automation="renamed")
    assert finish(commit="abc") is None
    assert (pending.is_waiting(ID), outcome()) == (True, None)
    host.succeed(ID)
    assert (outcome(), pending.verdict(ID)["commit"]) == ("succeeded", "abc")


def test_a_row_that_stays_is_a_failure_at_the_next_round_of_one_worker(start):
    start().begin(ID)
    finish()
    assert outcome("a") == "failed"


def test_another_hosts_round_decides_nothing(start):
    start().begin(ID)
    finish()
    assert pending.verdict(ID, Host("1-2"), "a") is None


@pytest.mark.parametrize("has_cleaned_up", [True, False])
def test_a_row_that_outlasts_its_host_is_a_failure(start, tmp_path, has_cleaned_up):
    (host := start()).begin(ID)
    finish(worktree=str(tmp_path / "gone" if has_cleaned_up else tmp_path))
    host.lives = False
    assert outcome() == "failed"
    assert ("the host stopped" in pending.verdict(ID)["reason"]) != has_cleaned_up


@pytest.mark.skipif(os.name == "nt", reason="needs git and a POSIX shell")
def test_with_several_workers_it_is_that_many_rounds_after_the_branch_went(
    start, tmp_path, monkeypatch
):
    clone = Clone(tmp_path, monkeypatch)
    start(workers=2, repository=f'remote = "r"\npath = "{clone.path}"').begin(ID)
    name = os.path.basename(hosts.current(TABLE).automations[0].worktree(ID))
    worktree, branch = clone.worktree(name), f"curupira/a/{name}"
    finish(worktree=worktree, branch=branch, checkout=str(clone.path))
    numbers = count(1)

    def rounds(many):
        for _ in range(many):
            monkeypatch.setattr(os, "getpid", partial(int, next(numbers)))
            yield {outcome("another"), outcome("a"), outcome("a")} - {None}

    assert not any(rounds(4))
    clone.sh(f"git worktree remove '{worktree}'")
    assert not any(rounds(4))
    clone.sh(f"git branch -D {branch}")
    assert [*rounds(3)] == [set(), set(), {"failed"}]


def test_a_clean_up_that_never_ends_does_not_hold_the_verdict_for_ever(start, monkeypatch):
    start(workers=2).begin(ID)
    finish()
    monkeypatch.setenv("_CURUPIRA_SDK_CLOCK", "1801")
    assert outcome() == "failed"


@pytest.mark.parametrize(
    ("changed", "expected"), [(False, "failed"), (None, "failed"), (True, "unknown")]
)
def test_with_no_row_only_changed_files_show_that_an_agent_began(start, changed, expected):
    start().begin("another task")
    assert finish(changed=changed)["outcome"] == expected


@pytest.mark.parametrize(
    ("provider", "lines", "changed", "fails"),
    [
        ("pi", "", False, True),
        ("qwen", "", False, True),
        ("pi", "", True, False),
        ("pi", "task_must_change = false", False, False),
        ("opencode", "", False, False),
    ],
)
def test_no_change_fails_an_agent_that_hides_a_refusal(start, provider, lines, changed, fails):
    (host := start(profile=f'provider = "{provider}"', lines=lines)).begin(ID)
    finish(changed=changed)
    host.succeed(ID)
    assert outcome() == ("failed" if fails else "succeeded")
    assert ("task_must_change = false" in pending.verdict(ID).get("reason", "")) == fails


def test_a_locked_record_is_read_later(start):
    (host := start()).begin(ID)
    with closing(sqlite3.connect(host.database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert (finish(changed=True), outcome("a")) == (None, None)
    assert outcome("a") == "failed"


@pytest.mark.parametrize("harm", ["damaged", "removed", "replaced"])
def test_a_record_that_is_lost_gives_no_success(start, harm):
    (host := start()).begin(ID)
    finish(changed=True)
    host.database.rename(host.database.with_name("aside"))
    if harm == "damaged":
        host.database.write_text("no database" * 100)
    elif harm == "replaced":
        host.begin("another task")
    assert outcome("a") == "unknown"
    assert str(host.database) in pending.verdict(ID)["reason"]


def test_an_agent_that_a_damaged_record_kept_from_starting_has_failed(start):
    start().database.write_text("no database" * 100)
    assert (finish(changed=False), outcome("a")) == (None, "failed")


def test_an_end_that_cannot_be_kept_is_a_failure(start):
    start().begin(ID)
    os.makedirs(os.path.join(pending.folder(), ID))
    assert pending.leave(hosts.current(TABLE), ID, "x/items", {}, {})["outcome"] == "failed"


def test_a_new_task_clears_the_room_that_a_dead_host_reserved(start):
    start().begin(ID)
    finish()
    pending.reserve(hosts.current(), "unused", {}, None)
    for name in (ID, "unused"):
        os.utime(os.path.join(pending.folder(), name), (time.time() - 2 * 86400,) * 2)
    start()
    pending.reserve(hosts.current(TABLE), "new", {}, None)
    assert sorted(os.listdir(pending.folder())) == [ID, "new"]
