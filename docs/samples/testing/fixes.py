import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

from curupira_sdk import Attempt, Cursor, Curupira

app = Curupira(name="fixes", version="1.0.0")
BUGS = {1: "The login page is slow"}  # these two stand for a bug tracker
COMMENTS: list[str] = []


@dataclass
class Bug:
    number: int
    title: str


@app.trigger(key="number")
def bugs(cursor: Cursor[int]) -> Iterator[Bug]:
    for number in sorted(BUGS):
        if number > (cursor.value or 0):
            cursor.value = number
            yield Bug(number, BUGS[number])


@app.on_finished(bugs)
def report(bug: Bug, attempt: Attempt) -> None:
    if attempt.outcome == "succeeded" and attempt.commit:
        push = ["git", "push", "origin", f"{attempt.commit}:refs/heads/fix-{bug.number}"]
        subprocess.run(push, cwd=attempt.checkout, check=True)
        COMMENTS.append(f"Fixed #{bug.number}: {attempt.summary}")
    elif attempt.outcome == "failed" and attempt.final:
        COMMENTS.append(f"Gave up on #{bug.number} after {attempt.number} attempts")
