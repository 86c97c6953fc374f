import subprocess
from collections.abc import Iterator
from pathlib import Path

from curupira_sdk import Attempt, Curupira, Failed, Skip

app = Curupira(name="acme", version="1.0.0")


@app.trigger(key="name")
def notes(folder: Path) -> Iterator[dict]:
    for file in sorted(folder.glob("*.md")):
        yield {"name": file.name, "text": file.read_text()}


@app.on_started(notes)
def begin(note: dict, folder: Path) -> None:
    if not (folder / note["name"]).exists():
        raise Skip("the note was deleted")


@app.on_finished(notes)
def deliver(note: dict, attempt: Attempt, folder: Path) -> None:
    def git(*words: str) -> bytes:
        return subprocess.check_output(["git", *words], cwd=attempt.checkout)

    if attempt.outcome == "succeeded" and attempt.commit:
        if git("diff", f"{attempt.base}..{attempt.commit}", "--", "uv.lock"):
            raise Failed("the change touches the lock file")
        git("push", "origin", f"{attempt.commit}:refs/heads/{attempt.branch}")
        (folder / f"{note['name']}.done").write_text(attempt.summary or "")
    elif attempt.outcome == "failed" and attempt.final:
        text = f"Gave up after {attempt.number} attempts."
        (folder / f"{note['name']}.failed").write_text(text)
