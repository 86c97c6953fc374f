"""Keys of the host's settings that it would pass over in silence."""

import json
import sys
import tomllib

import pytest

from curupira_sdk._tools.ignored_keys import READ, ignored_keys
from tests.support.tools import ROOT, cli

HELLO = ROOT / "examples/hello/example_hello.py"
VALID = {
    "repositories.*": {"remote": "acme/api"},
    "agents.defaults": {"profile": "x"},
    "agents.profiles.*": {"provider": "opencode"},
    "automations.*": {"repository": "x", "prompt": "Do it", "schedule": "* * * * *"},
}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("max_active_tasks = 4", "max_active_tasks. Move it under [settings]."),
        ("[settings]\nbatch_size = 4", "settings.batch_size. Move it under [settings.polling]."),
        ("[polling]\nbatch_size = 4", "polling. Move it under [settings]."),
        ("[settings]\ntask_retries = 1", "settings.task_retries. Move it under [automations.<"),
        ("[settings]\nmax_tasks = 4", 'settings.max_tasks. Did you mean "max_active_tasks"?'),
        ("[settings.plugins.a]", "settings.plugins. Move it to the top level."),
        ("[automation.a]", 'automation. Did you mean "automations"?'),
        ("[plugins.a.env]", "plugins.a.env. Variables for extensions go under [environment.vars]"),
        ("[environment]\nTOKEN = 'x'", "environment.TOKEN. Variables for extensions go under"),
        ("[plugins.'a b']\ncwd = 1", 'plugins."a b".cwd. The keys that it reads there: type, args'),
        ("[agents.defaults]\nmodel = 1", "agents.defaults.model. Move it under [agents.profiles.<"),
        ("[agents.profiles.a]\ntask_timeout_minutes = 9", "agents.profiles.a.task_timeout_minutes"),
        ("[automations.a]\nmax_active_tasks = 4", "automations.a.max_active_tasks. Move it under"),
    ],
)
def test_each_is_named_with_its_place(text, said):
    (sentence,) = ignored_keys(tomllib.loads(text))
    assert sentence.startswith(f"the host ignores {said}")


def test_what_belongs_to_an_agent_or_an_extension_is_left_alone():
    text = """
        settings = 7
        environment.vars.TOKEN = "x"
        agents.profiles.a = { provider = "claude", permission_mode = "acceptEdits" }
        automations.a = { batch_size = 5, path = "x", task_retries = 1 }
    """
    assert not list(ignored_keys(tomllib.loads(text)))


def test_inspect_names_them_and_its_json_stays_whole(tmp_path):
    (file := tmp_path / "settings.toml").write_text(
        'max_active_tasks = 4\n[plugins.a]\ntype = "uvx"\nargs = ["x"]'
    )
    done = cli("inspect", HELLO, "--settings", file, "--format", "json")
    assert done.returncode == 0 and json.loads(done.stdout)["extensions"]
    assert f"{file}: the host ignores max_active_tasks. Move it under [settings]." in done.stderr


@pytest.mark.slow
def test_the_real_host_reads_just_these_keys(world):
    """It refuses a value of the wrong type only under a key that it reads."""

    def refuses(pattern, key):
        tables = {"": {}} | VALID
        if pattern == "plugins.*":
            tables[pattern] = {"type": "uvx", "args": [sys.executable, str(HELLO)]}
        tables[pattern] = tables.get(pattern, {}) | {key: [[1.5]]}
        lines = []
        for name, table in tables.items():
            lines += [f"[{name.replace('*', 'x')}]"] * bool(name)
            lines += [f"{one} = {json.dumps(value)}" for one, value in table.items()]
        world.settings.write_text("\n".join(lines))
        return world.run("validate").returncode != 0

    for pattern, keys in READ.items():
        assert [key for key in keys.split() if not refuses(pattern, key)] == [], pattern
        stranger = "batch_size" if pattern == "settings" else "max_active_tasks"
        assert not refuses(pattern, stranger), pattern
