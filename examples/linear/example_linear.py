"""Linear issues as tasks. With `forge`, each becomes a pull request, and moves on as it does."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar

import httpx

from curupira_sdk import Curupira, RetryLater, Secret
from curupira_sdk.connectors import Note, Stage, Ticket, Tracker, connect
from curupira_sdk.framing import log

tls = cache(httpx.create_ssl_context)  # or every request would load the certificates again
LIMITS = ("Requests", "Complexity", "Endpoint-Requests")
PASSING = (
    "ratelimited",
    "internal error",
    "network error",
    "lock timeout",
    "INTERNAL_SERVER_ERROR",
)
CLOSED = ("completed", "canceled", "duplicate")  # types of state
# The pages are small, since Linear limits a query by the most that it could give.
ISSUES = """
query Issues($filter: IssueFilter, $after: String) {
  issues(filter: $filter, first: 20, after: $after) {
    nodes {
      id identifier title description url
      state { name type }
      creator { id }
      syncedWith { service }
      attachments(first: 10) { nodes { title url } }
      inverseRelations(first: 25) { nodes { type issue { state { type } } } }
    }
    pageInfo { hasNextPage endCursor }
  }
}
"""
COMMENTS = """
query Comments($filter: CommentFilter, $after: String) {
  comments(filter: $filter, first: 50, after: $after) {
    nodes { body createdAt }
    pageInfo { hasNextPage endCursor }
  }
}
"""
STATES = """
query States($filter: WorkflowStateFilter, $after: String) {
  workflowStates(filter: $filter, first: 50, after: $after) {
    nodes { id name }
    pageInfo { hasNextPage endCursor }
  }
}
"""
SAY = "mutation Say($input: CommentCreateInput!) { commentCreate(input: $input) { success } }"
MOVE = """
mutation Move($id: String!, $input: IssueUpdateInput!) {
  issueUpdate(id: $id, input: $input) { success }
}
"""


@dataclass
class Linear(Tracker):
    team: Annotated[str, "The team's key, such as ENG"]
    label: Annotated[str | list[str], "Only issues with this label, or one of these"] = "agent"
    state: Annotated[str, "Only issues in this state"] = "Todo"
    working: Annotated[str, "With `forge`, the state while the agent works"] = "In Progress"
    ended: Annotated[str, "With `forge`, the state once there is work to review"] = "In Review"
    failed: Annotated[str, "With `forge`, the state after a failure, if not `state`"] = ""
    api_url: str = "https://api.linear.app/graphql"
    api_key: Secret = Secret.env("LINEAR_API_KEY")

    scope = ("api_url", "team")
    prompt_names: ClassVar = {"name": "identifier", "body": "description"}
    needs_forge_to_write = True

    def asking(self) -> Iterator[Ticket]:
        return map(self.read, self.issues(state={"name": {"eq": self.state}}))

    def ticket(self, name: str) -> Ticket | None:
        """By a filter, since asking for an issue that is gone is an error."""
        team, _, number = name.rpartition("-")
        if team == self.team and number.isdecimal():
            for issue in self.issues(number={"eq": int(number)}):
                return None if issue["state"]["type"] in CLOSED else self.read(issue)
        return None

    def said(self, ticket: Ticket) -> list[str]:
        ours = {"issue": {"id": {"eq": ticket.id}}, "user": {"isMe": {"eq": True}}}
        comments = sorted(self.pages(COMMENTS, ours), key=lambda one: one["createdAt"])
        return [comment["body"] for comment in comments]

    def say(self, ticket: Ticket, note: Note) -> None:
        self.change(SAY, input={"issueId": ticket.id, "body": note.markdown})

    def move(self, ticket: Ticket, stage: Stage) -> None:
        name = {"working": self.working, "review": self.ended}.get(stage, self.failed or self.state)
        for state in self.pages(STATES, {"team": {"key": {"eq": self.team}}}):
            if state["name"].casefold() == name.casefold():
                return self.change(MOVE, id=ticket.id, input={"stateId": state["id"]})
        log(f"{self.team} has no state {name!r}, so {ticket.name} stays where it is.")

    def read(self, issue: Any) -> Ticket:
        words = (issue[name] or "" for name in ("id", "identifier", "title", "description", "url"))
        ticket = Ticket(*words)
        stages: dict[str, Stage] = {
            self.state.casefold(): "ready",
            self.working.casefold(): "working",
        }
        ticket.stage = stages.get(issue["state"]["name"].casefold(), "other")
        ticket.attachments = {one["url"]: one["title"] for one in issue["attachments"]["nodes"]}
        ticket.blocked = any(
            one["type"] == "blocks" and one["issue"]["state"]["type"] not in CLOSED
            for one in issue["inverseRelations"]["nodes"]
        )
        return ticket

    def issues(self, **more: Any) -> Iterator[Any]:
        labels = [self.label] if isinstance(self.label, str) else self.label
        wanted = {"team": {"key": {"eq": self.team}}, "labels": {"some": {"name": {"in": labels}}}}
        for issue in self.pages(ISSUES, wanted | more):
            if service := editable_from(issue):
                why = f"its author is not in the workspace, and can still edit it on {service}"
                log(f"{issue['identifier']} gets no agent: {why}. Label a copy of it instead.")
            else:
                yield issue

    def pages(self, document: str, wanted: dict[str, Any]) -> Iterator[Any]:
        after = None
        while True:
            variables = {"filter": wanted, "after": after}
            (page,) = query(self.api_url, self.api_key, document, variables).values()
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]

    def change(self, document: str, **variables: Any) -> None:
        ((name, result),) = query(self.api_url, self.api_key, document, variables).items()
        if not result["success"]:
            raise RuntimeError(f"Linear did not carry out {name}")


def editable_from(issue: Any) -> str | None:
    """Where an outsider can rewrite it after it is labelled. Slack shares only its comments."""
    services = (one["service"] for one in issue.get("syncedWith") or () if not issue["creator"])
    return next((service for service in services if service != "slack"), None)


def query(api_url: str, api_key: Secret, document: str, variables: dict[str, Any]) -> Any:
    response = httpx.post(
        api_url,
        headers={"Authorization": api_key.get_secret_value()},  # an API key takes no "Bearer"
        json={"query": document, "variables": variables},
        timeout=20,
        verify=tls(),
    )
    wait = response.headers.get("Retry-After") or seconds_until_reset(response)
    if response.status_code in (408, 429) or response.is_server_error:
        raise RetryLater(wait, f"Linear answered {response.status_code}")
    try:
        body = response.json()
    except ValueError:  # a proxy's page, say
        body = {}
    errors = body.get("errors") or []  # they can come with a 200 and half the data
    if response.is_success and body.get("data") and not errors:
        return body["data"]
    reasons = "; ".join(error.get("message", "") for error in errors) or "no data"
    said = f"Linear answered {response.status_code}: {reasons}"
    if any(map(will_pass, errors)) or (response.is_success and not errors):
        raise RetryLater(wait, said)
    raise RuntimeError(said)


def will_pass(error: dict[str, Any]) -> bool:
    """A rate limit, which comes as a 400, or a fault of Linear's own."""
    about = error.get("extensions") or {}
    return about.get("code") == "RATELIMITED" or about.get("type", about.get("code")) in PASSING


def seconds_until_reset(response: httpx.Response) -> float:
    """Each limit that is used up says when it resets, in milliseconds since the epoch."""
    resets = [
        float(response.headers.get(f"X-RateLimit-{limit}-Reset", 0)) / 1000 - time.time()
        for limit in LIMITS
        if response.headers.get(f"X-RateLimit-{limit}-Remaining") == "0"
    ]
    return min(max([60, *resets]), 3600)


app = Curupira(name="example-linear", version="1.0.0")
connect(app, Linear)

if __name__ == "__main__":
    app.run()
