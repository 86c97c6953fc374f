"""Every line that the Troubleshooting page quotes is one that the real host prints."""

import re
import runpy
import shutil
import sys

import pytest

from tests.support.tools import ROOT, ZOO, write_extension
from tests.support.world import World

MODES = runpy.run_path(str(ZOO))["MODES"]
PAGE = (ROOT / "docs/troubleshooting.md").read_text(encoding="utf-8")
QUOTED = dict(
    re.findall(r"^### `?([^\n`]*)`?\n\n```text\n(.*?)\n```", PAGE, re.DOTALL | re.MULTILINE)
)
ITEMS = """
@dataclass
class Item:
    title: str

@app.trigger
def items(project: str = "API") -> Iterator[Item]:
    yield Item("one")
"""


def run(world, *argv, trigger="items", table="", prompt="{{ title }}", **options):
    automations = {"triage": f'trigger_type = "acme/{trigger}"\n{table}'}
    argv = [sys.executable, *argv]
    world.configure(argv, automations, alias="acme", prompt=prompt, batch_size=4, **options)
    return world.run("run").stderr


def broken(mode):
    """One of the extensions that are broken on purpose."""
    mode = f"must:{mode}"
    return lambda world: run(world, "-S", ZOO, mode, trigger=MODES[mode].name)


def written(source=ITEMS, **options):
    """An extension on this SDK."""
    return lambda world: run(world, write_extension(world.root, source), **options)


def without_the_launcher(world):
    (world.bin / "uvx").unlink()
    world.env["PATH"] = str(world.bin)
    return written()(world)


def without_the_agent(world):
    (world.bin / "opencode").unlink()
    world.program("git", f'exec {shutil.which("git")} "$@"')
    world.env["PATH"] = str(world.bin)
    return written()(world)


def with_a_failing_agent(world):
    world.agent(exit_code=3, session=False)
    return written()(world)


def with_a_package_that_prints(world):
    """`serve` comes too late here: Python runs `__init__.py` before `__main__.py`."""
    package = world.root / "acme_tasks"
    package.mkdir()
    (package / "__init__.py").write_text("print('loading acme_tasks')")
    (package / "__main__.py").write_text("import curupira_sdk as s; s.serve('acme_tasks.app:app')")
    write_extension(package, ITEMS, name="app.py")
    assert "error" not in run(world, "-m", "acme_tasks")  # the text was still in the buffer
    world.env["PYTHONUNBUFFERED"] = "1"
    return run(world, "-m", "acme_tasks")


def with_a_rival(world):
    """Another process gets the task's `onStarted` just before the host's own does."""
    source = """
        @app.trigger(key="title")
        def items():
            yield {"title": "one"}
    """
    extension = write_extension(world.root, source)
    return run(world, "-c", RIVAL, extension)


RIVAL = """
import subprocess, sys
from curupira_sdk import read_frame, write_frame

def ask(child, request):
    write_frame(child.stdin, request)
    return read_frame(child.stdout)

def start():
    return subprocess.Popen([sys.executable, sys.argv[1]], stdin=-1, stdout=-1)

child = start()
while request := read_frame(sys.stdin.buffer):
    if b"trigger/onStarted" in request:
        ask(start(), request)
    write_frame(sys.stdout.buffer, ask(child, request))
"""
RAISES = """
@app.trigger
def items():
    raise ConnectionError("the tracker is down")
"""
VETOES = f"""{ITEMS}
@app.on_started(items)
def start(item):
    raise PermissionError("the ticket is locked")
"""

# Each heading, and what provokes the lines that are quoted under it.
CAUSES = {
    "registration provides trigger_type": [written(trigger="tickets")],
    "tools filter matched no triggers": [written(plugin_toml='tools = ["acme/items"]')],
    "prompt uses unknown field(s)": [written(prompt="Fix ${titel}")],
    "Configuration error: automation": [written(table="project = 7")],
    "was not found on PATH": [without_the_launcher],
    "extension describe returned no triggers": [broken("describe/names:none")],
    "trigger names must be local": [broken("describe/names:slash")],
    "claimed by both": [broken("describe/names:twice")],
    "incompatible extension protocol version": [broken("initialize/version:1")],
    "invalid frame header": [with_a_package_that_prints, broken("frame/header:newline-after")],
    "unexpected EOF while reading frame header": [
        lambda world: run(world, "-c", "import sys; sys.stdin.read(8)"),
        broken("process/stays-alive:crashes-in-poll"),
    ],
    "exceeds limit 16777216": [broken("frame/size:one-byte-over")],
    "invalid JSON-RPC response": [broken("reply/envelope:no-id"), broken("reply/json:nan")],
    "missing result": [broken("reply/result:null")],
    "decode result for": [broken("poll/result:number"), broken("poll/result:extra-member")],
    "collides with a host template variable": [broken("item/keys:repository")],
    "cannot be used as a template placeholder": [broken("item/keys:brace")],
    "has duplicate key": [broken("item/keys:repeated")],
    "prompt template error": [written(prompt="${#a[@]}"), broken("prompt/renders:missing-field")],
    "(-32002)": [written(RAISES)],
    "(-32000)": [broken("reply/no-error:poll")],
    "(-32602)": [broken("reply/no-error:needs-memory")],
    "agent exited": [with_a_failing_agent],
    "coding-agent executable": [without_the_agent],
    "is already claimed": [with_a_rival],
    "A hook vetoes the task": [written(VETOES)],
    "Argument list too long": [broken("prompt/size:one-byte-over")],
    "nul byte found in provided data": [broken("prompt/no-nul:title")],
    "git worktree add failed": [broken("describe/branch-name:space")],
}


def test_every_entry_quotes_lines_and_has_a_cause():
    headings = re.findall("^### `?([^`\n]*)", PAGE, re.MULTILINE)
    assert sorted(headings) == sorted(QUOTED) == sorted(CAUSES)


@pytest.mark.slow
@pytest.mark.parametrize("heading", CAUSES)
def test_the_host_prints_the_quoted_lines(heading, tmp_path):
    for number, (line, cause) in enumerate(
        zip(QUOTED[heading].splitlines(), CAUSES[heading], strict=True)
    ):
        said = cause(World(tmp_path / str(number)))
        whole_line = ".+".join(map(re.escape, line.split("…")))
        assert re.search(f"^{whole_line} ?$", said, re.MULTILINE), said
