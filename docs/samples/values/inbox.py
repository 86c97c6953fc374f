from pathlib import Path

from curupira_sdk import Curupira

app = Curupira(name="acme-inbox", version="1.0.0")


@app.trigger(key="name")
def notes(folder: Path, pattern: str = "*.md"):
    """Notes that wait in a folder."""
    for path in sorted(folder.glob(pattern)):
        yield {"name": path.name, "text": path.read_text(encoding="utf-8")}


if __name__ == "__main__":
    app.run()
