"""Removing the worktrees that the host leaves behind."""

import os
import shutil
from pathlib import Path

import pytest

from curupira_sdk._agents import leftovers, notes, runs, work
from curupira_sdk._base.clock import DAY, HOUR
from curupira_sdk._base.identity import worktree_suffix
from tests.agents.clone import COMMIT, Clone, needs_sh, sh

pytestmark = needs_sh
TASK = "1" * 64


@pytest.fixture
def clone(tmp_path, monkeypatch):
    runs.describe(str(tmp_path), [], [], complete=True)
    monkeypatch.setenv("_CURUPIRA_SDK_RUN", str(tmp_path))
    return Clone(tmp_path, monkeypatch)


def remains(clone, worktree):
    """Whether the worktree does, and whether its branch does."""
    leftovers.remove()
    return os.path.exists(worktree), bool(
        clone.sh(f"git branch --list curupira/a/{Path(worktree).name}")
    )


def test_a_marked_worktree_and_its_branch_go_and_no_other(clone):
    worktree, other = clone.worktree(), clone.worktree("other")
    sh(worktree, "echo hook > brief")
    leftovers.mark(worktree)
    assert remains(clone, worktree) == (False, False)
    assert sh(other, "git branch --show-current") == "curupira/a/other"


@pytest.mark.parametrize("steps", [(work.begin, leftovers.mark), (leftovers.mark, work.begin)])
def test_one_where_an_agent_was_started_stays(clone, steps):
    worktree = clone.worktree()
    for step in steps:
        step(worktree)
    assert remains(clone, worktree) == (True, True)


@pytest.mark.parametrize("since", ["echo a > a", f"{COMMIT} --allow-empty", "touch .git"])
def test_one_that_a_bare_host_has_used_since_stays(clone, since):
    leftovers.mark(worktree := clone.worktree())
    sh(worktree, since)
    assert remains(clone, worktree) == (True, True)


def test_one_from_before_this_run_stays(clone):
    worktree = clone.worktree()
    os.utime(Path(worktree, ".git"), (0, 0))
    leftovers.mark(worktree)
    assert remains(clone, worktree) == (True, True)


def test_the_bare_host_marks_none(clone, monkeypatch):
    monkeypatch.delenv("_CURUPIRA_SDK_RUN")
    leftovers.mark(worktree := clone.worktree())
    assert remains(clone, worktree) == (True, True)


def test_a_failure_is_logged_and_not_tried_again(clone, capsys):
    """By the next round the host may have taken the worktree up again."""
    leftovers.mark(worktree := clone.worktree())
    sh(worktree, "git worktree lock .")
    leftovers.remove()
    sh(worktree, "git worktree unlock .")
    assert remains(clone, worktree) == (True, True)
    assert capsys.readouterr().err.count("could not be removed") == 1


def test_a_worktree_that_is_gone_raises_nothing(clone, capsys):
    leftovers.mark(worktree := clone.worktree())
    shutil.rmtree(worktree)
    leftovers.mark(worktree)
    leftovers.remove()
    assert capsys.readouterr().err.count("\n") == 1


def test_a_newer_sdks_mark_is_left_to_it(clone):
    leftovers.mark(worktree := clone.worktree())
    [mark] = Path(leftovers.folder()).iterdir()
    mark.write_text(mark.read_text().replace('"version": 1', '"version": 2'))
    assert remains(clone, worktree) == (True, True)
    assert mark.exists()


@pytest.fixture
def killed(clone, monkeypatch, tmp_path):
    """The worktree of a task whose host was killed, as the next host finds it."""
    worktree = clone.worktree(f"ext-items-{worktree_suffix(TASK)}")
    leftovers.watch(worktree, TASK)
    work.begin(worktree)
    sh(worktree, "echo edit > a")
    monkeypatch.setenv("_CURUPIRA_SDK_RUN", str(tmp_path / "next"))
    return worktree


@pytest.fixture
def after(clone, killed, monkeypatch):
    def after(seconds):
        monkeypatch.setenv("_CURUPIRA_SDK_CLOCK", str(seconds))
        return remains(clone, killed)

    return after


def test_a_released_one_goes_once_its_work_is_kept(clone, killed):
    leftovers.release("another task")
    assert remains(clone, killed) == (True, True)
    leftovers.release(TASK)
    assert remains(clone, killed) == (False, False)
    assert "+edit" in clone.sh("git log --all -p")
    leftovers.remove()
    assert not os.listdir(leftovers.folder())


def test_one_that_nobody_releases_goes_after_30_days_and_a_second_look(clone, after):
    assert after(29 * DAY) == after(31 * DAY) == (True, True)
    assert after(32 * DAY) == (False, False)
    assert "+edit" in clone.sh("git log --all -p")


def test_one_in_which_a_task_resumes_stays(killed, after):
    after(31 * DAY)
    leftovers.watch(killed, TASK)
    assert after(32 * DAY) == (True, True)


def test_one_whose_agent_is_at_work_stays(after, monkeypatch):
    monkeypatch.setattr(notes, "is_working", lambda task: task == TASK)
    leftovers.release(TASK)
    assert after(0) == after(31 * DAY) == after(32 * DAY) == (True, True)


@pytest.mark.parametrize("run", ["", "the living host's"])
@pytest.mark.parametrize(("meanwhile", "stays"), [(":", False), ("echo more >> a", True)])
def test_one_that_may_be_in_use_must_be_still_for_an_hour(
    killed, after, monkeypatch, run, meanwhile, stays
):
    monkeypatch.setenv("_CURUPIRA_SDK_RUN", run)
    leftovers.watch(killed, TASK)
    leftovers.release(TASK)
    assert after(0) == (True, True)
    sh(killed, meanwhile)
    assert after(2 * HOUR) == (stays, stays)


def test_one_whose_work_cannot_be_kept_stays(clone, killed):
    (clone.path / ".git/refs/curupira-sdk").write_text(clone.sh("git rev-parse HEAD"))
    leftovers.release(TASK)
    assert remains(clone, killed) == (True, True)


def test_a_branch_whose_worktree_has_gone_goes_too(clone, killed):
    sh(killed, COMMIT)
    clone.sh(f"git worktree remove '{killed}'")
    leftovers.release(TASK)
    assert remains(clone, killed) == (False, False)
    assert "+edit" in clone.sh("git log --all -p")


def test_one_that_nothing_watched_is_found_beside_a_later_task(clone, killed, after):
    shutil.rmtree(leftovers.folder())
    leftovers.watch(clone.worktree(), "another task")
    assert (after(31 * DAY), after(32 * DAY)) == ((True, True), (False, False))
