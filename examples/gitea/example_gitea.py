"""A label on a Gitea issue starts an agent, and its work comes back as a pull request."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

import httpx
from gitea_client import Gitea
from gitea_git import Checkout

from curupira_sdk import Attempt, Cursor, Curupira, Secret

app = Curupira(name="example-gitea", version="1.0.0")

MOST_CHARACTERS = 12_000  # two such fields, at four bytes each, stay under the host's limit
OVERLAP = timedelta(seconds=5)  # Gitea dates a change, to the second, before others can see it


# --8<-- [start:trigger]
@dataclass
class Request:
    number: int
    event: int  # the labelling or the comment that asks for an agent
    url: str
    title: str
    body: str
    comments: str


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
    trusted: Annotated[list[str], "The users whose labels and comments start an agent"],
    cursor: Cursor[datetime],
    label: Annotated[str, "The label that asks for an agent"] = "agent",
    token: Secret = Secret.env("GITEA_TOKEN"),
) -> Iterator[Request]:
    """The latest request on each open, labelled issue that has changed."""
    with Gitea(site, repo, token) as gitea:
        bot, now = gitea.account_and_time()
        since, cursor.value = cursor.value, now - OVERLAP
        for issue in gitea.issues(since, label):
            # Checked here, since Gitea takes a label that it does not know for no filter.
            if issue["state"] == "open" and any(one["name"] == label for one in issue["labels"]):
                events = gitea.events(issue["number"], by=trusted)
                if request := latest_request(issue, events, label, bot, since):
                    yield request
                    # --8<-- [end:trigger]


def latest_request(
    issue: dict[str, Any], events: list[Any], label: str, bot: str, since: datetime | None
) -> Request | None:
    """One task answers all that has been asked so far, since it carries every comment."""
    labellings = [
        event
        for event in events
        if event["type"] == "label"
        and event["body"]
        and (event["label"] or {}).get("name") == label
    ]
    comments = [one for one in events if one["type"] == "comment" and one["user"]["login"] != bot]
    if not labellings:
        return None
    last = max(labellings + comments, key=lambda event: event["id"])
    if since and datetime.fromisoformat(last["created_at"]) < since:
        return None  # something else changed, or a later comment was deleted
    said = "\n\n".join(f"{one['user']['login']}: {one['body']}" for one in comments)
    body, said = issue["body"][:MOST_CHARACTERS], said[-MOST_CHARACTERS:]
    return Request(issue["number"], last["id"], last["html_url"], issue["title"], body, said)


# --8<-- [start:hooks]
@app.on_started(issues)
def start(request: Request, attempt: Attempt, site: str, repo: str, token: Secret) -> None:
    if attempt.worktree:
        Checkout(attempt.worktree, site, repo, token).continue_from(f"agent/{request.number}")
    with Gitea(site, repo, token) as gitea:
        tell(gitea, request, attempt, "An agent has started.")


@app.on_finished(issues)
def finish(request: Request, attempt: Attempt, site: str, repo: str, token: Secret) -> None:
    with Gitea(site, repo, token) as gitea:
        if attempt.outcome in ("failed", "interrupted"):
            if attempt.final:
                tell(gitea, request, attempt, "The agent failed. Comment to start another.")
        elif attempt.worktree:
            news = publish(gitea, Checkout(attempt.worktree, site, repo, token), request, attempt)
            tell(gitea, request, attempt, news)
        else:
            news = "The agent has ended. Only `curupira-sdk host`, with worktrees, pushes its work."
            tell(gitea, request, attempt, news)
            # --8<-- [end:hooks]


def publish(gitea: Gitea, checkout: Checkout, request: Request, attempt: Attempt) -> str:
    work = f"refs/agent/{request.event}-{attempt.number}"
    checkout.keep(work, f"{request.title} (#{request.number})")
    base = gitea.call("GET", "").json()["default_branch"]
    if checkout.contains(f"origin/{base}", work):
        return "The agent has ended, and changed nothing."
    branch = f"agent/{request.number}"
    if (tip := checkout.fetch(branch)) and not checkout.contains(work, tip):
        branch += f"-{request.event}"  # someone else has pushed meanwhile
    checkout.push(work, branch)
    pull = {
        "head": branch,
        "base": base,
        "title": request.title,
        "body": f"Closes #{request.number}",
    }
    gitea.call("POST", "/pulls", json=pull, allow=409)  # 409: it is open, and the push updated it
    return f"The agent has ended. Its work is in the pull request from `{branch}`."


def tell(gitea: Gitea, request: Request, attempt: Attempt, news: str) -> None:
    """The text names the attempt, so a hook that runs twice finds its comment already there."""
    path = f"/issues/{request.number}/comments"
    text = f"{news} (Attempt {attempt.number} at [this request]({request.url}).)"
    if all(comment["body"] != text for comment in gitea.call("GET", path).json()):
        gitea.call("POST", path, json={"body": text})


if __name__ == "__main__":
    app.run()
