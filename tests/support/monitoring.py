"""The monitor on a FakeHost's ledger, and a mock service for its alerts."""

import html
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from starlette.testclient import TestClient

from curupira_sdk import RetryLater
from curupira_sdk._base.rules import state_folder
from curupira_sdk._tools.monitor import web
from curupira_sdk._tools.monitor.login import Login
from curupira_sdk._tools.monitor.watching import Watch
from curupira_sdk.testing import FakeHost
from tests.support.operating import beside

TOKEN = "a-made-up-token"


class Team:
    """A host with one automation. `away` is why its source asks for a wait."""

    def __init__(self, app, worktrees=False, **table):
        self.items, self.away = [], None

        @app.trigger(key="id")
        def items():
            if self.away:
                raise RetryLater(3600, self.away)
            return list(self.items)

        state = os.environ["CURUPIRA_SDK_STATE"]
        self.host = FakeHost(app, outcomes=True, worktrees=worktrees, state=state)
        self.host.automation("a", "items", **{"task_retries": 0} | table)

    def run(
        self, *keys, title="A title", url="", printed=None, shell=None, kill_at=None, **reported
    ):
        """New tasks, whose agent reports those members."""

        def agent(task):
            vars(task).update(reported)
            if shell:
                subprocess.run(shell, shell=True, cwd=task.worktree, check=True)
            if printed is not None:
                task.log = Path(state_folder(), "logs", f"{len(self.host.tasks)}.v1.fake.log")
                task.log.parent.mkdir(parents=True, exist_ok=True)
                task.log.write_text(printed, encoding="utf-8")

        self.items += ({"id": key, "title": title, "url": url} for key in keys)
        return self.host.run(agent=agent, kill_at=kill_at)


class Viewer:
    """Each request follows a fresh reading."""

    def __init__(self, team, max_age=None, *, read_only=False):
        self.host, self.watch = team.host, Watch(30, max_age, [])
        names = ["localhost", "https://Team.example:8443/"]
        login = Login(TOKEN, "http://127.0.0.1/")
        self.application = web.application(self.watch, names, login, read_only=read_only)
        bearer = {"Authorization": f"Bearer {TOKEN}"}
        self.client = TestClient(self.application, "http://127.0.0.1", headers=bearer)

    def get(self, path, **headers):
        with beside(self.host):
            self.watch.read()
            return self.client.get(path, headers=headers)

    def post(self, path):
        with beside(self.host):
            return self.client.post(path, headers={"Origin": "http://127.0.0.1"})

    def text(self, path="/", part=None):
        page = self.get(path).text
        if part:
            page = re.search(f'id="{part}"[^>]*>(.*?)</section>', page, re.DOTALL)[1]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())

    def links(self, path, to):
        found = re.findall(rf'href="({to}\?[^"]*)', self.get(path).text)
        return [f"/{html.unescape(x)}" for x in found]

    def keys(self, path):
        """Of the tasks that it lists."""
        return [
            *map(html.unescape, re.findall('href="task\\?[^>]*><b>(.*?)</b>', self.get(path).text))
        ]

    def buttons(self, path="/"):
        """The address of the first with each label."""
        found = re.findall(r'data-do="([^"]*)[^>]*>([^<]*)', self.get(path).text)
        return {label: f"/{html.unescape(address)}" for address, label in reversed(found)}

    def metrics(self):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        found = (x for x in self.metrics() if x.name == f"curupira_{name}")
        return [x.value for x in found if labels.items() <= x.labels.items()]


class Inbox(ThreadingHTTPServer):
    """It takes Apprise's `json://` messages, unless `status` or `most_bytes` says otherwise.
    Its answer comes after `delay`, and with `drips` it never ends."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.status, self.most_bytes = [], 200, 10**6
        self.delay, self.drips, self.closed = 0, False, threading.Event()
        self.url = f"json://127.0.0.1:{self.server_port}/s3cret-token"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def take(self):
        taken, self.messages = self.messages, []
        return taken


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        inbox, raw = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        status = inbox.status if len(raw) <= inbox.most_bytes else 413
        if status == 200:
            inbox.messages.append(json.loads(raw))
        inbox.closed.wait(inbox.delay)
        with suppress(OSError):
            self.send_response(status)
            self.end_headers()
            while inbox.drips and not inbox.closed.wait(0.05):
                self.wfile.write(b" ")

    def log_message(self, *_):
        pass


@contextmanager
def monitor_process(*words, **env):
    """The real command on a free port. `link` logs in to it, and `url` does not."""
    argv = [sys.executable, "-m", "curupira_sdk", "monitor", "--port", "0", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, env=os.environ | env, text=True, **pipes) as process:
        try:
            said = process.stdout.readline()
            assert said, process.stderr.read()
            process.link = said.split()[-1]
            process.url = process.link.partition("?")[0]
            yield process
        finally:
            process.kill()
