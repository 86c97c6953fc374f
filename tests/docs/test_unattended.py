"""The page "Run it unattended", word for word, from an empty home folder.

The host, uv and the monitor are real. The git server, the agent and the alerts' address are local
fakes. A test has no systemd to ask, so `Services` starts what the units say.
"""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.agents.recordings import recording
from tests.docs.test_docs import blocks, expanded
from tests.support.newcomer import commit, newcomer, publish
from tests.support.tools import check, wait_until

pytestmark = pytest.mark.slow


class Services:
    def __init__(self, home, env):
        self.home, self.env, self.running = home, env, {}
        self.units, self.journal = home / ".config/systemd/user", home / "journal"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def unit(self, name):
        """With its drop-ins. The last value of a key counts."""
        files = [self.units / f"{name}.service", *self.units.glob(f"{name}.service.d/*.conf")]
        text = "".join(file.read_text() for file in files).replace("%h", str(self.home))
        return dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))

    def start(self, name):
        unit = self.unit(name)
        with open(unit["EnvironmentFile"].removeprefix("-")) as file:
            lines = [*file.read().splitlines(), *unit.get("Environment", "").split()]
        env = self.env | dict(line.split("=", 1) for line in lines)
        argv = shlex.split(unit["ExecStart"])
        argv += ["--port", str(self.port), "--every", "1s"] if "monitor" in name else []
        with self.journal.open("a") as journal:
            self.running[name] = subprocess.Popen(argv, cwd=self.home, env=env, stdout=journal)

    def stop(self, name):
        if process := self.running.pop(name, None):
            process.send_signal(signal.Signals[self.unit(name).get("KillSignal", "SIGTERM")])
            process.wait(120)

    def systemctl(self, verb, *words):
        assert verb in ("enable", "disable", "stop", "restart", "daemon-reload")
        for name in (word.removesuffix(".timer") for word in words if word != "--now"):
            self.stop(name)
            if verb in ("enable", "restart"):
                self.start(name)

    def health(self):
        try:
            (connection := HTTPConnection("127.0.0.1", self.port)).request("GET", "/health")
            with connection.getresponse() as response:
                return response.status
        except ConnectionError:
            return None
        finally:
            connection.close()


@pytest.fixture
def alerts():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.heard.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def services(tmp_path):
    services = Services(tmp_path / "you", newcomer(tmp_path / "you", publish(tmp_path / "sdk")))
    yield services
    for name in list(services.running):
        services.stop(name)


def install_an_agent(home):
    """As the real one does, it writes only if its profile lets it."""
    (home / "said").write_bytes(recording("claude-edit").stdout)
    (agent := home / ".local/bin/claude").write_text(
        '#!/bin/sh\ncase "$*" in *acceptEdits*) echo hello > README.md;; esac\ncat ~/said\n'
    )
    agent.chmod(0o755)


def test_the_page_word_for_word(services, alerts, tmp_path):
    home, env = services.home, services.env
    check("git", "init", "--initial-branch=main", remote := tmp_path / "acme/api")
    commit(remote)
    install_an_agent(home)
    theirs = {
        "/home/you": str(home),
        "git@git.example.com:acme/api.git": str(remote),
        "ntfys://ntfy.example.com/agents": f"json://127.0.0.1:{alerts.server_port}",
    }

    def run(line):
        return check("sh", "-c", line, cwd=home, env=env)

    def release_a_new_version():
        file = tmp_path / "sdk/examples/hello/example_hello.py"
        file.write_text(file.read_text().replace("in names:", 'in (*names, "Ana"):'))
        commit(tmp_path / "sdk")

    def wait_for_tasks(count):
        wait_until(lambda: services.journal.read_text().count("ok\t") == count, 180)
        wait_until(lambda: services.health() == 200, 180)

    def wait_for_an_alert():
        wait_until(lambda: any("has stopped" in alert for alert in alerts.heard), 180)

    before = {
        "curupira-sdk status": lambda: wait_for_tasks(1),
        "systemctl --user stop curupira curupira-monitor": release_a_new_version,
        "systemctl --user disable --now curupira": lambda: wait_for_tasks(2),
        "systemctl --user daemon-reload": wait_for_an_alert,
    }
    printed = {}
    for language, title, text in blocks("docs/guides/operating.md"):
        text = re.sub("|".join(theirs), lambda found: theirs[found[0]], expanded(text))
        assert "example.com" not in text
        if title:
            (home / title.removeprefix("~/")).write_text(text)
        for line in text.splitlines() if language == "sh" else ():
            before.pop(line, lambda: None)()
            if line.startswith("systemctl --user "):
                services.systemctl(*line.split()[2:])
            elif not line.startswith(("loginctl", "journalctl")):
                printed[line] = run(line)

    assert not before
    assert "Say hello to Ana" in printed["curupira-sdk host run --dry-run"]
    assert re.search(r"world +1 +succeeded.*\$", printed["curupira-sdk tasks log"])
    assert services.running["curupira"].wait(120) == 0  # a night's run ends by itself
    assert "problem" not in run("curupira-sdk status")
    assert services.unit("curupira-monitor")["ExecStart"].endswith("--max-age 1d")
    if shutil.which("systemd-analyze"):
        (runtime := tmp_path / "run").mkdir()
        units = sorted(services.units.glob("*.[st]*[er]"))
        more = {"XDG_RUNTIME_DIR": str(runtime), "PATH": os.defpath}
        assert len(units) == 3
        check("systemd-analyze", "--user", "verify", *units, env=env | more)

    # The first-party connector's way from a task to a branch, which works with any trigger.
    log, push, _ = blocks("docs/connectors/first-party.md")[-1][2].splitlines()
    kept, clone = re.search(r"commit: (\w+), in\s+(\S+)", run(log.replace("KEY", "Ana"))).groups()
    run(push.replace("CLONE", clone).replace("COMMIT", kept))
    assert check("git", "-C", remote, "show", "agent/42:README.md") == "hello\n"
