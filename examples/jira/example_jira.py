"""Jira Cloud issues as tasks. An issue moves on as its agent starts, and again as it ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any
from urllib.parse import quote

import httpx
from jira_text import plain_text

from curupira_sdk import Attempt, Curupira, RetryLater, Secret

app = Curupira(name="example-jira", version="1.0.0")

MOST_CHARACTERS = 25_000  # even at four bytes each, a prompt stays under the host's limit
tls = cache(httpx.create_ssl_context)  # or every request would load the certificates again


@dataclass
class Issue:
    id: str
    key: str
    summary: str
    description: str
    url: str


# --8<-- [start:request]
def request(site: str, email: str, token: Secret, path: str, body: Any = None) -> Any:
    response = httpx.request(
        "GET" if body is None else "POST",
        f"{site.rstrip('/')}/rest/api/3/{path}",
        auth=(email, token.get_secret_value()),
        json=body,
        timeout=20,
        verify=tls(),
    )
    if response.status_code == 429 or response.is_server_error:
        reason = f"Jira answered {response.status_code}"
        raise RetryLater(response.headers.get("Retry-After"), reason)
    # Some calls may be anonymous, so a bad token can look like an empty search.
    refused = response.headers.get("X-Seraph-LoginReason") == "AUTHENTICATED_FAILED"
    if refused or response.status_code == 401:
        raise PermissionError("Jira refused the login. Check `email` and JIRA_API_TOKEN")
    if not response.is_success:
        raise RuntimeError(f"Jira answered {response.status_code}: {response.text[:300]}")
    return response.json() if response.content else None
    # --8<-- [end:request]


def jql_string(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + escaped.replace("\n", "\\n").replace("\r", "\\r") + '"'


def status_ids(name: str, project: str, site: str, email: str, token: Secret) -> list[str]:
    """Jira translates a status's name for each account, so either name will do."""
    workflows = request(site, email, token, f"project/{quote(project, safe='')}/statuses")
    return sorted(
        {
            status["id"]
            for workflow in workflows
            for status in workflow["statuses"]
            for known in (status["name"], status.get("untranslatedName", ""))
            if known.casefold() == name.casefold()
        }
    )


# --8<-- [start:trigger]
# The id, since an issue's key changes when it moves to another project.
@app.trigger(key="id", scope=("site", "project"), timeout=90, retry_on=httpx.TransportError)
def issues(
    site: Annotated[str, "Such as https://acme.atlassian.net"],
    email: Annotated[str, "The account that the token belongs to"],
    project: Annotated[str, "The project's key"],
    label: Annotated[str, "Only issues with this label"] = "agent",
    ready: Annotated[str, "The status to take issues from"] = "To Do",
    working: Annotated[str, "The status while the agent works"] = "In Progress",
    ended: Annotated[str, "The status once it has ended"] = "In Review",
    failed: Annotated[str, "The status once its last attempt has failed, if not `ready`"] = "",
    token: Secret = Secret.env("JIRA_API_TOKEN"),
) -> Iterator[Issue]:
    """Labelled issues that are ready, oldest first."""
    if not (statuses := status_ids(ready, project, site, email, token)):
        raise LookupError(f"{project} has no status {ready!r}. Check the setting `ready`")
    jql = f"project = {jql_string(project)} AND labels = {jql_string(label)}"
    search = {
        "jql": f"{jql} AND status in ({', '.join(statuses)}) ORDER BY created ASC",
        "fields": ["summary", "description"],
        "maxResults": 100,
    }
    while True:
        page = request(site, email, token, "search/jql", search)
        for found in page.get("issues", []):
            fields, url = found["fields"], f"{site.rstrip('/')}/browse/{found['key']}"
            description = plain_text(fields.get("description"))[:MOST_CHARACTERS]
            yield Issue(found["id"], found["key"], fields["summary"], description, url)
        # A short or empty page need not be the last.
        if page.get("isLast") or not page.get("nextPageToken"):
            return
        search["nextPageToken"] = page["nextPageToken"]
        # --8<-- [end:trigger]


# --8<-- [start:hooks]
@app.on_started(issues)
def start(issue: Issue, site: str, email: str, working: str, token: Secret) -> None:
    move(issue, working, site, email, token)


@app.on_finished(issues)
def finish(
    issue: Issue,
    attempt: Attempt,
    site: str,
    email: str,
    ready: str,
    ended: str,
    failed: str,
    token: Secret,
) -> None:
    if attempt.outcome in ("succeeded", "unknown"):
        move(issue, ended, site, email, token)
    elif attempt.final:
        move(issue, failed or ready, site, email, token)


def move(issue: Issue, status: str, site: str, email: str, token: Secret) -> None:
    """Does nothing if the issue is there already, since a hook may run twice."""
    path = f"issue/{quote(issue.id, safe='')}"
    now = request(site, email, token, f"{path}?fields=status,project&expand=transitions")
    wanted = status_ids(status, now["fields"]["project"]["key"], site, email, token)
    if now["fields"]["status"]["id"] in wanted:
        return
    ways = now.get("transitions", [])
    way = next((way for way in ways if way["to"]["id"] in wanted), None)
    if way is None:
        names = sorted(way["to"]["name"].casefold() for way in ways)
        raise LookupError(f"{issue.key} cannot move to {status!r}, only to {names}")
    request(site, email, token, f"{path}/transitions", {"transition": {"id": way["id"]}})
    # --8<-- [end:hooks]


if __name__ == "__main__":
    app.run()
