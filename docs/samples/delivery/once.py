from collections.abc import Iterator
from pathlib import Path

from curupira_sdk import Curupira

app = Curupira(name="acme", version="1.0.0")


@app.trigger(key="name", scope="folder")
def notes(folder: Path, pattern: str = "*.md") -> Iterator[dict]:
    for file in sorted(folder.glob(pattern)):
        yield {"name": file.name, "text": file.read_text()}


@app.on_finished(notes)
def archive(note: dict, folder: Path) -> None:
    file = folder / note["name"]
    if file.exists():  # a hook may run twice
        file.rename(f"{file}.done")
