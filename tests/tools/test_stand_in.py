"""The launcher's parts without the real host: this process is the host. `test_launcher.py` has
the whole."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from curupira_sdk._agents import notes, runs
from curupira_sdk._base.identity import task_id, worktree_suffix
from curupira_sdk._tools.launcher import launch, stand_in
from tests.support.tools import is_running, wait_until

TASK = task_id({"title": "t"})


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Launches up to the point of becoming the host. Then starts a task's agent, as the host
    would, but from the stand-in's source and not from its copy, so that coverage sees it."""
    for name, shell in {"curupira": "echo curupira 0.4.0", "pi": 'eval "$1"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{shell}\n")
        (tmp_path / name).chmod(0o755)
    settings = tmp_path / "settings.toml"
    settings.write_text('[settings]\nworkspace_dir = "."\n[repositories.api]')
    worktree = tmp_path / "api.worktrees" / "a" / f"ext-items-{worktree_suffix(TASK)}"
    worktree.mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{tmp_path}:/usr/bin:/bin")
    given = {}
    monkeypatch.setattr(stand_in, "become", lambda host, args, variables: given.update(variables))
    launch.launch(["run", "--config", str(settings)])
    for name in ("PATH", "_CURUPIRA_SDK_NOTES", "_CURUPIRA_SDK_RUN"):
        monkeypatch.setenv(name, given[name.encode()].decode())
    link = Path(runs.current(), "bin", "pi")
    script = tmp_path / "source" / "pi"
    script.parent.mkdir()
    script.write_text(link.read_text().replace("from copied.", "from curupira_sdk."))

    def start(*args):
        return subprocess.Popen(
            [sys.executable, script, *args],
            cwd=worktree,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )

    return start


def ending():
    note = notes.read(TASK, shared_checkout=False)
    return note.outcome, note.exit_code


@pytest.mark.parametrize(
    ("shell", "outcome", "code"),
    [("true", "succeeded", 0), ("exit 3", "failed", 3), ("kill -PIPE $$", "failed", -13)],
)
def test_the_stand_in_ends_as_its_agent_did(start, shell, outcome, code):
    with start(shell) as process:
        assert (process.wait(), ending()) == (code, (outcome, code))
    note = notes.read(TASK, shared_checkout=False)
    assert notes.place(TASK) == (note.branch, note.worktree)


def test_a_signal_to_the_stand_in_alone_is_passed_on(start):
    with start("trap 'exit 7' USR1; echo ready; while :; do sleep 0.05; done") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGUSR1)
        assert (process.wait(), ending()) == (7, ("failed", 7))


def test_the_agent_dies_with_its_stand_in(start):
    with start("echo $$; exec sleep 100") as process:
        agent = int(process.stdout.readline())
        notes.discard(TASK)  # it spares a note that is in use
        process.kill()
    wait_until(lambda: not is_running(agent))
    assert ending() == ("failed", None)
    assert notes.read(TASK, shared_checkout=False).started


def test_a_call_that_is_no_task_leaves_no_note(start, tmp_path):
    (tmp_path / "pi").unlink()
    with start("--version") as process:
        assert (process.wait(), notes.any_left()) == (127, False)


def test_a_note_that_cannot_be_written_is_no_failure(start):
    Path(notes.folder()).touch()
    with start("true") as process:
        assert (process.wait(), ending()) == (0, ("unknown", None))


def test_a_stand_in_knows_its_parents_program():
    with subprocess.Popen(["sleep", "60"]) as process:
        try:
            wait_until(lambda: stand_in._program_of(process.pid) == "sleep", 10)
        finally:
            process.kill()
    assert stand_in._program_of(process.pid) == ""
