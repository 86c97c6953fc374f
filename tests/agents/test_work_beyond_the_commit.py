"""Work that one commit cannot hold: refused files, other commits, stashes and submodules."""

import os
import re
import shutil
from types import SimpleNamespace

import pytest

from curupira_sdk._agents import work
from curupira_sdk._agents.keeping import files
from tests.agents.clone import COMMIT, GIT, Clone, attempt, needs_sh, sh

pytestmark = needs_sh
FIX, INIT = f"echo fix > fix; {COMMIT}", f"{GIT} submodule -q update --init"
FILTER = "git config --global filter.f.required true; git config --global filter.f.clean"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    return Clone(tmp_path, monkeypatch)


def named(clone, sentence):
    """All that the refs in that sentence hold."""
    refs = re.findall(r"refs/[\w/-]+", sentence)
    assert refs, sentence
    return clone.sh(f"git log -p -m {' '.join(refs)}")


@pytest.mark.parametrize(
    ("setup", "name", "why"),
    [
        ("echo 'bad text working-tree-encoding=UTF-16'", "bad", "BOM is required"),
        (f"{FILTER} false; echo 'bad filter=f'", "bad", "filter 'f' failed"),
        (f"{FILTER} no-such-program; echo 'bad filter=f'", "bad", "no-such-program"),
        (f"{FILTER} 'sleep 600'; echo 'bad filter=f'", "bad", "took more than"),
        (":", "git~1", "refuses that name"),
        (":", "new/.GIT/config", "refuses that name"),
        (":", "new/deep/.git", "refuses that name"),
        (":", "src/.git", "refuses that name"),
    ],
)
def test_a_file_that_git_refuses_costs_only_itself(clone, monkeypatch, setup, name, why):
    monkeypatch.setattr(files, "_PATIENCE", 2 if "sleep" in setup else 60)
    clone.sh(f"mkdir src; echo > src/a; ({setup}) > .gitattributes; {COMMIT}")
    worktree = clone.worktree()
    agent = f"{FIX}; mkdir -p $(dirname {name}); echo text | tee a {name} z"
    kept = attempt(worktree, agent=agent)
    assert os.path.exists(f"{worktree}/{name}")
    clone.clean_up(worktree)
    assert clone.changes(kept.commit) == ["A a", "A fix", "A z"]
    assert clone.aside() == {name: "text\n"}
    assert f"lacks {name} (" in kept.flaw and why in kept.flaw
    assert os.path.exists(f"{kept.flaw.rpartition('; see ')[2]}/{name}")


def test_a_huge_file_and_a_fifo_cost_only_themselves(clone):
    agent = "dd of=huge bs=1 seek=500000000 count=0; rm old.txt; mkfifo old.txt; echo a > a"
    kept = attempt(clone.worktree(), agent=agent)
    assert clone.changes(kept.commit) == ["A a"]
    assert "huge (it is larger than 250 MB), old.txt (it is no longer a regular" in kept.flaw
    assert [path.stat().st_size for path in clone.path.rglob("huge")] == [500_000_000]


def test_a_worktree_inside_the_worktree_is_set_aside_and_not_committed(clone):
    kept = attempt(clone.worktree(), agent="git worktree add -q .ai/x; echo b > .ai/x/b; echo > a")
    assert (clone.changes(kept.commit), clone.aside()[".ai/x/b"]) == (["A a"], "b\n")
    assert ".ai/x (it is another worktree)" in kept.flaw


def test_a_full_disk_costs_the_largest_files(clone, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=1, free=500_000))
    kept = attempt(clone.worktree(), agent="echo a > a; head -c 400000 /dev/zero > big")
    assert (clone.changes(kept.commit), list(clone.aside())) == (["A a"], ["big"])
    assert "big (the disk is full)" in kept.flaw


def test_what_git_refused_before_the_agent_began_is_not_its_work(clone):
    clone.sh(f"echo 'old.txt filter=f' > .gitattributes; {COMMIT}")
    hook = f"echo h > git~1; touch old.txt; {FILTER} false"
    kept = attempt(clone.worktree(), hook, "echo a > a")
    assert (clone.changes(kept.commit), kept.flaw, clone.aside()) == (["A a"], None, {})


def test_a_refused_file_is_a_change_and_its_name_stays_on_one_line(clone):
    kept = attempt(clone.worktree(), agent="mkdir .GIT; echo > \"$(printf '.GIT/a\\nb\\377')\"")
    assert kept.changed and kept.flaw.isprintable()


@pytest.mark.parametrize(
    "agent",
    [
        f"{FIX}; git checkout -q HEAD^",
        f"{FIX}; git checkout -q HEAD^; git reflog expire --expire=all HEAD",
        f"git switch -qc side; {FIX}; git switch -q -",
        f"git switch -qc side; {FIX}; git branch -m other; git switch -q curupira/a/task",
        f"git switch -q --detach; {FIX}; git switch -q curupira/a/task",
        f"git config i18n.logOutputEncoding UTF-16; git switch -q --detach; {FIX}; git switch -q -",
        f"git switch -qc side; echo > b; {COMMIT}; git switch -q --detach HEAD^; {FIX}; "
        f"{GIT} rebase -q side curupira/a/task",
        f"git switch -q --detach; {FIX}; git switch -q --orphan new; echo > b; {COMMIT}",
        f"git switch -qc side; echo other > fix; {COMMIT}; git switch -q -; {FIX}; "
        f"! {GIT} rebase side",
    ],
)
def test_commits_that_head_lacks_are_kept_and_fail_the_attempt(clone, agent):
    kept = attempt(worktree := clone.worktree(), agent=agent)
    clone.clean_up(worktree)
    assert "+fix" in named(clone, kept.flaw)
    assert kept.changed and ("rebase unfinished" in kept.flaw) == ("! " in agent)


@pytest.mark.parametrize(
    "agent",
    [
        f"git switch -qc side; {FIX}",
        f"{FIX}; git checkout -q HEAD^; git switch -q -",
        f"{FIX}; git switch -qc side; echo more >> fix; {COMMIT} --amend",
        f"git switch -qc side; {FIX}; git switch -q -; git merge -q --squash side",
        f"git switch -qc side; {FIX}; git switch -q -; {GIT} cherry-pick -x side; echo > fix",
        f"git switch -qc side; {FIX}; git switch -q -; git branch -D side",
        f"{FIX}; git reset -q --hard HEAD^",
        f"{FIX}; git branch backup; {GIT} rebase -q theirs",
        "git switch -q theirs; git switch -q --detach; git switch -q curupira/a/task",
    ],
)
def test_commits_that_it_merged_discarded_or_only_read_fail_nothing(clone, agent):
    clone.sh(f"git switch -qc theirs; echo t > t; {COMMIT}; git switch -q -")
    assert attempt(clone.worktree(), agent=agent).flaw is None


MINE = f"echo mine > old.txt; {GIT} commit -qm mine old.txt"
MERGE = f"{MINE}; ! {GIT} merge -q theirs"


@pytest.fixture
def theirs(clone):
    """A branch of two commits, whose first conflicts with `MINE`."""
    clone.sh(f"echo c > config; {COMMIT}")
    clone.sh(f"git switch -qc theirs; echo theirs > old.txt; git rm -q .gitignore; {COMMIT}")
    return clone.sh(f"echo t > t; {COMMIT}; git switch -q -; git rev-parse theirs")


@pytest.mark.parametrize(
    ("agent", "said"),
    [
        (MERGE, "conflicts remain in old.txt"),
        (f"echo a > old.txt; {GIT} stash; {MINE}; ! git stash pop", "conflicts remain in old.txt"),
        (f"{MINE}; ! git format-patch --stdout ..theirs | {GIT} am", "`git am` unfinished"),
        (f"{MINE}; ! {GIT} cherry-pick ..theirs; echo both > old.txt", "revert unfinished"),
    ],
)
def test_a_conflict_that_is_left_or_a_command_that_has_stopped_fails(clone, theirs, agent, said):
    assert attempt(clone.worktree(), agent=agent).flaw.endswith(said)


@pytest.mark.parametrize(
    ("hook", "agent"), [(":", f"{MERGE}; echo both > old.txt"), (MERGE, "echo both > old.txt")]
)
def test_a_merge_that_is_resolved_and_not_committed_is_concluded(clone, theirs, hook, agent):
    kept = attempt(clone.worktree(), f"{hook}; echo h | tee brief config", agent)
    assert (kept.flaw, clone.sh(f"git rev-parse {kept.commit}^2")) == (None, theirs)
    assert clone.changes(kept.commit) == ["D .gitignore", "M old.txt", "A t"]


def test_commits_that_the_hook_left_behind_are_not_the_agents(clone):
    kept = attempt(clone.worktree(), f"{FIX}; git switch -qc side HEAD^", "echo a > a")
    assert (clone.changes(kept.commit), kept.flaw) == (["A a"], None)


@pytest.mark.parametrize("before", [":", "git switch -q --detach", "git switch -qc my/side"])
def test_a_stash_of_this_worktree_is_kept_and_named(clone, before):
    worktree, other = clone.worktree(), clone.worktree("other")
    hook = f"echo hook > old.txt; {GIT} stash -q"
    theirs = f"cd '{other}'; echo theirs > old.txt; {GIT} stash -q"
    kept = attempt(worktree, hook, f"{before}; echo fix > fix; {GIT} stash -qum 'a: b'; {theirs}")
    clone.sh(f"git worktree remove '{other}'")
    clone.clean_up(worktree)
    assert re.findall(r"\+(fix|hook|theirs)", named(clone, kept.remark)) == ["fix"]
    assert (kept.flaw, kept.changed) == (None, False)


@pytest.mark.parametrize(
    ("hook", "agent"),
    [
        (":", f"{INIT}; echo fix > lib/code.txt"),
        (f"{INIT}; echo hook > lib/brief", "echo fix > lib/new"),
        (INIT, f"cd lib; {FIX}"),
        (INIT, f"cd lib; git switch -qc side; {FIX}; cd ..; {INIT}"),
        (INIT, f"cd lib; {FIX}; cd ..; {COMMIT}; git submodule -q deinit -f lib"),
    ],
)
def test_work_in_a_submodule_is_kept_in_the_clone_and_fails_the_attempt(clone, hook, agent):
    clone.add_submodule()
    kept = attempt(worktree := clone.worktree(), hook, agent)
    clone.clean_up(worktree)
    assert re.findall(r"\+(fix|hook)", named(clone, kept.flaw)) == ["fix"]
    assert kept.changed and "the submodule lib" in kept.flaw
    clone.sh(f"git fsck; git cat-file -e $(git rev-parse {kept.commit}:lib)")


@pytest.mark.parametrize(
    ("hook", "agent", "changes"),
    [
        (":", INIT, []),
        (f"{INIT}; cd lib; {FIX}; echo hook > brief", "echo a > a", ["A a"]),
        (INIT, f"cd lib; {FIX}; git push -q origin HEAD:refs/heads/fix", ["M lib"]),
        (INIT, "git rm -q lib", ["M .gitmodules", "D lib"]),
    ],
)
def test_a_submodule_with_nothing_to_lose_fails_nothing(clone, hook, agent, changes):
    clone.add_submodule()
    kept = attempt(clone.worktree(), hook, agent)
    assert (clone.changes(kept.commit), kept.flaw, kept.changed) == (changes, None, bool(changes))


def test_a_stash_in_a_submodule_is_kept(clone):
    clone.add_submodule()
    kept = attempt(worktree := clone.worktree(), INIT, f"cd lib; echo fix > a; {GIT} stash -qu")
    clone.clean_up(worktree)
    assert kept.flaw is None and "+fix" in named(clone, kept.remark)


def test_a_shallow_submodule_is_set_aside_whole(clone):
    clone.add_submodule()
    clone.sh(f"git config submodule.lib.url 'file://{clone.path.parent}/lib'")
    kept = attempt(worktree := clone.worktree(), f"{INIT} --depth 1", f"cd lib; {FIX}; echo b > b")
    clone.clean_up(worktree)
    folder = kept.flaw.rpartition("only in ")[2]
    assert "+fix" in sh(folder, "git --git-dir=lib.git --work-tree=lib show")
    assert clone.aside()["lib/b"] == "b\n"


def test_files_in_a_submodule_that_is_not_checked_out_are_set_aside(clone):
    clone.add_submodule()
    kept = attempt(clone.worktree(), agent="mkdir lib/src; echo fix > lib/src/a")
    assert (clone.changes(kept.commit), clone.aside()) == ([], {"lib/src/a": "fix\n"})
    assert "not checked out" in kept.flaw


@pytest.mark.skipif(not hasattr(os, "getuid") or not os.getuid(), reason="nothing stops root")
def test_a_folder_that_cannot_be_entered_costs_only_itself(clone):
    kept = attempt(clone.worktree(), agent="echo a > a; mkdir d; echo b > d/b; chmod 644 d")
    assert (clone.changes(kept.commit), clone.aside()) == (["A a"], {"d/b": "b\n"})


@pytest.mark.parametrize("setup", [":", f"mkdir closed; echo old > closed/a; {COMMIT}"])
def test_a_folder_that_cannot_be_read_is_not_passed_over(clone, monkeypatch, setup):
    def listdir(path, real=os.listdir):
        """No permission stops root, so this stands in for one."""
        if str(path).endswith("task/closed") and not os.stat(path).st_mode & 0o700:
            raise PermissionError(13, "Permission denied")
        return real(path)

    clone.sh(setup)
    work.begin(worktree := clone.worktree())
    sh(worktree, "mkdir -p closed; echo fix > closed/a; echo b > b; chmod 0 closed")
    with monkeypatch.context() as patch:
        patch.setattr(os, "listdir", listdir)
        patch.setattr(os, "access", lambda path, _: os.stat(path).st_mode & 0o700)
        kept = work.keep(worktree, "task")
    assert "A b" in clone.changes(kept.commit) and clone.aside() == {"closed/a": "fix\n"}
    assert "closed (it cannot be read" in kept.flaw
