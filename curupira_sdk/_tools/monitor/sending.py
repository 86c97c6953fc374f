"""Handing one alert to Apprise, in a process of its own.

Apprise limits each wait for a byte, but not a whole call, and a thread cannot be stopped. So
`send` runs this file as a program, which is why it imports nothing of the SDK.
"""

from __future__ import annotations

import json
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import apprise

DEADLINE_SECONDS = 45.0
_START_SECONDS = 60  # for Python and Apprise to load on a busy machine
_SLOW_SECONDS = 10


class Message(NamedTuple):
    title: str
    body: str
    level: str


class Result(IntEnum):
    """The program's exit status."""

    TAKEN = 0
    FAILED = 1  # refused, or not reached
    UNANSWERED = 3  # it went out, and may well have arrived


def send(url: str, place: int, drafts: Sequence[Message]) -> Result:
    """To the service at that place in the URL. A later draft stands in for one that is refused."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__],
            input=json.dumps([url, place, drafts, DEADLINE_SECONDS]).encode(),  # not seen by `ps`
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # Apprise's messages quote URLs
            timeout=DEADLINE_SECONDS + _START_SECONDS,
        )
        return Result(done.returncode)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return Result.FAILED


def _main() -> Result:
    for number in (signal.SIGINT, signal.SIGTERM):  # the monitor awaits its last alert as it ends
        signal.signal(number, signal.SIG_IGN)
    url, place, drafts, deadline = json.load(sys.stdin)
    service = apprise.Apprise(url)[place]
    if service.socket_read_timeout == apprise.URLBase.socket_read_timeout:  # the URL has no `rto`
        service.socket_read_timeout = deadline
    slow = min(_SLOW_SECONDS, service.socket_read_timeout / 2)
    writes: list[float] = []
    taken = threading.Event()

    # Apprise says only yes or no. These events tell a late answer from a server that is away.
    def note(event: str, _: object) -> None:
        if event in ("http.client.send", "smtplib.send"):
            writes.append(time.monotonic())

    def is_unanswered() -> bool:
        return bool(writes) and time.monotonic() - writes[-1] > slow

    def notify() -> None:
        for title, body, level in drafts:
            if apprise.Apprise(service).notify(body, title, level, apprise.NotifyFormat.TEXT):
                taken.set()
            if taken.is_set() or not writes or is_unanswered():
                return

    sys.addaudithook(note)
    (worker := threading.Thread(target=notify, daemon=True)).start()
    worker.join(deadline)
    if taken.is_set():
        return Result.TAKEN
    return Result.UNANSWERED if is_unanswered() else Result.FAILED


if __name__ == "__main__":
    sys.exit(_main())
