"""A report names the conversation as the host does."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.world import World

from .recordings import Recording, recording

EXTENSION = """
from curupira_sdk import Curupira

app = Curupira(name="one", version="1.0.0")

@app.trigger()
def items():
    yield {"title": "one"}

app.run()
"""


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "gemini", "opencode", "pi"])
def test_the_session_is_the_one_that_the_host_stores(tmp_path, agent):
    """The second run is resumed, and the host pays no heed to the new id that it prints."""
    world = World(tmp_path)
    (world.root / "extension.py").write_text(EXTENSION)
    world.configure([sys.executable, "extension.py"], {"a": 'trigger_type = "ext/items"'})
    world.settings.write_text(world.settings.read_text().replace('"opencode"', f'"{agent}"'))
    (world.bin / "opencode").rename(world.bin / agent)
    for name in ("edit", "401"):
        stdout = recording(f"{agent}-{name}").stdout
        world.agent(stdout=stdout.decode(), exit_code=1)
        world.run("run")
        with closing(sqlite3.connect(world.home / ".curupira/state.sqlite3")) as database:
            [(payload,)] = database.execute("SELECT payload FROM running_sessions")
        report = Recording(agent, stdout, arguments=world.agent_calls()[-1]).report()
        assert report["session"] == json.loads(payload)["session_id"]


def test_a_prompt_names_no_session():
    assert Recording("claude", b"", arguments=("--", "--session-id=1")).report()["session"] is None
