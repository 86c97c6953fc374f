"""The GitHub connector against what others have written of GitHub. See `make references`."""

import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest
from example_github import app
from github_description import PACKAGES, check, is_installed
from jsonschema import ValidationError

from curupira_sdk.connectors import _github, _github_api
from curupira_sdk.connectors._git import Clone
from curupira_sdk.testing import FakeHost

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not is_installed(), reason="run `make references`"),
]
PULLS = "/api/v3/repos/acme/api/pulls"


@pytest.mark.parametrize(
    "exchange",
    [
        ("GET", f"{PULLS}/1/opinions", {}, None, 200, []),
        ("GET", PULLS, {"poster": "robot"}, None, 200, []),
        ("GET", PULLS, {"state": "merged"}, None, 200, []),
        ("GET", PULLS, {}, None, 200, [{"number": "1"}]),
        ("GET", PULLS, {}, None, 200, [{"head": {"branch": "a"}}]),
        ("POST", PULLS, {}, {"head": "a"}, 201, {}),
        ("POST", PULLS, {}, {"head": "a", "base": "b"}, 409, {}),
    ],
)
def test_the_description_can_refuse_an_exchange(exchange):
    with pytest.raises((AssertionError, ValidationError)):
        check(*exchange)


def test_the_graphql_queries_fit_githubs_schema():
    script = """
        import { validate } from "@octokit/graphql-schema";
        for (const query of process.argv.slice(1)) console.log(validate(query).length);
    """
    queries = [_github.EDITS, _github.VIEWER, _github.EDITS.replace("editedAt", "editedOn")]
    command = ["node", "--input-type=module", "--eval", script, *queries]
    faults = subprocess.check_output(command, cwd=PACKAGES.parent, text=True)
    assert faults.split() == ["0", "0", "1"]


@pytest.fixture
def site():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["node", Path(__file__).with_name("emulator.mjs"), PACKAGES, str(port)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
        assert node.stdout.readline() == b"ready\n"
        yield f"http://127.0.0.1:{port}"
        node.kill()


def test_a_label_a_pull_request_and_a_review_on_the_emulator(site, monkeypatch):
    """It has no git and no GraphQL. So a local repository takes the pushes, each of which is
    repeated on the emulator through its API, and nobody has edited the issue."""

    def call(method, path, by="lead", **body):
        login = {"Authorization": f"Bearer token-of-{by}"}
        url = f"{site}/repos/lead/api{path}"
        response = httpx.request(method, url, headers=login, json=body or None)
        return response.raise_for_status().content and response.json()

    def push_to_both(clone, commit, branch, known):
        push(clone, commit, branch, known)
        if not call("GET", "/pulls"):
            tip = call("GET", "/git/ref/heads/main")["object"]["sha"]
            call("POST", "/git/refs", "robot", ref=f"refs/heads/{branch}", sha=tip)
        file = {"message": "Work", "content": "eA==", "branch": branch}
        call("PUT", f"/contents/{commit}", "robot", **file)

    def agent(task):
        (task.worktree / "work.txt").write_text(task.item.comments)

    host, push = FakeHost(app, outcomes=True, worktrees=True), Clone.push
    monkeypatch.setenv("GITHUB_TOKEN", "token-of-robot")
    monkeypatch.setattr(_github_api, "addresses", lambda _: (site, site))
    monkeypatch.setattr(_github.GitHub, "git_url", str(host.remote()))
    monkeypatch.setattr(_github.GitHub, "editors", lambda *_: [])
    monkeypatch.setattr(Clone, "push", push_to_both)
    host.automation("fix", "issues", site=site, repo="lead/api", trusted=["lead"])
    call("PUT", "/collaborators/robot", permission="push")
    number = call("POST", "/issues", title="Mend the clock")["number"]
    call("POST", f"/issues/{number}/labels", labels=["agent"])

    assert len(host.run(agent=agent)) == 1
    (pull,) = call("GET", "/pulls")
    assert (pull["head"]["ref"], pull["body"]) == (f"agent/{number}", f"Closes #{number}")
    assert pull["html_url"] in call("GET", f"/issues/{number}/comments")[-1]["body"]

    time.sleep(1)
    line = {"path": "work.txt", "position": 1, "body": "Use UTC"}
    review = {"event": "REQUEST_CHANGES", "body": "See below", "comments": [line]}
    call("POST", f"/pulls/{pull['number']}/reviews", **review)
    (task,) = host.run(agent=agent)
    assert task.item.comments == "lead: See below\n\nlead: (work.txt) Use UTC"
    assert "Its work is in" in call("GET", f"/issues/{pull['number']}/comments")[-1]["body"]
    assert (host.run(), len(call("GET", "/pulls"))) == ([], 1)
