"""What `validate` refuses of a keyed automation, since it would lose work or money in silence."""

import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from functools import partial

import pytest

from curupira_sdk import ValidationError
from curupira_sdk._agents.host import current, record, refusals
from curupira_sdk._base.system import processes
from curupira_sdk._triggers.policy import Policy
from tests.agents.bare_host import TABLE, BareHost

CAPPED = TABLE | {"task_daily_cost": 5}
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture
def start(tmp_path, monkeypatch):
    return partial(BareHost, tmp_path, monkeypatch)


def refusal(table=TABLE, **more):
    try:
        refusals.check(current(table), table, Policy(table, ()), **more)
    except ValidationError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("profile", "lacking"),
    [
        ('provider = "gemini"', '`approval_mode = "yolo"` and `skip_trust = true` to'),
        ('provider = "cursor"\nforce = true', "Add `trust = true` to"),
        ('provider = "claude"', '`permission_mode = "acceptEdits"`'),
        ('provider = "claude"\npermission_mode = "plan"', None),
        ('provider = "copilot"\nallow_tools = ["write"]', None),
        ('provider = "opencode"', None),
    ],
)
def test_a_profile_must_say_whether_its_agent_may_write(start, profile, lacking):
    start(profile=profile)
    assert lacking in refusal() if lacking else not refusal()


def test_the_automations_own_profile_counts(start):
    start(profile='provider = "opencode"\n[agents.profiles.q]\nprovider = "qwen"')
    assert "the profile 'q', qwen" in refusal(TABLE | {"profile": "q"})


def test_a_cost_cap_needs_the_launcher_and_an_agent_that_reports_a_cost(start, monkeypatch):
    start()
    assert "`curupira-sdk host`" in refusal(CAPPED)
    monkeypatch.setenv("_CURUPIRA_SDK_RUN", "a-run")
    assert not refusal(CAPPED)
    start(profile='provider = "codex"\nsandbox = "read-only"')
    assert "task_daily_cost cannot hold, since codex reports no cost" in refusal(CAPPED)


def test_no_change_can_be_seen_in_a_shared_checkout(start):
    start(lines='checkout = "main"')
    assert "task_must_change cannot hold" in refusal(TABLE | {"task_must_change": True})


def test_a_dry_run_only_announces(start, capsys):
    start("run --dry-run", profile='provider = "codex"')
    assert not refusal(more=["an edit"])
    first, second = capsys.readouterr().err.splitlines()
    assert first.startswith('automation "a" will be refused')
    assert ("sandbox" in first, second.endswith("an edit")) == (True, True)


def test_what_cannot_be_read_or_kept_is_refused(start, tmp_path, monkeypatch):
    start().settings.unlink()
    assert "settings.toml, cannot be read (" in refusal()
    start()
    (tmp_path / "state").write_text("")
    assert "nothing can be written in" in refusal()
    monkeypatch.setattr(processes, "invocation", lambda _: open(tmp_path / "none"))  # noqa: SIM115
    assert "the host's arguments cannot be read" in refusal()


@pytest.mark.parametrize(
    ("statement", "is_read"),
    [
        ("ALTER TABLE running_sessions ADD COLUMN newer", True),
        ("DROP TABLE running_sessions", True),  # as while the host is making it
        ("ALTER TABLE running_sessions RENAME TO sessions", False),
        ("ALTER TABLE running_sessions RENAME task_key TO task", False),
    ],
)
def test_any_database_with_those_columns_is_read(start, statement, is_read):
    start().sql(statement)
    assert not refusal() if is_read else "`curupira-sdk host`" in refusal()


def test_a_locked_database_passes_and_a_damaged_one_needs_the_launcher(start, monkeypatch):
    monkeypatch.setattr(record, "_WAIT_SECONDS", 0)
    (host := start()).begin("1")
    with closing(sqlite3.connect(host.database)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert not refusal()
    host.database.write_text("no database" * 100)
    assert f"{host.database}, cannot be read" in refusal()
    monkeypatch.setenv("_CURUPIRA_SDK_RUN", "a-run")
    assert not refusal()


def test_an_agent_that_hides_a_refusal_needs_a_worktree_or_a_choice(start):
    start(profile='provider = "pi"', lines='checkout = "main"')
    assert "`task_must_change = false`" in refusal()
    start(profile='provider = "pi"', lines='checkout = "main"\ntask_must_change = false')
    assert not refusal()


def clone(checkout, origin):
    subprocess.run(["git", "init", "-q", checkout], check=True)
    subprocess.run(["git", "-C", checkout, "remote", "add", "origin", origin], check=True)


@needs_git
def test_an_edited_remote_is_refused_until_the_printed_command_is_run(start):
    clone(start().checkout, "https://t0ken@example.invalid/old/api.git")
    said = refusal()
    assert "https://example.invalid/old/api.git, where" in said
    assert "t0ken" not in said
    subprocess.run(shlex.split(said.split("`")[3]), check=True)
    assert not refusal()


@needs_git
@pytest.mark.parametrize("remote", ["acme/api", "./acme/api/", "acme/api/.git"])
def test_another_spelling_of_a_folder_is_no_edit(start, tmp_path, monkeypatch, remote):
    monkeypatch.chdir(tmp_path)
    clone(start(repository=f'remote = "{remote}"').checkout, tmp_path / "acme/api/.git")
    assert not refusal()


@needs_git
@pytest.mark.parametrize("by_the_host", [True, False])
def test_at_a_path_only_a_clone_that_the_host_made_is_checked(start, tmp_path, by_the_host):
    start(repository='remote = "https://example.invalid/new/api"\npath = "mine"')
    if by_the_host:
        assert not refusal()
    clone(tmp_path / "mine", "git@example.invalid:fork/api.git")
    assert bool(refusal()) == by_the_host
