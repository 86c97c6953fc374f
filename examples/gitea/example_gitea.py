"""A label on a Gitea issue starts an agent, and its work comes back as a pull request."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Annotated

import httpx
from gitea_client import Gitea
from gitea_delivery import deliver, prepare
from gitea_issue import Issue
from gitea_reports import Report
from gitea_requests import Request, check_is_due, requests

from curupira_sdk import Attempt, Cursor, Curupira, Secret, Skip

app = Curupira(name="example-gitea", version="1.0.0")

OVERLAP = timedelta(seconds=5)  # Gitea dates a change, to the second, before others can see it


# --8<-- [start:trigger]
@app.trigger(
    key=("number", "event"),
    lock="number",
    scope=("site", "repo"),
    timeout=300,
    retry_on=httpx.TransportError,
)
def issues(
    site: Annotated[str, "Such as https://git.example.com"],
    repo: Annotated[str, "Such as acme/api"],
    trusted: Annotated[list[str], "The users whose labels, comments and reviews start an agent"],
    cursor: Cursor[datetime],
    label: Annotated[str, "The label that asks for an agent"] = "agent",
    token: Secret = Secret.env("GITEA_TOKEN"),
) -> Iterator[Request]:
    """What is newly asked on each open, labelled issue or its pull request, oldest first."""
    with Gitea(site, repo, token) as gitea:
        since, cursor.value = cursor.value, gitea.time() - OVERLAP
        yield from requests(gitea, label, trusted, since)
        # --8<-- [end:trigger]


# --8<-- [start:hooks]
@app.on_started(issues)
def start(
    request: Request, attempt: Attempt, site: str, repo: str, token: Secret, label: str = "agent"
) -> None:
    with Gitea(site, repo, token) as gitea:
        issue = still_wanted(gitea, request, label)
        report = Report(issue, request, attempt)
        if request.pull and not issue.pull(request.pull):
            raise Skip("the pull request was closed")
        if request.is_check and not check_is_due(issue, request):
            raise Skip("the check no longer fails on the pull request's head")
        if request.is_check and report.has_tried_enough():
            report.ask_for_a_person()
            raise Skip("the checks keep failing, so a person was asked")
        remark = prepare(issue, request, attempt.worktree) if attempt.worktree else ""
        report.started(remark)


@app.on_finished(issues)
def finish(
    request: Request, attempt: Attempt, site: str, repo: str, token: Secret, label: str = "agent"
) -> None:
    with Gitea(site, repo, token) as gitea:
        issue = still_wanted(gitea, request, label)
        report = Report(issue, request, attempt)
        if attempt.outcome in ("failed", "interrupted"):
            if attempt.final:
                report.failed()
            return
        try:
            news = deliver(issue, request, attempt)
        except Exception as error:
            report.undelivered(error)
            raise  # the SDK tries this hook again, with no new agent, unless it is a Skip
        report.ended(news)


def still_wanted(gitea: Gitea, request: Request, label: str) -> Issue:
    issue = Issue.read(gitea, request.number, label)
    if issue is None:
        raise Skip("the issue was closed or deleted, or lost its label")
    return issue
    # --8<-- [end:hooks]


if __name__ == "__main__":
    app.run()
