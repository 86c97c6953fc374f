"""`curupira-sdk host` under the real host. Each item's title is what its agent does."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from curupira_sdk._agents import notes, watchers
from curupira_sdk._base.identity import task_id
from curupira_sdk._tools.cli import main
from curupira_sdk._tools.launcher import launch
from curupira_sdk._tools.launcher.launch import AGENTS
from tests.support.tools import ROOT, is_running, wait_until, write_extension
from tests.support.world import BIN, World

pytestmark = pytest.mark.slow

EXTENSION = """
import json, subprocess
from curupira_sdk._base.identity import task_id
from curupira_sdk._agents import notes

@app.trigger
def items(titles: list[str]):
    return [{"title": title} for title in titles]

def hook(name, read):
    def handle(params):
        pairs = {pair["key"]: pair["value"] for pair in params["values"]}
        with open(name, "a") as log:
            print(json.dumps(read(task_id(pairs))), file=log)
        if os.path.exists(f"{name}.sh"):
            subprocess.run(["sh", f"{name}.sh", notes.place(task_id(pairs))[1] or ""])
    return handle

app.on("trigger/onStarted", hook("started", notes.place))
read = lambda id: vars(notes.read(id))
app.on("trigger/onFinished", hook("finished", read))
"""
# It tells its process id and the stand-in's, and waits to be let go.
WAITS = 'echo $$ $(ps -o ppid= -p $PPID) > "$0/pids"; until [ -e "$0/go" ]; do sleep 0.05; done'


class Launched(World):
    def __init__(self, root):
        super().__init__(root, outcomes=True)
        self.state = self.root / "state"
        self.env["CURUPIRA_SDK_STATE"] = str(self.state)
        self.env["PATH"] = f"{self.bin}:/usr/bin:/bin:{BIN}"
        self.agent(shell='eval "$1"', session=False)
        self.argv = [sys.executable, write_extension(self.root, EXTENSION)]

    def offer(self, *titles, names="a", **options):
        table = f'trigger_type = "ext/items"\ntitles = {json.dumps(titles)}'
        self.configure(self.argv, dict.fromkeys(names, table), prompt="${title}", **options)

    def edit(self, old, new):
        self.settings.write_text(self.settings.read_text().replace(old, new, 1))

    def notes(self):
        return [json.loads(line) for line in self.lines("finished")]

    def endings(self):
        return [(note["outcome"], note.get("exit_code")) for note in self.notes()]

    def pids(self):
        """Of an agent that WAITS, and of its stand-in."""
        wait_until(lambda: self.lines("pids"))
        return map(int, self.lines("pids")[0].split())


@pytest.fixture
def world(tmp_path, monkeypatch):
    world = Launched(tmp_path / "a world")
    monkeypatch.setenv("CURUPIRA_SDK_STATE", str(world.state))
    return world


@pytest.fixture
def start(world):
    """Starts `run`, and ends whatever is left of it after the test."""
    hosts = []
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # not ignored, if it was
    yield lambda: hosts.append(world.start("run")) or hosts[-1]
    signal.signal(signal.SIGINT, handler)
    for host in hosts:
        world.kill(host)


def left_behind(title, *, lease_over=False):
    return notes.left_behind(task_id({"title": title}), lease_over=lease_over)


def test_each_ending_is_noted_and_the_host_says_what_it_would_have(world):
    world.offer("echo {}", "echo why >&2; exit 3", "kill -TERM $$", "kill -KILL $$")
    launched = world.run("run")
    assert world.endings() == [("succeeded", 0), ("failed", 3), ("failed", -15), ("failed", -9)]
    world.outcomes = False
    bare = world.run("run")
    assert world.endings()[4:] == [("unknown", None)] * 4
    assert (launched.returncode, launched.stdout, launched.stderr) == (1, bare.stdout, bare.stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("own_path", [False, True])
def test_the_agent_cannot_tell(world, own_path):
    """Not by its arguments, environment, descriptors or signals; with no locale, under nohup."""
    del world.env["LANG"]
    world.env["odd.name"] = "a shell would drop it \udcff"
    variables = '[environment.vars]\nPATH = "/usr/bin:/bin"' if own_path else ""
    world.offer("a 'prompt'\n with $words é", extra_toml=variables)
    world.program(
        "opencode",
        '[ "$1" = --version ] && exec echo 1.0.0\n'
        "streams=$(ls /proc/self/fd; readlink /proc/$$/fd/[012] | cut -d: -f1)\n"
        f'(echo "$streams"; cat /proc/$$/cmdline /proc/$$/environ) > "{world.root}/seen"\n'
        f'exec grep "^Sig[BI]" /proc/self/status >> "{world.root}/seen"',
    )
    seen, handler = [], signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        for world.outcomes in (True, False):
            assert world.run("run").returncode == 0
            seen.append((world.root / "seen").read_bytes().split(b"\0"))
    finally:
        signal.signal(signal.SIGHUP, handler)
    assert seen[0] == seen[1]
    assert b"odd.name=a shell would drop it \xff" in seen[0]
    assert world.endings()[0] == ("succeeded", 0)


def test_all_nine_agents_are_covered(world):
    providers = ["cursor" if name == "agent" else name for name in AGENTS]
    for code, name in enumerate(AGENTS, 10):
        world.program(name, f'[ "$1" = --version ] && exec echo 1.0.0\nexit {code}')
    tables = {
        f"a{n}": f'trigger_type = "ext/items"\ntitles = ["{name}"]\nprofile = "{name}"'
        for n, name in enumerate(providers)
    }
    profiles = "".join(f'[agents.profiles.{name}]\nprovider = "{name}"\n' for name in providers)
    world.configure(world.argv, tables, extra_toml=profiles)
    world.run("run")
    assert world.endings() == [("failed", code) for code in range(10, 19)]


@pytest.mark.parametrize("where", ["default", "workspace_dir", "path"])
def test_both_hooks_know_the_branch_and_the_worktree(world, where):
    world.offer('(git branch --show-current; pwd -P) > "$0/place"')
    if where == "workspace_dir":
        world.edit("[settings]", '[settings]\nworkspace_dir = "spaces"')
    elif where == "path":
        world.edit("[repositories.api]", '[repositories.api]\npath = "~/my/clone/"')
    (world.root / "other").mkdir()
    moved = world.settings.rename(world.root / "other" / "settings.toml")
    words = ["run", f"--config={moved}"] if where == "path" else ["--config", moved, "run"]
    assert world.run(*words).returncode == 0
    (note,), (place,) = world.notes(), world.lines("started")
    assert json.loads(place) == [note["branch"], note["worktree"]] == world.lines("place")


@pytest.mark.parametrize(
    ("before", "meanwhile", "ending"),
    [
        ("absent", "", ("failed", None)),
        ("absent", "cp kept bin/claude", ("unknown", None)),  # it ran with no stand-in
        ("installed", "rm bin/claude", ("failed", 127)),
        ("installed", "echo '#!/no/such' > bin/claude", ("failed", 127)),
    ],
)
def test_an_agent_that_is_missing(world, before, meanwhile, ending):
    if shutil.which("claude", path=world.env["PATH"]):
        pytest.skip("this machine has a real claude")
    world.offer("true")
    world.edit('provider = "opencode"', 'provider = "claude"')
    shutil.copy(world.bin / "opencode", world.root / "kept")
    if before == "installed":
        shutil.copy(world.bin / "opencode", world.bin / "claude")
    (world.root / "started.sh").write_text(meanwhile)
    assert world.run("run").returncode == (ending[0] == "failed")
    assert world.endings() == [ending]
    assert world.notes()[0]["worktree"]


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=pytest.mark.matrix)])
def test_the_agent_has_ended_when_the_hook_hears_of_the_time_limit(world, start, real):
    """The shortest real limit is a minute. All that the host does then is kill the stand-in."""
    world.offer(f"trap 'sleep 1; exit' TERM; {WAITS}")
    world.edit("[settings]", "[settings]\ntask_timeout_minutes = 1")
    (world.root / "finished.sh").write_text("read agent _ < pids; ps -o pid= -p $agent > alive")
    host = start()
    agent, stand_in = world.pids()
    if not real:
        os.kill(stand_in, signal.SIGKILL)
    assert host.wait(120) == 1
    assert (world.endings(), is_running(agent)) == ([("failed", None)], False)
    assert (world.root / "alive").read_text() == ""
    assert "task_timeout_minutes" in world.notes()[0]["reason"]


def test_ctrl_c_reaches_the_agent_once(world, start):
    world.offer(f"trap 'echo int >> \"$0/signals\"' INT; {WAITS}; exit 130")
    host = start()
    _, stand_in = world.pids()
    os.killpg(host.pid, signal.SIGINT)
    wait_until(lambda: world.lines("signals"))
    os.kill(stand_in, signal.SIGTERM)  # relayed in order, so any second SIGINT would come first
    assert host.wait(60) == 130
    assert (world.endings(), world.lines("signals")) == ([("interrupted", -15)], ["int"])


def test_sigint_to_the_host_alone_lets_the_agent_finish(world, start):
    world.offer(WAITS)
    host = start()
    world.pids()
    host.send_signal(signal.SIGINT)
    (world.root / "go").touch()
    host.wait(60)
    assert world.endings() == [("succeeded", 0)]


def test_the_agent_of_a_killed_host_leaves_a_note_for_a_later_run(world, start):
    world.offer(title := f"{WAITS}; echo nobody reads this; exit 3")
    host = start()
    _, stand_in = world.pids()
    host.kill()
    assert host.wait() == -signal.SIGKILL  # the process that was started is the host
    assert left_behind(title, lease_over=True) is None
    (world.root / "go").touch()
    wait_until(lambda: not is_running(stand_in))
    shutil.rmtree(left_behind(title).worktree)  # as someone who tidies up would
    assert world.run("validate").returncode == 0
    assert (left_behind(title).outcome, left_behind(title).exit_code) == ("failed", 3)
    notes.discard(task_id({"title": title}))
    assert not os.listdir(notes.folder())


def test_a_note_is_its_hosts_until_the_lease_is_over(world, start):
    world.offer("true")
    (world.root / "finished.sh").write_text("until [ -e go ]; do sleep 0.05; done")
    start()
    wait_until(world.notes)
    notes.discard(task_id({"title": "true"}))
    assert left_behind("true") is None
    assert left_behind("true", lease_over=True).outcome == "succeeded"


@pytest.mark.parametrize(("number", "outcome"), [("SIGTERM", "interrupted"), ("SIGKILL", None)])
def test_an_agent_that_is_stopped_with_its_host_has_not_failed(world, start, number, outcome):
    world.offer(WAITS)
    host = start()
    _, stand_in = world.pids()
    os.killpg(host.pid, getattr(signal, number))
    host.wait(60)
    wait_until(lambda: not is_running(stand_in))
    assert getattr(left_behind(WAITS), "outcome", None) == outcome


def test_a_hooks_own_call_of_an_agent_is_no_task(world):
    world.offer("exit 3")
    (world.root / "started.sh").write_text('cd "$1" && opencode run \'env > "$0/env"\'')
    world.run("run")
    assert world.endings() == [("failed", 3)]
    assert f"PATH={world.env['PATH']}" in world.lines("env")
    assert len(os.listdir(world.state / "notes")) == 1


def test_the_hosts_other_calls_of_an_agent_are_no_tasks(world):
    """As `tui` makes them, in the task's worktree."""
    worktree = world.root / f"ext-items-{'0' * 64}"
    worktree.mkdir()
    calls = f'cd "{worktree}"; opencode --version; opencode session list true; opencode run true'
    world.program("curupira", f'[ "$1" = --version ] && exec echo curupira 0.4.0\n{calls}; exit')
    assert world.run("tui").stdout == "1.0.0\n"
    assert (len(world.agent_calls()), len(os.listdir(world.state / "notes"))) == (2, 1)
    assert [path.stat().st_size for path in world.state.glob("runs/*/starts")] == [1]


def test_a_host_that_runs_as_a_wrappers_child(world):
    """As it does when it is installed from npm."""
    world.program("curupira", f'"{world.host}" "$@"; exit')
    world.offer("true", "exit 3")
    world.run("run")
    assert world.endings() == [("succeeded", 0), ("failed", 3)]


def test_automations_with_the_very_same_pairs_never_get_each_others_outcome(world):
    title = 'case $PWD in */a/*) exit 3;; esac; until [ -s "$0/finished" ]; do sleep 0.05; done'
    world.offer(title, names="ab", max_active_tasks=2)
    world.run("run")
    assert world.endings()[0] == ("failed", 3)
    assert world.endings()[1] in [("succeeded", 0), ("unknown", None)]  # if a's worktree lingers


def test_no_agent_starts_if_its_note_cannot_be_written(world):
    world.offer("true")
    world.state.mkdir()
    (world.state / "notes").touch()
    done = world.run("run")
    assert (done.returncode, world.agent_calls(), world.endings()) == (1, [], [("failed", None)])
    assert "opencode was not started, since its note cannot be written in" in done.stderr


def test_notes_and_runs_that_nobody_reads_do_not_pile_up(world):
    world.offer("true 1", "true 2")
    for _ in range(2):
        world.run("run")
        assert [len(os.listdir(world.state / name)) for name in ("notes", "runs")] == [1, 1]


def test_notes_go_where_the_extensions_keep_their_state(world):
    world.offer("true", extra_toml='[environment.vars]\nCURUPIRA_SDK_STATE = "~/mine"')
    world.run("run")
    assert world.endings() == [("succeeded", 0)]
    assert os.listdir(world.home / "mine" / "notes")
    assert not world.state.exists()


def test_an_interpreter_whose_path_has_a_space(world):
    python = world.root / "it's a python"
    shutil.copy(os.path.realpath(sys.executable), python)
    if subprocess.run([python, "-IS", "-c", "import json"], capture_output=True).returncode:
        pytest.skip("this Python does not run once it is moved")
    world.offer("exit 3")
    variables = world.env | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    command = [python, "-m", "curupira_sdk", "host", "run"]
    subprocess.run(command, cwd=world.root, env=variables, capture_output=True, timeout=60)
    assert world.endings() == [("failed", 3)]


@pytest.mark.parametrize("folder", ["Application Support", 'it\'s "$odd"\\\tand long' * 4])
@pytest.mark.parametrize("splits", [False, True])
def test_the_first_line_survives_each_kernel(tmp_path, monkeypatch, folder, splits):
    """That of macOS splits the line at every blank, and that of Linux at the first."""
    python = tmp_path / folder
    python.write_text('#!/bin/sh\necho "$@"')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    words = launch._shebang()[2:-1].split(maxsplit=-1 if splits else 1)
    assert subprocess.check_output([*words, "script"]) == b"-IS script\n"


def test_a_watching_host_that_has_gone_is_seen_after_its_run_is_wiped(world):
    world.offer(WAITS)
    host = world.start("run", "--watch")
    try:
        world.pids()
        assert watchers.stopped() == []
    finally:
        world.kill(host)
    assert world.run("validate").returncode == 0
    assert [watcher.settings for watcher in watchers.stopped()] == [str(world.settings)]


def test_an_untested_host_runs_with_a_warning_and_no_guess(world):
    world.program("curupira", f'[ "$1" = --version ] && exec echo 9.0\nexec "{world.host}" "$@"')
    world.offer("true")
    (world.root / "started.sh").write_text("rm state/runs/*/bin/opencode")  # so it is passed by
    done = world.run("run")
    assert (done.returncode, world.endings()) == (0, [("unknown", None)])
    assert "tested with curupira 0.4.0" in done.stderr
    assert "says '9.0'" in done.stderr


@pytest.mark.parametrize(
    ("state", "cause"), [("a:b", "PATH cannot hold"), ("agent.py/below", "Not a directory")]
)
def test_a_state_folder_that_will_not_do_starts_nothing(world, state, cause):
    world.offer("true")
    world.env["CURUPIRA_SDK_STATE"] = state
    done = world.run("run")
    assert (done.returncode, world.agent_calls()) == (2, [])
    assert cause in done.stderr
    assert "move it with CURUPIRA_SDK_STATE" in done.stderr


def test_a_missing_host_is_named(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["host", "run"]) == 2
    assert "`curupira`, is not on PATH. Install it" in capsys.readouterr().err


def test_windows_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert main(["host", "run"]) == 2
    assert "on Windows, so nothing was started" in capsys.readouterr().err


def test_the_launcher_loads_no_heavy_module(world):
    command = [sys.executable, "-X", "importtime", "-m", "curupira_sdk", "host", "--version"]
    done = subprocess.run(command, env=world.env, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.stdout, "curupira_sdk._tools.launcher.launch" in loaded) == (
        "curupira 0.4.0\n",
        True,
    )
    assert loaded.isdisjoint({"rich", "pydantic", "jsonschema"})
