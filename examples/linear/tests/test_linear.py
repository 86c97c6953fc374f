import time

import pytest
from example_linear import app, issues
from mock_linear import KEY, MockLinear

from curupira_sdk.testing import FakeHost, HostError


@pytest.fixture
def linear(monkeypatch):
    monkeypatch.setenv("LINEAR_API_KEY", KEY)
    with MockLinear(5) as server:
        yield server


@pytest.fixture
def host(linear):
    host = FakeHost(app, max_active_tasks=5)
    host.automation("triage", issues, label='say "hi" }', **linear.settings)
    return host


def test_every_page_is_read_and_each_issue_runs_once(host):
    assert [task.item.identifier for task in host.run()] == [f"ENG-{n}" for n in range(1, 6)]
    assert host.tasks[0].item.description == ""
    assert host.run() == []


def test_settings_travel_as_variables(host, linear):
    linear.nodes.clear()
    assert host.dry_run() == []
    (request,) = linear.requests
    assert request["variables"]["filter"]["labels"]["some"]["name"]["eq"] == 'say "hi" }'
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
    host.automation("triage", issues, state="Backlog", **linear.settings)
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
