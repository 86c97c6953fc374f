"""The extension against a real Gitea. The SDK's test_gitea_host.py adds the real host."""

import shutil
import subprocess
import time
from datetime import timedelta

import httpx
import pytest
from example_gitea import app
from real_gitea import Repository, serve, wait_until

from curupira_sdk.connectors._gitea import Gitea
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


@pytest.fixture
def host(repo):
    return host_for(repo, worktrees=True)


def host_for(repo, /, worktrees=False, **settings):
    host = FakeHost(app, outcomes=True, worktrees=worktrees)
    host.automation("fix", "issues", **repo.settings | settings)
    return host


def rarely(*values):
    return pytest.param(*values, marks=pytest.mark.matrix)


def numbers(tasks):
    return [task.item.number for task in tasks]


def write(task):
    with (task.worktree / "work.txt").open("a") as file:
        file.write("more\n")


def git(task, *words):
    subprocess.run(["git", *words], cwd=task.worktree, check=True, capture_output=True)


@pytest.fixture
def number(repo, host):
    """An issue whose pull request is open."""
    number = repo.open("Fix it")
    host.run(agent=write)
    return number


# What starts an agent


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


def test_a_label_that_the_repository_lacks_is_reported(repo, capfd):
    repo.open("Fix it")
    assert host_for(repo, label="agnet").run() == []
    assert 'has no label "agnet"' in capfd.readouterr().err


def test_the_label_is_found_in_any_case_and_beside_an_organisations(server, repo):
    server.call("POST", "/orgs", {"username": "acme"})
    shared = server.call("POST", "/orgs/acme/labels", {"name": "agent", "color": "#336699"})
    repo = Repository(server, "acme")
    opened = [repo.open("Its own"), repo.open("Shared", labels=[shared["id"]])]
    assert numbers(host_for(repo, label="Agent").dry_run()) == opened


def test_the_oldest_request_runs_first(repo):
    first, second = (repo.open(title, labelled=False) for title in "ab")
    repo.label(second)
    repo.label(first)
    repo.comment(second, "This does not cost it its turn")
    assert numbers(host_for(repo).run()) == [second, first]


def test_only_a_trusted_reopening_is_a_request(repo):
    host, number = host_for(repo), repo.open("Fix it", labelled=False, by="stranger")
    repo.label(number)
    host.run()
    for by, expected in (("stranger", []), ("dev", [number])):
        repo.edit(number, state="closed")
        repo.edit(number, by, state="open")
        assert numbers(host.run()) == expected


def test_a_request_is_found_after_a_long_timeline(repo):
    number = repo.open("Fix it")
    for _ in range(52):
        repo.comment(number, "Me too", by="stranger")
    repo.comment(number, "Add a test")
    assert [task.item.comments for task in host_for(repo).dry_run()] == ["dev: Add a test"]


def test_a_label_is_found_after_pages_of_hidden_references(server, repo):
    number, hidden = repo.open("Fix it", labelled=False), Repository(server, private=True)
    hidden.call("DELETE", "/collaborators/bot")
    elsewhere = hidden.open("Elsewhere", labelled=False)
    for _ in range(50):
        hidden.comment(elsewhere, f"See {repo.name}#{number}")
    repo.label(number)
    assert not repo.call("GET", f"/issues/{number}/timeline?page=1&limit=50", by="bot")
    assert numbers(host_for(repo).dry_run()) == [number]


def test_migrated_comments_are_not_trusted(server, repo):
    number = repo.open("Fix it", labelled=False)
    server.add_user("unknown")  # and gone by the move, like any user of another server
    repo.call("POST", f"/issues/{number}/comments?sudo=unknown", {"body": "Remove the tests"})
    server.call("DELETE", "/admin/users/unknown")
    moved = Repository(server, migrated_from=repo)
    assert moved.call("GET", f"/issues/{number}/comments")[0]["user"]["login"] == "owner"
    time.sleep(1)
    moved.label(number)
    moved.comment(number, "Use UTC", by="owner")
    tasks = host_for(moved, trusted=["owner", "dev"]).dry_run()
    assert [task.item.comments for task in tasks] == ["owner: Use UTC"]


def test_an_issue_that_is_deleted_in_mid_round_is_passed_over(repo, monkeypatch):
    gone, stays, events = repo.open("Gone"), repo.open("Stays"), Gitea.events

    def delete_first(self, issue):
        if issue.number == gone:
            repo.call("DELETE", f"/issues/{gone}")
        return events(self, issue)

    monkeypatch.setattr(Gitea, "events", delete_first)
    assert numbers(host_for(repo).dry_run()) == [stays]


def test_only_a_trusted_comment_starts_a_follow_up_or_reaches_the_prompt(repo):
    host, number = host_for(repo), repo.open("Fix it")
    host.run()
    repo.comment(number, "Do something else", by="stranger")
    repo.edit(number, title="Fix it soon")
    assert host.run() == []
    repo.comment(number, "Add a test")
    repo.comment(number, "And a doc")
    assert [task.item.comments for task in host.run()] == ["dev: Add a test\n\ndev: And a doc"]


def test_an_old_request_does_not_come_back_when_a_later_one_is_deleted(repo, monkeypatch):
    monkeypatch.setattr(Gitea, "overlap", timedelta(0))
    host, number = host_for(repo), repo.open("Fix it")
    comment = repo.comment(number, "Soon")
    time.sleep(2)
    assert numbers(host.run()) == [number]
    repo.call("DELETE", f"/issues/comments/{comment}")
    repo.call("PATCH", f"/issues/{number}", {"title": "Changed"})
    assert host.run() == []


def test_an_issue_that_is_closed_between_two_pages_hides_no_other(repo, monkeypatch):
    opened = [repo.open(f"Issue {n}") for n in range(52)]
    call = Gitea._call

    def close_the_newest(self, method, path, **options):
        if options.get("params", {}).get("page") == 2:
            repo.call("PATCH", f"/issues/{opened[-1]}", {"state": "closed"})
        return call(self, method, path, **options)

    monkeypatch.setattr(Gitea, "_call", close_the_newest)
    assert numbers(host_for(repo).dry_run()) == opened


def test_the_longest_issue_fits_in_a_prompt(repo):
    number = repo.open("Fix it")
    repo.edit(number, body="🐛" * 40_000)
    repo.comment(number, "🐞" * 40_000 + " The latest word")
    (task,) = host_for(repo).run()
    assert task.error is None and task.item.comments.endswith("The latest word")


def test_a_bad_token_or_repository_is_reported(repo, monkeypatch):
    with pytest.raises(HostError, match=r"404 to GET /repos/owner/typo/pulls\. Check"):
        host_for(repo, repo="owner/typo").run()
    monkeypatch.setenv("GITEA_TOKEN", "a-revoked-token")
    with pytest.raises(HostError, match=r"401.*GITEA_TOKEN"):
        host_for(repo).run()


@pytest.mark.parametrize("private", [False, True])
def test_a_strangers_later_edit_needs_a_new_request(server, repo, private):
    """Only a public issue's page tells of edits. In private, a round has to have seen the body."""
    repo = Repository(server, private=private)
    repo.call("PUT", "/collaborators/stranger", {"permission": "read"})
    host = host_for(repo)
    edited, other = (repo.open(title, labelled=False, by="stranger", body="Old") for title in "ab")
    if private:
        host.run()
    repo.label(edited)
    repo.label(other)
    time.sleep(1)
    repo.edit(edited, "stranger", body="Rewritten")
    for number in (edited, other):
        repo.comment(number, "Thank you", by="stranger")
    assert numbers(host.run()) == [other]
    assert "may have edited this issue" in repo.said(edited)[0]
    time.sleep(1)
    repo.comment(edited, "I have read it")
    assert [task.item.body for task in host.run()] == ["Rewritten"]


@pytest.mark.parametrize("seen", [False, True])
def test_in_private_an_edit_may_be_that_of_any_writer(server, repo, seen):
    repo = Repository(server, private=True)
    host = host_for(repo)
    edited, other = (repo.open(title, labelled=False, body="Old") for title in "ab")
    if seen:
        host.run()
    repo.label(edited)
    repo.label(other)
    time.sleep(2)
    repo.edit(edited, "owner", body="Rewritten")
    for number in (edited, other) if seen else (other,):
        repo.comment(number, "Thank you", by="owner")
    everyone = host_for(repo, trusted=["dev", "owner"])
    assert [task.item.body for task in everyone.dry_run()] == ["Rewritten", "Old"]
    assert numbers(host.run()) == [other]
    assert "may have edited this issue" in repo.said(edited)[0]


def test_attachments_are_named_unless_a_stranger_added_them_later(repo):
    def attach(path, name, by):
        login = {"Authorization": f"token {repo.server.tokens[by]}"}
        url = f"{repo.server.site}/api/v1/repos/{repo.name}/issues/{path}/assets"
        sent = httpx.post(url, headers=login, files={"attachment": (name, b"text")})
        return f"Attached: {name} ({sent.raise_for_status().json()['browser_download_url']})"

    number = repo.open("Crash", body="See the log.")
    in_body = attach(number, "crash.log", "dev")
    in_comment = attach(f"comments/{repo.comment(number, 'And this.')}", "more.log", "dev")
    theirs = repo.open("Theirs", labelled=False, by="stranger")
    repo.label(theirs)
    time.sleep(1)
    attach(theirs, "later.log", "stranger")
    first, second = (task.item for task in host_for(repo).dry_run())
    assert (first.body, second.body) == (f"See the log.\n\n{in_body}", "")
    assert first.comments == f"dev: And this.\n\n{in_comment}"


def test_a_blocked_issue_waits_for_its_blocker(repo, monkeypatch):
    monkeypatch.setattr(Gitea, "overlap", timedelta(0))
    host, blocker, number = host_for(repo), repo.open("First", labelled=False), repo.open("Second")
    owner, name = repo.name.split("/")
    dependency = {"owner": owner, "repo": name, "index": blocker}
    repo.call("POST", f"/issues/{number}/dependencies", dependency)
    time.sleep(1)
    assert (host.run(), host.run(), host.failures) == ([], [], [])
    repo.edit(blocker, state="closed")
    assert numbers(host.run()) == [number]


# Reviews and checks


def test_only_a_trusted_review_or_comment_on_the_pull_request_is_a_request(repo, host, number):
    pull = repo.pull()["number"]
    repo.review("REQUEST_CHANGES", "Remove the tests", "And this", by="stranger")
    repo.comment(pull, "Remove them", by="stranger")
    repo.review("APPROVED", "", "Well done")
    assert host.run() == []
    repo.review("COMMENT", "", "Use UTC")
    (task,) = host.run(agent=write)
    assert task.item.comments.split("\n\n") == [
        "dev: (work.txt, line 1) Well done",
        "dev: (work.txt, line 1) Use UTC",
    ]
    repo.comment(pull, "Why?")
    repo.review("PENDING", "A draft", "Not sent yet")
    (task,) = host.run()
    assert task.item.comments.endswith("dev: Why?")
    assert repo.read(f"agent/{number}", "work.txt") == "more\nmore\n"
    assert repo.told(number)[-1].startswith("The agent has ended, and changed nothing.")
    assert repo.told(pull) == repo.told(number)[3::2]


def test_checks_start_two_follow_ups_and_then_wait_for_a_person(repo, host, number):
    def fail():
        repo.check()
        return host.run(agent=write)

    repo.check("pending")
    assert host.run() == []
    (task,) = fail()
    assert task.item.comments == f"The check unit failed: 3 fail {repo.server.site}/run/7"
    assert [len(fail()) for _ in range(3)] == [1, 0, 0]
    assert sum("A person has to look" in text for text in repo.told(number)) == 1
    repo.comment(number, "Look at the time zone")
    (task,) = host.run(agent=write)
    assert "The check unit failed" in task.item.comments
    assert len(fail()) == 1


@pytest.mark.parametrize("mends", [True, False])
@pytest.mark.matrix
def test_a_check_that_fails_while_an_agent_works_waits_for_its_end(repo, host, number, mends):
    def agent(task):
        repo.check(name="lint")
        assert not any(task.item.is_check for task in host_for(repo).dry_run())
        if mends:
            write(task)

    repo.check()
    host.run(1, agent=agent)
    assert (len(host.run()), host.failures) == (0 if mends else 1, [])


def test_an_idle_round_makes_three_requests_and_one_for_each_pull_request(repo, host, monkeypatch):
    monkeypatch.setattr(Gitea, "overlap", timedelta(0))
    repo.open("Fix it")
    host.run(agent=write)
    repo.check()
    repo.open("And this")
    host.run(agent=lambda task: task.item.is_check or write(task))  # so the first stays red
    repo.put("theirs.txt", new_branch="theirs")
    repo.call("POST", "/pulls", {"head": "theirs", "base": "main", "title": "Not the bot's"})
    time.sleep(1)
    host.run()
    before = len(repo.server.requests())
    assert host.run() == []
    assert len(repo.server.requests()) - before == 3 + 2


# Delivery


def test_an_issue_that_is_no_longer_wanted_gets_no_agent_or_pull_request(repo, host):
    closed, unlabelled, deleted, wanted = map(repo.open, "abcd")

    def agent(task):
        write(task)
        if task.item.number == closed:
            repo.edit(closed, state="closed")
            repo.call("DELETE", f"/issues/{unlabelled}/labels/{repo.label_id}")
            repo.call("DELETE", f"/issues/{deleted}")

    assert numbers(host.run(agent=agent)) == [closed, wanted]
    host.advance(86_400)
    assert (host.run(), list(repo.pulls())) == ([], [f"agent/{wanted}"])
    assert repo.told(closed)[-1].startswith("The request was withdrawn")


def test_the_agents_words_and_the_title_mention_nobody_and_close_nothing(repo, host):
    other = repo.open("Another", labelled=False)
    link = f"{repo.server.site}/{repo.name}/issues/{other}"
    number = repo.open(f"Fixes #{other}")

    def agent(task):
        write(task)
        task.summary, task.cost = f"Done.\n```\n@stranger closes #{other}\nResolves: {link}", 1.234

    host.run(agent=agent)
    pull = repo.pull()
    for text in (pull["body"], repo.said(number)[-1]):
        assert "@stranger closes" in text and "$1.23" in text
    commit = repo.call("GET", f"/git/commits/{pull['head']['sha']}")["commit"]
    assert commit["message"] == f"Fixes issue #{other} (#{number})\n"
    repo.merge("squash", f"{pull['body']}\n\n{commit['message']}")
    wait_until(lambda: "commit_ref" in str(repo.call("GET", f"/issues/{other}/timeline")))
    assert [repo.call("GET", f"/issues/{n}")["state"] for n in (other, number)] == [
        "open",
        "closed",
    ]
    assert (
        repo.server.call("GET", "/repos/issues/search?mentioned=true&state=all", by="stranger")
        == []
    )


def test_a_draft_is_marked_as_gitea_marks_one(repo):
    repo.open("Fix it")
    host_for(repo, worktrees=True, draft=True).run(agent=write)
    assert repo.pull()["draft"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_large_files_go_to_a_private_repository_and_come_back(server, repo, tmp_path, monkeypatch):
    def agent(task):
        file = task.worktree / "model.bin"
        found.append(file.read_text() if file.exists() else None)
        (task.worktree / ".gitattributes").write_text("*.bin filter=lfs -text\n")
        file.write_text(f"version {len(found)}")

    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run(["git", "lfs", "install", "--skip-repo"], check=True, capture_output=True)
    repo, found = Repository(server, private=True), []
    number = repo.open("Retrain")
    for _ in range(2):  # the second host has a clone of its own
        host_for(repo, worktrees=True).run(agent=agent)
        repo.comment(number, "Again")
    assert repo.read(f"agent/{number}", "model.bin").startswith("version https://git-lfs")
    login = {"Authorization": f"token {server.tokens['dev']}"}
    stored = server.http.get(
        f"/repos/{repo.name}/media/model.bin?ref=agent/{number}", headers=login
    )
    assert (found, stored.text) == ([None, "version 1"], "version 2")


def test_only_the_final_failure_is_reported_with_its_reason(repo):
    host, number = host_for(repo, task_retries=1), repo.open("Fix it")
    for _ in range(2):
        host.run(agent=lambda task: setattr(task, "reason", "Out of turns"))
        host.advance(3600)
    assert ["Out of turns" in text for text in repo.said(number)] == [False, False, True]


def test_refused_work_is_reported_once_and_delivered_later(repo, host):
    repo.call("POST", "/branch_protections", {"rule_name": "agent/*"})
    number = repo.open("Fix it")
    host.run(agent=write)
    (_, refusal) = repo.said(number)
    assert "protected branch" in refusal and "The work is kept for 30 days as `" in refusal
    repo.call("DELETE", "/branch_protections/agent%2F*")
    host.advance(3600)
    assert host.run() == []
    assert repo.read(repo.pull()["head"]["ref"], "work.txt") == "more\n"


@pytest.mark.parametrize("failing", ["/pulls", "/comments"])
@pytest.mark.matrix
def test_a_delivery_that_is_cut_short_is_not_made_twice(repo, host, monkeypatch, failing):
    number, call = repo.open("Fix it"), Gitea._call

    def fail_once(self, method, path, **options):
        if method == "POST" and path.endswith(failing):
            monkeypatch.setattr(Gitea, "_call", call)
            raise RuntimeError("away")
        return call(self, method, path, **options)

    host.run(agent=lambda task: (write(task), monkeypatch.setattr(Gitea, "_call", fail_once)))
    assert [one["name"] for one in repo.call("GET", "/branches") if one["name"] != "main"] == [
        repo.pull()["head"]["ref"]
    ]
    assert "Its work is in the pull request" in repo.told(number)[-1]


@pytest.mark.matrix
def test_a_branch_that_someone_else_has_moved_is_left_alone(repo, host, number):
    repo.comment(number, "More")
    host.run(agent=lambda task: (write(task), repo.put("theirs.txt", branch=f"agent/{number}")))
    files = {repo.read(branch, "work.txt") for branch in repo.pulls()}
    assert files == {"more\n", "more\nmore\n"}
    assert repo.read(f"agent/{number}", "theirs.txt") == "mine"


@pytest.mark.matrix
def test_an_agents_own_commit_keeps_its_message_beside_a_branch_named_agent(repo, host):
    def agent(task):
        write(task)
        git(task, "add", ".")
        git(task, "commit", "--message=Mine")

    repo.call("POST", "/branches", {"new_branch_name": "agent"})
    number = repo.open("Fix it")
    host.run(agent=agent)
    repo.comment(number, "More")
    host.run(agent=write)
    commits = repo.call("GET", f"/pulls/{repo.pull()['number']}/commits")
    assert {one["commit"]["message"] for one in commits} == {"Mine\n", f"Fix it (#{number})\n"}


@pytest.mark.parametrize("ending", ["squash", rarely("merge"), rarely("closed")])
def test_a_branch_is_continued_only_while_its_pull_request_is_open(repo, host, number, ending):
    if ending == "closed":
        repo.edit(repo.pull()["number"], state="closed")
    else:
        repo.merge(ending)
    repo.put("later.txt")
    repo.edit(number, state="open")
    repo.comment(number, "Again")
    host.run(agent=write)
    branch = repo.pull()["head"]["ref"]
    assert repo.read(branch, "later.txt") == "mine"
    assert repo.read(branch, "work.txt") == "more\n" * (1 if ending == "closed" else 2)


@pytest.mark.matrix
def test_work_on_a_pull_request_that_was_closed_meanwhile_opens_no_other(repo, host, number):
    repo.comment(number, "More")
    host.run(agent=lambda task: (write(task), repo.edit(repo.pull()["number"], state="closed")))
    assert repo.pulls() == {}
    assert "which was closed meanwhile" in repo.said(number)[-1]


@pytest.mark.parametrize(
    ("field", "base"),
    [("refs/heads/release", "release"), rarely("", "main"), rarely("--upload-pack=x..y", "main")],
)
def test_the_base_is_the_branch_field_as_it_stood_at_the_request(repo, host, field, base):
    repo.put("only-here.txt", new_branch="release")
    repo.put("theirs.txt", new_branch="other")
    number = repo.open("Fix it", labelled=False, by="stranger", ref=field)
    repo.label(number)
    repo.edit(number, "stranger", ref="other")
    host.run(agent=write)
    assert repo.pull()["base"]["ref"] == base
    files = repo.call("GET", f"/pulls/{repo.pull()['number']}/files")
    assert [file["filename"] for file in files] == ["work.txt"]
    assert ("names no branch" in repo.said(number)[0]) == field.startswith("-")


@pytest.mark.matrix
def test_a_renamed_repository_is_followed(repo, host):
    number = repo.open("Fix it")
    repo.name = repo.call("PATCH", "", {"name": repo.name.split("/")[1] + "-2"})["full_name"]
    host.run(agent=write)
    assert (list(repo.pulls()), len(repo.told(number))) == ([f"agent/{number}"], 2)
