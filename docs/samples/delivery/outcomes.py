import subprocess
from collections.abc import Iterator
from pathlib import Path

from curupira_sdk import Attempt, Curupira

app = Curupira(name="acme", version="1.0.0")


@app.trigger(key="name")
def notes(folder: Path) -> Iterator[dict]:
    for file in sorted(folder.glob("*.md")):
        yield {"name": file.name, "text": file.read_text()}


@app.on_finished(notes)
def report(note: dict, attempt: Attempt, folder: Path) -> None:
    if attempt.outcome == "succeeded" and attempt.worktree:
        subprocess.run(["git", "-C", attempt.worktree, "push", "origin", "HEAD"], check=True)
    elif attempt.outcome == "failed" and attempt.final:
        text = f"Gave up after {attempt.number} attempts."
        (folder / f"{note['name']}.failed").write_text(text)
