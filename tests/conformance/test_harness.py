"""The conformance command as its user meets it: targets, settings, choices, reports."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.tools import (
    ROOT,
    ZOO,
    cli,
    cli_in_process,
    is_running,
    wait_until,
    write_extension,
)

pytestmark = pytest.mark.slow  # the command starts a dozen processes

HELLO = ROOT / "examples/hello/example_hello.py"
TICKETS = """
@app.trigger
def tickets(project: str, size: int = 1, token: Secret = Secret.env("TRACKER_TOKEN")) -> list[dict]:
    with open("polled", "a") as log:
        print(repr(project), size, token.get_secret_value(), file=log)
    return []

@app.trigger
def other(): ...
"""


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def zoo(mode):
    return ["--", sys.executable, "-S", ZOO, mode]


def report(*words, **options):
    done = cli_in_process("conformance", "--format", "json", *words, **options)
    found = json.loads(done.stdout)
    assert done.returncode == (not found["ok"])
    return found | {"status": {case["id"]: case["status"] for case in found["cases"]}}


def test_the_module_is_the_command_and_says_that_hooks_were_not_tried(tmp_path):
    argv = [sys.executable, "-m", "curupira_sdk.conformance", HELLO]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stdout.endswith("Hooks were not tried (add --hooks).\n")
    assert report(HELLO, "--hooks")["hooks_tried"]
    assert list(tmp_path.iterdir()) == []  # the user's ledger would be here


def test_by_default_no_hook_and_no_real_poll_is_sent():
    for mode in ("must:started/succeeds:crash", "must:process/stays-alive:crashes-in-real-poll"):
        assert report(*zoo(mode))["ok"]


def test_a_folder_runs_its_own_code_from_its_venv(tmp_path):
    (tmp_path / "project/src").mkdir(parents=True)
    (tmp_path / "project/src/mine.py").write_text(HELLO.read_text().replace("greetings", "local"))
    (tmp_path / "project/pyproject.toml").write_text(
        '[project]\nname = "b"\nscripts = { a = "nothing:main", b = "mine:app.run" }'
    )
    (tmp_path / "project/.venv").symlink_to(sys.prefix)
    assert report("project/pyproject.toml")["polled"] == {"local": 1}


def test_a_node_file_or_folder_is_a_target(tmp_path):
    for target in (ROOT / "examples/node-inbox", ROOT / "examples/node-inbox/main.js"):
        assert report(target, "--set", f"folder={tmp_path}")["polled"] == {"notes": 0}
    assert (
        "Install Node.js"
        in cli_in_process("conformance", target, env={"PATH": str(tmp_path)}).stderr
    )


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("", "name the extension"),
        ("missing", "does not exist"),
        (".", "no pyproject.toml or package.json"),
        ("plain", "chmod +x"),
        ("bare", "[project.scripts]"),
        ("broken", "cannot read"),
        ("-- ./plain", "cannot start"),
        ("plain -- true", "not both"),
        ("HELLO --plugin x", "needs --settings"),
        ("HELLO --trigger greeting", 'Did you mean "greetings"'),
        ("HELLO --set names", "key=value"),
        ("HELLO --set prompt.x=1", "is not a table"),
        ("HELLO --timeout 0", "above 0"),
        ("HELLO --size 0", "above 0"),
        ("HELLO --skip frame/heder", 'Did you mean "frame/header"'),
        ("HELLO --ignore x", "for --replay"),
        ("HELLO --known-failures plain", "version = 1"),
        ("HELLO --settings plain", "no [plugins.x]"),
        ("HELLO --settings missing", "cannot read"),
        ("HELLO --replay plain", "is not a recording"),
    ],
)
def test_bad_usage_exits_2_with_the_fix(words, says, tmp_path):
    (tmp_path / "plain").touch()
    for name, text in (("bare/pyproject.toml", "[project]"), ("broken/package.json", "{")):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    done = cli_in_process(
        "conformance", *(HELLO if word == "HELLO" else word for word in words.split())
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert says in done.stderr and "Traceback" not in done.stderr


NESTED = ("b." * 78 + "b = {") * 9 + "}" * 9
DEEP_FILES = {
    "settings.toml": f'[plugins.ext]\ntype = "uvx"\nargs = ["x"]\n[automations.a]\n{NESTED}',
    "known.toml": f"version = 1\ncases = [{{{NESTED}}}]",
    "session.jsonl": '{"format": "curupira-sdk-recording", "version": 1}\n'
    '{"process": "1", "from": "host", "message": {"params": %s}}\n' % ("[" * 600 + "]" * 600),
    "package.json": "[" * 100_000,
}


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        (["--settings", "settings.toml"], "200 levels"),
        (["--known-failures", "known.toml"], "200 levels"),
        (["--replay", "session.jsonl"], "200 levels"),
        (["--set", "a." * 2000 + "a=1"], "200 levels"),
        (["--set", "a=" + "[" * 350 + "]" * 350], "200 levels"),
        (["--set", "a=" + "[" * 5000 + "]" * 5000], "200 levels"),
        (["--prompt", "{{ 1" + "+1" * 60_000 + " }}"], "2,000 words and signs"),
        (["--prompt", "{% if 1 %}" + "{% elif 1 %}" * 9000 + "{% endif %}"], "200 elif"),
        (["package.json"], "recursion depth"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_deep_nesting_gets_a_refusal_that_names_the_limit(words, limit, tmp_path):
    for name, text in DEEP_FILES.items():
        (tmp_path / name).write_text(text)
    done = cli("conformance", *words, *([HELLO] if words[0].startswith("--") else []))
    assert done.returncode == 2 and limit in done.stderr and "Traceback" not in done.stderr


def test_a_file_that_never_serves_is_told_so(tmp_path):
    (tmp_path / "idle.py").touch()
    assert "must call app.run()" in cli_in_process("conformance", "idle.py").stdout


def test_settings_are_never_invented(tmp_path):
    script = write_extension(tmp_path, TICKETS)
    found = report(script)
    assert found["ok"] and found["polled"] == {"other": 0}
    assert "TRACKER_TOKEN" in found["not_polled"]["tickets"]
    assert "--set key=value" in found["not_polled"]["tickets"]
    assert not report(script, "--strict")["ok"]
    assert not (tmp_path / "polled").exists()

    assert "Name one of" in cli_in_process("conformance", script, "--set", "project=1").stderr
    given = [script, "--trigger", "tickets", "--set", "project=007", "--set", "size=2"]
    assert report(*given)["status"]["validate/accepts"] == "failed"
    assert report(*given, "--strict", env={"TRACKER_TOKEN": "tok"})["ok"]
    assert (tmp_path / "polled").read_text() == "'007' 2 tok\n" * 2


def test_the_users_own_settings(world, tmp_path):
    script = write_extension(tmp_path, TICKETS)
    world.configure(
        [sys.executable, script],
        {"a": 'trigger_type = "ext/tickets"\nproject = "api"', "nightly": 'schedule = "0 0 * * *"'},
        plugin_toml='tools = ["*", "!oth*"]',
        extra_toml='[environment.vars]\nTRACKER_TOKEN = "from-vars"',
    )
    good = world.settings.read_text()
    assert report(world.settings, "--strict", env=world.env)["polled"] == {"a": 0}
    assert report(script, "--settings", world.settings)["ok"]  # with no uvx on PATH
    assert (tmp_path / "polled").read_text() == "'api' 1 from-vars\n" * 4

    world.settings.write_text(good.replace("ext/tickets", "ext/other"))
    assert report(world.settings, env=world.env)["status"]["settings/trigger-exists"] == "failed"
    for old, new, says in [
        ("ext/tickets", "exd/tickets", 'names no [plugins.exd]. Did you mean "ext"'),
        ('"uvx"', '"pip"', "settings.toml:13: plugins.ext.type"),
        ('"uvx"', '"UVX"', 'Write "uvx" or "npx"'),
        ("[repositories.api]", "[repositories.apis]", 'Did you mean "apis"'),
        ('"uvx"', "\u201cuvx\u201d", "curly quotes"),
    ]:
        world.settings.write_text(good.replace(old, new))
        done = cli_in_process("conformance", world.settings)
        assert done.returncode == 2 and says in done.stderr
        assert world.run("validate").returncode == 2


def test_choosing_cases_and_known_failures(tmp_path):
    listed = cli_in_process("conformance", "--list", "--select", "frame", "--skip", "*/size").stdout
    assert [line.split()[0] for line in listed.splitlines()] == ["frame/header"]
    assert len(json.loads(cli_in_process("conformance", "--list", "--format", "json").stdout)) > 30
    odd = zoo("should:reply/echoes-id:null")
    assert not report("--strict", *odd)["ok"]
    assert report("--strict", "--skip", "reply/echoes-id", *odd)["ok"]
    assert report("--strict", "--select", "errors", *odd)["counts"]["passed"] == 3

    known = ["--strict", "--known-failures", ROOT / "tests/data/formats/known-failures-1.toml"]
    assert report(*known, *odd)["status"]["reply/echoes-id"] == "known"
    mended = cli_in_process("conformance", *known, *zoo("odd::plain"))
    assert mended.returncode == 1 and "now passes" in mended.stdout
    for text, says in [("version = 2", "Upgrade"), ('version = 1\ncases = ["x"]', "no case")]:
        (tmp_path / "known.toml").write_text(text)
        assert says in cli_in_process("conformance", "--known-failures", "known.toml", *odd).stderr
    excused = report("--skip", "prompt/no-nul", *zoo("must:prompt/no-nul:title"))
    assert excused["ok"] and "excused" in excused["verdict"]


def test_the_extensions_text_stays_text_in_every_format(tmp_path):
    text = "[red]x[/] :smile: \x1b[2J\0\ufffe ]]><a b='&'> 100%\r\n::error::injected"
    script = write_extension(
        tmp_path,
        f"""
        @app.trigger
        def items():
            print({text!r})
            raise RpcError(1, {text!r})

        @app.trigger
        def needs(setting: str): ...
        """,
    )
    shown = "[red]x[/] :smile: \\x1b[2J\\x00\\ufffe ]]><a b='&'> 100%"
    done = cli("conformance", script, "--format", "junit", "--output", "junit.xml")
    assert done.stdout.count(shown) >= 3 and "\x1b" not in done.stdout
    for label in ("rule", "found", "sent", "stderr", "host says", "fix"):
        assert f" {label} " in done.stdout
    assert not any(line.strip().startswith("::") for line in done.stdout.splitlines())
    (failure,) = ElementTree.parse("junit.xml").iter("failure")
    assert shown in failure.text
    suite = ElementTree.parse("junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == [
        str(len(suite.findall("testcase"))),
        "1",
        "0",
    ]
    (finding,) = [found for case in report(script)["cases"] for found in case["findings"]]
    assert shown in finding["detail"] and shown in finding["stderr"]
    error, warning, verdict = cli_in_process(
        "conformance", script, "--format", "github"
    ).stdout.splitlines()
    assert error.startswith("::error title=reply/no-error::") and f"{shown}25" in error
    assert warning.startswith("::warning title=needs was not polled") and "FAIL" in verdict
    assert (
        "cannot write" in cli_in_process("conformance", script, "--output", "no/such/folder").stderr
    )


SUBJECTS = {
    "hangs": ("exec sleep 600", "process/answers"),
    "floods-stdout": ("exec yes", "frame/header"),
    "floods-stderr": ("yes >&2; exit", "process/answers"),
    "announces-4-gib": ("printf ffffffff; exec cat /dev/zero", "frame/size"),
    "sends-16-mib-of-brackets": ("printf 01000000; tr '\\0' '[' </dev/zero", "reply/json"),
    "sends-16-mib-of-arrays": ("printf '01000000['; yes '[],' | tr -d '\\n'", "reply/json"),
    "leaves-a-child-on-the-pipe": ("sleep 600 & echo $! >>pids", "process/answers"),
    "leaves-a-daemon": ("setsid sleep 600 & echo $! >>pids; exec sleep 600", "process/answers"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="daemons are found through /proc")
@pytest.mark.parametrize("subject", SUBJECTS)
def test_it_survives_its_subject(subject, tmp_path):
    shell, rule = SUBJECTS[subject]
    options = ["--hooks", "--format", "json", "--timeout", "3"]
    command = ["--", "sh", "-c", f"echo $$ >>pids; echo >>starts; {shell}"]
    done = subprocess.run(
        [sys.executable, "-m", "curupira_sdk", "conformance", *options, *command],
        capture_output=True,
        timeout=120,
    )
    failed = [case["id"] for case in json.loads(done.stdout)["cases"] if case["findings"]]
    assert (done.returncode, failed, done.stderr) == (1, [rule], b"")
    assert len(done.stdout) < 50_000
    assert (tmp_path / "starts").read_text() == "\n"  # so, one timeout
    wait_until(lambda: not any(map(is_running, (tmp_path / "pids").read_text().split())), 10)


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process(interruption, tmp_path):
    shell = "sleep 600 & echo $$ $! >new; mv new pids; wait"
    argv = [sys.executable, "-m", "curupira_sdk", "conformance", "--", "sh", "-c", shell]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # ignoring is inherited
    with subprocess.Popen(argv, stderr=subprocess.PIPE) as harness:
        signal.signal(signal.SIGINT, previous)
        wait_until((tmp_path / "pids").exists)
        harness.send_signal(interruption)
        assert (harness.stderr.read(), harness.wait()) == (b"Interrupted.\n", 130)
    wait_until(lambda: not any(map(is_running, (tmp_path / "pids").read_text().split())), 10)


def run_action(folder, uvx, arguments):
    """The action's script, with an xargs that runs nothing on empty input, as macOS's does."""
    import yaml

    action = yaml.safe_load((ROOT / "action.yml").read_text())
    step = action["runs"]["steps"][-1]
    assert "${{" not in step["run"]
    for name, shell in {"uvx": uvx, "xargs": f'exec {shutil.which("xargs")} -r "$@"'}.items():
        (folder / name).write_text(f"#!/bin/sh\n{shell}")
        (folder / name).chmod(0o755)
    inputs = {
        "TARGET": str(HELLO),
        "ARGUMENTS": arguments,
        "GITHUB_ACTION_PATH": str(ROOT),
        "PATH": f"{folder}:{os.environ['PATH']}",
    }
    assert step["env"].keys() <= inputs.keys()
    return subprocess.run(["bash", "-ec", step["run"]], env=inputs, capture_output=True, text=True)


def test_the_github_action_passes_its_inputs_as_text(tmp_path):
    arguments = "--strict\n" + shlex.join(["--set", 'names=["$(touch run)", "b c"]'])
    done = run_action(tmp_path, f'shift 3; exec {sys.executable} -m curupira_sdk "$@"', arguments)
    assert done.stdout.startswith("PASS: the host would preview"), done.stderr
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", []),
        (" \n", []),
        ("""--prompt "it's $HOME" --set 'a=*'\n""", ["--prompt", "it's $HOME", "--set", "a=*"]),
    ],
)
def test_the_github_action_runs_once_and_fails_with_the_harness(arguments, words, tmp_path):
    done = run_action(tmp_path, 'shift 3; printf "%s\\n" "$@"; exit 1', arguments)
    assert done.stdout.splitlines() == ["conformance", str(HELLO), "--format", "github", *words]
    assert done.returncode != 0


def test_the_github_action_fails_on_an_open_quote(tmp_path):
    done = run_action(tmp_path, "exit 0", "--set 'a=b")
    assert done.returncode != 0 and "quote" in done.stderr


@pytest.mark.slow
def test_it_says_which_outcomes_no_hook_has_heard():
    hello = ROOT / "examples/hello/example_hello.py"
    done = cli("conformance", hello, "--hooks", "--select", "started", "--format", "json")
    assert 'each outcome was "unknown"' in json.loads(done.stdout)["not_tried"]
