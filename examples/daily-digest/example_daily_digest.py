"""One task for each period of a schedule."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from curupira_sdk import Curupira, ValidationError

app = Curupira(name="example-daily-digest", version="1.0.0")


# --8<-- [start:trigger]
def now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Period:
    since: datetime
    until: datetime


@app.trigger(key=lambda period: period.until.astimezone(UTC), scope=("schedule", "timezone"))
def digest(
    schedule: Annotated[str, "When a period ends, as a cron expression"] = "0 9 * * *",
    timezone: Annotated[str, "An IANA name, such as America/Sao_Paulo"] = "UTC",
    periods: Annotated[int, "How many past periods to catch up on"] = 1,
) -> Iterator[Period]:
    """The periods that have ended, oldest first."""
    # Going back, the library leaves out the second that it starts from.
    start = (now() + timedelta(seconds=1)).astimezone(ZoneInfo(timezone))
    ends = list(islice(CronSim(schedule, start, reverse=True), periods + 1))
    for since, until in pairwise(reversed(ends)):
        yield Period(since, until)
        # --8<-- [end:trigger]


# --8<-- [start:check]
def check(settings: dict[str, Any]) -> None:
    problems = []
    try:
        ZoneInfo(settings["timezone"])
    except (KeyError, ValueError, OSError):
        problems.append("timezone: expected an IANA name, such as America/Sao_Paulo.")
    try:
        next(CronSim(settings["schedule"], now(), reverse=True))
    except (CronSimError, StopIteration) as error:
        problems.append(f"schedule: expected a cron expression that comes round ({error}).")
    if not 1 <= settings["periods"] <= 1000:
        problems.append("periods: expected 1 to 1000.")
    if problems:
        raise ValidationError("\n".join(problems))


app.param_check("digest", check)
# --8<-- [end:check]

if __name__ == "__main__":
    app.run()
