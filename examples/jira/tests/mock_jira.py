"""As much of Jira Cloud as the extension uses, on 127.0.0.1."""

import base64
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "jira-test-token"
IDS = {"To Do": "10000", "In Progress": "3", "In Review": "10001", "Blocked": "10002"}
IDS["Done"] = "10003"
WORKFLOW = {
    "To Do": {"11": "In Progress"},
    "In Progress": {"21": "In Review", "31": "To Do", "41": "Blocked"},
    "In Review": {},
    "Blocked": {},
    "Done": {},
}


class MockJira(ThreadingHTTPServer):
    def __init__(self, count):
        super().__init__(("127.0.0.1", 0), Handler)
        url = f"http://127.0.0.1:{self.server_port}"
        self.settings = {"site": url, "email": "bot@example.com", "project": "API"}
        self.statuses = {str(number): "To Do" for number in range(1, count + 1)}
        self.fields = defaultdict(dict)  # by id, those that a test has changed
        self.comments = defaultdict(list)
        self.translations = {}  # of the statuses, into the account's language
        self.queries = []
        self.refusals = []  # the status and headers of the next replies
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def status(self, name):
        category = {"key": {"To Do": "new", "Done": "done"}.get(name, "indeterminate")}
        name, id = self.translations.get(name, name), IDS[name]
        return {"id": id, "name": name, "statusCategory": category}

    def issue(self, id):
        fields = {"summary": "Fix it", "description": None, "labels": ["agent"]}
        fields |= {"status": self.status(self.statuses[id]), "project": {"key": "API"}}
        return {"id": id, "key": f"API-{id}", "fields": fields | self.fields[id]}

    def search(self, body):
        self.queries.append(body["jql"])
        after = int(body.get("nextPageToken", 0))
        wanted = re.search(r"status in \((.*?)\)", body["jql"])[1].split(", ")
        ready = [id for id, status in self.statuses.items() if IDS[status] in wanted]
        ready = [id for id in ready if int(id) > after]
        page = {"issues": list(map(self.issue, ready[:2]))}
        return page | (
            {"isLast": False, "nextPageToken": ready[1]} if ready[2:] else {"isLast": True}
        )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        jira, path = self.server, self.path.removeprefix("/rest/api/3/")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        login = base64.b64encode(f"bot@example.com:{TOKEN}".encode()).decode()
        if jira.refusals:
            return self.reply(*jira.refusals.pop(0))
        if self.headers["Authorization"] != f"Basic {login}":
            return self.reply(200, {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}, {"issues": []})
        if (self.command, path) == ("POST", "search/jql"):
            return self.reply(200, {}, jira.search(body))
        if path == "project/API/statuses":
            statuses = [jira.status(name) | {"untranslatedName": name} for name in IDS]
            return self.reply(200, {}, [{"name": "Task", "statuses": statuses}])
        if path in ("myself", "project/API"):
            return self.reply(200, {}, {"accountId": "bot", "key": "API"})
        id = path.partition("?")[0].split("/")[1].removeprefix("API-")
        if id not in jira.statuses:
            return self.reply(404, {}, {"errorMessages": ["Issue does not exist"]})
        if path.endswith("/comment"):
            jira.comments[id].append(body | {"author": {"accountId": "bot"}})
            return self.reply(201, {}, jira.comments[id][-1])
        if start := re.search(r"/comment\?startAt=(\d+)", path):
            page = jira.comments[id][int(start[1]) :][:1]
            return self.reply(200, {}, {"comments": page, "total": len(jira.comments[id])})
        ways = WORKFLOW[jira.statuses[id]]
        if self.command == "POST":
            jira.statuses[id] = ways[body["transition"]["id"]]
            return self.reply(204, {})
        transitions = [{"id": way, "to": jira.status(to)} for way, to in ways.items()]
        return self.reply(200, {}, jira.issue(id) | {"transitions": transitions})

    do_POST = do_GET

    def reply(self, status, headers, body=None):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if body is None else json.dumps(body).encode())

    def log_message(self, *_):
        pass
