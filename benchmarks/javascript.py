"""What a round of one poll costs on the JavaScript SDK, against a hand-written Node script."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from serving import EXTENSIONS, race, write_round

SDK = Path(__file__).parents[1] / "javascript"


@dataclass
class Script:
    path: Path

    def cpu_ms(self, frames: Path, polls: int) -> float:
        """On pipes, as under the host: for files, Node loads other modules of its own."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([shutil.which("node"), self.path], env={}, **pipes) as child:
            child.stdin.write(frames.read_bytes())
            child.stdin.close()
            replies = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
        if status or replies.count(b"api is broken") != polls:
            raise SystemExit(f"{self} did not answer every poll: {replies[:300]!r}")
        return (usage.ru_utime + usage.ru_stime) * 1000


def measure(folder: Path, laps: int) -> dict[str, dict]:
    project = folder / "javascript"
    options = ["--silent", "--offline", "--install-links", "--prefix", project]
    subprocess.run(["npm", "install", *options, SDK], check=True)
    scripts = {"floor": "floor.mjs", "ours": "plain.mjs"}
    entrants = {
        name: Script(shutil.copy(EXTENSIONS / file, project)) for name, file in scripts.items()
    }
    return race(entrants, write_round(folder, 1), 1, laps)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, result in measure(Path(scratch), 100).items():
            print(f"{name}: {result['ms']:.1f} ms ({result['ratio']:.2f}x)")
