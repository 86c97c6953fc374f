"""The commit that keeps an agent's files."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from curupira_sdk._agents import work
from curupira_sdk._base.clock import DAY
from tests.agents.clone import COMMIT, Clone, sh

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the launcher needs POSIX")
NESTED = "mkdir -p tool; cd tool; git init -q; echo x > main.txt; echo s > .env"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    return Clone(tmp_path, monkeypatch)


def attempt(worktree, hook=":", agent=":"):
    earlier = work.resumed(worktree)
    sh(worktree, hook)
    work.begin(worktree, earlier)
    sh(worktree, agent)
    return work.keep(worktree, "task")


def test_the_work_outlives_the_worktree_and_its_branch(clone):
    worktree = clone.worktree()
    kept = attempt(worktree, agent=f"echo a > a; {COMMIT}; echo b > b; echo s > .env; rm old.txt")
    assert clone.sh(f"git rev-parse {kept.commit}^") == sh(worktree, "git rev-parse HEAD")
    clone.sh(f"git worktree remove --force '{worktree}'; git branch -D curupira/a/task")
    clone.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    assert clone.changes(kept.commit) == ["A a", "A b", "D old.txt"]
    assert (kept.changed, kept.checkout) == (True, str(clone.path))


@pytest.mark.parametrize(("agent", "changed"), [(":", False), (f"echo a > a; {COMMIT}", True)])
def test_with_nothing_left_over_it_is_the_last_commit(clone, agent, changed):
    worktree = clone.worktree()
    kept = attempt(worktree, agent=agent)
    assert (kept.commit, kept.changed) == (sh(worktree, "git rev-parse HEAD"), changed)


def test_the_worktree_is_left_as_it_was(clone):
    worktree, look = clone.worktree(), "git status --short; git rev-parse HEAD"
    sh(worktree, "echo a > a; git add a; echo b > b")
    before = sh(worktree, look)
    attempt(worktree)
    assert sh(worktree, look) == before


@pytest.mark.parametrize(
    ("hook", "agent", "changes"),
    [
        ("echo h > h; echo h > old.txt", ":", []),
        ("echo h > h; rm old.txt", "echo a > a; git gc -q --prune=now", ["A a"]),
        ("echo h > h; echo i > i", "echo a >> h", ["A h"]),
        ("echo h > h", "chmod +x h", ["A h"]),
        ("rm old.txt", "mkdir old.txt; echo a > old.txt/a", ["D old.txt", "A old.txt/a"]),
        ("echo h > \"$(printf 'h\\377\\n*')\"", "echo a > ':a b'", ["A :a b"]),
        (NESTED, "echo a > a", ["A a"]),
    ],
)
def test_what_the_hook_left_stays_out_unless_the_agent_touched_it(clone, hook, agent, changes):
    kept = attempt(clone.worktree(), hook, agent)
    assert (clone.changes(kept.commit), kept.changed) == (changes, bool(changes))


@pytest.mark.parametrize(
    ("hook", "file"), [("echo h > h", "h"), (f"{NESTED}; {COMMIT}; cd ..", "tool")]
)
def test_a_commit_that_the_hook_moved_to_is_no_change(clone, hook, file):
    kept = attempt(clone.worktree(), hook=f"{hook}; {COMMIT}")
    assert (clone.changes(kept.commit), kept.changed) == ([f"A {file}"], False)


@pytest.mark.parametrize("first", [":", "echo a > a", f"echo a > a; {COMMIT}"])
def test_a_resumed_task_is_compared_with_its_first_start(clone, first):
    worktree = clone.worktree()
    attempt(worktree, agent=first)
    kept = attempt(worktree, hook="echo 2 > brief")
    changes = [] if first == ":" else ["A a"]
    assert (clone.changes(kept.commit), kept.changed) == (changes, bool(changes))


def test_a_later_hook_does_not_take_over_the_agents_file(clone):
    worktree = clone.worktree()
    attempt(worktree, "echo 1 > brief", "echo a > a")
    kept = attempt(worktree, "echo 2 > brief; echo 2 >> a")
    assert clone.changes(kept.commit) == ["A a"]


@pytest.mark.parametrize(
    ("agent", "more"),
    [
        (NESTED, []),
        (f"{NESTED}; {COMMIT}", []),
        (f"{NESTED}; {COMMIT}; cd ..; {COMMIT}", []),
        (f"{NESTED}; {COMMIT}; cd ..; {COMMIT}; rm -rf tool/.git", []),
        (f"echo x > tool; {COMMIT}; rm tool; {NESTED}", []),
        (f"{NESTED}; {NESTED}", ["A tool/tool/main.txt"]),
    ],
)
def test_a_nested_repository_goes_in_as_files(clone, agent, more):
    kept = attempt(clone.worktree(), agent=agent)
    assert clone.changes(kept.commit) == ["A tool/main.txt", *more]


def test_a_declared_submodule_stays_one(clone):
    worktree = clone.worktree()
    add = f"git -c protocol.file.allow=always submodule -q add '{clone.path}' 'the lib'"
    kept = attempt(worktree, agent=f"{add}; {NESTED}")
    assert clone.changes(kept.commit) == ["A .gitmodules", "A the lib", "A tool/main.txt"]


@pytest.mark.parametrize(
    "trouble",
    [
        'touch "$(git rev-parse --git-dir)/index.lock"',
        ': > "$(git rev-parse --git-dir)/index"',
        'rm "$(git rev-parse --git-dir)/index"',
        "git checkout -q --orphan fresh",
        "git config commit.gpgSign true; git config user.useConfigOnly true",
        "git config core.autocrlf true; git config core.safecrlf true",
        'cd "$(git rev-parse --git-common-dir)"; mkdir -p hooks; cd hooks; '
        "printf '#!/bin/sh\\nexit 1' > reference-transaction; chmod +x reference-transaction",
    ],
)
def test_the_state_and_settings_of_git_do_no_harm(clone, trouble, monkeypatch):
    worktree = clone.worktree()
    work.begin(worktree)
    sh(worktree, f"echo a > a; {trouble}")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_INDEX_FILE", os.devnull)
        kept = work.keep(worktree, "task")
    assert clone.changes(kept.commit) == ["A a"]


@pytest.mark.parametrize("loss", ["worktree", ".git", "git"])
def test_a_failure_costs_its_facts_and_one_line(clone, loss, monkeypatch, capsys):
    worktree = clone.worktree()
    work.begin(worktree)
    if loss == "worktree":
        shutil.rmtree(worktree)
    elif loss == ".git":
        sh(worktree, "rm .git; git init -q ..")
    else:
        monkeypatch.setenv("PATH", "")
    assert vars(work.keep(worktree, "task")) == vars(work.Work(checkout=str(clone.path)))
    assert capsys.readouterr().err.count("\n") == 1


def test_a_commit_that_no_ref_holds_is_not_given(clone, capsys):
    (clone.path / ".git/refs/curupira-sdk").write_text(clone.sh("git rev-parse HEAD"))
    kept = attempt(clone.worktree(), agent="echo a > a")
    assert (kept.commit, kept.changed) == (None, True)
    assert "git update-ref exited with" in capsys.readouterr().err


def test_a_change_is_not_known_if_the_first_start_was_not_seen(clone, monkeypatch):
    worktree = clone.worktree()
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        work.begin(worktree)
    sh(worktree, "echo a > a")
    kept = attempt(worktree)
    assert (clone.changes(kept.commit), kept.changed) == (["A a"], None)


@pytest.mark.parametrize(("version", "changed"), [(1, False), (2, None)])
def test_the_stored_format(clone, version, changed):
    worktree, tree = clone.worktree(), clone.sh("git rev-parse HEAD^{tree}")
    given = Path(clone.path, ".git/worktrees/task/curupira-sdk-given")
    given.write_text(f'{{"version": {version}, "tree": "{tree}", "left": {{}}}}')
    assert work.keep(worktree, "task").changed is changed


@pytest.mark.parametrize(
    ("days", "is_kept"),
    [((28, 29), True), ((31,), True), ((9000, 9000, 1, 2), True), ((31, 32), False)],
)
def test_a_ref_goes_when_it_was_due_at_the_sweep_before(clone, monkeypatch, days, is_kept):
    worktree = clone.worktree()
    work.keep(worktree, "first")
    for day in days:
        monkeypatch.setenv("_CURUPIRA_SDK_CLOCK", str(day * DAY))
        work.keep(worktree, "later")
    refs = clone.sh("git for-each-ref")
    assert ("-first" in refs, "-later" in refs) == (is_kept, True)
