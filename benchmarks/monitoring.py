"""What an operator's commands and the monitor's pages cost with a million tasks and attempts,
against 1,000. Linux only."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, timedelta
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from unittest import mock

from curupira_sdk._tools.monitor.watching import Watch

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.filling import fill

SIZES = (1_000, 1_000_000)
COMMANDS = (
    "status",
    "tasks list",
    "tasks list --state failed",
    "tasks list --outcome cancelled",
    "tasks list export",
    "tasks log",
    "tasks log [40,5000040]",
    "tasks log 5000040",
    "tasks why API-998",
    "tasks skip 41",
)
PAGES = {
    "The home page": "/",
    "A task's page": "/task?scope={scope}&key=[40,5000040]",
    "A search for a number": "/search?q=api+998",
    "A search for a number that many titles have": "/search?q=api+118",
    "A search for a common word": "/search?q=export",
    "A search that finds nothing": "/search?q=none",
    "The failed tasks": "/tasks",
    "The attempts": "/attempts",
    "The costliest attempts that failed": "/attempts?sort=cost&outcome=failed",
    "One day's attempts, by cost": "/attempts?sort=cost&day={day}",
    "A month's cost": "/cost?period=month",
    "`/health`": "/health",
    "`/metrics`": "/metrics",
}
# A child's peak memory counts its parent's, so a small process stands between.
_MEASURING = (
    "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=-3); "
    "_, status, used = os.wait4(child.pid, 0); assert status == 0; "
    "print(1000 * (used.ru_utime + used.ru_stime), used.ru_maxrss / 1024)"
)


def command_ms(python: Path, env: dict, words: str, peaks: dict[str, float]) -> float:
    argv = [python, "-S", "-c", _MEASURING, python, "-m", "curupira_sdk", *words.split()]
    ms, peaks[f"`{words}`"] = map(float, subprocess.check_output(argv, env=env).split())
    return ms


def reading_ms(env: dict) -> float:
    with mock.patch.dict(os.environ, env):
        before = time.process_time()
        assert Watch(30, None, []).latest.is_read
        return 1000 * (time.process_time() - before)


@contextmanager
def monitor(env: dict) -> Iterator[Callable[[str], float]]:
    """Gives a function that asks for a page, and returns the server's CPU time in ms."""
    argv = [sys.executable, "-m", "curupira_sdk", "monitor", "--port", "0", "--every", "1d"]
    with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True) as process:
        port, token = re.search(r":(\d+)/\?token=(\S+)", process.stdout.readline()).groups()

        def used() -> int:
            threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
            return sum(int(one.read_text().split()[0]) for one in threads)

        def ask(path: str) -> float:
            before = used()
            for _ in range(5):
                with closing(HTTPConnection("127.0.0.1", int(port))) as connection:
                    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
                    reply = connection.getresponse()
                    assert (reply.status, bool(reply.read())) == (200, True), path
            return (used() - before) / 5e6

        try:
            yield ask
        finally:
            process.terminate()


def measure(ours: Path, folder: Path, laps: int) -> dict[str, dict[str, float]]:
    """For each kind of work, its median CPU time with the large ledger, and the ratio. A command
    also has its peak memory there, in `mb`."""
    works: dict[str, list[Callable[[], float]]] = {}
    peaks: dict[str, float] = {}
    with ExitStack() as stack:
        for size in SIZES:
            if not (state := folder / f"attempts-{size}").exists():
                fill(state, size, task_daily_cost=1_000_000)
            env = os.environ | {"CURUPIRA_SDK_STATE": str(state)}
            status = [ours, "-m", "curupira_sdk", "status", "--format", "json"]
            scope = json.loads(subprocess.check_output(status, env=env))[0]["scope"]
            ask, day = stack.enter_context(monitor(env)), date.today() - timedelta(2)
            for title, work in {
                **{f"`{x}`": partial(command_ms, ours, env, x, peaks) for x in COMMANDS},
                **{x: partial(ask, path.format(scope=scope, day=day)) for x, path in PAGES.items()},
                "One reading, in the background": partial(reading_ms, env),
            }.items():
                works.setdefault(title, []).append(work)
        figures = {}
        for title, pair in works.items():
            times = [[work() for work in pair] for _ in range(laps + 1)][1:]
            small, large = map(median, zip(*times, strict=True))
            figures[title] = {"ms": large, "ratio": large / small}
            figures[title] |= {"mb": peaks[title]} if title in peaks else {}
    return figures


if __name__ == "__main__":  # given a folder, it keeps its ledgers there for the next run
    with tempfile.TemporaryDirectory() as scratch:
        kept = Path(sys.argv[1] if sys.argv[1:] else scratch)
        for name, figure in measure(Path(sys.executable), kept, 3).items():
            memory = f", {figure['mb']:.0f} MB" if "mb" in figure else ""
            print(f"{name}: {figure['ms']:.1f} ms ({figure['ratio']:.2f}x){memory}")
