from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from curupira_sdk import Curupira

app = Curupira(name="acme-builds", version="1.0.0")


@dataclass
class Build:
    number: int
    failed_tests: list[str]
    day: date


@app.trigger(key="number")
def builds() -> Iterator[Build]:
    yield Build(41, ["test_login"], date(2026, 1, 31))


@app.on_finished(builds)
def report(build: Build) -> None:
    print(f"The agent has worked on the build of {build.day:%d %B}.")


if __name__ == "__main__":
    app.run()
