"""The files in which agents' outcomes wait to be read."""

import json
import os
import time
from pathlib import Path

import pytest

from curupira_sdk._agents import notes, runs
from curupira_sdk._agents.notes import Note
from curupira_sdk._base.identity import task_id, worktree_suffix
from tests.agents.bare_host import BareHost

TASK = task_id({"title": "t"})
# Version 1, as a stand-in writes it. Later versions of the SDK must go on reading it.
BEGUN = '{"version":1,"run":%s,"worktree":"/","branch":"b","started":10.0,"real_time":true}\n'
ENDED = '{"outcome": "failed", "exit_code": 3, "ended": 20.0, "stopped": false, "orphan": true}\n'


@pytest.fixture
def run(tmp_path, monkeypatch):
    """This process is an extension of a launched host."""
    runs.describe(str(tmp_path), [], [], complete=True)
    monkeypatch.setenv("_CURUPIRA_SDK_RUN", str(tmp_path))
    return json.dumps(str(tmp_path))


def write(text, writer="x"):
    path = Path(notes.folder(), f"{worktree_suffix(TASK)}.{writer}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def read():
    return notes.read(TASK)


def test_a_stand_ins_times_are_read_on_the_sdks_clock(run, monkeypatch):
    write(BEGUN % run + ENDED)
    monkeypatch.setenv("_CURUPIRA_SDK_CLOCK", "1000")
    note = read()
    assert (note.outcome, note.exit_code, note.branch, note.worktree) == ("failed", 3, "b", "/")
    assert (note.started, note.ended) == pytest.approx((1010, 1020), abs=2)


def test_a_task_with_no_note_had_no_agent(run):
    assert (read().outcome, read().refused) == ("failed", False)


@pytest.mark.parametrize("lack", ["room", "folder"])
def test_a_note_that_could_not_be_written_is_no_fault_of_the_task(run, lack):
    write("") if lack == "room" else Path(write("").parent).rename(Path(json.loads(run), "aside"))
    if lack == "folder":
        Path(notes.folder()).write_text("")
    note = read()
    assert (note.refused, note.tokens, notes.folder() in note.reason) == (True, 0, True)


class TestInASharedCheckout:
    @pytest.fixture
    def host(self, run, tmp_path, monkeypatch):
        host = BareHost(tmp_path, monkeypatch)
        runs.describe(str(tmp_path), [], [], complete=True, record=str(host.database))
        host.begin("another task", "theirs")
        self.write("theirs", "succeeded", run=str(tmp_path))
        return host

    def write(self, session, outcome, **more):
        path = Path(notes.folder(), f"shared.{session}")
        path.parent.mkdir(parents=True, exist_ok=True)
        members = {"version": 1, "run": runs.current(), "session": session, "outcome": outcome}
        path.write_text(json.dumps(members | more))
        return path

    def test_the_hosts_session_says_whose_note_it_is(self, host):
        host.begin(TASK, "ours")
        assert read().outcome == "unknown"
        ours = self.write("ours", "failed", exit_code=3)
        assert read().exit_code == 3
        notes.discard(TASK)
        assert [path.name for path in ours.parent.iterdir()] == ["shared.theirs"]

    def test_a_task_with_no_session_takes_a_note_with_none(self, host):
        assert (read().outcome, read().reason) == ("failed", None)
        self.write(None, "failed", reason="untrusted")
        assert read().reason == "untrusted"

    def test_a_denied_write_has_failed(self, host):
        host.begin(TASK, "ours")
        self.write("ours", "succeeded", denied="Allow it.")
        assert (read().outcome, read().reason) == ("failed", "Allow it.")

    def test_an_orphans_note_is_found_by_the_next_run(self, host):
        host.begin(TASK, "ours")
        self.write("ours", "succeeded", run="/gone", orphan=True)
        assert notes.left_behind(TASK, lease_over=False).outcome == "succeeded"

    def test_a_note_that_no_hook_came_for_goes_after_an_hour(self, host):
        for path in (self.write("old", "failed"), self.write("orphan", "failed", orphan=True)):
            os.utime(path, (time.time() - 3700,) * 2)
        notes.sweep(notes.folder())
        assert sorted(os.listdir(notes.folder())) == ["shared.orphan", "shared.theirs"]


def test_an_earlier_runs_note_is_not_this_tasks(run):
    write(BEGUN % '"/earlier"' + ENDED)
    assert read().exit_code is None
    assert notes.left_behind(TASK, lease_over=False).exit_code == 3


def test_a_note_of_a_later_format_is_unknown(run):
    write((BEGUN % run).replace('"version":1', '"version":2') + ENDED)
    assert (read().outcome, read().exit_code) == ("unknown", None)


@pytest.mark.parametrize(("other", "outcome"), [("failed", "failed"), ("succeeded", "unknown")])
def test_two_notes_for_the_same_pairs_give_only_what_both_say(run, other, outcome):
    write(BEGUN % run + ENDED, "one")
    write(BEGUN % run + ENDED.replace("failed", other), "two")
    assert (read().outcome, read().worktree) == (outcome, None)


@pytest.mark.parametrize(
    "text", ["", "{", "[1]\n", "7\n", "\0\0\0", BEGUN % '"/gone"' + ENDED[:30]]
)
def test_a_torn_note_settles_nothing(text):
    write(text)
    assert notes.left_behind(TASK, lease_over=True) is None
    notes.discard(TASK)
    assert not runs.names_in(notes.folder())


def test_the_sdks_own_note_is_there_at_once_under_the_bare_host():
    assert not runs.names_in(notes.folder())
    assert notes.leave(TASK, note := Note("unknown", ended=5.0, worktree="/removed"))
    assert vars(notes.left_behind(TASK, lease_over=False)) == vars(note)
    assert notes.left_behind(task_id({"title": "other"}), lease_over=True) is None


def test_a_note_that_is_left_keeps_every_member():
    told = {"summary": "é", "reason": "r", "cost": 0.5, "tokens": 7, "log": "/l", "denied": "d"}
    note = Note("failed", 0, 1.0, 2.0, "b", "/w", refused=True, **told)
    assert notes.leave(TASK, note)
    assert vars(notes.left_behind(TASK, lease_over=False)) == vars(note)


def test_an_older_stand_in_that_was_told_to_stop_has_not_succeeded(run):
    ended = ENDED.replace("failed", "succeeded").replace('"stopped": false', '"stopped": true')
    write(BEGUN % run + ended)
    assert (read().outcome, read().summary, read().refused) == ("failed", None, False)


def test_a_summary_that_a_full_disk_has_cut_costs_only_itself(run):
    write(BEGUN % run + ENDED + '{"reason": "why"}\n{"summary": "Hal')
    assert (read().exit_code, read().reason, read().summary) == (3, "why", None)


def test_a_note_that_cannot_be_left_says_so(monkeypatch):
    monkeypatch.setenv("CURUPIRA_SDK_STATE", os.path.join(os.devnull, "state"))
    assert not notes.leave(TASK, Note())


def test_a_note_that_nobody_comes_for_goes_after_30_days(monkeypatch):
    for days in (29, 31):
        then = time.time() - days * 86400
        os.utime(write(BEGUN % '"/gone"' + ENDED, days), (then, then))
    notes.sweep(notes.folder())
    assert len(os.listdir(notes.folder())) == 2  # one clock's word is not enough
    later = time.time() + 7200
    monkeypatch.setattr(time, "time", lambda: later)
    notes.sweep(notes.folder())
    assert [name[-2:] for name in os.listdir(notes.folder())] == ["29"]
