"""What a round costs when a great deal is waiting, against the same with 1,000 tasks."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from serving import Entrant, race, write_round
from tools import peak_mib


def operate(entrant: Entrant, *words: str) -> None:
    command = [entrant.python, "-m", "curupira_sdk", "tasks", *words]
    subprocess.run(command, env=entrant.start()["env"], check=True, stdout=subprocess.DEVNULL)


def behind_a_lock(ours: Path, folder: Path, laps: int) -> dict[str, float]:
    """The round offers the lock's holder, and then looks in vain for another item."""
    frames = write_round(folder, 2, limit=100)
    entrants = {
        count: Entrant(ours, "queued.py", folder / f"lock-{count}", (count, "lock"))
        for count in ("1000", "50000")
    }
    ratio = race(entrants, frames, 1, laps)["50000"]["ratio"]
    return {"ratio": ratio, "mib": peak_mib(**entrants["50000"].start(), input=frames.read_bytes())}


def after_retrying_all(ours: Path, folder: Path, laps: int) -> dict[str, float]:
    """Only the first round counts, so each is run on a new copy of the ledger."""
    frames = write_round(folder, 100, limit=100)

    def retried(count: str) -> Entrant:
        entrant = Entrant(ours, "queued.py", folder / f"retry-{count}", (count,))
        entrant.cpu_ms(frames, 100)
        operate(entrant, "skip", "--all")
        operate(entrant, "retry", "--all")
        return entrant

    def copy(entrant: Entrant) -> Entrant:
        shutil.rmtree(folder / "copy", ignore_errors=True)
        return replace(entrant, home=shutil.copytree(entrant.home, folder / "copy"))

    few, many = retried("1000"), retried("100000")
    ratios = [copy(many).cpu_ms(frames, 100) / copy(few).cpu_ms(frames, 100) for _ in range(laps)]
    mib = peak_mib(**copy(many).start(), input=frames.read_bytes())
    return {"ratio": statistics.median(ratios), "mib": mib}


def measure(ours: Path, folder: Path, laps: int) -> dict[str, dict[str, float]]:
    return {
        "lock": behind_a_lock(ours, folder, laps),
        "retry": after_retrying_all(ours, folder, max(laps // 5, 3)),
    }


if __name__ == "__main__":  # with the Python of an install that has its bytecode compiled
    with tempfile.TemporaryDirectory() as scratch:
        print(measure(Path(sys.executable), Path(scratch), 15))
