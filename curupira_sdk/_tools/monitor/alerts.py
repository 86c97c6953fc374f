"""Telling each notify URL what has changed since it was last told.

What a URL knows is kept in `<state>/alerts/`, in a file named by a slow hash of the URL and the
ledger. Version 1 is JSON: `problems` maps the id of each open problem to its name, `failed` lists
the ids of the failed tasks that it knows, `after` is the time before which failures are no news,
and `owed` holds what is still to be sent, as pairs of a kind and a text.
"""

from __future__ import annotations

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import apprise

from ..._agents import stored
from ..._base.clock import DAY, MINUTE, now
from ..._base.digest import digest
from ..._base.redaction import remember
from ..._base.rules import STATE_VARIABLE, names_a_server, state_folder
from ..._display.text import UsageError, count, printable
from ..._rules.problems import tasks_command
from ..operating import output
from .overview import Overview

QUIET_SECONDS = 5  # news is sent once none has followed it for this long, or after a minute
_MOST_TOLD = 8  # in one message; the rest are counted
# Services differ in what they take for a mention or for markup, and in how it is escaped.
_LOOKALIKES = str.maketrans("@<>*~|`", "\uff20\u2039\u203a\u2217\u223c\u00a6'")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")


def plain(text: str, most: int = 400) -> str:
    """One line, in which no service finds a mention, a hidden link or emphasis."""
    line = " ".join(printable(text, most).split()).translate(_LOOKALIKES)
    return _EMPHASIS.sub("\uff3f", line).replace("](", "] (")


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
            found.append(Channel(name, apprise.Apprise(service), _memory_of(f"{place} {url}")))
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
    def __init__(self, name: str, service: apprise.Apprise, path: str) -> None:
        self.name, self._service, self._path = name, service, path
        self._saved = {k: v for k, v in stored.read(path).items() if k != "version"}
        # A new URL hears of the last day's failures, and not of the whole ledger's.
        self._memory: dict[str, Any] = {"problems": {}, "failed": [], "owed": []}
        self._memory |= {"after": now() - DAY} | self._saved
        self._first_news = self._last_news = 0.0
        self._cannot_save = False
        self.is_failing = self.is_gathering = False

    def tell(self, found: Overview) -> None:
        """A message that was not taken is sent again, with whatever has happened since."""
        if news := [*self._problems(found), *self._failures(found)]:
            self._first_news = self._first_news if self._memory["owed"] else now()
            self._last_news = now()
            self._memory["owed"] = self._memory["owed"] + news
        is_fresh = abs(now() - self._last_news) < QUIET_SECONDS
        self.is_gathering = is_fresh and abs(now() - self._first_news) < MINUTE
        self._save()
        if self._memory["owed"] and not self.is_gathering:
            self._send()
            self._save()

    def _problems(self, found: Overview) -> Iterator[list[str]]:
        known: dict[str, str] = self._memory["problems"]
        current: dict[str, str] = {}
        for one in found.troubles:
            about = "".join(f", {part}" for part in (one.key, one.where) if part)
            name = plain(one.heading + about)
            if one.id not in known and one.id not in current:
                yield ["began", f"{name}. {plain(one.text)}{_offer(one.command)}"]
            current[one.id] = name
        if not found.is_read:  # then nothing is known to have ended
            current = known | current
        yield from (["ended", f"Ended: {known[id]}."] for id in known if id not in current)
        self._memory["problems"] = current

    def _failures(self, found: Overview) -> Iterator[list[str]]:
        if not found.is_read:
            return
        known, current = set(self._memory["failed"]), []
        for scope, one in reversed(found.failures):
            if one.since > self._memory["after"]:
                current.append(id := digest(one.scope, one.key, one.attempt, one.since))
                if id not in known:
                    retry = output.command(tasks_command("retry", one.scope, one.key))
                    name = f"Task {plain(one.key, 100)} has failed, {plain(output.name_of(scope))}"
                    yield ["failed", f"{name}: {plain(one.remark)}{_offer(retry)}"]
        self._memory["failed"] = current

    def _send(self) -> None:
        title, body, level = _message(self._memory["owed"])
        is_sent = self._service.notify(body, title, level, body_format=apprise.NotifyFormat.TEXT)
        if is_sent:
            self._memory["owed"] = []
        elif not self.is_failing:
            output.warn(f"an alert did not reach {self.name}. It is tried again until it does.")
        self.is_failing = not is_sent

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


def _offer(command: str | None) -> str:
    """A command that `plain` would change would no longer name its task."""
    if not command:
        return ""
    return f"\n{command}" if plain(command) == command else "\nThe monitor's page has the command."


def _message(owed: Sequence[Sequence[str]]) -> tuple[str, str, apprise.NotifyType]:
    kinds = [kind for kind, _ in owed]
    said = {
        "began": count(kinds.count("began"), "new problem"),
        "failed": f"{count(kinds.count('failed'), 'task')} failed",
        "ended": f"{count(kinds.count('ended'), 'problem')} ended",
    }
    title = f"Curupira: {', '.join(words for kind, words in said.items() if kind in kinds)}"
    texts = [text for _, text in sorted(owed, key=lambda one: one[0] == "failed")]
    if hidden := texts[_MOST_TOLD:]:
        texts[_MOST_TOLD:] = [f"And {len(hidden):,} more. See the monitor's page."]
    level = apprise.NotifyType.SUCCESS if {*kinds} == {"ended"} else apprise.NotifyType.FAILURE
    return title, "\n\n".join(texts), level
