"""The SDK's time, which tests can move."""

import os
import time

from .rules import CLOCK_VARIABLE

MINUTE, HOUR, DAY = 60.0, 60 * 60.0, 24 * 60 * 60.0
LONGEST_WAIT = DAY
SKEW = HOUR  # a time that lies further ahead than it could, by this much, came from a wrong clock


def now() -> float:
    return time.time() + float(os.environ.get(CLOCK_VARIABLE, 0))


def sleep(seconds: float) -> None:
    time.sleep(seconds)
