"""What the stand-in and its keeper cost: passing an agent's output on, masked, read and logged.

This file is also the host that the launcher starts, so that it can time one agent at a time.
"""

import base64
import json
import os
import random
import re
import shlex
import subprocess
from pathlib import Path

RECORDINGS = Path(__file__).parents[1] / "tests/data/agents"
MB, LAPS = 10**6, 3
AGENT = 'exec grep --line-buffered "" "$1"'  # as a real one does, it writes each line by itself
# What makes output long is the files that tools read and write. The recordings' is "hello".
FILE = json.dumps(Path(__file__).read_text() * 10)[1:30_000].rstrip("\\").encode()
# Ten to mask: keys of the lengths that services give out, and two passwords.
SECRETS = {
    f"SERVICE_{size}_TOKEN": base64.urlsafe_b64encode(random.Random(size).randbytes(size)).decode()
    for size in (15, 24, 30, 36, 42, 60, 81, 120)
} | {"DB_PASSWORD": "made up/p@ss-word!", "CACHE": "redis://:made-up-27@cache"}


def measure(python: Path, folder: Path) -> dict[str, float]:
    """Each is that of the dearest agent, with ten secrets.
    `ms` is CPU time for each MB of turns with a file of
    30 KB, and `dense` for turns with none; `task` is the ms added to a task with 1 MB. `mib` and
    `huge` are the peak memory with 41 MB of turns, and with one line of 100 MB."""
    home, programs = folder / "passing", folder / "passing/bin"
    programs.mkdir(parents=True)
    host = shlex.join([str(python), "-IS", __file__])
    scripts = {"curupira": f'[ "$1" = --version ] && exec echo 0.4.0\nexec {host}'}
    scripts["agent"] = 'exec cat "$1"'  # for the huge line, which grep would hold in memory
    for name, shell in (scripts | dict.fromkeys(_samples(), AGENT)).items():
        (programs / name).write_text(f"#!/bin/sh\n{shell}\n")
        (programs / name).chmod(0o755)
    (worktree := home / f"task-{'0' * 64}").mkdir()
    env = {"HOME": str(home), "PATH": f"{programs}:/usr/bin:/bin"} | SECRETS
    command = [python, "-m", "curupira_sdk", "host"]
    return json.loads(subprocess.check_output(command, cwd=worktree, env=env))


def _samples() -> dict[str, bytes]:
    return {
        path.name.partition("-")[0]: re.split(rb"(?m)^--- std\w+\s?\n?", path.read_bytes())[1]
        for path in sorted(RECORDINGS.glob("*-edit.txt"))
    }


def _used(program: Path | str) -> tuple[float, float]:
    """The least ms of CPU, and the MiB, of the program with all that it waits for."""
    laps = []
    for _ in range(LAPS):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with subprocess.Popen([program, "output"], **pipes) as process:
            while process.stdout.read1():
                pass
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        laps.append((1000 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024))
    return min(laps)


def _added(agent: str, sample: bytes, size: int) -> tuple[float, float]:
    with open("output", "wb") as file:
        file.writelines(sample for _ in range(size // len(sample)))
    (ms, mib), (bare, _) = _used(agent), _used(Path.home() / "bin" / agent)
    return ms - bare, mib


def _as_the_host() -> dict[str, float]:
    samples, rows = _samples(), []
    for agent, sample in samples.items():
        turn = sample.replace(b"hello", FILE, 1)
        (task, _), (ms, mib) = (_added(agent, turn, size * MB) for size in (1, 41))
        dense, _ = _added(agent, sample, 6 * MB)
        rows.append({"ms": (ms - task) / 40, "dense": (dense - task) / 5, "task": task, "mib": mib})
    worst = {name: max(row[name] for row in rows) for name in rows[0]}
    return worst | {"huge": _added("agent", b"x" * 1000, 100 * MB)[1]}


if __name__ == "__main__":
    print(json.dumps(_as_the_host()))
