"""A source with a cursor. Its first reading gives as many items as the first argument says. With
the argument "lock", they all take one lock."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from curupira_sdk import Cursor, Curupira

app = Curupira(name="bench", version="1.0.0")


@dataclass
class Ticket:
    id: int
    title: str
    labels: list[str]


@app.trigger(key="id", lock="labels" if "lock" in sys.argv else None)
def tickets(project: str, labels: list[str], cursor: Cursor[int]) -> Iterator[Ticket]:
    for number in range(cursor.value or 0, int(sys.argv[1])):
        cursor.value = number + 1
        yield Ticket(number, project + " is broken", labels)


app.run()
