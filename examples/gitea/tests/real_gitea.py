"""A real Gitea on 127.0.0.1, with SQLite, in a scratch folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from base64 import b64decode, b64encode
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

PASSWORD = "a-test-password"
SETTINGS = """\
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[migrations]
ALLOW_LOCALNETWORKS = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
logger.access.MODE = access
ACCESS_LOG_TEMPLATE = {{{{.Ctx.Req.Method}}}} {{{{.Ctx.Req.URL.RequestURI}}}}
[log.access]
MODE = file
LEVEL = Info
FILE_NAME = access.log
"""


class Server:
    """Its users are `owner`, who administers it, `bot`, `dev` and `stranger`."""

    def __init__(self, site, log):
        self.site, self.log, self.tokens = site, log, {}
        self.http = httpx.Client(base_url=f"{site}/api/v1", timeout=60)
        for name in ("owner", "bot", "dev", "stranger"):
            if name != "owner":
                self.add_user(name)
            # The bot has just what the README asks for.
            scopes = ["read:user", "write:issue", "write:repository"] if name == "bot" else ["all"]
            body, login = {"name": "test", "scopes": scopes}, (name, PASSWORD)
            made = self.http.post(f"/users/{name}/tokens", json=body, auth=login)
            self.tokens[name] = made.raise_for_status().json()["sha1"]

    def add_user(self, name):
        user = {"username": name, "password": PASSWORD, "email": f"{name}@example.com"}
        self.call("POST", "/admin/users", user | {"must_change_password": False})

    def call(self, method, path, body=None, by="owner"):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        response = self.http.request(method, path, json=body, headers=headers)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def requests(self):
        """Every request so far, from Gitea's own log, which it writes a little later."""
        mark = f"/version?{uuid.uuid4().hex}"
        self.http.get(mark)
        wait_until(lambda: mark in self.log.read_text())
        return [line for line in self.log.read_text().splitlines() if "/version?" not in line]


class Repository:
    """A new one, with the label `agent`. Everyone can write to it but `stranger`."""

    def __init__(self, server, owner="owner", *, private=False, migrated_from=None):
        name = f"api-{uuid.uuid4().hex[:8]}"
        self.server, self.name = server, f"{owner}/{name}"
        if migrated_from:
            source = {"clone_addr": migrated_from.remote, "service": "gitea", "issues": True}
            source["auth_token"] = server.tokens["bot"]
            server.call("POST", "/repos/migrate", source | {"repo_name": name})
        else:
            new = {"name": name, "auto_init": True, "private": private}
            server.call("POST", f"/admin/users/{owner}/repos", new)
        for name in ("bot", "dev"):
            self.call("PUT", f"/collaborators/{name}", {"permission": "write"})
        self.label_id = self.call("POST", "/labels", {"name": "agent", "color": "#336699"})["id"]
        self.settings = {"site": server.site, "repo": self.name, "trusted": ["Dev", "bot"]}
        self.remote = f"{server.site}/{self.name}.git"

    def call(self, method, path, body=None, by="owner"):
        return self.server.call(method, f"/repos/{self.name}{path}", body, by)

    def open(self, title, *, labelled=True, by="dev", **more):
        issue = {"title": title, "labels": [self.label_id] if labelled else [], **more}
        return self.call("POST", "/issues", issue, by)["number"]

    def label(self, number):
        self.call("POST", f"/issues/{number}/labels", {"labels": [self.label_id]}, "dev")

    def comment(self, number, text, by="dev"):
        return self.call("POST", f"/issues/{number}/comments", {"body": text}, by)["id"]

    def edit(self, number, by="dev", **fields):
        self.call("PATCH", f"/issues/{number}", fields, by)

    def review(self, event, text, *lines, by="dev"):
        comments = [{"path": "work.txt", "new_position": 1, "body": line} for line in lines]
        review = {"event": event, "body": text, "comments": comments}
        self.call("POST", f"/pulls/{self.pull()['number']}/reviews", review, by)

    def check(self, state="failure", name="unit"):
        """On the pull request's head, and in a later second than anything before it."""
        time.sleep(1)
        result = {"state": state, "context": name, "description": "3 fail", "target_url": "/run/7"}
        self.call("POST", f"/statuses/{self.pull()['head']['sha']}", result)

    def merge(self, style, message=""):
        path = f"/pulls/{self.pull()['number']}/merge"

        def merged():
            with suppress(AssertionError):  # Gitea first has to check the pull request
                return not self.call("POST", path, {"Do": style, "MergeMessageField": message})

        wait_until(merged)

    def put(self, file, **where):
        self.call("POST", f"/contents/{file}", {"content": b64encode(b"mine").decode(), **where})

    def said(self, number):
        comments = self.call("GET", f"/issues/{number}/comments")
        return [one["body"] for one in comments if one["user"]["login"] == "bot"]

    def told(self, number):
        """The bot's comments, as far as their links."""
        return [text.split(" at [")[0] for text in self.said(number)]

    def pulls(self):
        return {pull["head"]["ref"]: pull for pull in self.call("GET", "/pulls?state=open")}

    def pull(self):
        (pull,) = self.pulls().values()
        return pull

    def read(self, branch, file):
        found = self.call("GET", f"/contents/{file}?ref={branch}")
        return b64decode(found["content"]).decode()


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def find_program():
    tools = Path(__file__).parents[3] / ".tools/bin"
    program = shutil.which("gitea") or shutil.which("gitea", path=tools)
    if program is None:
        assert not os.environ.get("REQUIRE_GITEA"), "gitea is neither on PATH nor in .tools/bin"
        pytest.skip("Gitea is not installed")
    return program


@contextmanager
def serve():
    program = find_program()
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        settings = Path(folder, "app.ini")
        settings.write_text(SETTINGS.format(folder=folder, port=port))
        options = {"cwd": folder, "env": {"HOME": folder, "PATH": os.environ["PATH"]}}
        if os.geteuid() == 0:  # it refuses to run as root, and `nobody` may not reach root's files
            program = shutil.copy(program, folder)
            options["user"] = "nobody"
            for path in (folder, settings):
                shutil.chown(path, "nobody")
        command = [program, "--config", settings]
        owner = ["--username", "owner", "--password", PASSWORD, "--email", "owner@example.com"]
        for words in (["migrate"], ["admin", "user", "create", "--admin", *owner]):
            done = subprocess.run([*command, *words], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr
        with subprocess.Popen([*command, "web"], **options) as server:
            try:
                site = f"http://127.0.0.1:{port}"
                wait_for(site, server)
                yield Server(site, Path(folder, "log/access.log"))
            finally:
                server.kill()


def wait_for(site, server):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            return httpx.get(f"{site}/api/v1/version")
        time.sleep(0.1)
    raise AssertionError("Gitea did not start")
