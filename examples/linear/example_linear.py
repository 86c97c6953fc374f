"""Linear issues as tasks."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import httpx

from curupira_sdk import Curupira, RetryLater, Secret

app = Curupira(name="example-linear", version="1.0.0")

MOST_CHARACTERS = 25_000  # even at four bytes each, a prompt stays under the host's limit
tls = cache(httpx.create_ssl_context)  # or every request would load the certificates again
LIMITS = ("Requests", "Complexity", "Endpoint-Requests")
PASSING = (
    "ratelimited",
    "internal error",
    "network error",
    "lock timeout",
    "INTERNAL_SERVER_ERROR",
)
ISSUES = """
query Issues($filter: IssueFilter, $after: String) {
  issues(filter: $filter, first: 50, after: $after) {
    nodes { id identifier title description url }
    pageInfo { hasNextPage endCursor }
  }
}
"""


@dataclass
class Issue:
    id: str
    identifier: str
    title: str
    description: str
    url: str


# --8<-- [start:query]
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
    # --8<-- [end:query]


def seconds_until_reset(response: httpx.Response) -> float:
    """Each limit that is used up says when it resets, in milliseconds since the epoch."""
    resets = [
        float(response.headers.get(f"X-RateLimit-{limit}-Reset", 0)) / 1000 - time.time()
        for limit in LIMITS
        if response.headers.get(f"X-RateLimit-{limit}-Remaining") == "0"
    ]
    return min(max([60, *resets]), 3600)


@app.trigger(key="id", scope=("api_url", "team"), timeout=90, retry_on=httpx.TransportError)
def issues(
    team: Annotated[str, "The team's key, such as ENG"],
    label: Annotated[str, "Only issues with this label"] = "agent",
    state: Annotated[str, "Only issues in this state"] = "Todo",
    api_url: str = "https://api.linear.app/graphql",
    api_key: Secret = Secret.env("LINEAR_API_KEY"),
) -> Iterator[Issue]:
    """A team's labelled issues in one state."""
    wanted = {
        "team": {"key": {"eq": team}},
        "labels": {"some": {"name": {"eq": label}}},
        "state": {"name": {"eq": state}},
    }
    after = None
    while True:
        page = query(api_url, api_key, ISSUES, {"filter": wanted, "after": after})["issues"]
        for node in page["nodes"]:
            yield Issue(**node | {"description": (node["description"] or "")[:MOST_CHARACTERS]})
        if not page["pageInfo"]["hasNextPage"]:
            return
        after = page["pageInfo"]["endCursor"]


if __name__ == "__main__":
    app.run()
