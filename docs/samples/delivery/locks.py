from collections.abc import Iterator
from pathlib import Path

from curupira_sdk import Curupira

app = Curupira(name="acme", version="1.0.0")


@app.trigger(key=("issue", "comment"), lock="issue")
def comments(folder: Path) -> Iterator[dict]:
    """A folder for each issue, with a file for each comment."""
    for file in sorted(folder.glob("*/*.md")):
        yield {"issue": file.parent.name, "comment": file.stem, "text": file.read_text()}
