"""The launcher's parts without the real host: this process is the host. `test_launcher.py` has
the whole."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from curupira_sdk import Secret
from curupira_sdk._agents import notes, runs
from curupira_sdk._base import redaction
from curupira_sdk._base.identity import task_id, worktree_suffix
from curupira_sdk._tools.launcher import launch, programs
from tests.support.tools import is_running, wait_until

TASK = task_id({"title": "t"})
WAITS = "while :; do sleep 0.05; done"
PRELUDE = "from curupira_sdk._tools.launcher import keeper\nkeeper.GRACE = 0.3\n"
adopts = pytest.mark.skipif(sys.platform != "linux", reason="only Linux adopts orphans")


def says(**event):
    """Shell text that prints one of claude's events."""
    return f"echo '{json.dumps(event)}'"


USAGE = {"input_tokens": 30, "output_tokens": 4}
RESULT = {"type": "result", "subtype": "success", "total_cost_usd": 0.25, "usage": USAGE}
ANSWERS = says(**RESULT, is_error=False, result="Done.")
IS_REFUSED = says(**RESULT, is_error=True, api_error_status=429, result="API Error: 429")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Launches up to the point of becoming the host. Then starts a task's agent, as the host
    would, but from the stand-in's source and not from its copy, so that coverage sees it."""
    for name, shell in {"curupira": "echo curupira 0.4.0", "claude": 'eval "$1"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{shell}\n")
        (tmp_path / name).chmod(0o755)
    settings = tmp_path / "settings.toml"
    settings.write_text('[settings]\nworkspace_dir = "."\n[repositories.api]')
    worktree = tmp_path / "api.worktrees" / "a" / f"ext-items-{worktree_suffix(TASK)}"
    worktree.mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    given, started = {}, []
    monkeypatch.setattr(programs, "become", lambda host, args, variables: given.update(variables))
    monkeypatch.setattr(launch, "_COPIED", ())
    monkeypatch.setattr(launch, "_try", lambda script: None)
    launch.launch(["run", "--config", str(settings)])
    for name in ("PATH", "_CURUPIRA_SDK_NOTES", "_CURUPIRA_SDK_RUN"):
        monkeypatch.setenv(name, given[name])
    code = Path(runs.current(), "bin", "claude").read_text()
    script = tmp_path / "source" / "claude"
    script.parent.mkdir()

    def start(*args, cwd=worktree, prelude=""):
        script.write_text(PRELUDE + prelude + code.replace("from copied.", "from curupira_sdk."))
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(
            subprocess.Popen([sys.executable, script, *args], cwd=cwd, process_group=0, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        with process, suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)


def read():
    return notes.read(TASK)


def ending():
    return read().outcome, read().exit_code


def pids(process):
    return [int(word) for word in process.stdout.readline().split()]


@pytest.mark.parametrize(
    ("shell", "outcome", "code"),
    [("true", "succeeded", 0), ("exit 3", "failed", 3), ("kill -PIPE $$", "failed", -13)],
)
def test_the_stand_in_ends_as_its_agent_did(start, shell, outcome, code):
    assert (start(shell).wait(), ending()) == (code, (outcome, code))
    assert notes.place(TASK) == (read().branch, read().worktree)


def test_the_host_gets_the_same_bytes_and_the_note_what_they_say(start, tmp_path):
    odd = bytes(range(256)) * 2000 + b"\n"
    (tmp_path / "odd").write_bytes(odd)
    out, err = start(f"cat {tmp_path}/odd; printf 'no end' >&2; {ANSWERS}").communicate()
    assert (out, err) == (odd + subprocess.check_output(["sh", "-c", ANSWERS]), b"no end")
    note = read()
    assert (note.outcome, note.summary, note.cost, note.tokens) == ("succeeded", "Done.", 0.25, 34)
    assert Path(note.log).read_bytes() == out + err
    assert (runs.starts(), runs.settings_file()) == (1, str(tmp_path / "settings.toml"))


def test_a_refusal_is_a_failure_whatever_the_exit_status(start):
    assert (start(IS_REFUSED).wait(), ending(), read().refused) == (0, ("failed", 0), True)


@pytest.mark.parametrize("target", ["stand-in", "keeper"])
def test_a_signal_to_one_of_the_two_is_passed_on(start, target):
    quick = "from curupira_sdk._tools.launcher import keeper\nkeeper._TWIN_OF_OUR_OWN = 0\n"
    process = start(f"trap 'exit 7' USR1; echo $PPID; {WAITS}", prelude=quick)
    (keeper,) = pids(process)
    os.kill(keeper if target == "keeper" else process.pid, signal.SIGUSR1)
    assert (process.wait(), ending()) == (7, ("failed", 7))


@pytest.mark.parametrize("send", ["kill", "killpg"])
@pytest.mark.parametrize(("name", "outcome"), [("TERM", "failed"), ("INT", "interrupted")])
def test_an_agent_that_was_told_to_stop_has_not_succeeded(start, send, name, outcome):
    """Nor does what it started go on, as the real agent behind npm's wrapper would."""
    process = start(f"trap 'exit 0' {name}; sleep 100 & echo $!; {WAITS}")
    (child,) = pids(process)
    getattr(os, send)(process.pid, getattr(signal, f"SIG{name}"))
    assert (process.wait(), ending()) == (0, (outcome, 0))
    assert read().reason == f"the agent was stopped with SIG{name}"
    assert sys.platform != "linux" or not is_running(child)


@adopts
def test_all_below_the_agent_has_ended_when_the_note_of_a_killed_stand_in_is_read(start):
    server = "$( (trap '' TERM; setsid sleep 100 >/dev/null 2>&1 & echo $!) )"
    process = start(f"trap '{{ echo last words; }}' TERM; {ANSWERS}; echo $$ {server}; {WAITS}")
    process.stdout.readline()
    below = pids(process)
    notes.discard(TASK)  # it spares a note that is in use
    process.kill()
    note = read()
    assert not any(map(is_running, below))
    assert (note.outcome, note.exit_code, note.cost, note.tokens) == ("failed", None, 0.25, 34)
    assert note.started and "task_timeout_minutes" in note.reason
    assert "last words" in Path(note.log).read_text()
    # The host kills it too when a poll fails, and then no `onFinished` makes that a failure.
    assert notes.left_behind(TASK, lease_over=True) is None


@adopts
def test_the_agent_does_not_outlive_its_keeper(start):
    process = start(f"echo $$ $PPID; {WAITS}")
    agent, keeper = pids(process)
    os.kill(keeper, signal.SIGKILL)
    assert (process.wait(), is_running(agent), ending()) == (-9, False, ("failed", None))


def test_a_working_agent_can_be_watched_and_stopped_though_the_host_reads_nothing(start):
    assert (notes.is_working(TASK), notes.log_of(TASK), notes.stop(TASK)) == (False, None, False)
    process = start(f"trap '' TERM; {IS_REFUSED}; echo $$; exec yes")
    process.stdout.readline()
    (agent,) = pids(process)
    assert f"\n{agent}\n" in Path(notes.log_of(TASK)).read_text()
    assert notes.is_working(TASK) and notes.stop(TASK)
    note = read()
    assert (note.outcome, note.exit_code, note.refused, note.cost) == ("failed", -9, False, 0.25)
    assert (note.reason, is_running(agent)) == ("the agent was cancelled", False)
    assert (notes.is_working(TASK), notes.stop(TASK)) == (False, False)
    assert os.listdir(Path(notes.folder()).with_name("keepers")) == []


def test_a_process_that_cannot_be_ended_is_named(start, capsys):
    deaf = "from curupira_sdk._runtime import descendants as d\n"
    deaf += "d.Descendants._send = lambda *_: None\nd._KILLS = 1\n"
    process = start("echo $$; exec sleep 100", prelude=deaf)
    (agent,) = pids(process)
    notes.stop(TASK)
    assert (process.wait(), read().outcome) == (1, "failed")
    assert f"could not be ended: [{agent}]" in capsys.readouterr().err


def test_the_streams_close_with_the_agent_though_a_child_holds_them(start):
    out, _ = start("sleep 100 & echo $!").communicate(timeout=60)
    assert (ending(), is_running(int(out))) == (("succeeded", 0), True)


def test_the_agent_works_on_when_the_host_has_gone(start):
    process = start(f"yes | head -c 1000000; {ANSWERS}")
    process.stdout.close(), process.stderr.close()
    assert (process.wait(), read().outcome, read().summary) == (0, "succeeded", "Done.")


def test_the_note_of_an_agent_that_removed_its_worktree_waits_for_its_hook(start):
    start('rmdir "$PWD"').wait()
    notes.sweep(notes.folder())
    assert ending() == ("succeeded", 0)


def test_the_note_of_an_agent_in_a_shared_checkout_has_its_session_at_once(start, tmp_path):
    process = start(f"{says(session_id='s1')}; sleep 100 & echo $$ $!; wait", cwd=tmp_path)
    process.stdout.readline()
    below = pids(process)
    (note,) = Path(notes.folder()).iterdir()
    first, second = map(json.loads, note.read_text().splitlines())
    assert (note.name[:7], first["worktree"], second) == ("shared.", None, {"session": "s1"})
    process.kill()
    wait_until(lambda: not any(map(is_running, below)))


def test_a_call_that_is_no_task_leaves_no_note(start, tmp_path):
    (tmp_path / "claude").unlink()
    assert (start("--version").wait(), runs.names_in(notes.folder()), runs.starts()) == (127, [], 0)


def test_no_agent_starts_on_a_disk_that_has_no_room_for_its_note(start, tmp_path):
    full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))\n"
    process = start(f"touch {tmp_path}/ran", prelude=full)
    assert b"claude was not started, since its note cannot be written" in process.communicate()[1]
    assert (process.returncode, (tmp_path / "ran").exists()) == (1, False)
    assert [note.stat().st_size for note in Path(notes.folder()).iterdir()] == [0]
    assert ending() == ("failed", None)


def test_a_full_disk_costs_the_log_and_nothing_else(start, capsys):
    full = "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))\n"
    out, err = start(f"yes {{}} | head -n 100000; {ANSWERS}", prelude=full).communicate()
    note = read()
    assert (out.count(b"{}\n"), err) == (100_000, b"")
    assert (note.outcome, note.summary, note.cost, note.log) == ("succeeded", "Done.", 0.25, None)
    (line,) = capsys.readouterr().err.splitlines()
    assert "the agent's output could not be kept" in line
    assert os.listdir(Path(notes.folder()).with_name("logs")) == []


def test_a_huge_line_costs_only_itself(start, capsys):
    out, _ = start(f"head -c 40000000 /dev/zero | tr '\\0' x; echo; {ANSWERS}").communicate()
    note = read()
    assert (out.count(b"x"), note.outcome, note.summary) == (40_000_000, "succeeded", "Done.")
    assert Path(note.log).read_bytes().endswith(b'"Done."}\n')
    assert capsys.readouterr().err.endswith("output that could not be read: 1.\n")


def test_a_stand_in_knows_its_parents_program():
    with subprocess.Popen(["sleep", "60"]) as process:
        try:
            wait_until(lambda: programs.name_of(process.pid) == "sleep", 10)
        finally:
            process.kill()
    assert programs.name_of(process.pid) == ""


KEY = "made-up-key-31415926535"


def test_both_streams_are_masked_before_the_host_the_log_and_the_note(start, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", KEY)
    split = f"printf '\\377 {KEY[:9]}' >&2; sleep 0.1; printf '{KEY[9:]}' >&2"
    process = start(f"{says(**RESULT, is_error=False, result=f'Used {KEY}.')}; {split}")
    out, err = process.communicate()
    assert (json.loads(out)["result"], err) == ("Used **********.", b"\xff **********")
    assert (read().summary, read().cost) == ("Used **********.", 0.25)
    assert Path(read().log).read_bytes() == out + err


def test_a_refusal_names_what_was_withheld_and_how_to_share_it(start, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", KEY)
    Secret.env("GITHUB_TOKEN")
    out, _ = start(f'echo "${{GITHUB_TOKEN-none}}"; {IS_REFUSED}').communicate()
    assert out.startswith(b"none\n")
    assert read().reason == (
        "API Error: 429. The launcher withheld GITHUB_TOKEN from claude. If it logs in with that, "
        'set CURUPIRA_SDK_SHARE="GITHUB_TOKEN".'
    )


def test_no_agent_starts_while_a_written_secret_cannot_be_known(start, tmp_path):
    schema = {"properties": {"login": {"writeOnly": True}}}
    redaction.declare_settings(schema, {"trigger_type": "ext/items", "login": KEY})
    (tmp_path / "settings.toml").write_text(f'[automations.a\nlogin = "{KEY}"')
    out, err = start(f"cat {tmp_path}/settings.toml").communicate()
    assert (out, b"cannot be masked" in err) == (b"", True)
    assert (read().outcome, read().refused) == ("failed", True)
    assert read().reason.startswith("no agent was started, since the host's settings")
