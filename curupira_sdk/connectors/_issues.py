"""A forge's own issues as the tickets. Anyone may write there, so who said what matters."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import httpx

from .. import Attempt, Cursor, Curupira, Poll, RetryLater, Skip
from ..framing import log
from . import _hooks
from ._branches import by_ticket
from ._conversation import Conversation, Request
from ._forge import Issue, Pull, Word, is_among
from ._matter import Matter, thread
from ._settings import Issues, open_forge
from ._shown import shown
from ._text import MOST_CHARACTERS, with_attachments


@dataclass
class Waiting:
    """The cursor, while some requests are on issues that others block."""

    since: datetime
    blocked: dict[str, datetime]  # by each issue's number, when it was asked for


def register(app: Curupira, settings: type[Issues], alias: str) -> None:
    app.trigger(
        alias=alias,
        settings=settings,
        key=("number", "event"),
        lock="number",
        scope=("site", "repo"),
        timeout=600,
        retry_on=httpx.TransportError,
    )(_poll)
    app.on_started(alias)(_start)
    app.on_finished(alias)(_finish)


def _poll(settings: Issues, cursor: Cursor[datetime | Waiting], poll: Poll) -> Iterator[Request]:
    """What is newly asked on each open, labelled issue or its pull request, oldest first."""
    reading, last = _Reading(settings, poll), cursor.value
    since, blocked = (last.since, last.blocked) if isinstance(last, Waiting) else (last, {})
    found = list(reading.requests(since, {int(number): at for number, at in blocked.items()}))
    for _, request in sorted(found, key=lambda one: (one[0].at, one[0].order)):
        yield request
    since = reading.began - reading.forge.overlap
    cursor.value = Waiting(since, reading.blocked) if reading.blocked else since


class _Reading:
    def __init__(self, settings: Issues, poll: Poll) -> None:
        self.forge, self._trusted = open_forge(settings, preview=poll.preview), settings.trusted
        self._is_backlog = poll.backlog  # of which a blocked issue is a part too
        self._labels, self._repo = _labels(settings), settings.repo
        self._pulls = by_ticket(self.forge.pulls())
        self.began = self.forge.time()
        self.blocked: dict[str, datetime] = {}

    def requests(
        self, since: datetime | None, blocked: dict[int, datetime]
    ) -> Iterator[tuple[Word, Request]]:
        """Each with the word that gives it its turn."""
        forge = self.forge
        changed = forge.changed(since, self._labels)
        if not since:
            self._look_for_labels(list(changed.values()))
        stirred = [
            number
            for number, pulls in self._pulls.items()
            if isinstance(number, int) and since and max(map(forge.last_change, pulls)) >= since
        ]
        for number in dict.fromkeys([*changed, *stirred, *blocked]):
            issue = changed.get(number) or forge.issue(number)
            if not (issue and issue.is_wanted(self._labels)):
                continue
            try:
                if number in blocked and number not in changed and forge.is_blocked(issue):
                    self.blocked[str(number)] = blocked[number]
                else:
                    pulls = self._pulls.get(number, [])
                    yield from self._requests_on(issue, pulls, blocked.get(number, since))
            except (RetryLater, RuntimeError):
                # What concerns an issue that was just deleted fails, on Gitea with a 500.
                if forge.issue(number):
                    raise

    def _requests_on(
        self, issue: Issue, pulls: list[Pull], since: datetime | None
    ) -> Iterator[tuple[Word, Request]]:
        events = self.forge.events(issue)
        events = [one for one in events if one.kind != "label" or is_among(one.text, self._labels)]
        # A label that was taken off and put back is the word of whoever put it back.
        labellers = {one.text.casefold(): one.user for one in events if one.kind == "label"}
        if not any(self._trusts(labellers.get(label.casefold(), "")) for label in issue.labels):
            return
        words = [*events, *self.forge.comments(issue.number)]
        conversation = Conversation(self.forge, pulls, self._trusted, words)
        for turn, ask in conversation.requests(since):
            if not (pulls or self._is_backlog) and self.forge.is_blocked(issue):
                self.blocked[str(issue.number)] = ask.at
                return
            # Whoever asks on the pull request has not had the issue before their eyes.
            read = [word for word in conversation.asks if not word.pull][-1]
            files = self.forge.attachments(issue, None if self._trusts(issue.author) else read.at)
            text = shown(issue.body, self.forge.markup)
            body = shown(with_attachments(text, files, MOST_CHARACTERS))
            request = conversation.request(ask, shown(issue.title), body, issue.number)
            if not ask.pull:
                request.base = self.forge.base(issue, ask)
            renamers = [
                one.user for one in events if one.kind == "title" and one.order > read.order
            ]
            if not all(map(self._trusts, renamers + self.forge.editors(issue, read.at))):
                request = replace(request, title=f"#{issue.number}", body="", held=True)
            yield turn, request

    def _trusts(self, user: str) -> bool:
        return bool(user) and is_among(user, self._trusted)

    def _look_for_labels(self, issues: list[Issue]) -> None:
        """The token may not list an organisation's labels, so a missing one is no error."""
        in_use = [label for issue in issues for label in issue.labels]
        for label in self._labels:
            if not is_among(label, in_use) and not is_among(label, self.forge.labels()):
                advice = "make it, or correct the setting `label`"
                log(f'{self._repo} has no label "{label}". Unless its owner has, {advice}.')


def _start(request: Request, settings: Issues, attempt: Attempt) -> None:
    _hooks.start(_matter(request, settings), attempt)


def _finish(request: Request, settings: Issues, attempt: Attempt) -> None:
    _hooks.finish(_matter(request, settings), attempt)


def _matter(request: Request, settings: Issues) -> Matter:
    forge, number = open_forge(settings), request.number
    matter = Matter(
        request,
        forge,
        settings.trusted,
        settings.draft,
        ticket=number,
        place=thread(forge, number),
        title=request.title,
        subject=f"{request.title} (#{number})",
        reference=f"Closes #{number}",
    )
    if not (issue := forge.issue(number)):
        raise Skip("the issue was deleted")
    if not issue.is_wanted(_labels(settings)):
        matter.unwanted = "the issue lost its label" if issue.is_open else "the issue was closed"
    matter.is_blocked = lambda: forge.is_blocked(issue)
    return matter


def _labels(settings: Issues) -> list[str]:
    return [settings.label] if isinstance(settings.label, str) else settings.label
