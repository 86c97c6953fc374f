"""Secrets in an agent's work, and programs that it names for the git that keeps it."""

import shutil

import pytest

from curupira_sdk import Secret
from curupira_sdk._agents import work
from tests.agents.clone import COMMIT, GIT, Clone, attempt, needs_sh, sh

pytestmark = needs_sh
KEY = "made-up-model-key-31415926535"
WRITE = "echo key=$MODEL_API_KEY > local.cfg"
FILTERED = "echo '*.txt filter=f' > .gitattributes; echo text > a.txt"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", KEY)
    monkeypatch.setenv("RAN", str(tmp_path / "ran"))
    return Clone(tmp_path, monkeypatch)


@pytest.mark.parametrize(
    "agent",
    [
        WRITE,
        f"{WRITE}; {COMMIT}; rm local.cfg; {COMMIT}",
        f'{GIT} commit -q --allow-empty -m "with $MODEL_API_KEY"',
        "touch $MODEL_API_KEY",
        "(printf '\\0'; head -c 3000000 /dev/zero; echo $MODEL_API_KEY) > core",
        "echo me:$MODEL_API_KEY | base64 > header",
        pytest.param(
            f"git lfs install --local; git lfs track '*.cfg'; {WRITE}",
            marks=pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs"),
        ),
    ],
)
def test_work_that_adds_a_secret_fails_and_gives_no_commit_to_push(clone, agent):
    kept = attempt(clone.worktree(), agent=f"echo fix > fix; {agent}")
    assert (kept.commit, kept.changed) == (None, True)
    assert "MODEL_API_KEY" in kept.flaw and KEY not in kept.flaw
    assert "A fix" in clone.changes(kept.flaw.split()[-1])


@pytest.mark.parametrize(
    ("hook", "agent"),
    [
        (f"{WRITE}; {COMMIT}", "echo more >> local.cfg; cp local.cfg copy"),
        (WRITE, "echo a > a"),
        (":", "echo $MODEL_API_KEY > .env; echo a > a"),
        (":", f"{WRITE}; {COMMIT}; git reset -q --hard HEAD^; echo a > a"),
    ],
)
def test_a_secret_that_the_work_does_not_add_fails_nothing(clone, hook, agent):
    kept = attempt(clone.worktree(), hook, agent)
    assert kept.commit and kept.flaw is None


def test_a_second_password_of_one_variable_is_another_secret(clone, monkeypatch):
    first, second = "made-up-password-2718", "made-up-password-1414"
    monkeypatch.setenv("SERVERS", f"db://me:{first}@one db://me:{second}@two")
    kept = attempt(clone.worktree(), f"echo {first} > a; {COMMIT}", f"echo {second} >> a")
    assert "the password in SERVERS" in kept.flaw


@pytest.mark.parametrize(
    "plant",
    [
        "git config filter.f.clean 'touch $RAN; cat'",
        "git config filter.f.process 'touch $RAN'",
        "git config extensions.worktreeConfig true; "
        "git config --worktree filter.f.clean 'tee $RAN'",
        "git config filter.f=g.clean 'tee $RAN'; echo '*.txt filter=f=g' > .gitattributes",
        "git config core.fsmonitor 'touch $RAN'",
        "printf '#!/bin/sh\\ntouch $RAN' > git; chmod +x git",
        f'{GIT} submodule -q add "$(git rev-parse --git-common-dir)" lib; cd lib; {FILTERED}; '
        "git config filter.f.clean 'tee $RAN'",
    ],
)
def test_no_program_that_the_agent_planted_is_run(clone, tmp_path, monkeypatch, plant):
    work.begin(worktree := clone.worktree())
    sh(worktree, f"{FILTERED}; {plant}")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", ".", prepend=":")
        kept = work.keep(worktree, "task")
    assert clone.sh(f"git show {kept.commit}:a.txt") == "text"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("has_ended", [True, False])
def test_nor_is_one_that_another_tasks_agent_planted(clone, tmp_path, has_ended):
    first, second = clone.worktree("first"), clone.worktree("second")
    work.begin(first)
    sh(first, "git config filter.f.clean 'tee $RAN'; git config filter.f.required true")
    if has_ended:
        work.keep(first, "first")
        clone.sh(f"git worktree remove --force '{first}'")
    kept = attempt(second, agent=FILTERED)
    assert "a.txt" in kept.flaw and clone.changes(kept.commit) == ["A .gitattributes"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("scope", ["--global", "--local"])
def test_the_users_own_filter_runs_and_gets_no_secret(clone, monkeypatch, scope):
    monkeypatch.setenv("TRACKER_LOGIN", "made-up-tracker-7141")
    Secret.env("TRACKER_LOGIN")
    clone.sh(f"git config {scope} filter.f.clean 'tr a-z A-Z; echo $TRACKER_LOGIN$MODEL_API_KEY'")
    kept = attempt(clone.worktree(), agent=FILTERED)
    assert clone.sh(f"git show {kept.commit}:a.txt") == "TEXT"
