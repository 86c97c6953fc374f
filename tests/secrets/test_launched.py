"""What an agent gets and what it can say, under the real host."""

import sys
from pathlib import Path

import pytest

from tests.support.tools import cli, write_extension

EXTENSION = """
@app.trigger(key="title")
def items(login: Secret, site: str, token: Secret = Secret.env("TRACKER_LOGIN")):
    Secret.env("READ_LATE").get_secret_value()
    yield {"title": "t"}

@app.on_finished(items)
def done(item: dict, attempt: Attempt, token: Secret, own: Secret = Secret.env("FORGE_LOGIN")):
    with open("hook", "w") as file:
        file.write(f"{token.get_secret_value()}\\n{own.get_secret_value()}\\n{attempt.reason}")
"""
TABLE = """trigger_type = "ext/items"
login = "made-up-written-1"
site = "http://me:made-up-site-2@127.0.0.1/"
"""
VARIABLES = {
    "TRACKER_LOGIN": "made-up-tracker-3",
    "READ_LATE": "made-up-late-4",
    "OPENAI_API_KEY": "made-up-model-5",
    "CURUPIRA_SDK_NOTIFY": "json://127.0.0.1:9/made-up-channel-6",
}
KINDS = ("written", "site", "tracker", "late", "model", "channel", "forge")
# Another language's: it knows nothing of the launcher.
FOREIGN = """
schema = {"properties": {"login": {"writeOnly": True}}}
items = [{"values": None}, {"values": [{"key": "title", "value": "t"}]}]
server = ExtensionServer(name="x", version="1", triggers=[{"trigger_type": "items"}])
about = {"name": "x", "version": "1"}
server.on("initialize", lambda _: {"protocol_version": 2, "server_info": about, "secret_variables": ["TRACKER_LOGIN"]})
server.on("trigger/schema", lambda _: {"schema": schema, "prompt_fields": ["title"]})
server.on("trigger/validate", lambda _: {"ok": True})
server.on("trigger/poll", lambda _: items.pop())
server.on("trigger/onStarted", lambda _: {})
os.environ.pop("_CURUPIRA_SDK_RUN")
app.run = lambda: serve_stdio(server)
"""  # noqa: E501


@pytest.fixture
def launched(world):
    world.outcomes = True
    world.env |= VARIABLES | {"CURUPIRA_SDK_STATE": str(world.root / "state")}
    says = 'env > "$0/env"; (env; cat ~/.curupira/settings.toml) | grep made-up | tr "\\n" " " >&2'
    world.agent(shell=f"""echo '{{"sessionID": "s"}}'; {says}; exit 1""")
    return world


def given(world):
    return {line.partition("=")[0] for line in world.lines("env") if "made-up" in line}


def test_an_agent_that_says_all_that_it_can_find_gives_nothing_away(launched):
    variables = '[environment.vars]\nFORGE_LOGIN = "made-up-forge-7"'
    argv = [sys.executable, write_extension(launched.root, EXTENSION)]
    launched.configure(argv, {"a": TABLE}, extra_toml=variables)
    clone = f'case " $* " in *" clone "*) echo "$TRACKER_LOGIN" > "{launched.root}/clone";; esac'
    launched.program("git", f'{clone}\nPATH="${{PATH#*{launched.bin}:}}" exec git "$@"')
    done = launched.run("run")

    assert given(launched) == {"OPENAI_API_KEY"}
    assert launched.lines("clone") == ["made-up-tracker-3"]
    tracker, forge, reason = launched.lines("hook")
    assert (tracker, forge) == ("made-up-tracker-3", "made-up-forge-7")
    assert 'OPENAI_API_KEY=********** login = "**********"' in reason
    for name in ("TRACKER_LOGIN", "READ_LATE", "FORGE_LOGIN", "CURUPIRA_SDK_NOTIFY"):
        assert done.stderr.count(f"{name} is withheld from agents") == 1

    shown = [reason, done.stdout, done.stderr]
    commands = ["status", "status --format json", "tasks log t", "tasks output t"]
    shown += [cli(*words.split(), env=launched.env).stdout for words in commands]
    assert all(shown[2:])
    for file in filter(Path.is_file, launched.root.glob("state/**/*")):
        shown.append(file.read_text("latin-1"))
    assert [text for text in shown if any(f"made-up-{kind}" in text for kind in KINDS)] == []


def test_wrap_declares_for_an_extension_in_any_language_and_a_variable_can_be_shared(launched):
    launched.env["CURUPIRA_SDK_SHARE"] = "CURUPIRA_SDK_NOTIFY"
    inner = [sys.executable, write_extension(launched.root, FOREIGN)]
    launched.configure([sys.executable, "-m", "curupira_sdk", "wrap", "--", *inner], {"a": TABLE})
    done = launched.run("run")
    assert given(launched) == {"OPENAI_API_KEY", "READ_LATE", "CURUPIRA_SDK_NOTIFY"}
    assert 'login = "**********"' in done.stderr and "made-up-channel" not in done.stderr


FEED = """
import base64

@app.trigger
def items(site: str, token: Secret = Secret.env("TRACKER_LOGIN")):
    assert site == "http://me:made-up-site-2@127.0.0.1/"
    value = token.get_secret_value()
    encoded = base64.b64encode(value.encode()).decode()
    yield {"title": "t", "link": f"/file?t={value}", "auth": encoded}
"""


def test_a_recording_has_the_name_of_a_variable_and_a_replay_fills_it_in(world):
    world.env |= VARIABLES
    script = write_extension(world.root, FEED)
    record = [sys.executable, "-m", "curupira_sdk", "record", "-o", "session.jsonl", script]
    world.configure(record, {"a": TABLE.replace("login =", "#")})
    assert world.run("run", "--dry-run").returncode == 0
    text = "\n".join(world.lines("session.jsonl"))
    assert "made-up" not in text and "bWFkZS11cC10" not in text
    assert "/file?t=<masked:$TRACKER_LOGIN>" in text and "me:<masked:site.password>@" in text

    words = ["conformance", script, "--replay", world.root / "session.jsonl"]
    words += ["--set", "site.password=made-up-site-2"]
    assert "masks $TRACKER_LOGIN. Supply it in the environment" in cli(*words).stderr
    done = cli(*words, env=world.env)
    assert (done.returncode, "6 passed" in done.stdout) == (0, True), done.stdout


def test_try_masks_a_declared_variable_whose_name_says_nothing(tmp_path):
    site = "site=http://me:made-up-site-2@127.0.0.1/"
    done = cli("try", write_extension(tmp_path, FEED), "--set", site, env=VARIABLES)
    assert "/file?t=**********" in done.stdout and "bWFkZS11cC10" not in done.stdout
