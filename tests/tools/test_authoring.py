"""`inspect`, `try` and `mcp`. `new` is with the tests that install."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from curupira_sdk._display.text import UsageError
from curupira_sdk._host.targets import find_plugins
from curupira_sdk._tools.authoring import preview, scaffold
from curupira_sdk._tools.authoring.assistant import caller
from tests.support.tools import ROOT, ZOO, cli, is_running, request, wait_until, write_extension

TICKETS = '''
from datetime import date
from typing import Annotated, Literal

@dataclass
class Ticket:
    id: int
    title: str

@app.trigger(key="id")
def tickets(
    project: Annotated[str, "The [bold]key"],
    poll: Poll,
    priority: Literal["High", "Low"] = "High",
    days: list[date] | None = None,
    size: int = 1,
    token: Secret = Secret("a-default-secret"),
) -> Iterator[Ticket]:
    """Open tickets.

    Oldest first."""
    assert poll.preview
    yield Ticket(1, f"{project} [red]one[/] {token.get_secret_value() * (size == 0)}")
    yield Ticket(2, "x" * size)

@app.trigger
def hidden(): ...
'''


@pytest.fixture
def script(tmp_path):
    return write_extension(tmp_path, TICKETS)


@pytest.mark.slow
def test_inspect_lists_triggers_or_shows_one(script):
    listing = cli("inspect", script).stdout
    assert "case 1.0.0" in listing and "starts" in listing and "case/hidden" in listing
    assert "Open tickets." in listing and "Oldest first" not in listing
    shown = cli("inspect", "tickets", "--", sys.executable, script).stdout
    assert "The [bold]key" in shown and "Prompt fields: id, title" in shown
    assert "a-default-secret" not in shown
    (found,) = json.loads(cli("inspect", script, "--format", "json", "case/tickets").stdout)[
        "extensions"
    ]
    (trigger,) = found["triggers"]
    assert [tuple(setting.values())[:5] for setting in trigger["settings"]] == [
        ("project", "string", True, None, False),
        ("priority", '"High" | "Low"', False, "High", False),
        ("days", "array of date", False, None, False),
        ("size", "integer", False, 1, False),
        ("token", "string", False, None, True),
        ("task_scope", "string", False, None, False),
    ]


@pytest.mark.slow
def test_one_broken_plugin_hides_no_other(script, world):
    others = {
        "broken": ["sh", "-c", "echo it is on fire >&2"],
        "node": ["node", str(ROOT / "examples/node-inbox/main.js")],
    }
    world.configure(
        [sys.executable, script],
        {"a": 'trigger_type = "ext/tickets"\nproject = "api"'},
        plugin_toml='tools = ["!hid*"]',
        extra_toml="\n".join(
            f'[plugins.{alias}]\ntype = "uvx"\nargs = {json.dumps(argv)}'
            for alias, argv in others.items()
        ),
    )
    done = cli("inspect", world.settings, "--format", "json", env=world.env)
    found = json.loads(done.stdout)["extensions"]
    assert done.returncode == 1 and "it is on fire" in found[0]["error"]
    assert [(one["starts"], [t["id"] for t in one["triggers"]]) for one in found] == [
        (False, []),
        (True, ["ext/tickets"]),
        (True, ["node/notes"]),
    ]
    assert "it is on fire" in cli("inspect", world.settings, env=world.env).stdout
    done = cli("try", "--settings", world.settings, "tickets", env=world.env)
    assert done.returncode == 0 and "| Do api [red]one[/]" in done.stdout
    assert "Choose one with --plugin" in cli("try", script, "--settings", world.settings).stderr


@pytest.mark.slow
def test_try_shows_every_item_its_prompt_and_warnings(script, tmp_path):
    given = [script, "tickets", "--set", "project=api"]
    done = cli("try", *given, "--prompt", "{{ id | int + 6 }}: ${title} ${nothing-like-it}")
    assert "tickets: 2 items" in done.stdout and "_task" not in done.stdout
    assert "| 7: api [red]one[/]" in done.stdout and "| 8: x" in done.stdout
    assert "no field nothing-like-it" in done.stdout
    assert "near the limit" in cli("try", *given, "--set", "size=120000").stdout
    assert "over the limit" in cli("try", *given, "--set", "size=140000").stdout
    done = cli("try", *given, "--prompt", "${titel}")
    assert done.returncode == 1 and "the prompt of tickets" in done.stdout
    done = cli("try", script)
    assert "project: is required" in done.stdout and "hidden: 0 items" in done.stdout
    done = cli(
        "try", "--", sys.executable, ZOO, "should:item/declared-fields:missing", cwd=tmp_path
    )
    assert "lacks the declared url" in done.stdout
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("source", "line", "says"),
    [
        ("def items(): ...", 1, "Put @app.trigger on a function"),
        (
            "print('loading it', flush=True)\napp.trigger(alias='a')(lambda: 0)",
            1,
            "sent: loading it",
        ),
        ("print('fade', end='', flush=True)\nos._exit(0)", 1, "It sent: fade"),
        (TICKETS.replace('key="id"', 'key="idd"'), 0, 'Did you mean "id"?'),
    ],
    ids=["no decorator", "stray text", "stray hex", "misspelt key"],
)
def test_try_leads_with_the_cause(source, line, says, tmp_path):
    plugins = find_plugins(str(write_extension(tmp_path, source)))
    (found,) = preview.preview(plugins, None, {}, None, 60)
    assert says in found["error"].splitlines()[line]


@pytest.mark.parametrize(("fields", "size"), [(2, 1000), (30, 4000), (3000, 4000)])
def test_a_preview_for_an_assistant_is_bounded_and_says_what_it_left_out(fields, size):
    item = {"values": {f"field{n}": "x" * size for n in range(fields)}, "prompt": None}
    entries = [{"automation": name, "items": [item] * 20, "warnings": []} for name in "ab"]
    found = preview.shortened(entries, 30_000)
    assert len(json.dumps(found)) < 31_000
    for entry in found:
        assert bool(entry["items"]) == (fields < 3000)
        assert entry["warnings"][-1].startswith(
            f"{20 - len(entry['items'])} more items did not fit"
        )


@pytest.mark.parametrize("name", ["python", "python3", "pypy", "uv", "tomli", "pydantic-core"])
def test_new_refuses_a_name_that_could_not_be_installed(name, tmp_path):
    with pytest.raises(UsageError, match=f"Try {name}-tasks"):
        scaffold.create(tmp_path / name, str(ROOT))
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("status", [0, 1])
def test_typescript_is_run_only_by_a_node_that_can(status, tmp_path, monkeypatch):
    (node := tmp_path / "node").write_text(f"#!/bin/sh\nexit {status}\n")
    node.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (main := tmp_path / "main.ts").touch()
    (tmp_path / "package.json").write_text('{"bin": "dist/main.js"}')
    with pytest.raises(UsageError, match="Build it first"):
        find_plugins(str(tmp_path))
    if status:
        with pytest.raises(UsageError, match="Run `tsc`"):
            find_plugins(str(main))
    else:
        assert find_plugins(str(main))[0].argv == [str(node), str(main)]


@pytest.mark.slow
def test_try_watch_repeats_after_an_edit(script, tmp_path):
    log = tmp_path / "log"
    argv = [sys.executable, "-m", "curupira_sdk", "try", script, "tickets", "--set=project=a"]
    with log.open("w") as out, subprocess.Popen([*argv, "--watch"], stdout=out) as watching:
        try:
            wait_until(lambda: "Waiting for a change" in log.read_text())
            write_extension(tmp_path, TICKETS.replace("[red]one", "edited"))
            wait_until(lambda: "edited" in log.read_text())
        finally:
            watching.send_signal(signal.SIGTERM)
    assert watching.returncode == 130


@pytest.mark.slow
def test_the_official_client_calls_every_tool(tmp_path):
    many = "app.trigger(alias='many')(lambda: {'text': 'x' * 4000})"
    script = write_extension(tmp_path, TICKETS + many)
    settings = {"project": "api", "size": 0, "token": "a-given-secret"}
    calls = {
        "list_triggers": {},
        "get_trigger": {"trigger": "case/tickets"},
        "validate_settings": {"trigger": "tickets", "settings": {"projct": "api"}},
        "preview_items": {"trigger": "tickets", "settings": settings, "prompt": "Do ${id}"},
        "check_manifest": {"path": str(ROOT / "examples/hello")},
    }
    refused = [
        ("get_trigger", {"trigger": "ticket"}, "Did you mean"),
        ("check_manifest", {}, "Give a path"),
        ("check_manifest", {"path": str(script)}, "only a file named"),
    ]
    recorder = ["-m", "curupira_sdk", "record", "-o", str(tmp_path / "sent"), str(script)]
    command = [sys.executable, "-m", "curupira_sdk", "mcp", "--any-settings"]
    command += ["--", sys.executable, *recorder]
    server = StdioServerParameters(
        command="sh",
        args=["-c", '"$@" 2>log', "-", *command],
        cwd=tmp_path,
        env=dict(os.environ),
    )

    async def talk():
        who = Implementation(name="Claude Desktop", version="1")
        async with Client(server, client_info=who) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name: tool.annotations.read_only_hint for tool in tools} == dict.fromkeys(
                calls, False
            )
            for name, arguments, says in refused:
                result = await client.call_tool(name, arguments)
                assert result.is_error and says in result.content[0].text
            large = {"trigger": "many"}
            assert len((await client.call_tool("preview_items", large)).content[0].text) < 40_000
            return [(await client.call_tool(*call)).structured_content for call in calls.items()]

    listed, one, validated, previewed, checked = results = asyncio.run(talk())
    assert [t["name"] for t in listed["extensions"][0]["triggers"]] == ["tickets", "hidden", "many"]
    assert one["extensions"][0]["triggers"][0]["prompt_fields"] == ["id", "title"]
    assert not validated["ok"] and "Did you mean" in validated["automations"][0]["error"]
    assert [item["prompt"] for item in previewed["automations"][0]["items"]] == ["Do 1", "Do 2"]
    assert checked["ok"]
    assert {result["caller"] for result in results} == {"mcp:claude-desktop"}
    assert "-secret" not in json.dumps(results)
    assert "mcp:claude-desktop called preview_items" in (tmp_path / "log").read_text()
    sent = (tmp_path / "sent").read_text()
    assert '"preview": true' in sent and '"preview": false' not in sent and "trigger/on" not in sent


@pytest.mark.slow
@pytest.mark.parametrize("is_busy", [False, True])
def test_mcp_stops_on_sigterm_and_leaves_no_process(is_busy, tmp_path):
    shell = "echo $$ >new; mv new pid; exec sleep 600"
    argv = [sys.executable, "-m", "curupira_sdk", "mcp", "--timeout=600", "--", "sh", "-c", shell]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(argv, cwd=tmp_path, bufsize=0, **pipes) as server:
        try:
            client = {"clientInfo": {"name": "a", "version": "1"}, "capabilities": {}}
            greeting = request("initialize", client | {"protocolVersion": "2025-06-18"})
            server.stdin.write(greeting + b"\n")
            assert "result" in json.loads(server.stdout.readline())
            if is_busy:
                server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
                server.stdin.write(request("tools/call", {"name": "list_triggers"}, 2) + b"\n")
                wait_until((tmp_path / "pid").exists)
            server.terminate()
            assert server.wait(30) == 130
        finally:
            server.kill()
        assert server.stderr.read().endswith(b"Interrupted.\n")
    if is_busy:
        assert not is_running((tmp_path / "pid").read_text().strip())


def test_a_caller_with_no_usable_name_is_mcp():
    assert [caller(name) for name in (None, "", "\n!", "A_b\n")] == ["mcp"] * 3 + ["mcp:a-b"]


@pytest.mark.parametrize(
    ("words", "fix"), [(["mcp"], "your assistant"), (["record", "-o", "a.jsonl"], "[plugins.x]")]
)
def test_a_command_for_programs_does_not_wait_at_a_terminal(words, fix, script, tmp_path):
    _, terminal = os.openpty()
    done = cli(*words, script, cwd=tmp_path, stdin=terminal)
    assert done.returncode == 2
    assert "not to a terminal" in done.stderr
    assert fix in done.stderr
