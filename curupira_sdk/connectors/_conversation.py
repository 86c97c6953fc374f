"""What has been said about one ticket, and which of it asks for an agent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from hashlib import sha256

from ._forge import Forge, Pull, Word, is_among
from ._shown import shown
from ._text import MOST_CHARACTERS, cut, paragraphs, with_attachments

# Our comments begin so, and are all that we remember of a ticket.
STARTED = "An agent has started"
ON_A_CHECK = f"{STARTED} on a failed check."
STUCK = "The checks still fail"
_OURS = re.compile(r"[A-Z].* \(Attempt \d+ at \[this request\]\((\S*)\)\.\)\r?$", re.MULTILINE)
_LEASE = timedelta(hours=2)  # after which an agent whose end was never told counts as gone


@dataclass
class Request:
    """Its fields are the prompt's.

    Attributes:
        event: What asks. It is negative for a check.
        base: The branch that it names, if any.
        pull: The pull request on which it was asked, if any.
        head: That pull request's last commit then.
        held: A stranger has edited the ticket since, so its text is left out, and no agent starts.
    """

    number: int
    event: int | str
    url: str
    title: str
    body: str
    comments: str
    base: str = ""
    pull: int = 0
    head: str = ""
    held: bool = False

    @property
    def is_check(self) -> bool:
        return isinstance(self.event, int) and self.event < 0


class Conversation:
    """`words` are anyone's on the ticket itself. Those on its open pull requests are read here.

    Attributes:
        told: Our own comments.
        words: What trusted users have said and done.
        unheard: What the token's owner said while an agent worked. It starts nothing, since the
            agent may have written it with a login of its own.
    """

    def __init__(
        self, forge: Forge, pulls: list[Pull], trusted: Sequence[str], words: Iterable[Word] = ()
    ) -> None:
        self._forge, self._pulls = forge, pulls
        self.told: list[Word] = []
        self.words: list[Word] = []
        self.unheard: list[Word] = []
        on_pulls = [
            replace(word, pull=pull.number)
            for pull in pulls
            for word in (*forge.comments(pull.number), *forge.reviews(pull))
        ]
        for word in sorted([*words, *on_pulls], key=lambda word: word.order):
            is_owners = forge.is_us(word.user) and word.kind in ("comment", "review", "line")
            if is_owners and word.kind == "comment" and _OURS.match(word.text):
                self.told.append(word)
            elif word.user and is_among(word.user, trusted):
                if is_owners and word.asks and self._was_at_work(word.at):
                    self.unheard.append(word := replace(word, asks=False))
                self.words.append(word)
        self.asks = [word for word in self.words if word.asks]

    def requests(self, since: datetime | None = None) -> Iterator[tuple[Word, Word]]:
        """Each word that asks, after the one that gives it its turn. One task answers all that has
        been asked so far, since it carries every comment."""
        last = self.asks[-1] if self.asks else None
        started = [word for word in self.told if word.text.startswith(STARTED)]
        if last and (not since or last.at >= since) and not self._was_overtaken(last, started):
            waiting = [ask for ask in self.asks if not started or ask.order > started[-1].order]
            yield (waiting or [last])[0], last
            if waiting:
                return
        if self.told and self.told[-1].text.startswith((STARTED, STUCK)):
            return  # the comment that ends this wait brings the ticket up again
        for pull in self._pulls:
            checks = self._forge.failed_checks(pull)
            if checks := [check for check in checks if not last or check.at > last.at]:
                # Gitea numbers the results of each commit from 1, so the id is made from both.
                digest = sha256(f"{pull.head} {checks[-1].id}".encode()).hexdigest()
                event = -int(digest[:12], 16)
                url = f"{pull.url}#check{event}"
                failure = Word("check", event, (event,), checks[-1].at, url, "", pull=pull.number)
                yield failure, failure

    def has_answered(self, ask: Word) -> bool:
        return any(_request_of(word) == ask.url for word in self.told)

    def request(self, ask: Word, title: str, body: str, number: int = 0) -> Request:
        said = [self._quote(one) for one in self.words if one.kind in ("comment", "review", "line")]
        pull = newest(self._pulls, ask.pull)
        comments = cut(paragraphs(*said, self._failures(pull) if pull else ""), MOST_CHARACTERS)
        request = Request(number, ask.event, ask.url, title, body, comments)
        if pull and ask.pull:
            request.base, request.pull, request.head = pull.base, pull.number, pull.head
        return request

    def checks_in_a_row(self) -> set[str]:
        """The requests of checks since a person's last. Another attempt at one is not another."""
        in_a_row: set[str] = set()
        for word in self.told:
            if word.text.startswith(ON_A_CHECK):
                in_a_row.add(_request_of(word))
            elif word.text.startswith(STARTED):
                in_a_row.clear()
        return in_a_row

    def _was_at_work(self, at: datetime) -> bool:
        last = self.told[-1] if self.told else None
        return bool(last and last.text.startswith(STARTED) and at - last.at < _LEASE)

    def _was_overtaken(self, ask: Word, started: list[Word]) -> bool:
        """By a later request that has had its agent, and has been deleted since."""
        known = {word.url for word in self.words}
        return any(
            word.order > ask.order and _request_of(word) not in known
            for word in started
            if not word.text.startswith(ON_A_CHECK)
        )

    def _quote(self, word: Word) -> str:
        text = shown(word.text, self._forge.markup)
        text = with_attachments(text, word.attachments, MOST_CHARACTERS)
        place = f"({word.place}) " if word.place else ""
        return text and shown(f"{word.user}: {place}{text}")

    def _failures(self, pull: Pull) -> str:
        checks, lines = self._forge.failed_checks(pull), []
        for check in checks[-10:]:
            room = MOST_CHARACTERS // 2 // min(len(checks), 10)
            why = paragraphs(shown(check.text, self._forge.markup), self._forge.explain(check))
            lines.append(f"The check {check.name} failed: {cut(why, room)} {check.url}".rstrip())
        if others := [check.name for check in checks[:-10]]:
            lines.append(cut(f"These failed too: {', '.join(others)}", 1000))
        return shown("\n".join(lines))


def newest(pulls: list[Pull], number: int = 0) -> Pull | None:
    """That open pull request, or with no number the newest."""
    found = (pull for pull in pulls if number in (0, pull.number))
    return max(found, key=lambda pull: pull.number, default=None)


def _request_of(told: Word) -> str:
    found = _OURS.match(told.text)
    return found[1] if found else ""
