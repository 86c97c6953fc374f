"""Removing the worktrees of vetoed tasks."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from curupira_sdk._agents import leftovers, runs, work
from tests.agents.clone import COMMIT, Clone, sh

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the launcher needs POSIX")


@pytest.fixture
def clone(tmp_path, monkeypatch):
    runs.describe(str(tmp_path), [], [], complete=True)
    monkeypatch.setenv("_CURUPIRA_SDK_RUN", str(tmp_path))
    return Clone(tmp_path, monkeypatch)


def remains(clone, worktree):
    """Whether the worktree does, and whether its branch does."""
    leftovers.remove()
    return os.path.exists(worktree), bool(clone.sh("git branch --list curupira/a/task"))


def test_a_marked_worktree_and_its_branch_go_and_no_other(clone):
    worktree, other = clone.worktree(), clone.worktree("other")
    sh(worktree, "echo hook > brief")
    leftovers.mark(worktree)
    assert remains(clone, worktree) == (False, False)
    assert sh(other, "git branch --show-current") == "curupira/a/other"
    assert not os.path.exists(leftovers.folder())


@pytest.mark.parametrize("steps", [(work.begin, leftovers.mark), (leftovers.mark, work.begin)])
def test_one_where_an_agent_was_started_stays(clone, steps):
    worktree = clone.worktree()
    for step in steps:
        step(worktree)
    assert remains(clone, worktree) == (True, True)
    assert not os.path.exists(leftovers.folder())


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


def test_the_bare_host_removes_none(clone, monkeypatch):
    leftovers.mark(worktree := clone.worktree())
    monkeypatch.delenv("_CURUPIRA_SDK_RUN")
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
    assert not os.path.exists(leftovers.folder())


def test_a_newer_sdks_mark_is_left_to_it(clone):
    leftovers.mark(worktree := clone.worktree())
    [mark] = Path(leftovers.folder()).iterdir()
    mark.write_text(mark.read_text().replace('"version": 1', '"version": 2'))
    assert remains(clone, worktree) == (True, True)
    assert mark.exists()
