"""What `ledger upgrade` takes with a million attempts, each of a task of its own. Linux only.

    python benchmarks/upgrading.py [SIZE]

With CURUPIRA_SDK_STATE set to an empty PostgreSQL database, that is measured instead of SQLite.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest import mock
from zipfile import ZipFile

from curupira_sdk._ledger.location import connect

RELEASE = "3381226"  # 0.4.0
SPAN = 89 * 86400  # attempts are kept for 90 days
# One success and one failure, as that release stores them.
MODELS = """
import os
from curupira_sdk import Curupira
from curupira_sdk.testing import FakeHost

def agent(task):
    task.cost, task.summary = 0.5, "I changed the code, and the tests pass."
    task.reason = "the tests fail" if task.values["id"] == "bad" else None

app = Curupira(name="bench", version="1.0.0")
items = [{"id": id, "title": "Mend the login page"} for id in ("bad", "good")]
app.trigger(alias="items", key="id")(lambda: items)
host = FakeHost(app, state=os.environ["CURUPIRA_SDK_STATE"], outcomes=True)
host.automation("a", "items", task_retries=0)
host.run(agent=agent)
"""


def fill(folder: Path, size: int) -> None:
    """The models are copied, 19 to 1. A success has its item for a week, as after a sweep."""
    archive = ["git", "archive", "--format=zip", RELEASE, "curupira_sdk"]
    zipped = subprocess.run(archive, cwd=Path(__file__).parent.parent, capture_output=True)
    ZipFile(io.BytesIO(zipped.stdout)).extractall(folder)
    subprocess.run([sys.executable, "-c", MODELS], cwd=folder, check=True)
    ago = f"- n * {SPAN / size}"
    copies = {
        "tasks": f"scope, @, state, attempt, offer, failures, since {ago}, until, pairs, holder, "
        "held_until, note, revision",
        "details": "scope, @, revision, ended_as, item, lock_held, budget, offered_until, "
        f"expires {ago}, data",
        "history": f"scope, @, attempt, n || substr(id, 7), started {ago}, seconds, outcome, "
        "exit_code, branch, budget",
        "attempts": f"scope, @, n || substr(id, 7), started {ago}, machine, lock_value, "
        f"until {ago}, cost, data",
    }
    numbers = (
        f"WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {size - 2})"
    )
    model = "key = CASE n % 20 WHEN 0 THEN 'bad' ELSE 'good' END"

    def copy() -> None:
        database.take_over()
        for name, values in copies.items():
            kept = f"AND (key = 'bad' OR n < {size * 7 // 89})" if name == "details" else ""
            values = values.replace("@", "'API-' || n")
            source = f"s CROSS JOIN curupira_{name} WHERE {model} {kept}"
            database.execute(f"INSERT INTO curupira_{name} {numbers} SELECT {values} FROM {source}")

    with closing(connect(create=False)) as database:
        database.atomically(copy)


def measure(python: Path, scratch: Path, size: int = 1_000_000, state: str = "") -> dict:
    folder = scratch / "upgrading"
    with mock.patch.dict(os.environ, CURUPIRA_SDK_STATE=state or str(folder / "state")):
        fill(folder, size)
        before = time.monotonic()
        argv = [python, "-m", "curupira_sdk", "ledger", "upgrade"]
        child = subprocess.Popen(argv, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(child.pid, 0)
        seconds = time.monotonic() - before
        with closing(connect(create=False)) as database:
            assert status == 0
            assert database.execute("SELECT max(serial) FROM curupira_attempts")[0] == [(size,)]
    return {"seconds": seconds, "cpu": used.ru_utime + used.ru_stime, "mib": used.ru_maxrss / 1024}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        size, state = int((sys.argv[1:] or [10**6])[0]), os.environ.get("CURUPIRA_SDK_STATE", "")
        print(measure(Path(sys.executable), Path(scratch), size, state))
