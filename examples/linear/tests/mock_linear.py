"""As much of Linear's API as the extension uses, on 127.0.0.1."""

import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "linear-test-key"
STATES = {"Todo": "unstarted", "In Progress": "started", "In Review": "started"}
STATES["Canceled"] = "canceled"


class MockLinear(ThreadingHTTPServer):
    def __init__(self, count):
        super().__init__(("127.0.0.1", 0), Handler)
        self.settings = {"team": "ENG", "api_url": f"http://127.0.0.1:{self.server_port}/graphql"}
        self.nodes = [
            {"id": f"id-{n}", "identifier": f"ENG-{n}", "title": "Fix it", "description": None}
            | {"url": "https://example.com", "state": {"name": "Todo", "type": "unstarted"}}
            | {"attachments": {"nodes": []}, "inverseRelations": {"nodes": []}}
            | {"creator": {"id": "ana"}, "syncedWith": None}
            for n in range(1, count + 1)
        ]
        self.comments = defaultdict(list)  # by the id
        self.requests = []
        self.refusals = []  # the status, body and headers of the next replies
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, key, request):
        self.requests.append(request)
        if self.refusals:
            return self.refusals.pop(0)
        if key != KEY:
            return 400, {"errors": [{"message": "Authentication required"}]}, {}
        field, given = re.search(r"{\s*(\w+)", request["query"])[1], request["variables"]
        if field == "commentCreate":
            self.comments[given["input"]["issueId"]].append(given["input"]["body"])
        elif field == "issueUpdate":
            self.move(given["id"], given["input"]["stateId"])
        else:
            nodes, start = self.find(field, given["filter"]), int(given["after"] or 0)
            info = {"hasNextPage": start + 2 < len(nodes), "endCursor": str(start + 2)}
            return 200, {"data": {field: {"nodes": nodes[start : start + 2], "pageInfo": info}}}, {}
        return 200, {"data": {field: {"success": True}}}, {}

    def find(self, field, wanted):
        if field == "workflowStates":
            return [{"id": name, "name": name} for name in STATES]
        if field == "comments":
            said = self.comments[wanted["issue"]["id"]["eq"]]
            return [{"body": body, "createdAt": str(n)} for n, body in enumerate(said)][::-1]
        if "number" in wanted:
            return [node for node in self.nodes if node["id"] == f"id-{wanted['number']['eq']}"]
        return [one for one in self.nodes if one["state"]["name"] == wanted["state"]["name"]["eq"]]

    def move(self, id, state):
        (node,) = (node for node in self.nodes if node["id"] == id)
        node["state"] = {"name": state, "type": STATES[state]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body, headers = self.server.answer(self.headers["Authorization"], request)
        self.send_response(status)
        for header in {"Content-Type": "application/json", **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
