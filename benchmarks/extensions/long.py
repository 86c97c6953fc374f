"""A source of 100,000 keys that have finished, and then one that has not."""

from collections.abc import Iterator
from dataclasses import dataclass

from curupira_sdk import Curupira

app = Curupira(name="bench", version="1.0.0")


@dataclass
class Ticket:
    id: int
    title: str
    labels: list[str]


@app.trigger(key="id")
def tickets(project: str, labels: list[str]) -> Iterator[Ticket]:
    for number in [*range(100, 100_100), 5]:
        yield Ticket(number, project + " is broken", labels)


app.run()
