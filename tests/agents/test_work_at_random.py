"""An agent that edits and runs git at random loses nothing that it did not itself discard.

`WORK_SEEDS=500 pytest tests/agents/test_work_at_random.py` tries more of them.
"""

import os
import random
import re
from pathlib import Path

import pytest

from tests.agents.clone import GIT, Clone, attempt, needs_sh, sh

pytestmark = [needs_sh, pytest.mark.slow]
TEXT = re.compile(r"text-\d+-")
WRITE = "mkdir -p dir; echo {text} > {file}"
# `leave` notes the commits of a detached HEAD, which nothing but the log of HEAD holds afterwards.
STEPS = [
    *[WRITE] * 3,
    *[WRITE + "; g add -A; g commit -m step"] * 4,
    WRITE + "; g commit -a --amend -m again",
    WRITE + "; g stash -u",
    "rm {file}",
    "g update-index --assume-unchanged {file}",
    "g stash",
    "g stash pop",
    "leave switch -c {branch}",
    "leave switch {branch}",
    "leave switch curupira/a/task",
    "leave switch --detach HEAD^",
    "leave switch --detach",
    "g rebase --autostash {branch}",
    "g rebase --abort",
    "g merge --no-edit {branch}",
    "g reset --hard HEAD^",
    "g reset HEAD^",
]
PRELUDE = f"""
g() {{ {GIT} "$@" >&2 || :; }}
leave() {{
    was=$(git rev-parse HEAD); texts=$(git symbolic-ref -q HEAD >&2 || git grep -h text- HEAD || :)
    g "$@"
    [ $was = $(git rev-parse HEAD) ] || echo "$texts" >> "$SEEN"
}}
"""
# All that the agent could still get back with ordinary commands.
STILL_THERE = """
stashes=$(for one in $(git stash list --format=%H) \
    $(cat "$(git rev-parse --git-path rebase-merge/autostash)" || :); do
    echo $one; git rev-parse -q --verify $one^3 || :; done)
git grep -h text- HEAD $(git for-each-ref --format='%(refname)' refs/heads) $stashes -- || :
"""


def script(seed):
    dice, lines = random.Random(seed), [PRELUDE]
    for number in range(dice.randint(4, 24)):
        step = dice.choice(STEPS).format(
            text=f"text-{number}-",
            file=dice.choice(
                ["a", "old.txt", "code.txt", "dir/b", "git~1" if seed % 4 == 0 else "c"]
            ),
            branch=dice.choice(["one", "two"]),
        )
        folder = "lib" if seed % 2 and dice.random() < 0.4 else "."
        lines.append(f"(cd {folder}; {step}) || :")
    return "\n".join(lines)


def texts_on_disk(folder):
    files = (one for one in Path(folder).rglob("*") if one.is_file())
    return {text for one in files for text in TEXT.findall(one.read_text())}


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORK_SEEDS", 12))))
def test_every_files_last_content_is_found(tmp_path, monkeypatch, seed):
    clone, seen = Clone(tmp_path, monkeypatch), tmp_path / "seen"
    monkeypatch.setenv("SEEN", str(seen))
    seen.touch()
    clone.add_submodule()
    worktree = clone.worktree()
    kept = attempt(worktree, f"{GIT} submodule -q update --init", script(seed))

    on_disk = texts_on_disk(worktree)
    held = [sh(one, STILL_THERE) for one in (worktree, f"{worktree}/lib") if os.path.isdir(one)]
    expected = on_disk.union(TEXT.findall(seen.read_text() + "".join(held)))
    clone.clean_up(worktree)
    found = clone.sh("git fsck >&2; git cat-file --batch-all-objects --batch") + str(clone.aside())
    assert expected <= set(TEXT.findall(found))
    assert kept.commit
    if not kept.flaw:
        committed = clone.sh(f"git grep -h text- {kept.commit} || :")
        assert set(TEXT.findall(committed)) == on_disk
