from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from curupira_sdk import Curupira, Secret
from curupira_sdk.connectors import Api, Note, Stage, Ticket, Tracker, connect

STATES: dict[Stage, str] = {"ready": "New", "working": "Active", "review": "Resolved"}
CLOSED = ("Closed", "Removed")


@dataclass
class Boards(Tracker):
    site: Annotated[str, "Such as https://dev.azure.com/acme"]
    project: str
    tag: str = "agent"
    token: Secret = Secret.env("BOARDS_TOKEN")

    markup = "html"
    scope = ("site", "project")

    def asking(self) -> Iterator[Ticket]:
        tag = self.tag.replace("'", "''")
        query = (
            "SELECT [System.Id] FROM WorkItems WHERE [System.TeamProject] = @project AND "
            f"[System.State] = 'New' AND [System.Tags] CONTAINS '{tag}' ORDER BY [System.Id]"
        )
        found = self.api.request("POST", "wiql?api-version=7.1", json={"query": query}).json()
        yield from filter(None, (self.ticket(f"AB-{one['id']}") for one in found["workItems"]))

    def ticket(self, name: str) -> Ticket | None:
        number = name.removeprefix("AB-")
        if not (item := number.isdecimal() and self.item(number)):
            return None
        fields, links = item["fields"], item.get("relations", [])
        is_tagged = self.tag.lower() in fields.get("System.Tags", "").lower().split("; ")
        is_ours = fields["System.TeamProject"].lower() == self.project.lower()
        if not (is_tagged and is_ours) or fields["System.State"] in CLOSED:
            return None
        body = fields.get("System.Description") or fields.get("Microsoft.VSTS.TCM.ReproSteps", "")
        ticket = Ticket(
            item["id"], name, fields["System.Title"], body, item["_links"]["html"]["href"]
        )
        ticket.stage = next((k for k, v in STATES.items() if v == fields["System.State"]), "other")
        files = [link for link in links if link["rel"] == "AttachedFile"]
        ticket.attachments = {file["url"]: file["attributes"]["name"] for file in files}
        before = (x["url"] for x in links if x["rel"] == "System.LinkTypes.Dependency-Reverse")
        blockers = filter(None, (self.item(url.rpartition("/")[2]) for url in before))
        ticket.blocked = any(one["fields"]["System.State"] not in CLOSED for one in blockers)
        return ticket

    def said(self, ticket: Ticket) -> list[str]:
        """The latest 200 are enough."""
        path = f"workItems/{ticket.id}/comments?api-version=7.1-preview.4&order=desc&$top=200"
        return [one["text"] for one in reversed(self.api.request("GET", path).json()["comments"])]

    def say(self, ticket: Ticket, note: Note) -> None:
        path = f"workItems/{ticket.id}/comments?api-version=7.1-preview.4"
        self.api.request("POST", path, json={"text": note.html})

    def move(self, ticket: Ticket, stage: Stage) -> None:
        change = [{"op": "add", "path": "/fields/System.State", "value": STATES.get(stage, "New")}]
        kind = {"Content-Type": "application/json-patch+json"}
        self.api.request(
            "PATCH", f"workItems/{ticket.id}?api-version=7.1", json=change, headers=kind
        )

    def item(self, number: str) -> Any:
        return self.api.get(f"workItems/{number}?api-version=7.1&$expand=all")

    @cached_property
    def api(self) -> Api:
        address = f"{self.site.rstrip('/')}/{self.project}/_apis/wit"
        headers = {"X-TFS-FedAuthRedirect": "Suppress"}  # or a bad token gets a page for logging in
        login = "", self.token.get_secret_value()
        return Api(address, "Azure DevOps", "Check BOARDS_TOKEN", auth=login, headers=headers)


app = Curupira(name="acme-boards", version="0.1.0")
connect(app, Boards, alias="tasks")
