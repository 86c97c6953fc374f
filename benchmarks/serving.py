"""What a poll round costs, from the process's start to its exit."""

import json
import os
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tools import peak_mib

EXTENSIONS = Path(__file__).with_name("extensions")


@dataclass
class Entrant:
    python: Path
    script: str
    home: Path
    args: tuple[str, ...] = ()

    def start(self) -> dict:
        env = {"HOME": str(self.home), "CURUPIRA_SDK_STATE": str(self.home), "LANG": "C.UTF-8"}
        return {"args": [self.python, EXTENSIONS / self.script, *self.args], "env": env}

    def cpu_ms(self, frames: Path, polls: int) -> float:
        output = frames.with_suffix(".replies")  # waking a pipe's reader costs a varying amount
        with (
            frames.open("rb") as stdin,
            output.open("wb") as stdout,
            subprocess.Popen(**self.start(), stdin=stdin, stdout=stdout) as child,
        ):
            _, status, usage = os.wait4(child.pid, 0)
        replies = output.read_bytes()
        if status or replies.count(b"api is broken") != polls:
            raise SystemExit(f"{self} did not answer every poll: {replies[:300]!r}")
        return (usage.ru_utime + usage.ru_stime) * 1000


def write_round(folder: Path, polls: int, limit: int = 1) -> Path:
    table = {"trigger_type": "tickets", "prompt": "${title}", "project": "api", "labels": ["bug"]}
    poll = {"trigger_type": "tickets", "automation": table, "preview": False, "limit": limit}
    validate = ("trigger/validate", {"trigger_type": "tickets", "configuration": table})
    calls = [validate, *[("trigger/poll", poll)] * polls]
    return write_frames(folder / f"{polls}-{limit}.frames", calls)


def write_frames(file: Path, calls: list[tuple[str, dict]]) -> Path:
    """One process's requests: these, between its greeting and its end."""
    every = [
        ("initialize", {"protocol_version": 2, "client_info": {"name": "bench", "version": "0"}}),
        *calls,
        ("shutdown", None),
    ]
    bodies = (
        json.dumps({"jsonrpc": "2.0", "id": n, "method": method, "params": params}).encode()
        for n, (method, params) in enumerate(every, 1)
    )
    file.write_bytes(b"".join(b"%08x%b" % (len(body), body) for body in bodies))
    return file


def race(entrants: dict[str, Entrant], frames: Path, polls: int, laps: int) -> dict[str, dict]:
    """A ratio is taken within each lap, so that a machine that slows down slows both sides."""
    _warm_up, *timed = (
        {name: entrant.cpu_ms(frames, polls) for name, entrant in entrants.items()}
        for _ in range(laps + 1)
    )
    base = next(iter(entrants))
    return {
        name: {
            "ms": statistics.median(lap[name] for lap in timed),
            "ratio": statistics.median(lap[name] / lap[base] for lap in timed),
        }
        for name in entrants
    }


def measure(ours: Path, incumbent: Path, folder: Path, laps: int) -> dict[str, dict]:
    plain = {
        "floor": Entrant(ours, "floor.py", folder),
        "ours": Entrant(ours, "plain.py", folder),
        "incumbent": Entrant(incumbent, "plain.py", folder),
    }
    keyed = Entrant(ours, "keyed.py", folder / "keyed")
    one, many = write_round(folder, 1), write_round(folder, 10_000)
    return {
        "one": race(plain | {"keyed": keyed}, one, 1, laps),
        "many": race(plain, many, 10_000, laps // 5),
        "mib": {
            name: peak_mib(**entrant.start(), input=one.read_bytes())
            for name, entrant in plain.items()
        },
    }
