"""The hooks of the guide to failures skip and reject as it says, and its table is the code's."""

import pytest

from curupira_sdk._agents.readers import WRITE_KEYS
from tests.docs.test_delivery_guides import host_of, write
from tests.support.tools import ROOT, check


def test_a_deleted_note_is_skipped_and_a_changed_lock_file_is_not_pushed(tmp_path):
    def agent(task):
        (tmp_path / "b.md").unlink(missing_ok=True)
        (task.worktree / "uv.lock").write_text("changed")

    write(tmp_path, "a.md", "b.md")
    host = host_of("outcomes.py", outcomes=True, worktrees=True, max_active_tasks=2)
    host.automation("a", "notes", folder=tmp_path)
    assert [task.item["name"] for task in host.run(agent=agent)] == ["a.md"]
    assert [task.item["name"] for task in host.failures] == ["b.md"]
    assert (tmp_path / "a.md.failed").exists()
    assert not check("git", "-C", host.remote(), "branch", "--list", "curupira/*")


@pytest.mark.parametrize("agent", WRITE_KEYS)
def test_the_table_of_agents_has_the_lines_for_writing(agent):
    rows = (ROOT / "docs/guides/cost.md").read_text(encoding="utf-8").splitlines()
    (row,) = [row for row in rows if row.startswith(f"| `{agent}`")]
    assert all(f"`{line}`" in row for line in WRITE_KEYS[agent])
