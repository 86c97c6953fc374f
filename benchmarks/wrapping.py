"""What `wrap` adds to a round of one poll. The floor is timed alone, and then behind it."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from serving import Entrant, race, write_round


@dataclass
class Wrapped(Entrant):
    """A process's CPU time includes that of the children that it has waited for."""

    keyed: bool = False

    def start(self) -> dict:
        plain = super().start()
        return plain | {
            "args": [self.python.with_name("curupira-sdk"), "wrap", "--", *plain["args"]]
        }

    def cpu_ms(self, frames: Path, polls: int) -> float:
        return super().cpu_ms(with_a_key(frames) if self.keyed else frames, polls)


def with_a_key(frames: Path) -> Path:
    """The same requests, with a `task_key` in each table."""
    rest, keyed = frames.read_bytes(), b""
    while rest:
        end = 8 + int(rest[:8], 16)
        request, rest = json.loads(rest[8:end]), rest[end:]
        for member in ("configuration", "automation"):
            (request["params"] or {}).get(member, {})["task_key"] = "id"
        body = json.dumps(request).encode()
        keyed += b"%08x%b" % (len(body), body)
    (file := frames.with_suffix(".keyed")).write_bytes(keyed)
    return file


def measure(ours: Path, folder: Path, laps: int) -> dict[str, dict]:
    """What `wrap` adds, in floors, is a ratio less one."""
    home = folder / "wrapped"
    entrants = {
        "floor": Entrant(ours, "floor.py", home),
        "wrapped": Wrapped(ours, "floor.py", home),
        "keyed": Wrapped(ours, "floor.py", home, keyed=True),
    }
    return race(entrants, write_round(folder, 1), 1, laps)


if __name__ == "__main__":  # with the Python of an install that has its bytecode compiled
    with tempfile.TemporaryDirectory() as scratch:
        for name, result in measure(Path(sys.executable), Path(scratch), 60).items():
            print(f"{name}: {result['ms']:.1f} ms ({result['ratio']:.2f}x)")
