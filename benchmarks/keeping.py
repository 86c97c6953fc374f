"""What reading an agent's output and keeping its work add to a task, beyond git's own scan."""

import json
import os
import resource
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from curupira_sdk._agents import work
from curupira_sdk._agents.readers.reader import Reader

FILES, OUTPUT, CHUNK = 10_000, 1_000_000, 65_536


def cpu_ms(step: Callable[[], object]) -> float:
    """With that of the programs that it starts."""

    def used() -> float:
        both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(one.ru_utime + one.ru_stime for one in both)

    before = used()
    step()
    return (used() - before) * 1000


def git(folder: Path, *words: object) -> None:
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def make_checkout(checkout: Path) -> None:
    for number in range(FILES):
        (folder := checkout / f"package{number % 500}").mkdir(parents=True, exist_ok=True)
        (folder / f"module{number}.py").write_text(f"value = {number}\n" * 100)
    for command in ("init", "add --all", "commit --no-gpg-sign --message=Start", "gc"):
        git(checkout, *command.split())


def read(output: bytes) -> None:
    reader = Reader("claude")
    for start in range(0, len(output), CHUNK):
        reader.feed(output[start : start + CHUNK])
    assert reader.report(0)["summary"]


def lap(checkout: Path, output: bytes) -> dict[str, float]:
    """The scan is what `git status` costs at the same two moments, with the same index."""
    worktree = Path(f"{checkout}.worktrees/a/task")
    git(checkout, "worktree", "add", "--detach", worktree)

    def scan() -> float:
        return cpu_ms(lambda: git(worktree, "--no-optional-locks", "status", "--porcelain"))

    kept = []
    scans = scan()
    keeping = cpu_ms(lambda: work.begin(str(worktree), work.resumed(str(worktree))))
    for name in ("package0/module0.py", "new.py"):
        (worktree / name).write_text(os.urandom(8).hex())
    scans += scan()
    keeping += cpu_ms(lambda: kept.append(work.keep(str(worktree), "task")))
    assert kept[0].changed and kept[0].commit and not kept[0].flaw
    git(checkout, "worktree", "remove", "--force", worktree)
    reading = cpu_ms(lambda: read(output))
    added = reading + keeping - scans
    return {"reading": reading, "keeping": keeping, "scan": scans, "added": added}


def measure(folder: Path, laps: int) -> dict[str, float]:
    """Medians, in milliseconds of CPU time. `added` should be at most 200, and includes the search
    of the work for a secret."""
    make_checkout(checkout := folder / "kept")
    message = {"content": [{"type": "text", "text": "I am reading the next file. " * 10}]}
    line = json.dumps({"type": "assistant", "message": message}).encode() + b"\n"
    with mock.patch.dict(os.environ, MODEL_API_KEY="made-up-model-key-31415926535"):
        results = [lap(checkout, line * (OUTPUT // len(line) + 1)) for _ in range(laps)]
    return {name: statistics.median(one[name] for one in results) for name in results[0]}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, figure in measure(Path(scratch), 7).items():
            print(f"{name}: {figure:.0f} ms")
