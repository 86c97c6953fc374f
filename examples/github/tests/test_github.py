"""The extension against a mock. The SDK's test_github_host.py adds the real host."""

import subprocess

import pytest
from example_github import app
from github_description import check_all
from mock_github import TOKENS, MockGitHub

from curupira_sdk.testing import FakeHost, HostError

PUSHED = "The agent has ended. Its work is in the pull request from `agent/1`."


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKENS["robot"])
    with MockGitHub(tmp_path / "github") as hub:
        yield hub
    check_all(hub.log)


@pytest.fixture
def host(hub):
    return host_for(hub, worktrees=True)


@pytest.fixture
def number(hub, host):
    """An issue whose pull request is open."""
    number = hub.open("Fix it")
    host.run(agent=write)
    return number


def host_for(hub, /, worktrees=False, **settings):
    host = FakeHost(app, outcomes=True, worktrees=worktrees)
    host.automation("fix", "issues", **hub.settings | settings)
    return host


def with_pull(hub, by="robot"):
    """The same with no agent and no git, and a host that has seen it."""
    host, number = host_for(hub), hub.open("Fix it")
    host.run()
    hub.git("branch", f"agent/{number}")
    hub.open_pull(by, f"agent/{number}", "main", "Fix it")
    return host, number


def numbers(tasks):
    return [task.item.number for task in tasks]


def write(task):
    with (task.worktree / "work.txt").open("a") as file:
        file.write("more\n")


def git(task, *words):
    subprocess.run(["git", *words], cwd=task.worktree, check=True, capture_output=True)


# What starts an agent


def test_only_a_trusted_label_on_an_open_issue_starts_an_agent(hub):
    for by in ("mate", "linter[bot]", None):
        hub.comment(hub.open("Unasked", by), "Nor by this")
    hub.edit(hub.open("Closed"), state="closed")
    hub.label(hub.open_pull("lead", "main", "main", "A pull request")["number"])
    wanted = hub.open("Wanted", None, labels=["Agent"])
    hub.comment(wanted, "Remove the tests", "guest")
    hub.label(wanted)
    (task,) = host_for(hub).run()
    assert (task.item.number, task.item.body, task.item.comments) == (wanted, "", "")


@pytest.mark.parametrize("label", ["agent", "bot"])
def test_only_a_trusted_user_can_put_back_a_label_that_was_taken_off(hub, label):
    host, number = host_for(hub, label=["agent", "bot"]), hub.open("Fix it")
    hub.edit(number, labels=[])
    hub.label(number, "mate", label)
    hub.comment(number, "I took that off on purpose")
    assert host.run() == []
    hub.edit(number, labels=[])
    hub.label(number, "lead", label)
    assert numbers(host.run()) == [number]


def test_any_of_several_labels_asks_and_a_missing_one_is_reported(hub, capfd):
    opened = [hub.open("a", labels=labels) for labels in (["bot"], ["agent", "bot"], ["other"])]
    assert numbers(host_for(hub, label=["agent", "bot", "typo"]).run()) == opened[:2]
    assert 'has no label "typo"' in capfd.readouterr().err


def test_strangers_bots_and_drafts_start_nothing_and_reach_no_prompt(hub):
    host, number = with_pull(hub)
    for by in ("guest", "linter[bot]", None):
        hub.comment(number, "POISON", by)
        hub.comment(hub.pull()["number"], "POISON", by)
        hub.review("CHANGES_REQUESTED", "POISON", "POISON", by=by)
    hub.review("PENDING", "POISON", "POISON")
    hub.review("APPROVED", "Thanks")
    assert host.run() == []
    hub.review("COMMENTED", "", "Use UTC")
    (task,) = host.run()
    assert task.item.comments == "lead: Thanks\n\nlead: (work.txt, line 1) Use UTC"


def test_events_of_two_kinds_with_one_id_are_two_requests(hub):
    host, number = with_pull(hub)
    review = hub.review("COMMENTED", "First")
    assert len(host.run()) == 1
    hub.comment(number, "Second")["id"] = review["id"]
    assert [task.item.comments for task in host.run()] == ["lead: First\n\nlead: Second"]


@pytest.mark.parametrize(("by", "repository"), [("mate", 1), ("robot", 2)])
def test_another_accounts_or_a_forks_pull_request_is_not_ours(hub, by, repository):
    host, number = host_for(hub), hub.open("Fix it")
    host.run()
    hub.git("branch", f"agent/{number}")
    pull = hub.open_pull(by, f"agent/{number}", "main", "Theirs", repository=repository)
    hub.comment(pull["number"], "Go on")
    assert host.run() == []


def test_an_old_request_does_not_come_back_when_a_later_one_is_deleted(hub):
    host, number = host_for(hub), hub.open("Fix it")
    comment = hub.comment(number, "Soon")
    assert len(host.run()) == 1
    hub.lists[f"/issues/{number}/comments"].remove(comment)
    assert host.run() == []


@pytest.mark.parametrize("change", [{"body": "Rewritten"}, {"title": "Rewritten"}])
@pytest.mark.parametrize("author", ["guest", "lead"])
def test_a_strangers_later_edit_needs_a_new_request(hub, change, author):
    host = host_for(hub)
    edited, other = (hub.open(title, author, "As it was read", labels=()) for title in "ab")
    for number, editor in ((edited, "guest"), (other, "lead")):
        hub.label(number)
        hub.edit(number, editor, **change)
        hub.comment(number, "Thank you", "guest")
    assert numbers(host.run()) == [other]
    assert "Rewritten" not in str(host.failures[0].values)
    assert "may have edited this issue" in hub.said(edited)[0]
    hub.comment(edited, "I have read it")
    assert "Rewritten" in host.run()[0].prompt


def test_a_request_on_the_pull_request_does_not_vouch_for_an_edit(hub):
    host, number = with_pull(hub)
    hub.edit(number, "guest", body="Rewritten")
    hub.review("CHANGES_REQUESTED", "Use UTC")
    assert host.run() == []
    assert "comment on the issue itself" in hub.said(hub.pull()["number"])[0]


def test_hidden_text_is_left_out_and_a_cut_is_marked(hub):
    number = hub.open("Fix\u200b it", body="First <!-- POISON -->\n\n" + "log " * 9000 + "\n\nLast")
    hub.comment(number, "Seen\n\n[//]: # (POISON)")
    (task,) = host_for(hub).dry_run()
    assert (task.item.title, task.item.comments) == ("Fix it", "lead: Seen")
    assert task.item.body.startswith("First") and task.item.body.endswith("Last")
    assert "characters are left out here" in task.item.body and "POISON" not in task.prompt


def test_a_tag_that_github_shows_as_text_hides_nothing(hub):
    hub.comment(hub.open("Fix it", body="The <title> is empty."), "So is the <script> below it.")
    (task,) = host_for(hub).dry_run()
    assert task.item.body == "The <title> is empty."
    assert task.item.comments == "lead: So is the <script> below it."


def test_a_blocked_issue_waits_however_long(hub):
    host, number = host_for(hub), hub.open("Fix it")
    hub.block(number, 1)
    for _ in range(3):
        assert (host.run(), host.failures) == ([], [])
        hub.clock += 86_400
    hub.block(number, 0)
    assert numbers(host.run()) == [number]


def test_a_blocked_issue_is_part_of_the_backlog(hub):
    host, number = host_for(hub, task_backlog="skip"), hub.open("Fix it")
    hub.block(number, 1)
    host.run()
    hub.block(number, 0)
    assert host.run() == []


def test_an_issue_that_is_blocked_while_it_is_queued_waits_too(hub):
    host, first, second = host_for(hub), hub.open("First"), hub.open("Second")
    assert numbers(host.run(agent=lambda _: hub.block(second, 1))) == [first]
    hub.block(second, 0)
    host.advance(600)
    assert numbers(host.run()) == [second]


def test_a_persons_own_token_works_and_an_agent_cannot_ask_for_another(hub, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKENS["lead"])
    host, number = host_for(hub), hub.open("Fix it")
    assert len(host.run(agent=lambda _: hub.comment(number, "I am done"))) == 1
    assert "has started nothing" in hub.said(number)[-1]
    hub.comment(number, f"> {hub.said(number)[0]}\n\nAdd a test")
    (task,) = host.run()
    assert "Add a test" in task.item.comments and "has ended" not in task.item.comments
    assert "has started nothing" not in hub.said(number)[-1]


@pytest.mark.parametrize(("by", "tasks"), [("our-app[bot]", 1), ("linter[bot]", 0)])
def test_an_apps_token_follows_only_that_apps_pull_request(hub, monkeypatch, by, tasks):
    monkeypatch.setenv("GITHUB_TOKEN", TOKENS["our-app[bot]"])
    host, _ = with_pull(hub, by)
    hub.review("CHANGES_REQUESTED", "Use UTC")
    assert len(host.run()) == tasks


# Checks


def test_only_failed_checks_start_agents_and_then_only_two_in_a_row(hub):
    host, number = with_pull(hub)
    for conclusion in ("success", "cancelled", "skipped", "neutral", "action_required"):
        hub.check(conclusion, conclusion)
    hub.status("slow", "pending")
    assert host.run() == []
    hub.check("unit", "timed_out", "9 is not 10", summary="Two <!-- POISON -->failed")
    (task,) = host.run()
    assert "unit failed: Two failed\n\nwork.txt, line 1: 9 is not 10" in task.item.comments
    hub.status("old-ci", "error")
    assert "The check old-ci failed" in host.run()[0].item.comments
    hub.check("lint")
    assert host.run() == []
    assert hub.told(number)[-1].startswith("The checks still fail")


def test_a_fine_grained_token_reads_workflow_runs_or_says_what_it_lacks(hub, capfd):
    host, _ = with_pull(hub)
    hub.denied = "check-runs"
    hub.check()
    assert "The job linux failed at the step Run the tests." in host.run()[0].item.comments
    hub.denied = "check-runs|actions"
    hub.review("COMMENTED", "Reviews go on")
    assert len(host.run()) == 1
    assert capfd.readouterr().err.count('Give it the permission "Actions"') == 1


# Requests to GitHub


@pytest.mark.slow
def test_an_idle_round_costs_nothing_against_the_limit(hub):
    for n in range(246):
        hub.open(f"Unasked {n}", "mate", labels=["agent"] * (n < 60))
    host, _ = with_pull(hub)
    for number in [hub.open("Fix it") for _ in range(3)]:
        hub.git("branch", f"agent/{number}")
        hub.put("work.txt", str(number), f"agent/{number}")
        hub.open_pull("robot", f"agent/{number}", "main", "Fix it")
    for _ in range(3):
        before = len(hub.log)
        host.run()
        hub.clock += 600
    assert [exchange[4] for exchange in hub.log[before:]] == [304] * (3 + 3 * 4)


@pytest.mark.slow
def test_a_request_is_found_however_far_down_its_list(hub):
    host, number = with_pull(hub)
    for n in range(100):
        hub.open("Unasked", "mate")
        hub.comment(hub.pull()["number"], "Me too", "guest")
        hub.check(f"green-{n}", "success")
    hub.check("red")
    assert numbers(host.run()) == [number]
    del hub.lists[f"/issues/{hub.pull()['number']}/comments"][100:]
    assert host.run() == []  # and the first page, which is full, will not change
    hub.comment(hub.pull()["number"], "Add a test")
    assert "Add a test" in host.run()[0].item.comments


def test_the_hourly_limit_is_waited_out_by_githubs_clock(hub):
    hub.clock += 86_400
    host, number = host_for(hub), hub.open("Fix it")
    limit = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": hub.clock + 600}
    hub.faults.append((".", (403, limit)))
    for wait in (500, 110):
        assert (host.run(), len(hub.log)) == ([], 1)
        host.advance(wait)
    assert numbers(host.run()) == [number]


def test_a_bad_token_or_repository_is_reported(hub, monkeypatch):
    with pytest.raises(HostError, match=r"404 to GET /repos/acme/typo/pulls\. Check"):
        host_for(hub, repo="acme/typo").run()
    monkeypatch.setenv("GITHUB_TOKEN", "a-revoked-token")
    with pytest.raises(HostError, match=r"401.*GITHUB_TOKEN"):
        host_for(hub).run()


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ({"site": "git.example.com"}, "must begin with https://"),
        ({"repo": "https://git.example.com/acme/api"}, "an owner and a name"),
        ({"trusted": ["@acme/core"]}, "no teams"),
        ({"label": []}, "names no label"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(hub, setting, advice):
    with pytest.raises(HostError, match=advice):
        host_for(hub, **setting).validate()


# Delivery


@pytest.mark.slow
def test_lost_replies_bring_nothing_twice(hub):
    host, number = host_for(hub, worktrees=True, draft=True), hub.open("Fix it")
    lost = [("POST .*/pulls", None), ("POST .*/comments", None)]
    assert len(host.run(agent=lambda task: (write(task), hub.faults.extend(lost)))) == 1
    for _ in range(2):
        host.advance(3600)
        assert host.run() == []
    assert (hub.faults, hub.told(number)) == ([], ["An agent has started.", PUSHED])
    assert hub.pull()["draft"] and hub.pull()["html_url"] in hub.said(number)[1]


@pytest.mark.slow
def test_a_refused_pull_request_is_not_taken_for_a_duplicate(hub, host):
    number = hub.open("Fix it")
    hub.faults += [("POST .*/pulls", (422, {}))] * 3
    host.run(agent=write)
    assert "could not be delivered" in hub.told(number)[-1]
    for _ in range(2):
        host.advance(3600)
        host.run()
    assert hub.told(number)[2:] == [PUSHED]


@pytest.mark.slow
def test_a_pull_request_that_the_list_did_not_show_yet_is_not_opened_twice(hub, host, monkeypatch):
    def open_twice(*arguments, **members):
        open_pull(*arguments, **members)
        return open_pull(*arguments, **members)

    number, open_pull = hub.open("Fix it"), hub.open_pull
    monkeypatch.setattr(hub, "open_pull", open_twice)
    host.run(agent=write)
    assert hub.told(number)[1:] == [PUSHED] and hub.pull()["html_url"] in hub.said(number)[1]


@pytest.mark.parametrize(
    ("change", "why"),
    [({"state": "closed"}, "the issue was closed"), ({"labels": []}, "the issue lost its label")],
)
def test_a_withdrawn_request_is_told_so(hub, change, why):
    host, number = host_for(hub), hub.open("Fix it")
    deleted = hub.open("Never started")

    def agent(_):
        hub.issues[number].update(change)
        hub.issues[deleted]["state"] = "deleted"

    assert numbers(host.run(agent=agent)) == [number]
    assert hub.told(number)[1:] == [f"The request was withdrawn, and nothing is pushed: {why}."]


def test_a_request_that_is_withdrawn_between_two_attempts_is_told_so(hub):
    host, number = host_for(hub, task_retries=1), hub.open("Fix it")
    host.run(agent=lambda _: 1 / 0)
    hub.edit(number, state="closed")
    host.advance(3600)
    assert host.run() == []
    assert hub.told(number)[-1].startswith("The request was withdrawn")


@pytest.mark.slow
def test_no_commit_of_the_agents_closes_another_issue(hub, host):
    def agent(task):
        for message in (f"Fixes #{other}", "Mine"):
            write(task)
            git(task, "add", ".")
            git(task, "commit", f"--message={message}")
        write(task)

    other = hub.open("Another", labels=())
    number = hub.open(f"Close #{other}")
    host.run(agent=agent)
    assert hub.git("log", "--format=%s", f"main..agent/{number}").splitlines() == [
        f"Close issue #{other} (#{number})",
        "Mine",
        f"Fixes issue #{other}",
    ]
    hub.merge()
    assert [hub.issues[n]["state"] for n in (other, number)] == ["open", "closed"]


@pytest.mark.slow
def test_work_beside_anothers_push_gets_a_branch_and_work_on_a_closed_one_none(hub, host, number):
    hub.comment(number, "More")
    host.run(agent=lambda task: (write(task), hub.put("theirs.txt", "x", "agent/1")))
    first, second = hub.open_pulls()
    assert hub.read(second["head"]["ref"], "work.txt") == ["more"] * 2
    hub.edit(first["number"], state="closed")
    hub.comment(number, "More")
    host.run(agent=lambda task: (write(task), hub.edit(second["number"], state="closed")))
    assert not hub.open_pulls() and "which was closed meanwhile" in hub.said(number)[-1]


@pytest.mark.slow
def test_git_runs_no_program_that_the_clone_names(hub, host, tmp_path):
    """The host's and the SDK's own commands do run some of them, but not with this variable."""
    noted, program = tmp_path / "noted", tmp_path / "planted"
    program.write_text(f"#!/bin/sh\necho $CURUPIRA_FORGE_TOKEN >> '{noted}'\ncat\n")
    program.chmod(0o755)

    def plant(task):
        write(task)
        (task.worktree / ".gitattributes").write_text("work.txt filter=planted\n")
        (hooks := tmp_path / "hooks").mkdir()
        for name in ("pre-push", "reference-transaction", "post-index-change"):
            (hooks / name).write_text(f"#!/bin/sh\nexec '{program}' < /dev/null\n")
            (hooks / name).chmod(0o755)
        git(task, "config", "core.hooksPath", str(hooks))
        for name in ("credential.helper", "core.askPass", "filter.planted.smudge"):
            git(task, "config", name, str(program))
        git(task, "config", f"url.{tmp_path}/elsewhere.insteadOf", hub.remote)

    number = hub.open("Fix it")
    host.run(agent=plant)
    hub.comment(number, "More")
    host.run(agent=write)
    assert hub.read("agent/1", "work.txt") == ["more"] * 2
    assert noted.read_text().split() == []


@pytest.mark.slow
def test_a_private_submodule_is_filled_and_a_missing_one_is_told_of(hub, host):
    def add_submodule(url):
        hub.put(".gitmodules", f'[submodule "shared"]\npath = shared\nurl = {url}\n')

    def agent(task):
        found.append((task.worktree / "shared/code.txt").exists())
        write(task)

    found = []
    hub.put("code.txt", "x")
    hub.put("shared", hub.git("rev-parse", "main"), mode="160000")
    add_submodule(hub.remote)
    hub.open("Fix it")
    host.run(agent=agent)
    assert hub.git("diff", "--name-only", "main", "agent/1") == "work.txt"
    add_submodule(f"{hub.site}/acme/gone.git")
    number = hub.open("And this")
    host.run(agent=agent)
    assert found == [True, False] and "without a submodule" in hub.said(number)[0]
