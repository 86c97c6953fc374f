"""What `status` and the monitor's pages cost with 100,000 attempts, against 1,000. Linux only."""

import os
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from unittest import mock

from curupira_sdk import Curupira
from curupira_sdk._tools.monitor.watching import Watch
from curupira_sdk.testing import FakeHost

SIZES = (1_000, 100_000)
SPAN = 89 * 86400  # attempts are kept for 90 days
# What each copy of a row changes. `n` counts back from the present, and ?1 is the time between two.
COPIES = {
    "curupira_tasks": {"since": "since - n * ?1"},
    "curupira_details": {"expires": "expires - n * ?1"},
    "curupira_history": {"started": "started - n * ?1"},
    "curupira_attempts": {"started": "started - n * ?1", "until": "until - n * ?1"},
}


def fill(folder: Path, size: int, **limits: int) -> str:
    """One success and one failure are run, and then copied, 19 to 1. Returns their scope."""

    def agent(task):
        task.cost, task.summary = 0.5, "I changed the code, and the tests pass."
        task.reason = "the tests fail" if task.values["id"] == "bad" else None

    app = Curupira(name="bench", version="1.0.0")
    app.trigger(alias="items", key="id")(lambda: [{"id": "bad"}, {"id": "good"}])
    host = FakeHost(app, state=folder, outcomes=True)
    host.automation("a", "items", task_retries=0, **limits)
    host.run(agent=agent)
    numbers = f"WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s LIMIT {size - 2})"
    with closing(sqlite3.connect(folder / "ledger.sqlite3")) as db, db:
        for table, changes in COPIES.items():
            names = [column[1] for column in db.execute(f"PRAGMA table_info({table})")]
            values = ", ".join((changes | {"key": "'API-' || n"}).get(x, x) for x in names)
            model = "key = CASE n % 20 WHEN 0 THEN 'bad' ELSE 'good' END"
            copies = f"{numbers} SELECT {values} FROM s CROSS JOIN {table} WHERE {model}"
            db.execute(f"INSERT INTO {table} {copies}", [SPAN / size])
        return db.execute("SELECT scope FROM curupira_scopes").fetchone()[0]


def status_ms(python: Path, env: dict) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    argv = [python, "-m", "curupira_sdk", "status"]
    subprocess.run(argv, env=env, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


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
    """For each kind of work, its median CPU time with the large ledger, and the ratio."""
    works: dict[str, list[Callable[[], float]]] = {}
    with ExitStack() as stack:
        for size in SIZES:
            scope = fill(state := folder / f"attempts-{size}", size, task_daily_cost=10_000)
            env = os.environ | {"CURUPIRA_SDK_STATE": str(state)}
            ask = stack.enter_context(monitor(env))
            for title, work in {
                "`status`": partial(status_ms, ours, env),
                "The home page": partial(ask, "/"),
                "A task's page": partial(ask, f"/task?scope={scope}&key=API-20"),
                "A search": partial(ask, "/search?q=API-9"),
                "A search that finds nothing": partial(ask, "/search?q=none"),
                "`/health`": partial(ask, "/health"),
                "`/metrics`": partial(ask, "/metrics"),
                "Looking inside every key": partial(ask, "/search?q=none&all=1"),
                "One reading, in the background": partial(reading_ms, env),
            }.items():
                works.setdefault(title, []).append(work)
        figures = {}
        for title, pair in works.items():
            times = [[work() for work in pair] for _ in range(laps + 1)][1:]
            small, large = map(median, zip(*times, strict=True))
            figures[title] = {"ms": large, "ratio": large / small}
    return figures


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, figure in measure(Path(sys.executable), Path(scratch), 7).items():
            print(f"{name}: {figure['ms']:.1f} ms ({figure['ratio']:.2f}x)")
