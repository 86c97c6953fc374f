"""Telling each notify URL what has changed since it was last told.

What a URL knows is kept in `<state>/alerts/`, in a file named by a slow hash of the URL and the
ledger. Version 1 is JSON: `problems` maps the id of each open problem to its name, `failed` lists
the ids of the failed tasks that it knows, `after` is the time before which failures are no news,
and `owed` holds what is still to be sent, as pairs of a kind and a text. Two members may be absent:
`unanswered` counts how often each of the first of those went out with no answer, and `given_up`
counts those that did so too often since the last message was taken.
"""

from __future__ import annotations

import hashlib
import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import apprise

from ..._agents import stored
from ..._base.clock import DAY, HOUR, MINUTE, now
from ..._base.digest import digest
from ..._base.redaction import remember
from ..._base.rules import STATE_VARIABLE, names_a_server, state_folder
from ..._display.text import UsageError
from ..._rules.problems import tasks_command
from ..operating import output
from .messages import MOST_BYTES, compose, offer, plain
from .overview import Overview
from .sending import Result, send

QUIET_SECONDS = 5  # news is sent once none has followed it for this long, or after a minute
TICK_SECONDS = 0.25
_FIRST_WAITS = {Result.FAILED: 5.0, Result.UNANSWERED: 5 * MINUTE}  # each next one is doubled
_LONGEST_WAIT = 10 * MINUTE
_MOST_UNANSWERED = 3
_SHORT_BYTES = 500
_LOG = logging.getLogger(__name__)


def channels(urls: Sequence[str]) -> list[Channel]:
    logging.getLogger("apprise").disabled = True  # its messages quote URLs
    found = []
    for number, url in enumerate(dict.fromkeys(urls), 1):
        remember(url)
        if not (services := apprise.Apprise()).add(url):
            raise UsageError(
                f"notify URL number {number} is not one that Apprise can use. It is not shown, "
                "since it may hold a secret. See https://github.com/caronc/apprise for the forms."
            )
        for place, service in enumerate(services):  # one word may hold several
            name = f"notify URL number {number} ({service.service_name})"
            found.append(Channel(name, url, place, service))
    return found


def _memory_of(url: str) -> str:
    state = os.environ.get(STATE_VARIABLE, "")
    secrets = f"{url} {state if names_a_server(state) else ''}".encode(errors="replace")
    name = hashlib.pbkdf2_hmac("sha256", secrets, b"curupira-sdk alerts", 100_000, 10).hex()
    folder = os.path.join(state_folder(), "alerts")
    try:
        os.makedirs(state_folder(), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"the monitor remembers its alerts in {folder}, which cannot be made "
            f"({error.strerror}). Run it as the host's user."
        ) from None
    return os.path.join(folder, name)


class Channel:
    """One service. It has a thread of its own, so it holds up neither readings nor other alerts."""

    def __init__(self, name: str, url: str, place: int, service: apprise.NotifyBase) -> None:
        self.name, self._url, self._place, self._service = name, url, place, service
        self._path = _memory_of(f"{place} {url}")
        self._saved = {k: v for k, v in stored.read(self._path).items() if k != "version"}
        self._memory: dict[str, Any] = {"problems": {}, "failed": [], "owed": []}
        self._memory |= {"unanswered": [], "given_up": 0}
        # A new URL hears of the last day's failures, and not of the whole ledger's.
        self._memory |= {"after": now() - DAY} | self._saved
        self._seen: Overview | None = None
        self._first_news = self._last_news = self._tried = self._wait = 0.0
        self._cannot_save = False
        self.is_failing = self.is_gathering = False

    @property
    def failures_after(self) -> float:
        return float(self._memory["after"])

    def run(self, latest: Callable[[], Overview], stop: threading.Event) -> None:
        while not stop.wait(TICK_SECONDS):
            try:
                self.tell(latest())
            except Exception:
                _LOG.exception("The monitor could not send an alert.")
                stop.wait(MINUTE)

    def tell(self, found: Overview) -> None:
        """A message that was not taken is sent again, with whatever has happened since."""
        if found is not self._seen:
            self._seen = found
            if news := [*self._problems(found), *self._failures(found)]:
                self._first_news = self._first_news if self._memory["owed"] else now()
                self._last_news = found.taken
                self._memory["owed"] = self._memory["owed"] + news
            self._save()
        is_fresh = abs(found.taken - self._last_news) < QUIET_SECONDS
        self.is_gathering = is_fresh and abs(now() - self._first_news) < MINUTE
        is_waiting = abs(now() - self._tried) < self._wait
        if self._memory["owed"] and not self.is_gathering and not is_waiting:
            self._send()
            self._save()

    def _problems(self, found: Overview) -> Iterator[list[str]]:
        known: dict[str, str] = self._memory["problems"]
        current: dict[str, str] = {}
        for one in found.troubles:
            about = "".join(f", {part}" for part in (one.key, one.where) if part)
            name = plain(one.heading + about)
            if one.id not in known and one.id not in current:
                yield ["began", f"{name}. {plain(one.text)}{offer(one.command)}"]
            current[one.id] = name
        if not found.is_read:  # then nothing is known to have ended
            current = known | current
        yield from (["ended", f"Ended: {known[id]}."] for id in known if id not in current)
        self._memory["problems"] = current

    def _failures(self, found: Overview) -> Iterator[list[str]]:
        if not found.is_read:
            return
        known, current = set(self._memory["failed"]), []
        for scope, one in found.failures:
            if one.since > self.failures_after:
                current.append(id := digest(one.scope, one.key, one.attempt, one.since))
                if id not in known:
                    retry = output.command(tasks_command("retry", scope.handle, one.key))
                    title = f" ({plain(text, 100)})" if (text := output.title(one)) else ""
                    where = plain(output.name_of(scope))
                    name = f"Task {plain(one.key, 100)}{title} has failed, {where}"
                    yield ["failed", f"{name}: {plain(one.remark)}{offer(retry)}"]
        self._memory["failed"] = current
        # A task may rest as failed only hours after its `since`, once its hook has heard.
        self._memory["after"] = max(self.failures_after, (found.taken - DAY) // HOUR * HOUR)

    def _send(self) -> None:
        # A service that refuses again may have a lower limit than anyone lists.
        sizes = [MOST_BYTES, _SHORT_BYTES] if self.is_failing else [MOST_BYTES]
        owed, given_up = self._memory["owed"], self._memory["given_up"]
        drafts = dict.fromkeys(compose(owed, given_up, self._service, size) for size in sizes)
        result = send(self._url, self._place, [*drafts])
        if result is Result.TAKEN:
            self._memory |= {"owed": [], "unanswered": [], "given_up": 0}
            self._wait, self.is_failing = 0.0, False
            return
        if result is Result.UNANSWERED:
            self._count_unanswered()
        if not self.is_failing:
            what = "did not reach" if result is Result.FAILED else "got no answer from"
            output.warn(f"an alert {what} {self.name}.")
        self._tried, self.is_failing = now(), True
        self._wait = min(max(2 * self._wait, _FIRST_WAITS[result]), _LONGEST_WAIT)

    def _count_unanswered(self) -> None:
        """Such news has probably arrived each time, so it is not sent for ever."""
        owed = self._memory["owed"]
        counted = zip_longest(owed, self._memory["unanswered"][: len(owed)], fillvalue=0)
        kept = [(news, times + 1) for news, times in counted if times + 1 < _MOST_UNANSWERED]
        self._memory["owed"] = [news for news, _ in kept]
        self._memory["unanswered"] = [times for _, times in kept]
        self._memory["given_up"] += len(owed) - len(kept)

    def _save(self) -> None:
        if self._memory == self._saved:
            return
        try:
            stored.write(self._path, **self._memory)
            self._saved, self._cannot_save = dict(self._memory), False
        except OSError as error:
            if not self._cannot_save:
                output.warn(f"a restart may repeat alerts, since they cannot be saved ({error}).")
            self._cannot_save = True
