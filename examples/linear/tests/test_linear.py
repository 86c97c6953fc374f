import time

import pytest
from example_linear import app
from mock_linear import KEY, MockLinear

from curupira_sdk.testing import FakeForge, FakeHost, HostError


@pytest.fixture
def linear(monkeypatch):
    monkeypatch.setenv("LINEAR_API_KEY", KEY)
    with MockLinear(5) as server:
        yield server


@pytest.fixture
def host(linear):
    host = FakeHost(app, max_active_tasks=5)
    host.automation("triage", "issues", label='say "hi" }', **linear.settings)
    return host


def test_every_page_is_read_and_each_issue_runs_once(host):
    assert [task.item.identifier for task in host.run()] == [f"ENG-{n}" for n in range(1, 6)]
    assert host.tasks[0].item.description == ""
    assert host.run() == []


def test_with_no_forge_it_only_reads_so_the_key_may_be_in_the_table(host, linear, monkeypatch):
    monkeypatch.delenv("LINEAR_API_KEY")
    host.automation("triage", "issues", api_key=KEY, **linear.settings)
    assert len(host.run()) == 5
    assert all(request["query"].split()[0] == "query" for request in linear.requests)


def test_a_blocked_issue_waits_and_attachments_are_named(host, linear):
    first, second, *_ = linear.nodes
    blocker = {"state": {"type": "started"}}
    first["inverseRelations"]["nodes"].append({"type": "blocks", "issue": blocker})
    second["inverseRelations"]["nodes"].append({"type": "related", "issue": blocker})
    second["attachments"]["nodes"].append({"title": "Crash", "url": "https://a.test"})
    assert host.run()[0].item.description == "Attached: Crash (https://a.test)"
    blocker["state"]["type"] = "completed"
    assert [task.item.identifier for task in host.run()] == ["ENG-1"]


def test_an_issue_that_an_outsider_can_still_edit_gets_no_agent(host, linear, capfd):
    github, slack = ({"syncedWith": [{"service": name}]} for name in ("github", "slack"))
    outsider = {"creator": None}
    changes = [outsider | github, github, outsider | slack, outsider, {}]
    for node, change in zip(linear.nodes, changes, strict=True):
        node.update(change)
    assert [task.item.identifier for task in host.run()] == [f"ENG-{n}" for n in range(2, 6)]
    assert "ENG-1 gets no agent" in capfd.readouterr().err


@pytest.mark.slow
def test_with_a_forge_an_issue_becomes_a_pull_request_unless_it_is_closed(linear):
    def agent(task):
        (task.worktree / "work.txt").write_text(task.item.comments)
        if task.item.identifier == "ENG-2":
            linear.move(task.item.id, "Canceled")

    del linear.nodes[2:]
    host = FakeHost(app, outcomes=True, worktrees=True)
    with FakeForge(host.remote()) as forge:
        host.automation("triage", "issues", forge=forge.settings, **linear.settings)
        host.run(agent=agent)
        (pull,) = forge.pulls
        forge.fail_check(pull, "unit", "9 is not 10")
        host.run(agent=agent)
    assert forge.read(pull, "work.txt") == "The check unit failed: 9 is not 10"
    assert [node["state"]["name"] for node in linear.nodes] == ["In Review", "Canceled"]
    assert pull.url in linear.comments["id-1"][-1]
    assert linear.comments["id-2"][-1].startswith("The request was withdrawn")


def test_settings_travel_as_variables(host, linear):
    linear.nodes.clear()
    assert host.dry_run() == []
    (request,) = linear.requests
    assert request["variables"]["filter"]["labels"]["some"]["name"]["in"] == ['say "hi" }']
    assert "say" not in request["query"]


def test_a_rate_limit_is_waited_out_until_its_reset(host, linear):
    limited = {"errors": [{"message": "Slow down", "extensions": {"code": "RATELIMITED"}}]}
    reset = str(int((time.time() + 900) * 1000))
    headers = {"X-RateLimit-Requests-Remaining": "0", "X-RateLimit-Requests-Reset": reset}
    linear.refusals.append((400, limited, headers))
    assert host.run() == []
    host.advance(800)
    assert host.run() == []
    host.advance(100)
    assert len(host.run()) == 5


@pytest.mark.parametrize("status", [400, 429, 503])
def test_retry_after_is_obeyed(host, linear, status):
    limited = {"errors": [{"message": "Slow down", "extensions": {"code": "RATELIMITED"}}]}
    linear.refusals.append((status, limited, {"Retry-After": "300"}))
    assert host.run() == []
    host.advance(200)
    assert host.run() == []
    host.advance(100)
    assert len(host.run()) == 5


def test_editing_a_filter_repeats_nothing(host, linear):
    host.run()
    host.automation("triage", "issues", state="Backlog", **linear.settings)
    assert host.run() == []


@pytest.mark.parametrize(
    "about",
    [
        *({"type": kind} for kind in ("internal error", "lock timeout", "network error")),
        {"code": "INTERNAL_SERVER_ERROR"},
        None,
    ],
)
def test_a_fault_of_linears_own_under_200_ends_only_the_round(host, linear, about):
    errors = [{"message": "Oh", "extensions": about}] if about else []
    linear.refusals.append((200, {"data": None, "errors": errors}, {}))
    assert host.run() == []
    host.advance(60)
    assert len(host.run()) == 5


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("about", [None, {"type": "forbidden", "code": "INTERNAL_SERVER_ERROR"}])
def test_any_other_error_is_reported(host, linear, status, about):
    errors = [{"message": "No such field", "extensions": about}]
    linear.refusals.append((status, {"data": None, "errors": errors}, {}))
    with pytest.raises(HostError, match="No such field"):
        host.run()
