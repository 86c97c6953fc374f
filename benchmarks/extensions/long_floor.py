"""long.py by hand, on the same ledger, with one SELECT for each key."""

import json
import os
import sqlite3
import sys
from dataclasses import dataclass


@dataclass
class Ticket:
    id: int
    title: str
    labels: list[str]


def tickets(project, labels):
    for number in [*range(100, 100_100), 5]:
        yield Ticket(number, project + " is broken", labels)


def first_new(settings):
    db = sqlite3.connect(os.path.join(os.environ["CURUPIRA_SDK_STATE"], "ledger.sqlite3"))
    (scope,) = db.execute("SELECT id FROM curupira_scopes").fetchone()
    state = "SELECT state FROM curupira_tasks WHERE scope = ? AND key = ?"
    for ticket in tickets(settings["project"], settings["labels"]):
        if db.execute(state, (scope, str(ticket.id))).fetchone() != ("finished",):
            return ticket


while header := sys.stdin.buffer.read(8):
    request = json.loads(sys.stdin.buffer.read(int(header, 16)))
    result = {"ok": True}
    if request["method"] == "trigger/poll":
        item = vars(first_new(request["params"]["automation"]))
        result = {"values": [{"key": key, "value": str(value)} for key, value in item.items()]}
    body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()
    sys.stdout.buffer.write(b"%08x" % len(body) + body)
    sys.stdout.buffer.flush()
