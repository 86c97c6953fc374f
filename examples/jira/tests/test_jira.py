import subprocess
from datetime import timedelta

import pytest
from example_jira import app
from jira_text import plain_text
from mock_jira import TOKEN, MockJira

from curupira_sdk.testing import FakeForge, FakeHost, HostError


@pytest.fixture
def jira(monkeypatch):
    monkeypatch.setenv("JIRA_API_TOKEN", TOKEN)
    with MockJira(5) as server:
        yield server


def host_for(jira, **settings):
    host = FakeHost(app)
    host.automation("triage", "issues", **jira.settings | settings)
    return host


def test_every_page_is_read_and_every_issue_moves_on(jira):
    host = host_for(jira)
    assert len(host.dry_run()) == 5
    assert set(jira.statuses.values()) == {"To Do"}
    assert [task.item.key for task in host.run()] == [f"API-{n}" for n in range(1, 6)]
    assert set(jira.statuses.values()) == {"In Progress"}
    assert (host.run(), jira.comments) == ([], {})


# --8<-- [start:time]
def test_a_rate_limit_is_waited_out(jira):
    host = host_for(jira)
    jira.refusals.append((429, {"Retry-After": "300"}))
    assert host.run() == []
    host.advance(290)
    assert host.run() == []
    host.advance(10)
    assert len(host.run()) == 5


def test_an_issue_that_a_killed_host_left_in_progress_is_resumed(jira):
    host = host_for(jira)
    host.run(kill_at=1)
    assert len(host.run()) == 4
    host.advance(timedelta(hours=2))
    assert [task.item.key for task in host.run()] == ["API-1"]
    # --8<-- [end:time]


@pytest.mark.parametrize(("settings", "rest"), [({}, "To Do"), ({"failed": "Blocked"}, "Blocked")])
def test_only_the_last_failure_moves_an_issue_back(jira, settings, rest):
    def agent(task):
        if task.item.key == "API-2":
            raise RuntimeError("its login has expired")

    host = FakeHost(app, outcomes=True)
    host.automation("triage", "issues", task_retries=1, **jira.settings, **settings)
    host.run(agent=agent)
    assert jira.statuses["2"] == "In Progress"
    host.advance(60)
    assert [task.item.key for task in host.run(agent=agent)] == ["API-2"]
    assert jira.statuses["2"] == rest
    host.advance(timedelta(days=1))
    assert host.run() == []


def test_editing_a_filter_repeats_nothing(jira):
    host = host_for(jira)
    host.run()
    host.automation("triage", "issues", ready="In Progress", label="bot", **jira.settings)
    assert host.run() == []


def test_settings_stay_text_in_jql(jira):
    host_for(jira, label='x" OR project != "\\').dry_run()
    assert 'labels in ("x\\" OR project != \\"\\\\") AND status' in jira.queries[0]


def test_a_bad_token_is_not_taken_for_an_empty_search(jira, monkeypatch):
    monkeypatch.setenv("JIRA_API_TOKEN", "an-expired-token")
    with pytest.raises(HostError, match="refused the login"):
        host_for(jira).run()


def test_a_status_that_cannot_be_reached_vetoes_the_task(jira):
    host = host_for(jira, working="Doing")
    assert host.run() == []
    assert "API-1 cannot move to 'Doing', only to ['in progress']" in host.failures[0].error


@pytest.mark.parametrize("names", [{}, {"ready": "a fazer", "working": "Em andamento"}])
def test_a_status_goes_by_its_own_name_or_by_the_accounts_translation(jira, names):
    jira.translations = {"To Do": "A fazer", "In Progress": "Em andamento", "In Review": "Revisão"}
    assert len(host_for(jira, **names).run()) == 5
    assert set(jira.statuses.values()) == {"In Progress"}


def test_a_misspelt_status_is_not_taken_for_an_empty_search(jira):
    with pytest.raises(HostError, match="API has no status 'Todo'"):
        host_for(jira, ready="Todo").run()


def test_an_automation_that_names_the_key_keeps_it(jira):
    host = host_for(jira, task_key="id", label=["bot", "agent"])
    assert len(host.run()) == 5 and 'labels in ("bot", "agent")' in jira.queries[0]


def test_a_blocked_issue_waits_and_attachments_are_named(jira):
    def link(side, status):
        kind = {"name": "Blocks", "inward": "is blocked by"}
        return {"issuelinks": [{"type": kind, side: {"fields": {"status": jira.status(status)}}}]}

    jira.fields["1"] = link("inwardIssue", "In Review")
    jira.fields["2"] = link("outwardIssue", "To Do")
    jira.fields["2"]["attachment"] = [{"filename": "a.log", "content": "https://a.test/7"}]
    host = host_for(jira)
    first = host.run()[0].item
    assert (first.key, first.description) == ("API-2", "Attached: a.log (https://a.test/7)")
    jira.fields["1"] = link("inwardIssue", "Done")
    assert [task.item.key for task in host.run()] == ["API-1"]


@pytest.mark.parametrize(
    "change",
    [
        lambda jira: jira.statuses.update({"1": "Done"}),
        lambda jira: jira.statuses.update({"1": "Blocked"}),
        lambda jira: jira.statuses.pop("1"),
        lambda jira: jira.fields["1"].update(labels=[]),
        lambda jira: jira.fields["1"].update(project={"key": "WEB"}),
    ],
)
def test_what_a_person_does_between_two_attempts_stands(jira, change):
    host = FakeHost(app, outcomes=True)
    host.automation("triage", "issues", task_retries=1, **jira.settings)
    host.run(1, agent=lambda _: 1 / 0)
    change(jira)
    left = jira.statuses.get("1")
    host.advance(3600)
    assert "API-1" not in [task.item.key for task in host.run()]
    assert jira.statuses.get("1") == left


def write(task):
    with (task.worktree / "work.txt").open("a") as file:
        file.write("more\n")


@pytest.mark.slow
def test_with_no_forge_only_pushed_work_goes_to_review(jira, capfd):
    def agent(task):
        if task.item.key != "API-1":
            write(task)
        if task.item.key in ("API-3", "API-4"):
            push = f"git add . && git commit -qm Mine && git push -q origin HEAD:{task.item.key}"
            subprocess.run(push, shell=True, cwd=task.worktree, check=True)
        if task.item.key == "API-4":
            jira.statuses["4"] = "Blocked"

    host = FakeHost(app, outcomes=True, worktrees=True)
    host.automation("triage", "issues", **jira.settings)
    host.run(4, agent=agent)
    assert list(jira.statuses.values())[:4] == ["In Progress"] * 2 + ["In Review", "Blocked"]
    assert "API-2 has nothing to review" in capfd.readouterr().err


@pytest.mark.slow
def test_with_a_forge_an_issue_becomes_a_pull_request_with_follow_ups(jira):
    def agent(task):
        write(task)
        task.summary = "Done."

    jira.statuses = {"1": "To Do"}
    jira.comments["1"].append({"author": {"accountId": "ana"}, "body": line("Soon, please")})
    host = FakeHost(app, outcomes=True, worktrees=True)
    with FakeForge(host.remote()) as forge:
        host.automation("triage", "issues", forge=forge.settings, **jira.settings)
        host.run(agent=agent)
        (pull,) = forge.pulls
        forge.review(pull, "Use UTC")
        (task,) = host.run(agent=agent)
    assert (task.item.comments, forge.read(pull, "work.txt")) == ("reviewer: Use UTC", "more\nmore")
    assert (pull.title, jira.statuses["1"]) == ("API-1: Fix it", "In Review")
    assert [plain_text(one["body"]).split("\n\n")[1:] for one in jira.comments["1"][1:]] == [
        [],
        [pull.url, "Done."],
    ]


def node(kind, *content, **attrs):
    return {"type": kind, "content": list(content), "attrs": attrs}


def text(words, *marks):
    return {"type": "text", "text": words, "marks": [{"type": mark} for mark in marks]}


def line(words, *more):
    return node("paragraph", text(words), *more)


def test_rich_text_becomes_plain_text():
    link = {"type": "link", "attrs": {"href": "https://example.com"}}
    document = node(
        "doc",
        line("Ask ", node("mention", text="@ops"), node("hardBreak"), node("date", timestamp="0")),
        node("orderedList", node("listItem", line("a"), node("bulletList", line("b")))),
        node("table", node("tableRow", node("tableCell", line("x")), node("tableCell", line("y")))),
        node("paragraph", {"type": "text", "text": "log", "marks": [link]}),
    )
    assert plain_text(document) == (
        "Ask @ops\n1970-01-01\n\n1. a\n  - b\n\nx | y\n\nlog (https://example.com)"
    )


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (node("date", timestamp="1582152559"), "2020-02-19"),
        (node("date", timestamp="1582152559000"), "2020-02-19"),
        (node("orderedList", line("a"), line("b"), order=2.0), "2. a\n3. b"),
        (node("orderedList", line("a"), order=0), "0. a"),
        (node("orderedList", line("a"), order=None), "1. a"),
        (
            node(
                "taskList",
                node("taskItem", text("a"), state="DONE"),
                node("taskList", node("taskItem", text("b"), state="TODO")),
                node("blockTaskItem", line("c"), line("d"), state="DONE"),
            ),
            "- [x] a\n  - [ ] b\n- [x] c\n  d",
        ),
        (
            line("Drop ", text("all", "strike", "strong"), text(" one")),
            "Drop [struck out: all] one",
        ),
        (node("expand", line("body"), title="Steps"), "Steps\n\nbody"),
        (node("nestedExpand", line("body"), title="Steps"), "Steps\n\nbody"),
        (node("inlineCard", url="https://example.com"), "https://example.com"),
        (
            node("inlineCard", data={"name": "Plan", "url": "https://a.test"}),
            "Plan (https://a.test)",
        ),
        (node("blockCard", data={"@id": "https://a.test"}), "https://a.test"),
        (node("mediaSingle", node("media", alt="a.png"), node("caption", text("A"))), "a.png\n\nA"),
    ],
)
def test_rich_text_keeps_its_meaning(part, expected):
    assert plain_text(part) == expected


@pytest.mark.parametrize(
    "part",
    [
        *(node("date", timestamp=time) for time in ("", "soon", "1e30", "nan", "inf", None)),
        node("date"),
        node("inlineCard", data="odd"),
        {"type": "text"},
        {"type": "text", "text": "x", "marks": [{"type": "link"}]},
        "no node",
    ],
)
def test_a_malformed_node_costs_only_itself(part):
    assert plain_text(line("By ", part, text("."))) == "By [unreadable]."
