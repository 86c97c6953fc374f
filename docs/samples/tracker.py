"""The recipes for a tracker's web API. tests/docs/test_recipes.py runs them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import httpx

from curupira_sdk import Attempt, Curupira, RetryLater, Secret, Skip

app = Curupira(name="acme-tracker", version="1.0.0")


# --8<-- [start:request]
@dataclass
class Tracker:
    site: str
    token: Secret = Secret.env("TRACKER_TOKEN")

    def request(self, method: str, path: str, **options: Any) -> Any:
        headers = {"Authorization": f"Bearer {self.token.get_secret_value()}"}
        response = httpx.request(method, self.site + path, headers=headers, timeout=20, **options)
        if response.status_code == 429 or response.is_server_error:
            reason = f"the tracker answered {response.status_code}"
            raise RetryLater(response.headers.get("Retry-After"), reason)
        return response.raise_for_status().json()
        # --8<-- [end:request]


# --8<-- [start:pages]
@dataclass
class Ticket:
    id: int
    title: str


@app.trigger(settings=Tracker, key="id", scope="site", retry_on=httpx.TransportError)
def tickets(tracker: Tracker, label: str = "agent") -> Iterator[Ticket]:
    """Open tickets with the label, oldest first."""
    query = {"label": label}
    while True:
        page = tracker.request("GET", "/tickets", params=query)
        for found in page["tickets"]:
            yield Ticket(found["id"], found["title"])
        if not page["next"]:  # a short or an empty page need not be the last
            return
        query["after"] = page["next"]
        # --8<-- [end:pages]


# --8<-- [start:hooks]
@app.on_started(tickets)
def start(ticket: Ticket, tracker: Tracker) -> None:
    move(tracker, ticket, "in progress")


@app.on_finished(tickets)
def finish(ticket: Ticket, attempt: Attempt, tracker: Tracker) -> None:
    if attempt.outcome in ("succeeded", "unknown"):
        move(tracker, ticket, "in review")
    elif attempt.final:
        move(tracker, ticket, "blocked")


def move(tracker: Tracker, ticket: Ticket, status: str) -> None:
    path = f"/tickets/{ticket.id}"
    if tracker.request("GET", path)["status"] == "closed":
        raise Skip("a person has closed the ticket")
    tracker.request("PATCH", path, json={"status": status})
    # --8<-- [end:hooks]


# --8<-- [start:follow_ups]
@dataclass
class Comment:
    ticket: int
    id: int
    text: str


@app.trigger(settings=Tracker, key=("ticket", "id"), lock="ticket", scope="site")
def comments(tracker: Tracker, trusted: list[str]) -> Iterator[Comment]:
    """What trusted users have asked on open tickets, oldest first."""
    for found in tracker.request("GET", "/comments"):
        if found["author"] in trusted:
            yield Comment(found["ticket"], found["id"], found["text"])
            # --8<-- [end:follow_ups]


# --8<-- [start:repeat]
@app.trigger(settings=Tracker, key="name", scope="site", repeat_after=timedelta(days=1))
def red_checks(tracker: Tracker) -> Iterator[dict[str, str]]:
    """Each failing check, and again after a day if it still fails."""
    for check in tracker.request("GET", "/checks"):
        if not check["passes"]:
            yield {"name": check["name"], "output": check["output"]}
            # --8<-- [end:repeat]


if __name__ == "__main__":
    app.run()
