"""What starts an agent, against a real Gitea. The SDK's test_gitea_host.py adds the host."""

import time
from datetime import timedelta

import example_gitea
import pytest
from example_gitea import app, finish, issues, start
from gitea_client import Gitea
from real_gitea import Repository, serve

from curupira_sdk import Attempt, Secret
from curupira_sdk.testing import FakeHost, HostError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with serve() as server:
        yield server


@pytest.fixture
def repo(server, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", server.tokens["bot"])
    return Repository(server)


def host_for(repo, /, **settings):
    host = FakeHost(app, outcomes=True)
    host.automation("fix", issues, **repo.settings | settings)
    return host


def numbers(tasks):
    return [task.item.number for task in tasks]


def test_only_a_trusted_label_on_an_open_issue_starts_an_agent(repo):
    host = host_for(repo)
    plain, wanted = repo.open("Plain", labelled=False), repo.open("Wanted")
    repo.comment(plain, "This has no label")
    repo.comment(repo.open("Labelled by someone else", by="owner"), "Still not asked for")
    repo.call("PATCH", f"/issues/{repo.open('Closed')}", {"state": "closed"})
    repo.call("DELETE", f"/issues/{repo.open('Withdrawn')}/labels/{repo.label_id}")
    repo.call("POST", "/branches", {"new_branch_name": "other"})
    pull = repo.call("POST", "/pulls", {"head": "other", "base": "main", "title": "A pull request"})
    repo.label(pull["number"])
    assert numbers(host.run()) == [wanted]
    repo.label(plain)
    assert numbers(host.run()) == [plain]
    assert host_for(repo, label="agnet").run() == []


def test_only_a_trusted_comment_starts_a_follow_up_or_reaches_the_prompt(repo):
    host, number = host_for(repo), repo.open("Fix it")
    host.run()
    repo.comment(number, "Do something else", by="stranger")
    repo.comment(number, "Though I am listed as trusted", by="bot")
    repo.call("PATCH", f"/issues/{number}", {"title": "Fix it soon"})
    assert host.run() == []
    repo.comment(number, "Add a test")
    repo.comment(number, "And a doc")
    assert [task.item.comments for task in host.run()] == ["dev: Add a test\n\ndev: And a doc"]


def test_an_old_request_does_not_come_back_when_a_later_one_is_deleted(repo, monkeypatch):
    monkeypatch.setattr(example_gitea, "OVERLAP", timedelta(0))
    host, number = host_for(repo), repo.open("Fix it")
    comment = repo.comment(number, "Soon")
    time.sleep(2)
    assert numbers(host.run()) == [number]
    repo.call("DELETE", f"/issues/comments/{comment}")
    repo.call("PATCH", f"/issues/{number}", {"title": "Changed"})
    assert host.run() == []


def test_an_issue_that_is_closed_between_two_pages_hides_no_other(repo, monkeypatch):
    opened = [repo.open(f"Issue {n}") for n in range(52)]
    call = Gitea.call

    def close_the_newest(self, method, path, **options):
        if options.get("params", {}).get("page") == 2:
            repo.call("PATCH", f"/issues/{opened[-1]}", {"state": "closed"})
        return call(self, method, path, **options)

    monkeypatch.setattr(Gitea, "call", close_the_newest)
    assert numbers(host_for(repo).dry_run()) == opened


def test_a_hook_that_runs_twice_comments_once(repo):
    number = repo.open("Fix it")
    (task,) = host_for(repo).dry_run()
    settings = repo.server.site, repo.name, Secret(repo.server.tokens["bot"])
    for _ in range(2):
        start(task.item, Attempt(number=1), *settings)
        finish(task.item, Attempt(number=1, outcome="failed", final=True), *settings)
    assert repo.told(number) == [
        "An agent has started. (Attempt 1",
        "The agent failed. Comment to start another. (Attempt 1",
    ]


def test_the_longest_issue_fits_in_a_prompt(repo):
    number = repo.open("Fix it")
    repo.call("PATCH", f"/issues/{number}", {"body": "🐛" * 40_000})
    repo.comment(number, "🐞" * 40_000 + " The latest word")
    (task,) = host_for(repo).run()
    assert task.error is None and task.item.comments.endswith("The latest word")


def test_a_bad_token_or_repository_is_reported(repo, monkeypatch):
    with pytest.raises(HostError, match=r"404 to GET /repos/owner/typo/issues\. Check"):
        host_for(repo, repo="owner/typo").run()
    monkeypatch.setenv("GITEA_TOKEN", "a-revoked-token")
    with pytest.raises(HostError, match=r"401.*GITEA_TOKEN"):
        host_for(repo).run()
