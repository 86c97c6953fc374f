"""As much of Azure DevOps Boards as the guide's connector uses, on 127.0.0.1."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class MockBoards(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.site, self.items, self.comments = f"http://127.0.0.1:{self.server_port}/acme", {}, {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, title, description="", after=None):
        id = len(self.items) + 1
        fields = {"Title": title, "Description": description, "State": "New"}
        fields |= {"Tags": "agent; backend", "TeamProject": "My API"}
        link = {"rel": "System.LinkTypes.Dependency-Reverse", "url": f"{self.site}/items/{after}"}
        self.items[id] = {
            "id": id,
            "fields": {f"System.{name}": value for name, value in fields.items()},
            "relations": [link] if after else [],
            "_links": {"html": {"href": f"{self.site}/_workitems/edit/{id}"}},
        }
        self.comments[id] = []
        return id

    def state(self, id):
        return self.items[id]["fields"]["System.State"]

    def answer(self, method, path, body):
        route = re.fullmatch(
            r"/acme/My%20API/_apis/wit/(?:wiql|workItems/(\d+)(/comments)?)\?.+", path
        )
        if not route[1]:
            return {"workItems": [{"id": id} for id in self.items if self.state(id) == "New"]}
        id = int(route[1])
        if route[2]:
            self.comments[id] += [body["text"]] if body else []
            return {"comments": [{"text": text} for text in reversed(self.comments[id])]}
        if method == "PATCH":
            self.items[id]["fields"]["System.State"] = body[0]["value"]
        return self.items[id]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        reply = self.server.answer(self.command, self.path, body)
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_PATCH = do_GET
