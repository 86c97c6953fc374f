"""The same extension by hand, with no SDK and no validation."""

import json
import sys
from dataclasses import dataclass


@dataclass
class Ticket:
    id: int
    title: str
    labels: list[str]


while header := sys.stdin.buffer.read(8):
    request = json.loads(sys.stdin.buffer.read(int(header, 16)))
    result = {"ok": True}
    if request["method"] == "trigger/poll":
        settings = request["params"]["automation"]
        item = vars(Ticket(5, settings["project"] + " is broken", settings["labels"]))
        result = {
            "values": [
                {"key": key, "value": value if isinstance(value, str) else json.dumps(value)}
                for key, value in item.items()
            ]
        }
    elif request["method"] == "initialize":
        result = {"protocol_version": 2, "server_info": {"name": "bench", "version": "1.0.0"}}
    elif request["method"] == "trigger/schema":
        result = {"schema": {}, "prompt_fields": []}
    body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}).encode()
    sys.stdout.buffer.write(b"%08x" % len(body) + body)
    sys.stdout.buffer.flush()
