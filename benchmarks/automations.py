"""How an idle round grows with the automations that it polls."""

import statistics
from pathlib import Path

from serving import Entrant, write_frames

COUNTS = (6, 24, 100)


def write_round(folder: Path, count: int) -> Path:
    """Each automation is polled once, and has nothing to give."""
    tables = ({"trigger_type": "teams", "prompt": "${id}", "team": n} for n in range(count))
    polls = [
        ("trigger/poll", {"trigger_type": "teams", "automation": x, "limit": 9}) for x in tables
    ]
    return write_frames(folder / f"teams-{count}.frames", polls)


def measure(ours: Path, folder: Path, laps: int) -> dict[int, float]:
    """The median CPU time in ms. The first lap makes the ledger, and does not count."""
    found = {}
    for count in COUNTS:
        entrant, frames = (
            Entrant(ours, "teams.py", folder / f"teams-{count}"),
            write_round(folder, count),
        )
        _, *times = (entrant.cpu_ms(frames, 0) for _ in range(laps + 1))
        if (replies := frames.with_suffix(".replies").read_bytes()).count(
            b'"values":null'
        ) != count:
            raise SystemExit(f"not every automation was polled: {replies[:300]!r}")
        found[count] = statistics.median(times)
    return found
