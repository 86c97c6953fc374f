"""All that an attempt changed."""

import time

import pytest

from curupira_sdk._agents import diffs
from curupira_sdk._agents.diffs import Change
from tests.agents.clone import COMMIT, Clone, attempt, needs_sh

pytestmark = needs_sh
THREE = f"echo first > a; {COMMIT}; echo second > b; {COMMIT}; echo third > c"


@pytest.fixture
def clone(tmp_path, monkeypatch):
    return Clone(tmp_path, monkeypatch)


def test_it_has_every_commit_and_what_was_left_uncommitted(clone):
    agent = f"{THREE}; mv old.txt ação; printf '\\0' > binary; printf 'caf\\351\\n' > latin"
    kept = attempt(clone.worktree(), agent=agent)
    diff = diffs.between(kept.checkout, kept.base, kept.commit)
    assert set(diff.files) == {
        *(Change(name, 1, 0) for name in ("a", "b", "c", "latin")),
        Change("binary", None, None),
        Change("old.txt => ação", 0, 0),
    }
    added = [line for line in diff.text.split("\n") if line[:1] == "+" and line[:3] != "+++"]
    assert added == ["+first", "+second", "+third", "+caf\ufffd"]
    assert (diff.is_cut, diff.is_guessed) == (False, False)


def test_a_long_text_is_cut_and_its_pieces_are_not(clone):
    kept = attempt(clone.worktree(), agent="seq 400000 > long")
    diff = diffs.between(kept.checkout, kept.base, kept.commit, limit=100)
    assert (len(diff.text), diff.is_cut, diff.files) == (100, True, [Change("long", 400_000, 0)])
    assert "".join(diffs.pieces(kept.checkout, kept.base, kept.commit)).endswith("\n+400000\n")


def test_the_clones_programs_and_attributes_hide_nothing(clone, tmp_path):
    clone.sh(f"echo '* diff=d' > .gitattributes; echo 'a -diff' >> .gitattributes; {COMMIT}")
    kept = attempt(clone.worktree(), agent=THREE)
    for key in ("diff.external", "diff.d.command", "diff.d.textconv", "core.fsmonitor"):
        clone.sh(f"git config {key} 'touch {tmp_path}/ran'")
    text = diffs.between(kept.checkout, kept.base, kept.commit).text
    assert "+first" in text and "+second" in text and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("since", [f"echo later > z; {COMMIT}", "git merge -q $WORK"])
@pytest.mark.parametrize(("agent", "names"), [(THREE, ["a", "b", "c"]), (":", [])])
def test_an_attempt_with_no_stored_base(clone, monkeypatch, since, agent, names):
    started = time.time()
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{started + 60:.0f} +0000")
    kept = attempt(clone.worktree(), agent=agent)
    clone.sh(f"WORK={kept.commit}; {since}; git update-ref refs/remotes/origin/HEAD HEAD")
    diff = diffs.between(kept.checkout, None, kept.commit, started=started + 1, limit=0)
    assert ([one.path for one in diff.files], diff.base, diff.is_guessed) == (
        names,
        kept.base,
        True,
    )


def test_work_that_is_gone_is_a_clear_error(clone, tmp_path):
    with pytest.raises(OSError, match="no longer in"):
        diffs.between(str(clone.path), None, "1" * 40)
    with pytest.raises(OSError, match="not on this machine"):
        diffs.between(str(tmp_path), None, "1" * 40)
