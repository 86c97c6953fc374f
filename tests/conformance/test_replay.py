"""Recording the real host, and replaying it."""

import json
import stat
import subprocess
import sys

import pytest

from tests.support.tools import ROOT, cli, request, write_extension

RECORD = [sys.executable, "-m", "curupira_sdk", "record", "-o"]
TICKETS = """
@dataclass
class Login:
    user: str
    password: Secret

@app.trigger(key="id")
def tickets(login: Login) -> list[dict]:
    password = login.password.get_secret_value()
    assert password == "hunter-two"
    return [{"id": 1, "title": "old", "url": f"https://{password}@x", "at": time.time()}]

@app.on_started(tickets)
def start(ticket):
    open("started", "w").close()
"""


@pytest.fixture
def recorded(world):
    script = write_extension(world.root, TICKETS)
    table = 'trigger_type = "ext/tickets"\nlogin = { user = "ana", password = "hunter-two" }'
    world.configure([*RECORD, "session.jsonl", script], {"a": table})
    assert [world.run("run", *more).returncode for more in (["--dry-run"], [])] == [0, 0]
    assert world.prompts() == ["Do old"]
    (world.root / "started").unlink()
    return world.root


@pytest.mark.slow
def test_a_session_replays_clean_until_the_extension_changes(recorded):
    def replay(*more):
        return cli("conformance", "extension.py", "--replay", "session.jsonl", *more, cwd=recorded)

    text = (recorded / "session.jsonl").read_text()
    assert "hunter-two" not in text and "<masked:login.password>" in text and '"ana"' in text
    assert len({json.loads(line).get("process") for line in text.splitlines()[1:]}) == 6 + 9
    assert stat.S_IMODE((recorded / "session.jsonl").stat().st_mode) == 0o600

    assert "Supply it with --set login.password=VALUE" in replay().stderr
    secret = ["--set", "login.password=hunter-two"]
    assert "result.values.at: was" in replay(*secret).stdout
    done = replay(*secret, "--ignore", "at")
    assert done.returncode == 0 and "11 passed, 4 not run" in done.stdout
    assert not (recorded / "started").exists()
    assert "15 passed" in replay(*secret, "--ignore", "at", "--hooks").stdout
    assert (recorded / "started").exists()

    write_extension(recorded, TICKETS.replace('"old"', '"new"').replace("@x", "@y"))
    done = replay(*secret, "--ignore", "at")
    assert done.returncode == 1 and "hunter-two" not in done.stdout
    assert 'result.values.title: was "old", is now "new"' in done.stdout


@pytest.mark.slow
def test_each_hook_is_recorded_with_its_own_item_and_no_spelling_of_a_secret(world):
    source = """
    import base64

    @app.trigger(key="title")
    def tickets(token: Secret):
        token = token.get_secret_value()
        auth = base64.b64encode(token.encode()).decode()
        yield {"title": "a", "url": f"/1?t={token}", "auth": auth}
        yield {"title": "b", "url": f"/2?t={token}", "auth": ""}
        yield {"title": "c", "url": "/3", "auth": ""}
    """
    table = 'trigger_type = "ext/tickets"\ntoken = "made-up-token-2718"'
    world.configure([*RECORD, "session.jsonl", write_extension(world.root, source)], {"a": table})
    assert world.run("run").returncode == 0
    messages = [json.loads(line)["message"] for line in world.lines("session.jsonl")[1:]]
    sent = [one["params"]["values"] for one in messages if one.get("method") == "trigger/onStarted"]
    assert [[pair["value"] for pair in pairs[:3]] for pairs in sent] == [
        ["a", "/1?t=<masked:token>", "**********"],
        ["b", "/2?t=<masked:token>", ""],
        ["c", "/3", ""],
    ]


@pytest.mark.parametrize("name", ["dry-run", "run"])
@pytest.mark.slow
def test_the_kept_recordings_of_format_1_replay_clean(name):
    recording = ROOT / f"conformance/recordings/hello-{name}.jsonl"
    hello = ROOT / "examples/hello/example_hello.py"
    done = cli("conformance", hello, "--replay", recording, "--hooks")
    assert done.returncode == 0 and "not run" not in done.stdout, done.stdout


@pytest.mark.parametrize(
    ("was", "code"), [({}, 0), ({"_defaults": ["size"]}, 0), ({"_defaults": []}, 1), ({"a": 1}, 1)]
)
@pytest.mark.slow
def test_the_mark_of_defaults_is_compared_only_if_it_was_recorded(was, code, tmp_path):
    source = """
        server = ExtensionServer(name="x", version="1", triggers=[{"trigger_type": "items"}])
        server.on("trigger/validate", lambda _: {"configuration": {"_defaults": ["size"]}})
        app.run = lambda: serve_stdio(server)
    """
    lines = [
        {"format": "curupira-sdk-recording", "version": 1},
        {"process": "1", "from": "host", "message": {"method": "trigger/validate"}},
        {"process": "1", "from": "extension", "message": {"result": {"configuration": was}}},
    ]
    (tmp_path / "file").write_text("".join(json.dumps(line) + "\n" for line in lines))
    done = cli("conformance", write_extension(tmp_path, source), "--replay", tmp_path / "file")
    assert done.returncode == code, done.stdout


def test_no_byte_is_changed_and_what_cannot_be_masked_is_not_saved(tmp_path):
    bodies = [request("trigger/poll", {"automation": {"token": "a-secret", "pin": 1234}}), b"\xff"]
    stream = b"".join(b"%08X%b" % (len(body), body) for body in bodies) + b"a-secret" * 50_000
    file = tmp_path / "session.jsonl"
    argv = [*RECORD, file, "--", "sh", "-c", "cat; exit 3"]
    done = subprocess.run(argv, input=stream, capture_output=True)
    assert (done.stdout == stream, done.returncode) == (True, 3)
    text = file.read_text()
    assert "a-secret" not in text and '"pin": "<masked:pin:toml>"' in text and "unreadable" in text


def test_a_large_frame_an_empty_one_and_one_cut_short_pass_whole(tmp_path):
    bodies = [request("describe", "x" * 3_000_000), b"", request("shutdown")]
    stream = b"".join(b"%08x%b" % (len(body), body) for body in bodies) + b"00000009{"
    file = tmp_path / "session.jsonl"
    done = subprocess.run([*RECORD, file, "--", "cat"], input=stream, capture_output=True)
    assert (done.stdout == stream, done.returncode) == (True, 0)
    entries = [json.loads(line) for line in file.read_text().splitlines()[1:]]
    saved = [entry.get("message") for entry in entries if entry["from"] == "extension"]
    assert saved == [json.loads(bodies[0]), None, json.loads(bodies[2])]


def test_another_file_is_never_added_to(tmp_path):
    for text, says in [
        ("notes\n", "is not a recording"),
        ('{"format": "curupira-sdk-recording", "version": 2}\n', "Upgrade"),
    ]:
        (tmp_path / "file").write_text(text)
        done = cli("record", "-o", tmp_path / "file", "--", "true", input="")
        assert done.returncode == 2 and says in done.stderr
        assert (tmp_path / "file").read_text() == text


@pytest.mark.slow
def test_a_replay_that_hangs_costs_one_timeout():
    recording = ROOT / "conformance/recordings/hello-dry-run.jsonl"
    done = cli("conformance", "--replay", recording, "--timeout", 0.5, "--", "sleep", 600)
    assert "1 failed, 5 not run" in done.stdout


def test_secrets_inside_lists_and_tables_are_masked_one_by_one(tmp_path):
    body = request("trigger/poll", {"automation": {"logins": [{"token": "a-secret"}, "another"]}})
    file = tmp_path / "session.jsonl"
    argv = [*RECORD, file, "--", "sh", "-c", "cat >/dev/null"]
    subprocess.run(argv, input=b"%08x%b" % (len(body), body), check=True)
    table = json.loads(file.read_text().splitlines()[1])["message"]["params"]["automation"]
    assert table == {"logins": [{"token": "<masked:logins.0.token>"}, "<masked:logins.1>"]}


@pytest.mark.parametrize(
    ("tail", "code", "says"),
    [
        (b'\r\n{"process": "half writ', 0, "6 passed"),
        (b"<<<<<<< HEAD\n", 2, "is not a recorded message"),
        (b"\xff\n", 2, "cannot read the recording"),
    ],
)
@pytest.mark.slow
def test_a_recording_that_was_cut_short_replays_and_a_damaged_one_says_so(
    tail, code, says, tmp_path
):
    file = tmp_path / "session.jsonl"
    file.write_bytes((ROOT / "conformance/recordings/hello-dry-run.jsonl").read_bytes() + tail)
    done = cli("conformance", ROOT / "examples/hello/example_hello.py", "--replay", file)
    assert done.returncode == code and says in done.stdout + done.stderr
