"""The guides' samples. tests/docs/test_docs.py runs them."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Literal

from annotated_types import Ge

from curupira_sdk import Curupira, Secret

app = Curupira(name="acme-reviews", version="1.0.0")


# --8<-- [start:item]
@dataclass
class Review:
    number: int
    title: str
    labels: list[str]
    due: date | None = None
    # --8<-- [end:item]


# --8<-- [start:settings]
@app.trigger(key="number")
def reviews(
    project: Annotated[str, "The project's key"],
    priority: Literal["High", "Low"] = "High",
    most: Annotated[int, Ge(1)] = 20,
    since: date | None = None,
    older_than: timedelta = timedelta(hours=1),
    token: Secret = Secret.env("ACME_TOKEN"),
) -> Iterator[Review]:
    """Changes that are waiting for a review."""
    # --8<-- [end:settings]
    yield Review(7, "Speed up the login page", ["ui", "perf"])
