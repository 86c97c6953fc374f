"""What counts as a secret, and what becomes of each kind."""

import json
import os
import subprocess
from base64 import b64encode
from types import SimpleNamespace

import pytest

from curupira_sdk import Secret
from curupira_sdk._agents import secrets
from curupira_sdk._base import redaction
from curupira_sdk._base.secrecy import Secrets, without
from curupira_sdk._display.text import json_text, printable
from curupira_sdk._tools.launcher.pieces import PieceMasker
from curupira_sdk._tools.operating.transcript import readable
from tests.agents.clone import needs_sh
from tests.support.tools import request

TOKEN, OTHER = "made-up-token-2718", "made-up-other-1618"
LEDGER = "postgresql://sdk:made%2Dup-ledger-1414@db/tasks"


@pytest.mark.parametrize(
    "value",
    [
        *("a", "test", "true", "password", "Assistant", "SUCCESS", "xxxxxxxxxxxxxxxx"),
        *("0075", "0.0075", "123456789012", "/home/ana/key", "~/.keys/one", "C:\\keys\\one"),
    ],
)
def test_a_plain_value_is_withheld_but_masks_nothing(value):
    known = Secrets({"API_TOKEN": value, "USER": value}, ["API_TOKEN"])
    text = f'{{"cost": 0.0075, "text": "The latest {value} is a success."}}'
    assert (known.mask(text), known.in_work(), known.withheld()) == (text, [], ["API_TOKEN"])


@pytest.mark.parametrize(
    "value", ["hunter2", "/Wk9x+Base64Begins/With0aSlash", "correcthorsebattery", "31415926" * 4]
)
def test_a_declared_value_is_masked_and_may_not_be_in_the_work(value):
    known = Secrets({"LOGIN": value + "\n"}, ["LOGIN"])
    assert known.mask(f"It is {value}.") == "It is **********."
    assert known.values_in([b"x = " + value[:3].encode(), value[3:].encode()]) == {value}


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        *[(name, TOKEN, True) for name in ("GH_TOKEN", "OPENAI_API_KEY_2", "DB_PASS", "my_secret")],
        *[(name, TOKEN, True) for name in ("APP_PRIVATE_KEY_PEM", "AUTHORIZATION", "S3_ACCESSKEY")],
        ("SLACK_WEBHOOK_URL", "https://hooks.example/made-up", True),
        ("GH_TOKEN", TOKEN[:11], False),
        ("GH_TOKEN", "tests/conftest.py", False),
        *[(name, TOKEN, False) for name in ("TOKENIZER", "TOKEN_URL", "PASSWORD_FILE", "KEYMAP")],
    ],
)
def test_a_variable_is_guessed_by_its_name_and_is_not_withheld(name, value, is_secret, request):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(request.config.rootpath)
        known = Secrets({name: value})
        assert (name in known.environment()) is not is_secret
    assert (known.mask(value) != value, known.in_work()) == (is_secret, [value] * is_secret)
    assert known.withheld() == []


def test_a_urls_password_is_masked_alone_too_and_needs_12_characters_to_fail_the_work():
    known = Secrets({"CACHE": "redis://:short-pw1@cache", "DB": LEDGER})
    assert known.mask("short-pw1 made-up-ledger-1414") == "********** **********"
    assert {known.names[value] for value in known.in_work()} == {"the password in DB"}


def test_the_token_in_a_header_or_an_alerts_url_is_masked_alone_too():
    alerts = f"json://127.0.0.1/{OTHER} ntfys://notifications.example.com/topic"
    known = Secrets({"AUTH": f"Bearer {TOKEN}", "CURUPIRA_SDK_NOTIFY": alerts}, ["AUTH"])
    text = f"{TOKEN} {OTHER} notifications.example.com"
    assert known.mask(text) == "********** ********** notifications.example.com"


@pytest.mark.parametrize(
    ("environment", "agent", "withheld"),
    [
        ({"CURUPIRA_SDK_STATE": "/var/state", "PGPASSWORD": OTHER}, "pi", ""),
        ({"CURUPIRA_SDK_STATE": LEDGER, "PGPASSWORD": "x"}, "pi", "CURUPIRA_SDK_STATE PGPASSWORD"),
        ({"CURUPIRA_SDK_STATE": LEDGER, "DB": LEDGER}, "pi", "CURUPIRA_SDK_STATE DB"),
        ({"CURUPIRA_SDK_NOTIFY": "json://host"}, "pi", "CURUPIRA_SDK_NOTIFY"),
        ({"LOGIN": TOKEN, "COPY": TOKEN, "HEADER": f"token {TOKEN}"}, "pi", "COPY HEADER LOGIN"),
        ({"LOGIN": TOKEN, "BASIC": b64encode(f"x:{TOKEN}".encode()).decode()}, "pi", "BASIC LOGIN"),
        (
            {"CURUPIRA_SDK_STATE": LEDGER, "PW": "made-up-ledger-1414"},
            "pi",
            "CURUPIRA_SDK_STATE PW",
        ),
        ({"LOGIN": TOKEN, "COPY": TOKEN, "CURUPIRA_SDK_SHARE": "A, LOGIN"}, "pi", ""),
        ({"LOGIN": TOKEN, "COPY": TOKEN, "CURUPIRA_SDK_SHARE": "COPY"}, "pi", "LOGIN"),
        ({"OPENAI_API_KEY": TOKEN}, "codex", ""),
        ({"OPENAI_API_KEY": TOKEN}, "opencode", ""),
        ({"OPENAI_API_KEY": TOKEN}, "claude", "OPENAI_API_KEY"),
    ],
)
def test_what_is_withheld(environment, agent, withheld):
    assert Secrets(environment, ["LOGIN", "OPENAI_API_KEY"]).withheld(agent) == withheld.split()


@needs_sh
def test_gits_settings_in_the_environment_lose_only_those_that_hold_a_secret(tmp_path):
    settings = {
        f"url.https://x:{TOKEN}@forge/.insteadOf": "https://forge/",
        "http.extraHeader": f"Authorization: token {TOKEN}",
        "user.name": "Bot",
    }
    given = {"LOGIN": TOKEN, "GIT_CONFIG_COUNT": "3", "PATH": os.environ["PATH"]}
    given["GIT_CONFIG_PARAMETERS"] = f"'http.cookie={TOKEN}'"
    for number, (key, value) in enumerate(settings.items()):
        given |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    env = without(given, Secrets(given, ["LOGIN"]).withheld("pi"))
    listed = subprocess.check_output(["git", "config", "--list"], env=env, cwd=tmp_path, text=True)
    assert "user.name=Bot" in listed and TOKEN not in str(env)


def test_a_message_loses_even_a_plain_secret_but_no_word_or_cost_that_holds_it():
    Secret("test"), Secret("0075"), Secret("a")
    said = "a 'test' is the latest, at $0.0075; 0075 is wrong"
    assert printable(said) == "a '**********' is the latest, at $0.0075; ********** is wrong"
    assert json.loads(json_text([said, "http://me:pw@host"])) == [said, "http://me:**********@host"]


def test_messages_follow_the_environment(monkeypatch):
    assert printable(TOKEN) == TOKEN
    monkeypatch.setenv("MODEL_KEY", TOKEN)
    assert printable(TOKEN) == "**********"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The folder of a launcher's run."""
    (tmp_path / redaction.DECLARATIONS).touch()
    monkeypatch.setenv("_CURUPIRA_SDK_RUN", str(tmp_path))
    return tmp_path


def test_a_variable_is_declared_and_announced_once(run, monkeypatch, capsys):
    monkeypatch.setenv("LOGIN", TOKEN)
    Secret.env("LOGIN"), Secret.env("LOGIN"), Secret.env("UNSET")
    assert (run / redaction.DECLARATIONS).read_text() == '"LOGIN"\n'
    assert capsys.readouterr().err == (
        "curupira-sdk host: LOGIN is withheld from agents. "
        "To give it to them, name it in CURUPIRA_SDK_SHARE.\n"
    )


SCHEMA = {"properties": {"logins": {"items": {"properties": {"word": {"writeOnly": True}}}}}}
SETTINGS = f"""\ufeff[automations.a]
trigger_type = "ext/items"
logins = [{{
  user = "made-up-user-1", word = "{TOKEN}",
}}]
[automations.b]
trigger_type = "ext/items"
[automations.c]
trigger_type = "ext/others"
logins = [{{ word = "{OTHER}" }}]
"""


def test_a_written_secret_is_declared_by_its_place_and_read_from_the_settings(run, monkeypatch):
    (run / "settings.toml").write_text(SETTINGS, encoding="utf-8")
    monkeypatch.setenv("READ_BY_HAND", "made-up-by-hand-1")
    Secret(os.environ["READ_BY_HAND"])
    redaction.declare_settings(SCHEMA, {"trigger_type": "ext/items", "logins": [{"word": TOKEN}]})
    declared = (run / redaction.DECLARATIONS).read_text()
    assert declared == '["ext/items", "logins", 0, "word"]\n"READ_BY_HAND"\n'
    known, trouble = secrets.of_run(str(run), str(run / "settings.toml"))
    assert known.names[TOKEN] == "the setting logins.0.word"
    assert (known.mask(f"{OTHER} made-up-user-1"), trouble) == (f"{OTHER} made-up-user-1", None)


def test_under_the_bare_host_a_trigger_speaks_for_itself(tmp_path, monkeypatch, capsys):
    (file := tmp_path / "settings.toml").write_text(SETTINGS, encoding="utf-8")
    monkeypatch.setattr(secrets.host, "current", lambda: SimpleNamespace(settings_file=str(file)))
    trigger = SimpleNamespace(name="items", schema=SCHEMA)
    assert secrets.known(trigger).mask(f"{TOKEN} {OTHER}") == f"********** {OTHER}"
    file.write_text("[")
    assert secrets.known(trigger).mask(TOKEN) == TOKEN
    assert "cannot be masked" in capsys.readouterr().err


def piece(text):
    event = {"type": "message", "role": "assistant", "content": text, "delta": True}
    return json.dumps(event).encode() + b"\n"


@pytest.mark.parametrize("size", [1, 50, 5000])
def test_a_secret_that_is_split_between_events_is_at_no_time_passed_on(tmp_path, size):
    untouched = piece("First") + piece(" words.") + b'{"type": "tool_use", "tool_name": "ls"}\n'
    split = [piece(f"It is {TOKEN[:4]}"), piece(TOKEN[4:9]), b"{}\n", piece(f"{TOKEN[9:]}.")]
    stream = untouched + b"".join(split)
    masker = PieceMasker("gemini", Secrets({"GEMINI_API_KEY": TOKEN}))
    passed = b"".join(masker.feed(stream[at : at + size]) for at in range(0, len(stream), size))
    assert passed == untouched + b"{}\n"
    (log := tmp_path / "x.v1.gemini.log").write_bytes(passed + masker.feed(b"", last=True))
    assert list(readable(log)) == ["First words.", "[tool] ls", "{}", "It is **********."]


def test_a_piece_that_ends_a_line_is_passed_on_at_once():
    line = piece("One ") + piece("line.\n")
    assert PieceMasker("gemini", Secrets({})).feed(line) == line


@pytest.mark.slow
def test_a_round_that_reads_a_secret_and_says_nothing_loads_no_masking(run, spawn):
    (run / redaction.DECLARATIONS).write_text('"LOGIN"\n')  # as `validate` has left it
    source = """
    @app.trigger
    def items(token: Secret = Secret.env("LOGIN")):
        yield {"loaded": " ".join(sys.modules)}
    """
    extension = spawn(source, LOGIN=TOKEN)
    reply = extension.exchange(request("trigger/poll", {"trigger_type": "items"}))
    (pair,) = json.loads(reply)["result"]["values"]
    assert "_base.redaction" in pair["value"]
    assert "_base.secrecy" not in pair["value"] and "_base.masking" not in pair["value"]
