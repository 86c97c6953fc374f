"""Only for type checkers. Each must reject exactly the lines that are marked."""

from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypedDict, assert_type

from pydantic import BaseModel

from curupira_sdk import Attempt, Cursor, Curupira

app = Curupira(name="typed", version="1")


@dataclass
class Issue:
    number: int


class Model(BaseModel):
    number: int


class Row(NamedTuple):
    number: int


class Loose(TypedDict):
    number: int


@app.trigger(key="number", lock="number", scope="site")
def issues(site: str, cursor: Cursor[datetime]) -> Iterator[Issue]:
    assert_type(cursor.value, datetime | None)
    cursor.value = "yesterday"  # rejected
    yield Issue(1)


@app.trigger
async def streamed() -> AsyncIterator[Issue]:
    yield Issue(1)


@app.trigger
async def listed() -> list[Model]:
    return []


@app.trigger
def iterable() -> Iterable[Loose]:
    return []


@app.trigger
def one_model() -> Model | None:
    return None


@app.trigger
async def one_row() -> Row | None:
    return None


@app.trigger
def one_dict() -> dict[str, int] | None:
    return None


@app.on_finished(issues)
async def report(issue: Issue, attempt: Attempt, site: str) -> None:
    assert_type(attempt.final, bool | None)


def of_issue(item: Issue) -> None: ...
def of_model(item: Model) -> None: ...
def of_row(item: Row) -> None: ...
def of_loose(item: Loose) -> None: ...
def of_dict(item: dict[str, Any]) -> None: ...
def of_anything(item: object, site: str = "") -> None: ...
def of_nothing() -> None: ...


app.on_started(streamed)(of_issue)
app.on_started(listed)(of_model)
app.on_started(iterable)(of_loose)
app.on_started(one_model)(of_model)
app.on_started(one_row)(of_row)
app.on_started(one_dict)(of_dict)
app.on_started(issues)(of_anything)
app.on_started("issues")(of_issue)
app.on_shutdown(of_nothing)

app.on_started(issues)(of_model)  # rejected
app.on_started(issues)(of_nothing)  # rejected
app.on_finished(streamed)(of_row)  # rejected
app.on_finished(listed)(of_issue)  # rejected
app.on_finished(iterable)(of_issue)  # rejected
app.on_finished(one_model)(of_issue)  # rejected
app.on_finished(one_row)(of_model)  # rejected
app.on_finished(one_dict)(of_issue)  # rejected
app.on_shutdown(of_issue)  # rejected
