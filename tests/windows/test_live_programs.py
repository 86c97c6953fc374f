"""On Windows: `.cmd` programs, pasted commands, and the real host."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from curupira_sdk._base.system.commands import quote_command
from curupira_sdk._host.targets import find_plugins
from curupira_sdk.programs import command_line
from curupira_sdk.testing import FakeHost
from tests.support.tools import ROOT, Child, write_extension

WORDS = [
    *("", "a b", "é🌳", "a&echo no", "a|b", "<a>", "(a)", "^", "a,b;c=d", "$(a)", "`a`", "it's"),
    *("%PATH%", "5% of 6%", "!PATH!", '"', 'say "a b" & c', "C:\\a b\\", '\\"', "a\\%b"),
]
ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"
AGENT = """
import pathlib, sys
if sys.argv[1] == "--version":
    print("1.0.0")
else:
    with pathlib.Path(__file__).with_name("prompts").open("a") as file:
        print(sys.argv[-1], file=file)
    print('{"sessionID": "s"}')
    sys.exit("bad" in sys.argv[-1])
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a batch file on PATH, such as npm makes."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder};{os.environ['PATH']}")

    def write(name, *argv):
        (folder / f"{name}.cmd").write_text(f"@{subprocess.list2cmdline(argv)} %*\n")

    return write


@pytest.fixture
def echo(tmp_path):
    (tmp_path / "echo.py").write_text(ECHO)
    return [sys.executable, str(tmp_path / "echo.py")]


def test_arguments_stay_text_through_a_batch_file(install, echo):
    install("mine", *echo)
    # Unlike Windows, wine expands what `%*` gives a second time. The next test covers `%`.
    words = [word for word in WORDS if "%" not in word]
    assert json.loads(subprocess.check_output(command_line(["mine", *words]))) == words


def test_a_printed_command_does_the_same_in_cmd(echo):
    line = f'cmd /s /c "{quote_command([*echo, *WORDS])}"'
    assert json.loads(subprocess.check_output(line)) == WORDS


def test_wrap_starts_a_batch_file(install, tmp_path):
    source = "app.trigger(alias='items')(lambda: [{'title': sys.argv[1]}])"
    install("mine", sys.executable, write_extension(tmp_path, source))
    with Child("-m", "curupira_sdk", "wrap", "--", "mine", "a&b", cwd=tmp_path) as wrap:
        wrap.call("initialize", {"protocol_version": 2})
        assert wrap.poll(preview=True)["title"] == "a&b"


def test_the_command_example_starts_a_batch_file(install, tmp_path):
    (tmp_path / "list.py").write_text("import json, sys; print(json.dumps({'id': sys.argv[1]}))")
    install("mine", sys.executable, tmp_path / "list.py")
    with Child(ROOT / "examples/command/example_command.py", cwd=tmp_path) as child:
        assert child.poll({"command": ["mine", "a|b"]}, "objects", preview=True)["id"] == "a|b"


def test_the_tools_start_a_batch_file(install, tmp_path):
    source = "app.trigger(alias='items')(lambda: None)"
    install("mine", sys.executable, write_extension(tmp_path, source))
    with find_plugins(None, ["mine"])[0].host(120, pytest.fail) as host:
        assert host.describe() == ["items"]


def test_no_agent_starts_with_a_prompt_that_no_command_line_holds(app):
    app.trigger(alias="items")(lambda: [{"title": "x" * 40_000}])
    host = FakeHost(app)
    host.automation("a", "items", prompt="${title}")
    assert host.run() == []
    assert "over the limit of 32,767" in host.failures[0].error


def test_the_real_host_runs_each_keyed_task_once_and_fails_one_whose_agent_fails(install, tmp_path):
    extension = write_extension(
        tmp_path,
        """
        @app.trigger(key="title")
        def items():
            yield from ({"title": title} for title in ("good", "bad", "last"))

        @app.on_finished(items)
        def done(item: dict, attempt: Attempt):
            with open("heard", "a") as file:
                print(item["title"], attempt.outcome, file=file)
        """,
    )
    (tmp_path / "agent.py").write_text(AGENT)
    install("opencode", sys.executable, tmp_path / "agent.py")
    install("uvx", sys.executable)
    (tmp_path / "api/.git").mkdir(parents=True)  # with checkout = "main", git is never run
    (tmp_path / "settings.toml").write_text(f"""
        [settings]
        state_db_path = "host.sqlite3"
        [repositories.api]
        remote = "https://example.invalid/acme/api.git"
        path = '{tmp_path / "api"}'
        [agents.defaults]
        profile = "fake"
        [agents.profiles.fake]
        provider = "opencode"
        [plugins.ext]
        type = "uvx"
        args = ['{extension}']
        [automations.a]
        trigger_type = "ext/items"
        repository = "api"
        checkout = "main"
        prompt = "Do ${{title}}"
    """)
    host = [shutil.which("curupira"), "--config", tmp_path / "settings.toml", "run"]
    env = os.environ | {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}
    options = {"cwd": tmp_path, "env": env, "input": b"", "capture_output": True, "timeout": 300}
    first = subprocess.run([*host, "--size", "3"], **options)  # the waiter holds its stderr
    heard = (tmp_path / "heard").read_text().splitlines()
    assert heard == ["good succeeded", "bad failed", "last succeeded"], first.stderr
    assert (first.returncode, subprocess.run(host, **options).returncode) == (1, 0)
    assert (tmp_path / "prompts").read_text().splitlines() == ["Do good", "Do bad", "Do last"]
