"""What the examples' tests do not show: an author's mistakes, the client, and hooks that repeat."""

import subprocess
import sys
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import ClassVar

import httpx
import pytest

from curupira_sdk import RegistrationError, RetryLater, Secret
from curupira_sdk.connectors import Api, Ticket, Tracker, connect
from curupira_sdk.connectors._git import Clone
from curupira_sdk.connectors._github_api import addresses
from curupira_sdk.testing import FakeForge, FakeHost, HostError


def test_importing_the_sdk_loads_none_of_it():
    code = "import sys, curupira_sdk, curupira_sdk.testing; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"curupira_sdk.connectors", "httpx"} & set(loaded)


@pytest.mark.parametrize(
    ("site", "rest", "graphql"),
    [
        ("https://github.com/", "https://api.github.com", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://git.acme.test", "https://git.acme.test/api/v3", "https://git.acme.test/api"),
    ],
)
def test_githubs_addresses(site, rest, graphql):
    assert addresses(site) == (rest, graphql)


@pytest.fixture
def service(monkeypatch):
    """Gives a client whose replies are these, in turn. No request leaves the process."""

    def client(*replies):
        def answer(_, request):
            client.asked.append(request)
            return replies[len(client.asked) - 1]

        client.asked = []
        monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
        return Api("https://acme.test/api", "Acme", headers={"Authorization": "token"})

    return client


@pytest.mark.parametrize(
    "to",
    ["https://other.test/api/a", "http://acme.test/api/a", "//acme.test:8/api/a", "/api-2", "../a"],
)
def test_no_request_follows_a_redirect_out_of_the_api(service, to):
    with pytest.raises(RuntimeError, match="Acme leads away"):
        service(httpx.Response(302, headers={"Location": to})).get("a")
    assert len(service.asked) == 1


def test_a_post_that_is_redirected_inside_the_api_stays_a_post(service):
    moved = httpx.Response(301, headers={"Location": "/api/new?a=1"})
    service(moved, httpx.Response(201)).request("POST", "old", params={"a": 1}, json=[7])
    last = service.asked[1]
    assert (last.method, str(last.url), last.content) == (
        "POST",
        "https://acme.test/api/new?a=1",
        b"[7]",
    )


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        (httpx.Response(403, headers={"Retry-After": "90"}), 90),
        (httpx.Response(403, text="You have exceeded a secondary rate limit"), 60),
        (httpx.Response(429), 60),
        (httpx.Response(502), 60),
    ],
)
def test_a_limit_or_an_outage_is_a_wait(service, reply, seconds):
    with pytest.raises(RetryLater) as raised:
        service(reply).get("a")
    assert raised.value.seconds == seconds


def test_any_other_403_is_an_error_and_a_404_is_nothing(service):
    api = service(httpx.Response(404), httpx.Response(403, headers={"X-RateLimit-Remaining": "9"}))
    assert api.get("a") is None
    with pytest.raises(RuntimeError, match=r"Acme answered 403 to GET /a\. Check"):
        api.get("a")


@dataclass
class World:
    tickets: list = field(default_factory=lambda: [Ticket(7, "7", "Fix it", "", "https://a.test")])
    said: list = field(default_factory=list)
    lost: int = 0  # replies to `say`


@dataclass
class Board(Tracker):
    project: str = "A"
    token: Secret = Secret.env("BOARD_TOKEN")

    world: ClassVar[World]

    def asking(self):
        return self.world.tickets

    def ticket(self, name):
        return next((ticket for ticket in self.world.tickets if ticket.name == name), None)

    def said(self, ticket):
        return self.world.said

    def say(self, ticket, note):
        self.world.said.append(note.html.replace("`", "<code>"))
        if self.world.lost:
            self.world.lost -= 1
            raise RetryLater(1)


@pytest.fixture
def board(app, monkeypatch):
    monkeypatch.setattr(Board, "world", World(), raising=False)
    monkeypatch.setenv("BOARD_TOKEN", "a-made-up-token")
    connect(app, Board)
    return Board.world


@pytest.fixture
def host(app, board):
    return FakeHost(app, outcomes=True, worktrees=True)


@pytest.fixture
def forge(host):
    with FakeForge(host.remote()) as forge:
        host.automation("a", "issues", forge=forge.settings | {"draft": True})
        yield forge


def write(task):
    with (task.worktree / "work.txt").open("a") as file:
        file.write("more\n")


def test_a_tracker_that_cannot_work_is_refused(app):
    @dataclass
    class Half(Tracker):
        def asking(self): ...

    with pytest.raises(RegistrationError, match="Half lacks the methods said, say, ticket"):
        connect(app, Half)
    with pytest.raises(RegistrationError, match="a subclass of Tracker that has @dataclass"):
        connect(app, Board())


def test_a_forge_needs_its_kind_and_its_own_token(app, board, monkeypatch):
    monkeypatch.delenv("GITEA_TOKEN", raising=False)
    host, forge = FakeHost(app), {"site": "https://a.test", "repo": "a/b", "trusted": []}
    for table, named in ((forge, "kind"), (forge | {"kind": "gitea"}, "GITEA_TOKEN")):
        host.automation("a", "issues", forge=table)
        with pytest.raises(HostError, match=named):
            host.validate()


@pytest.mark.slow
def test_hooks_that_run_twice_say_each_thing_once(host, forge, board):
    def agent(task):
        write(task)
        board.lost = 1

    board.lost = 1
    for _ in range(3):
        host.run(agent=agent)
        host.advance(60)
    (pull,) = forge.pulls
    assert (pull.branch, pull.draft, pull.body) == ("agent/_7", True, "For 7: https://a.test")
    assert sum(pull.url in text for text in board.said) == len(host.tasks) == 1


@pytest.mark.slow
def test_a_worktree_that_holds_an_agents_work_is_not_moved(host, forge):
    """As a resumed task's does."""

    def agent(task):
        write(task)
        repository = SimpleNamespace(git_url=str(host.remote()), token=Secret(""))
        for step in (["add", "."], ["commit", "--message=Half"]):
            subprocess.run(["git", *step], cwd=task.worktree, check=True, capture_output=True)
            with Clone(task.worktree, repository) as clone:
                assert not clone.start_from(clone.fetch("main"))

    host.run(agent=agent)
    assert forge.read(forge.pulls[0], "work.txt") == "more"


@pytest.mark.slow
def test_follow_ups_are_told_on_the_pull_request_while_it_and_its_ticket_are_open(
    host, forge, board
):
    host.run(agent=write)
    (pull,), told = forge.pulls, len(board.said)
    forge.review(pull, "POISON", by="guest")
    assert host.run() == []
    for _ in range(3):
        forge.fail_check(pull, "unit")
        host.run(agent=write)
    assert len(host.tasks) == 3 and "A person has to look" in pull.comments[-1]
    forge.review(pull, "Use UTC")
    host.run(agent=lambda task: (write(task), board.tickets.clear()))
    assert pull.comments[-1].startswith("The request was withdrawn")
    forge.review(pull, "And this")
    assert (host.run(), len(board.said), forge.read(pull, "work.txt").split()) == (
        [],
        told,
        ["more"] * 3,
    )


@pytest.mark.parametrize("prompt", ["Mind the comments. ${body}", "${body} ${comments}"])
def test_a_review_reaches_the_agent_once_whatever_the_prompt(prompt, app, board):
    host = FakeHost(app, outcomes=True, worktrees=True)
    with FakeForge(host.remote()) as forge:
        host.automation("a", "issues", prompt=prompt, forge=forge.settings)
        host.run(agent=write)
        forge.review(forge.pulls[0], "Add a test.")
        (task,) = host.run(agent=write)
    assert task.prompt.count("Add a test.") == 1
