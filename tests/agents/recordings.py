"""What real agents printed against a mock model. A file is named `<agent>-<what happened>.txt`,
and OpenCode 2 is `opencode2` there."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from curupira_sdk._agents.readers.reader import Reader

FOLDER = Path(__file__).parents[1] / "data" / "agents"
NAMES = sorted(path.stem for path in FOLDER.glob("*.txt"))


# These end with 0 and no error, so that only the reader knows them to have failed.
CUT_OFF = [
    "gemini-full",
    "kilo-length",
    "opencode-denied",
    "opencode-length",
    "pi-length",
    "qwen-full",
]


class Recording(NamedTuple):
    agent: str
    stdout: bytes
    stderr: bytes = b""
    exit_code: int | None = 0
    arguments: tuple[str, ...] = ()

    def report(self):
        reader = Reader(self.agent, self.arguments)
        reader.feed(self.stdout)
        reader.feed(self.stderr, stderr=True)
        return reader.report(self.exit_code)


def recording(name):
    head, stdout, stderr = re.split(
        rb"(?m)^--- std\w+\s?\n?", (FOLDER / f"{name}.txt").read_bytes()
    )
    status = re.search(rb"exit status: (\d+)", head)
    arguments = tuple(json.loads(re.search(rb"argv: (.*)", head)[1]))
    agent = name.partition("-")[0].removesuffix("2")
    return Recording(agent, stdout, stderr, status and int(status[1]), arguments)
