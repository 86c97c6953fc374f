"""The marks by which a watching host's end is seen."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from curupira_sdk._agents import runs, watchers
from curupira_sdk._base.rules import state_folder
from curupira_sdk._tools.launcher.settings import Settings


@pytest.fixture
def watch(tmp_path):
    """Marks a host, which lives until its process is ended."""
    hosts = []

    def watch(settings):
        run = tmp_path / f"run-{len(hosts)}"
        run.mkdir()
        holds = "import os; os.lockf(2, os.F_LOCK, 0); print(flush=True); os.read(0, 1)"
        with (run / runs.ALIVE).open("w") as alive:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": alive}
            hosts.append(host := subprocess.Popen([sys.executable, "-IS", "-c", holds], **pipes))
        host.stdout.readline()
        watchers.mark(settings, str(run))
        return host

    yield watch
    for host in hosts:
        if host.returncode is None:
            host.communicate()


def stopped():
    return [watcher.settings for watcher in watchers.stopped()]


def test_only_the_mark_of_a_host_that_has_gone_is_reported_and_cleared(watch):
    one, other = watch("/one.toml"), watch("/other.toml")
    watchers.clear("/one.toml")
    assert stopped() == []
    one.communicate(), other.communicate()
    assert sorted(stopped()) == ["/one.toml", "/other.toml"]
    watchers.clear("/one.toml")
    assert stopped() == ["/other.toml"]


def test_a_settings_file_is_watched_while_any_of_its_hosts_lives(watch):
    first, second = watch("/one.toml"), watch("/one.toml")
    second.communicate()
    assert stopped() == []
    first.communicate()
    assert stopped() == ["/one.toml"]
    watch("/one.toml")
    assert (stopped(), len(list(Path(state_folder(), "watchers").iterdir()))) == ([], 1)


def test_a_host_has_been_gone_since_its_last_round(watch, tmp_path, monkeypatch):
    host = watch("/one.toml")
    with monkeypatch.context() as round:
        round.setenv("_CURUPIRA_SDK_RUN", str(tmp_path / "run-0"))
        round.setenv("_CURUPIRA_SDK_CLOCK", "5000")
        watchers.clear("/one.toml")
    host.communicate()
    assert watchers.stopped()[0].since == pytest.approx(time.time() + 5000, abs=100)


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2, "settings": "/s", "run": "/r"}'])
def test_a_mark_that_cannot_be_read_raises_no_alarm(text):
    Path(state_folder(), "watchers").mkdir(parents=True)
    Path(state_folder(), "watchers", "mark").write_text(text)
    assert stopped() == []


@pytest.mark.parametrize(
    ("words", "watches"),
    [
        ("run --watch", True),
        ("--log-level DEBUG --config s.toml tui", True),
        ("run", False),
        ("--config tui run", False),
        ("run --watch --help", False),
        ("run --watch --dry-run", False),
        ("plugins info tui", False),
    ],
)
def test_which_commands_are_meant_to_go_on(words, watches):
    assert Settings(words.split()).watches == watches
