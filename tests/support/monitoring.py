"""The monitor on a FakeHost's ledger, and a mock service for its alerts."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from curupira_sdk import RetryLater
from curupira_sdk._base.rules import state_folder
from curupira_sdk.testing import FakeHost


class Team:
    """A host with one automation. `away` is why its source asks for a wait."""

    def __init__(self, app, **table):
        self.items, self.away = [], None

        @app.trigger(key="id")
        def items():
            if self.away:
                raise RetryLater(3600, self.away)
            return list(self.items)

        self.host = FakeHost(app, outcomes=True, state=os.environ["CURUPIRA_SDK_STATE"])
        self.host.automation("a", "items", **{"task_retries": 0} | table)

    def run(self, *keys, title="A title", printed=None, kill_at=None, **reported):
        """New tasks, whose agent reports those members."""

        def agent(task):
            vars(task).update(reported)
            if printed is not None:
                task.log = Path(state_folder(), "logs", f"{len(self.host.tasks)}.v1.fake.log")
                task.log.parent.mkdir(parents=True, exist_ok=True)
                task.log.write_text(printed, encoding="utf-8")

        self.items += ({"id": key, "title": title} for key in keys)
        return self.host.run(agent=agent, kill_at=kill_at)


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
