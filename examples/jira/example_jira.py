"""Jira Cloud issues as tasks. An issue moves on as its agent starts, and again as it ends."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar
from urllib.parse import quote

from jira_text import document, plain_text

from curupira_sdk import Curupira, Secret
from curupira_sdk.connectors import Api, Note, Stage, Ticket, Tracker, connect

FIELDS = ["summary", "description", "labels", "status", "project", "issuelinks", "attachment"]


@dataclass
class Jira(Tracker):
    site: Annotated[str, "Such as https://acme.atlassian.net"]
    email: Annotated[str, "The account that the token belongs to"]
    project: Annotated[str, "The project's key"]
    label: Annotated[str | list[str], "Only issues with this label, or one of these"] = "agent"
    ready: Annotated[str, "The status to take issues from"] = "To Do"
    working: Annotated[str, "The status while the agent works"] = "In Progress"
    ended: Annotated[str, "The status once there is work to review"] = "In Review"
    failed: Annotated[str, "The status once its last attempt has failed, if not `ready`"] = ""
    token: Secret = Secret.env("JIRA_API_TOKEN")

    markup = "text"
    scope = ("site", "project")
    prompt_names: ClassVar = {"name": "key", "title": "summary", "body": "description"}

    def asking(self) -> Iterator[Ticket]:
        if not (statuses := self.status_ids(self.ready)):
            advice = "Check the setting `ready`"
            raise LookupError(f"{self.project} has no status {self.ready!r}. {advice}")
        labels = ", ".join(map(jql_string, self.labels))
        jql = f"project = {jql_string(self.project)} AND labels in ({labels})"
        search = {
            "jql": f"{jql} AND status in ({', '.join(statuses)}) ORDER BY created ASC",
            "fields": FIELDS,
            "maxResults": 100,
        }
        while True:
            page = self.call("POST", "search/jql", json=search)
            yield from map(self.read, page.get("issues", []))
            # A short or empty page need not be the last.
            if page.get("isLast") or not page.get("nextPageToken"):
                return
            search["nextPageToken"] = page["nextPageToken"]

    def ticket(self, name: str) -> Ticket | None:
        path = f"issue/{quote(name, safe='')}"
        found = self.call("GET", path, params={"fields": ",".join(FIELDS)}, allow=[404])
        if not found or is_done(found) or not self.is_ours(found["fields"]["project"]):
            return None
        labels = {label.casefold() for label in found["fields"]["labels"]}
        return self.read(found) if labels & {one.casefold() for one in self.labels} else None

    def said(self, ticket: Ticket) -> Iterator[str]:
        account, seen = self.call("GET", "myself")["accountId"], 0
        while True:
            query = {"startAt": seen, "orderBy": "created"}
            page = self.call("GET", f"issue/{ticket.id}/comment", params=query)
            for comment in page["comments"]:
                if comment.get("author", {}).get("accountId") == account:
                    yield plain_text(comment["body"])
            seen += len(page["comments"])
            if not page["comments"] or seen >= page["total"]:
                return

    def say(self, ticket: Ticket, note: Note) -> None:
        self.call("POST", f"issue/{ticket.id}/comment", json={"body": document(note)})

    def move(self, ticket: Ticket, stage: Stage) -> None:
        status = {"working": self.working, "review": self.ended}.get(
            stage, self.failed or self.ready
        )
        now = self.call("GET", f"issue/{ticket.id}?fields=status&expand=transitions")
        wanted, ways = self.status_ids(status), now.get("transitions", [])
        if now["fields"]["status"]["id"] in wanted:
            return
        way = next((way for way in ways if way["to"]["id"] in wanted), None)
        if way is None:
            names = sorted(way["to"]["name"].casefold() for way in ways)
            raise LookupError(f"{ticket.name} cannot move to {status!r}, only to {names}")
        self.call("POST", f"issue/{ticket.id}/transitions", json={"transition": {"id": way["id"]}})

    def read(self, issue: Any) -> Ticket:
        fields, url = issue["fields"], f"{self.site.rstrip('/')}/browse/{issue['key']}"
        body = plain_text(fields.get("description"))
        ticket = Ticket(issue["id"], issue["key"], fields["summary"], body, url, "other")
        if fields["status"]["id"] in self.status_ids(self.working):
            ticket.stage = "working"
        elif fields["status"]["id"] in self.status_ids(self.ready):
            ticket.stage = "ready"
        # Either field is missing if the site has turned that feature off.
        ticket.blocked = any(map(is_blocker, fields.get("issuelinks") or []))
        files = fields.get("attachment") or []
        ticket.attachments = {file["content"]: file["filename"] for file in files}
        return ticket

    def is_ours(self, project: Any) -> bool:
        """The setting may be the project's id, or a key that it had before."""
        if project["key"].casefold() == self.project.casefold():
            return True
        return project["key"] == self.call("GET", f"project/{quote(self.project, safe='')}")["key"]

    def status_ids(self, name: str) -> list[str]:
        """Jira translates a status's name for each account, so either name will do."""
        return sorted(
            {
                status["id"]
                for workflow in self.workflows
                for status in workflow["statuses"]
                for known in (status["name"], status.get("untranslatedName", ""))
                if known.casefold() == name.casefold()
            }
        )

    def call(self, method: str, path: str, **options: Any) -> Any:
        response = self.api.request(method, path, **options)
        # Some calls may be anonymous, so a bad token can look like an empty search.
        if response.headers.get("X-Seraph-LoginReason") == "AUTHENTICATED_FAILED":
            raise PermissionError("Jira refused the login. Check `email` and JIRA_API_TOKEN")
        return response.json() if response.is_success and response.content else None

    @property
    def labels(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else self.label

    @cached_property
    def workflows(self) -> Any:
        return self.call("GET", f"project/{quote(self.project, safe='')}/statuses")

    @cached_property
    def api(self) -> Api:
        login = self.email, self.token.get_secret_value()
        advice = "Check `site`, `project`, `email` and JIRA_API_TOKEN"
        return Api(f"{self.site.rstrip('/')}/rest/api/3", "Jira", advice, auth=login)


def jql_string(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + escaped.replace("\n", "\\n").replace("\r", "\\r") + '"'


def is_done(issue: Any) -> bool:
    return bool(issue["fields"]["status"]["statusCategory"]["key"] == "done")


def is_blocker(link: Any) -> bool:
    """An issue's link has an `inwardIssue` where its page says "is blocked by"."""
    blocks = link["type"]["name"] == "Blocks" or link["type"]["inward"] == "is blocked by"
    return blocks and "inwardIssue" in link and not is_done(link["inwardIssue"])


app = Curupira(name="example-jira", version="1.0.0")
connect(app, Jira)

if __name__ == "__main__":
    app.run()
