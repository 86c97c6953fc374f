from acme_boards.app import app
from mock_boards import MockBoards

from curupira_sdk.testing import FakeForge, FakeHost


def agent(task):
    (task.worktree / "work.txt").write_text(task.item.comments or task.item.body)


def test_a_work_item_becomes_a_pull_request(monkeypatch):
    monkeypatch.setenv("BOARDS_TOKEN", "not-real")
    host = FakeHost(app, outcomes=True, worktrees=True)
    with MockBoards() as boards, FakeForge(host.remote()) as forge:
        first = boards.add("Mend the clock", "<div>It is slow.<!-- unseen --></div>")
        blocked = boards.add("Wind the clock", after=first)
        host.automation("fix", "tasks", site=boards.site, project="My API", forge=forge.settings)

        host.run(agent=agent)
        (pull,) = forge.pulls
        assert (pull.branch, forge.read(pull, "work.txt")) == ("agent/AB-1", "It is slow.")
        assert pull.url in boards.comments[first][-1]
        assert (boards.state(first), boards.state(blocked)) == ("Resolved", "New")

        forge.review(pull, "Use UTC")
        host.run(agent=agent)
        assert forge.read(pull, "work.txt") == "reviewer: Use UTC"
