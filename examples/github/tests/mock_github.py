"""One repository of a GitHub Enterprise Server on 127.0.0.1, over a real git repository.

`lead` and `mate` are people, `robot` is the extension's account, and `guest` is anyone. Its clock
moves on by a second with each change, so that no two have the same date.
"""

import base64
import hashlib
import json
import os
import re
import subprocess
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlsplit

REPO = "acme/api"
TOKENS = {name: f"made-up-token-of-{name}" for name in ("lead", "robot", "our-app[bot]")}


class Refusal(Exception):
    """A status and a message."""


class MockGitHub(ThreadingHTTPServer):
    """`log` has each exchange with the API. `faults` holds, in turn, a pattern for a request and
    what happens to it: a status with headers, or None to do what it asks and lose the reply."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.site, self.bare = f"http://127.0.0.1:{self.server_port}", folder / f"{REPO}.git"
        self.web, self.remote = f"{self.site}/{REPO}", f"{self.site}/{REPO}.git"
        self.settings = {"site": self.site, "repo": REPO, "trusted": ["Lead"]}
        self.repository = {"id": 1, "full_name": REPO, "html_url": self.web}
        self.repository |= {"clone_url": self.remote, "default_branch": "main"}
        self.clock, self.log, self.faults, self.denied = int(time.time()), [], [], "^$"
        self.issues, self.pulls, self.lock = {}, {}, threading.RLock()
        self.lists = defaultdict(list)  # by path
        self.edits = defaultdict(list)  # by issue, newest first
        # Each kind has its own sequence, so ids of two kinds can be equal.
        self.ids = defaultdict(lambda: count(2_000_000_001))
        self.bare.mkdir(parents=True)
        self.git("init", "--bare", "--initial-branch=main")
        self.git("config", "http.receivepack", "true")
        first = self.git("commit-tree", "-m", "Begin", self.git("mktree"))
        self.git("update-ref", "refs/heads/main", first)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    # What people and other programs do

    def open(self, title, by="lead", body=None, labels=("agent",)):
        number = len(self.issues) + 1
        issue = self.new("issue", by, f"{self.web}/issues/{number}", number=number, title=title)
        self.issues[number] = issue | {"body": body, "state": "open", "labels": []}
        for label in labels:
            self.label(number, by, label)
        return number

    def label(self, number, by="lead", name="agent"):
        self.issues[number]["labels"].append({"name": name})
        self.event(number, "labeled", by, label={"name": name, "color": "445566"})

    def edit(self, number, by="lead", **changes):
        issue = self.issues[number]
        if "body" in changes:
            self.edits[number].insert(0, {"editedAt": self.touch(number), "editor": {"login": by}})
        if "title" in changes:
            self.event(
                number, "renamed", by, rename={"from": issue["title"], "to": changes["title"]}
            )
        if "state" in changes:
            self.event(number, {"open": "reopened", "closed": "closed"}[changes["state"]], by)
        issue.update(changes)
        self.pulls.get(number, {}).update(changes)

    def block(self, number, blockers):
        """This does not move the issue's date."""
        counts = {"blocked_by": blockers, "total_blocked_by": 1}
        self.issues[number]["issue_dependencies_summary"] = counts

    def comment(self, number, text, by="lead"):
        self.touch(number)
        url = self.issues[number]["html_url"] + "#issuecomment-{}"
        return self.add(f"/issues/{number}/comments", self.new("comment", by, url, body=text))

    def review(self, state, text, *lines, by="lead"):
        """Nor does this."""
        number, url = self.pull()["number"], self.pull()["html_url"]
        review = self.new("review", by, url + "#pullrequestreview-{}", body=text, state=state)
        submitted = {} if state == "PENDING" else {"submitted_at": review["created_at"]}
        del review["created_at"], review["updated_at"]
        for line in lines:
            place = {"path": "work.txt", "line": 1, "pull_request_review_id": review["id"]}
            comment = self.new("line", by, url + "#discussion_r{}", body=line, **place)
            self.add(f"/pulls/{number}/comments", comment)
        return self.add(f"/pulls/{number}/reviews", review | submitted)

    def check(self, name="unit", conclusion="failure", *notes, summary=None):
        id, head = next(self.ids["run"]), self.pull()["head"]["sha"]
        output = {"title": None, "summary": summary, "text": None, "annotations_count": len(notes)}
        run = {"id": id, "name": name, "conclusion": conclusion, "completed_at": self.now()}
        run |= {"html_url": f"{self.web}/runs/{id}", "output": output}
        self.add(f"/commits/{head}/check-runs", run, replacing="name")
        for note in notes:
            place = {"path": "work.txt", "start_line": 1, "annotation_level": "failure"}
            self.add(f"/check-runs/{id}/annotations", place | {"title": None, "message": note})
        workflow = {"id": id, "name": name, "conclusion": conclusion, "updated_at": self.now()}
        workflow |= {"workflow_id": len(name), "event": "push", "html_url": run["html_url"]}
        self.add("/actions/runs", workflow | {"head_sha": head})
        steps = [{"name": "Run the tests", "conclusion": conclusion}]
        self.add(f"/actions/runs/{id}/jobs", {"name": "linux", "steps": steps})

    def status(self, context, state):
        status = {"id": next(self.ids["status"]), "context": context, "state": state}
        status |= {"description": None, "target_url": None, "created_at": self.now()}
        self.add(f"/commits/{self.pull()['head']['sha']}/status", status, replacing="context")

    def open_pull(self, by, head, base, title, body="", draft=False, repository=1):
        if any(pull["head"]["ref"] == head for pull in self.open_pulls() if repository == 1):
            raise Refusal(422, "A pull request already exists")
        number = self.open(title, by, body, labels=())
        issue, url = self.issues[number], f"{self.web}/pull/{number}"
        issue.update(html_url=url, pull_request={"html_url": url})
        self.pulls[number] = {k: v for k, v in issue.items() if k != "pull_request"} | {
            "draft": draft,
            "head": {"ref": head, "sha": self.git("rev-parse", head), "repo": {"id": repository}},
            "base": {"ref": base, "repo": self.repository},
        }
        return self.pulls[number]

    def merge(self):
        """A squash, which leaves the branch."""
        pull = self.pull()
        said = self.git("log", "--format=%B", f"main..{pull['head']['sha']}")
        tree = self.git("merge-tree", "--write-tree", "main", pull["head"]["sha"])
        self.git("update-ref", "refs/heads/main", self.git("commit-tree", "-pmain", "-mx", tree))
        text = f"{pull['title']}\n{pull['body']}\n{said}"
        closed = re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d+)", text)
        for number in (pull["number"], *map(int, closed)):
            self.edit(number, state="closed")

    def put(self, file, text, branch="main", mode="100644"):
        """With the mode of a submodule, `text` is its commit."""
        id = text if mode == "160000" else self.git("hash-object", "-w", "--stdin", feed=text)
        kept = [
            line for line in self.git("ls-tree", branch).splitlines() if f"\t{file}" not in line
        ]
        entry = f"{mode} {'commit' if mode == '160000' else 'blob'} {id}\t{file}"
        tree = self.git("mktree", feed="\n".join([*kept, entry]))
        commit = self.git("commit-tree", "-p", branch, "-m", file, tree)
        self.git("update-ref", f"refs/heads/{branch}", commit)
        self.pushed()

    # What a test sees

    def open_pulls(self):
        return [pull for pull in self.pulls.values() if pull["state"] == "open"]

    def pull(self):
        (pull,) = (pull for pull in self.open_pulls() if pull["head"]["repo"]["id"] == 1)
        return pull

    def said(self, number):
        comments = self.lists[f"/issues/{number}/comments"]
        return [one["body"] for one in comments if "(Attempt " in one["body"]]

    def told(self, number):
        return [text.partition(" (Attempt ")[0] for text in self.said(number)]

    def read(self, branch, file):
        return self.git("show", f"{branch}:{file}").splitlines()

    # The service

    def git(self, *words, feed=""):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words]
        options = {"cwd": self.bare, "env": {"PATH": os.environ["PATH"]}, "text": True}
        return subprocess.check_output(command, input=feed, **options).strip()

    def now(self):
        self.clock += 1
        return f"{datetime.fromtimestamp(self.clock, UTC):%Y-%m-%dT%H:%M:%SZ}"

    def new(self, kind, by, url, **members):
        id, now = next(self.ids[kind]), self.now()
        dates = {"created_at": now, "updated_at": now}
        return (
            {"id": id, "user": by and {"login": by}, "html_url": url.format(id)} | dates | members
        )

    def add(self, path, thing, replacing="id"):
        others = [one for one in self.lists[path] if one.get(replacing, 0) != thing.get(replacing)]
        self.lists[path] = [*others, thing]
        return thing

    def touch(self, number):
        now = self.issues[number]["updated_at"] = self.now()
        self.pulls.get(number, {})["updated_at"] = now
        return now

    def event(self, number, kind, by, **members):
        event = {"id": next(self.ids["event"]), "event": kind, "actor": {"login": by or "ghost"}}
        self.add(f"/issues/{number}/events", event | {"created_at": self.touch(number)} | members)

    def pushed(self):
        for pull in self.open_pulls():
            if (tip := self.git("rev-parse", pull["head"]["ref"])) != pull["head"]["sha"]:
                pull["head"]["sha"] = tip
                self.touch(pull["number"])

    def answer(self, method, path, query, body, by):
        if path == "/api/v3/user":
            if by.endswith("[bot]"):
                raise Refusal(403, "Resource not accessible by integration")
            return {"login": by}
        if path == "/api/graphql" and "viewer" in body["query"]:
            return {"data": {"viewer": {"login": by}}}
        if path == "/api/graphql":
            edits = self.edits[body["variables"]["number"]]
            last = edits[0] if edits else {"editedAt": None, "editor": None}
            issue = {"lastEditedAt": last["editedAt"], "editor": last["editor"]}
            return {
                "data": {"repository": {"issue": issue | {"userContentEdits": {"nodes": edits}}}}
            }
        if not path.startswith(prefix := f"/api/v3/repos/{REPO}"):
            raise Refusal(404, "Not Found")
        path = path.removeprefix(prefix)
        number = int(found[1]) if (found := re.match(r"/issues/(\d+)", path)) else None
        if number and self.issues[number]["state"] == "deleted":
            raise Refusal(410, "This issue was deleted")
        if method == "POST":
            return self.comment(number, body["body"], by) if number else self.open_pull(by, **body)
        if path in ("", f"/issues/{number}"):
            return self.issues[number] if number else self.repository
        size, page = int(query["per_page"]), int(query["page"])
        things = self.listed(path, query, by)[(page - 1) * size : page * size]
        members = {"check-runs": "check_runs", "status": "statuses", "runs": "workflow_runs"}
        member = (members | {"jobs": "jobs"}).get(path.rpartition("/")[2])
        return {member: things} if member else things

    def listed(self, path, query, by):
        if path == "/issues":  # pull requests too
            wanted = query["labels"].lower()
            found = [one for one in self.issues.values() if one["state"] == "open"]
            found = [one for one in found if wanted in (x["name"].lower() for x in one["labels"])]
            return sorted(found, key=lambda one: one["updated_at"], reverse=True)
        if path == "/actions/runs":
            return [run for run in self.lists[path] if run["head_sha"] == query["head_sha"]]
        if path.endswith("/reviews"):
            return [
                one for one in self.lists[path] if "submitted_at" in one or by in str(one["user"])
            ]
        return {"/pulls": self.open_pulls()[::-1], "/labels": [{"name": "agent"}]}.get(
            path, self.lists[path]
        )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        data = self.rfile.read(int(self.headers["Content-Length"] or 0))
        scheme, _, secret = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            secret = base64.b64decode(secret).decode().partition(":")[2]
        by = next((name for name, token in TOKENS.items() if token == secret), None)
        with hub.lock:
            if url.path.startswith("/api/"):
                self.api(url.path, dict(parse_qsl(url.query)), json.loads(data or "null"), by)
            elif by and scheme == "Basic":
                self.git(url, data)
            else:  # the repository is private
                self.reply(401, {"WWW-Authenticate": 'Basic realm="GitHub"'})

    do_POST = do_GET

    def api(self, path, query, body, by):
        hub, asked, headers, fault = self.server, f"{self.command} {self.path}", {}, ()
        if hub.faults and re.search(hub.faults[0][0], asked):
            fault = hub.faults.pop(0)[1]
        try:
            if fault:
                status, headers = fault
                raise Refusal(status, "Not now")
            if not by:
                raise Refusal(401, "Bad credentials")
            if re.search(hub.denied, asked):
                raise Refusal(403, "Resource not accessible by personal access token")
            value = hub.answer(self.command, path, query, body, by)
            status = 201 if self.command == "POST" and path != "/api/graphql" else 200
        except Refusal as refusal:
            status, value = refusal.args[0], {"message": refusal.args[1]}
        data = json.dumps(value).encode()
        if (self.command, status) == ("GET", 200):
            headers["ETag"] = f'W/"{hashlib.sha256(data).hexdigest()}"'
            if self.headers["If-None-Match"] == headers["ETag"]:
                status, data = 304, b""
        hub.log.append((self.command, path, query, body, status, json.loads(data or "null")))
        if fault is not None:
            self.reply(status, headers, data)

    def git(self, url, data):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.bare.parents[1]),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=data, env=env, capture_output=True)
        head, _, data = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if url.path.endswith("receive-pack"):
            self.server.pushed()
        self.reply(int(headers.pop("Status", "200")[:3]), headers, data)

    def reply(self, status, headers, data=b""):
        self.send_response_only(status)
        more = {"Date": self.date_time_string(self.server.clock), "Content-Length": len(data)}
        for name, value in (headers | more).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
