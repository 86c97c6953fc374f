"""Driving extensions and commands as real processes."""

import io
import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from curupira_sdk import read_frame, write_frame

ROOT = Path(__file__).parents[2]
ZOO = ROOT / "conformance" / "extension.py"
HEADER = """\
import asyncio, os, sys, time
from collections.abc import *
from dataclasses import dataclass, field
from curupira_sdk import *
app = Curupira(name="case", version="1.0.0")
"""


def write_extension(folder, source, *, name="extension.py"):
    path = Path(folder, name)
    # Importing asyncio doubles the cost of a start.
    header = HEADER if "asyncio" in source else HEADER.replace("asyncio, ", "")
    path.write_text(f"{header}{textwrap.dedent(source)}\napp.run()\n", encoding="utf-8")
    return path


def request(method, params=None, id=1):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()


def as_item(result):
    return result["values"] and {pair["key"]: pair["value"] for pair in result["values"]}


class Calls:
    """The protocol, over whatever `exchange` does."""

    def call(self, method, params=None):
        return json.loads(self.exchange(request(method, params)))

    def schema(self, trigger="items"):
        return self.call("trigger/schema", {"trigger_type": trigger})["result"]

    def validate(self, table, trigger="items"):
        params = {"trigger_type": trigger, "configuration": table}
        return self.call("trigger/validate", params)["result"]

    def poll(self, table=None, trigger="items", *, preview=False, limit=100):
        """The item, None, or the error's message."""
        params = {"trigger_type": trigger, "automation": table or {}}
        reply = self.call("trigger/poll", params | {"preview": preview, "limit": limit})
        return reply["error"]["message"] if "error" in reply else as_item(reply["result"])

    def round(self, table=None, **options):
        items = []
        while len(items) < options.get("limit", 100) and (item := self.poll(table, **options)):
            assert isinstance(item, dict), item
            items.append(item)
        return items

    def hook(self, event, item, trigger="items"):
        """The error's message, if there is one."""
        values = [{"key": key, "value": value} for key, value in item.items()]
        reply = self.call(f"trigger/on{event}", {"trigger_type": trigger, "values": values})
        return reply.get("error", {}).get("message")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Served(Calls):
    """An app in this process, for tests that make hundreds of calls."""

    def __init__(self, app):
        dispatcher = app._dispatcher()
        self.exchange, self.close = dispatcher.answer, dispatcher.close


class Child(Calls):
    def __init__(self, *argv, cwd, **env):
        self._log = Path(cwd, f"stderr-{time.monotonic_ns()}")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, *argv],
                cwd=cwd,
                env=os.environ | env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )

    def send(self, body):
        write_frame(self.process.stdin, body)

    def exchange(self, body):
        self.send(body)
        return read_frame(self.process.stdout)

    def signal_when_idle(self, number):
        """Python does not see a signal that comes just as it begins to wait for input."""
        self.call("describe")
        time.sleep(0.3)
        self.process.send_signal(number)

    @property
    def stderr(self):
        return self._log.read_text(errors="replace")

    def close(self):
        try:
            self.process.stdin.close()
            return self.process.wait(30)
        finally:
            self.process.kill()
            self.process.stdout.close()


def cli(*words, cwd=None, env=None, **options):
    """Run `curupira-sdk`. `env` is added to the environment."""
    return subprocess.run(
        [sys.executable, "-m", "curupira_sdk", *map(str, words)],
        cwd=cwd,
        env=os.environ | {"COLUMNS": "200"} | (env or {}),
        capture_output=True,
        text=True,
        timeout=180,
        **options,
    )


def cli_in_process(*words, cwd=".", env=None):
    """As `cli`, without the start of a Python, which for most commands is most of the cost."""
    from curupira_sdk._tools.cli import main

    with (
        chdir(cwd),
        mock.patch.dict(os.environ, {"COLUMNS": "200"} | (env or {})),
        mock.patch("signal.signal"),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
    ):
        try:
            code = main(list(map(str, words)))
        except SystemExit as exit:
            code = exit.code
    return subprocess.CompletedProcess(words, code, out.getvalue(), err.getvalue())


def check(*argv, **options):
    """Run a command that must succeed, and return its stdout."""
    done = subprocess.run(list(map(str, argv)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")
