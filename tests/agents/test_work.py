"""The commit that keeps an agent's files."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from curupira_sdk._agents import work
from curupira_sdk._base.clock import DAY, now
from tests.agents.clone import COMMIT, GIT, Clone, attempt, needs_sh, sh

pytestmark = needs_sh
NESTED = "mkdir -p tool; cd tool; git init -q; echo x > main.txt; echo s > .env"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    return Clone(tmp_path, monkeypatch)


def test_the_work_outlives_the_worktree_and_its_branch(clone):
    worktree = clone.worktree()
    kept = attempt(worktree, agent=f"echo a > a; {COMMIT}; echo b > b; echo s > .env; rm old.txt")
    assert clone.sh(f"git rev-parse {kept.commit}^") == sh(worktree, "git rev-parse HEAD")
    clone.clean_up(worktree)
    assert (kept.base, kept.flaw, kept.remark) == (clone.sh("git rev-parse HEAD"), None, None)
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
        ("echo h > h; echo h > old.txt", "git clean -fq; git checkout -q .", []),
        ("echo h > h; rm old.txt", "echo a > a; git gc -q --prune=now", ["A a"]),
        ("echo h > h; echo i > i", "echo a >> h", ["A h"]),
        ("echo h > h", "chmod +x h", ["A h"]),
        ("rm old.txt", "mkdir old.txt; echo a > old.txt/a", ["D old.txt", "A old.txt/a"]),
        ("echo h > \"$(printf 'h\\377\\n*')\"", "echo a > ':a b'", ["A :a b"]),
        (NESTED, "echo a > a", ["A a"]),
        ("echo s > .env", "rm .gitignore", ["D .gitignore"]),
        (
            "mkdir .env; echo s > .env/a",
            "rm .gitignore; touch -t 200001010000 .env/b",
            ["A .env/b", "D .gitignore"],
        ),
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
    assert kept.base == kept.commit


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
    assert kept.flaw is None
    assert ("tool/.git/HEAD" in clone.aside()) == bool(kept.remark) == ("rm -rf" not in agent)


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
        "rm .git; git init -q ..",
        "rm .git; git init -q",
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


@pytest.mark.parametrize(
    "unseen",
    [
        "git update-index --assume-unchanged old.txt",
        "git update-index --skip-worktree old.txt",
        "git config core.ignoreStat true; rm old.txt; git checkout old.txt",
    ],
)
def test_an_edit_that_git_was_told_not_to_see_is_kept(clone, unseen):
    kept = attempt(clone.worktree(), unseen, "echo new > old.txt")
    assert (clone.changes(kept.commit), kept.changed) == (["M old.txt"], True)


@pytest.mark.parametrize("index", ["--no-sparse-index", "--sparse-index"])
def test_files_outside_a_sparse_cone_are_kept_and_none_counts_as_deleted(clone, index):
    clone.sh(f"mkdir in out; echo 1 | tee in/a out/b out/c; {COMMIT}")
    hook = f"git sparse-checkout set --cone {index} in"
    kept = attempt(clone.worktree(), hook, "mkdir out new; echo 2 | tee in/a out/b new/d")
    assert (clone.changes(kept.commit), kept.flaw) == (["M in/a", "A new/d", "M out/b"], None)


def test_a_folder_may_become_a_link_and_a_new_one_has_ignored_files(clone):
    clone.sh(f"mkdir a; echo 1 > a/f; {COMMIT}")
    agent = "mv a b; ln -s b a; echo 2 > b/f; mkdir -p b/c/.env; echo s > b/c/.env/x; mkfifo b/p"
    kept = attempt(clone.worktree(), agent=agent)
    assert (clone.changes(kept.commit), kept.flaw) == (["A a", "D a/f", "A b/f"], None)


@pytest.mark.parametrize(
    ("hook", "agent", "author"),
    [
        (":", ":", "Agent <agent@example.invalid>"),
        ("git config --global user.email bot@example.com", ":", "Agent <bot@example.com>"),
        (
            "git config user.name Bot; git config user.email b@example.com",
            ":",
            "Bot <b@example.com>",
        ),
        (
            "git config --global user.name Bot",
            "git config user.name Other",
            "Bot <agent@example.invalid>",
        ),
    ],
)
def test_the_commit_has_the_accounts_identity(clone, hook, agent, author):
    kept = attempt(clone.worktree(), hook, f"{agent}; echo a > a")
    assert clone.sh(f"git log -1 --format='%an <%ae>|%cn <%ce>|%s' {kept.commit}").split("|") == [
        author,
        author,
        "The agent's work",
    ]


def test_the_base_is_kept_when_the_agent_has_left_it(clone):
    worktree = clone.worktree()
    kept = attempt(worktree, f"echo h > h; {COMMIT}", f"{GIT} commit -q --amend -m other")
    clone.clean_up(worktree)
    assert clone.sh(f"git log -1 --format=%s {kept.base}") == "step"


def test_two_attempts_in_one_second_are_both_kept(clone, monkeypatch):
    monkeypatch.setattr("curupira_sdk._agents.keeping.shelf.now", lambda: 1e9)
    kept = [attempt(clone.worktree(name), agent=f"echo > {name}").commit for name in "ab"]
    held = clone.sh("git for-each-ref --format='%(objectname)' refs/curupira-sdk").split()
    assert sorted(held) == sorted(kept)


def test_without_git_the_files_are_set_aside(clone, monkeypatch, capsys):
    work.begin(worktree := clone.worktree())
    sh(worktree, "echo a > a")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        kept = work.keep(worktree, "task")
    clone.clean_up(worktree)
    assert (kept.commit, kept.is_safe, clone.aside()["a"]) == (None, False, "a\n")
    assert "its files are in" in kept.flaw and kept.flaw in capsys.readouterr().err


def test_an_agent_that_removes_its_worktree_has_its_commits_as_its_work(clone):
    work.begin(worktree := clone.worktree())
    sh(worktree, f"echo a > a; {COMMIT}; git worktree remove --force .")
    kept = work.keep(worktree, "task")
    assert (kept.flaw, kept.changed, clone.changes(kept.commit)) == (None, True, ["A a"])


def test_the_commits_of_a_worktree_that_is_gone_are_kept(clone):
    work.begin(worktree := clone.worktree())
    sh(worktree, f"echo a > a; {COMMIT}")
    shutil.rmtree(worktree)
    kept = work.keep(worktree, "task")
    assert "its worktree is gone" in kept.flaw
    assert clone.changes(kept.flaw.split()[-1]) == ["A a"]


@pytest.mark.parametrize("agent", ["echo a > a", "echo a > git~1"])
def test_once_the_host_has_cleaned_up_the_work_is_what_was_kept_before(clone, agent):
    first = attempt(worktree := clone.worktree(), agent=agent)
    clone.clean_up(worktree)
    again = work.keep(worktree, "task")
    assert (again.commit, bool(again.flaw)) == (
        (None, True) if first.flaw else (first.commit, False)
    )


def test_so_is_what_release_0_4_0_kept(clone):
    clone.clean_up(worktree := clone.worktree())
    clone.sh(f"git update-ref refs/curupira-sdk/1/1798718368-{'a' * 64} HEAD")
    assert work.keep(worktree, "a" * 64).commit == clone.sh("git rev-parse HEAD")


def test_a_commit_that_no_ref_holds_is_not_given(clone):
    (clone.path / ".git/refs/curupira-sdk").write_text(clone.sh("git rev-parse HEAD"))
    kept = attempt(clone.worktree(), agent="echo a > a")
    assert (kept.commit, kept.changed, clone.aside()["a"]) == (None, True, "a\n")
    assert "git update-ref exited with" in kept.flaw


def test_files_that_cannot_be_linked_or_copied_are_moved(clone, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "link", full)
    monkeypatch.setattr(shutil, "copy2", full)
    kept = attempt(clone.worktree(), agent="echo a > a")
    assert Path(kept.flaw.rpartition("its files are in ")[2], "a").read_text() == "a\n"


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
    sh(worktree, "echo a > git~1")
    work.keep(worktree, "first")
    sh(worktree, f"rm git~1; git update-ref refs/curupira-sdk/1/{now():.0f}-of-0.4.0 HEAD")
    for day in days:
        monkeypatch.setenv("_CURUPIRA_SDK_CLOCK", str(day * DAY))
        work.keep(worktree, "later")
    refs = clone.sh("git for-each-ref")
    assert ("-first" in refs, "-later" in refs) == (is_kept, True)
    assert ("-of-0.4.0" in refs, bool(clone.aside())) == (is_kept, is_kept)
