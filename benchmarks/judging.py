"""What learning outcomes from the bare host costs: at `validate`, and for each task."""

import ctypes
import json
import os
import shutil
import statistics
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

HOST = Path(sys.executable).with_name("curupira")
TASKS = 5
_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER

EXTENSION = f"""
from curupira_sdk import Attempt, Curupira
app = Curupira(name="bench", version="1.0.0")

@app.trigger(key="id")
def tickets():
    yield from ({{"id": n}} for n in range({TASKS}))

@app.on_finished(tickets)
def done(item: dict, attempt: Attempt):
    print(attempt.outcome, file=open("outcomes", "a"))

app.run()
"""
AGENT = """[ "$1" = --version ] && exec echo 1.0.0
echo '{"sessionID": "s"}'; echo work > file"""


def set_up(python: Path, home: Path) -> None:
    (home / ".curupira").mkdir(parents=True)
    (home / "extension.py").write_text(EXTENSION)
    for name, shell in {"uvx": 'exec "$@"', "opencode": AGENT}.items():
        (home / name).write_text(f"#!/bin/sh\n{shell}\n")
        (home / name).chmod(0o755)
    git = "git init -q api && git -C api -c user.name=b -c user.email=b@example.invalid commit"
    subprocess.run(f"{git} -q --allow-empty -m start", shell=True, cwd=home, check=True)
    (home / ".curupira/settings.toml").write_text(
        f"repositories.api.remote = {json.dumps(str(home / 'api'))}\n"
        'agents = { defaults.profile = "p", profiles.p.provider = "opencode" }\n'
        f'plugins.bench = {{ type = "uvx", args = [{json.dumps(str(python))}, "extension.py"] }}\n'
        'automations.a = { trigger_type = "bench/tickets", repository = "api", prompt = "${id}" }\n'
    )


def cpu_ms(home: Path, command: str, *, looks: bool) -> float:
    """Of the host and all that it starts, the detached waiters too."""
    env = {"HOME": str(home), "PATH": f"{home}:{os.environ['PATH']}", "LANG": "C.UTF-8"}
    env |= {"CURUPIRA_SDK_STATE": str(home / "state"), "_CURUPIRA_SDK_MODEL": "" if looks else "1"}
    host = subprocess.Popen([HOST, command], cwd=home, env=env, stdout=subprocess.DEVNULL)
    seconds = 0.0
    with suppress(ChildProcessError):
        while True:
            pid, status, usage = os.wait3(0)
            seconds += usage.ru_utime + usage.ru_stime
            host.returncode = status if pid == host.pid else host.returncode
    if host.returncode:
        raise SystemExit(f"`curupira {command}` failed")
    return seconds * 1000


def task_ms(home: Path, *, looks: bool) -> float:
    shutil.rmtree(home / "state", ignore_errors=True)
    (home / "outcomes").write_text("")
    with_tasks = cpu_ms(home, "run", looks=looks)
    if (home / "outcomes").read_text().split() != ["succeeded" if looks else "unknown"] * TASKS:
        raise SystemExit("the hook did not hear of every task")
    return (with_tasks - cpu_ms(home, "run", looks=looks)) / TASKS


def measure(python: Path, folder: Path, laps: int) -> dict[str, float]:
    """Each against the same host with the search forbidden, under which no outcome is known."""
    set_up(python, home := folder / "judging")
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    try:
        tasks = [[task_ms(home, looks=x) for x in (False, True)] for _ in range(laps // 5 + 1)]
        starts = [[cpu_ms(home, "validate", looks=x) for x in (False, True)] for _ in range(laps)]
    finally:
        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 0, 0, 0, 0)
    return {
        "validate": statistics.median(ours - blind for blind, ours in starts),
        "task": statistics.median(ours for _, ours in tasks),
        "added": statistics.median(ours - blind for blind, ours in tasks),
    }
