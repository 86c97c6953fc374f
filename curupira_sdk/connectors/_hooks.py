"""What happens as an agent starts and ends, and what people are told of it."""

from __future__ import annotations

import re
from dataclasses import replace
from html import unescape

import httpx

from .. import Attempt, RetryLater, Skip
from ..framing import log
from ._conversation import ON_A_CHECK, STARTED, STUCK
from ._delivery import deliver, prepare
from ._matter import Matter, Place, thread
from ._text import cut, paragraphs
from ._tracker import Note

_PASSING = (RetryLater, httpx.TransportError)
_MOST_CHECKS = 2  # follow-ups in a row with no word from a person
_MOST_QUOTED = 12_000
_UNHEARD = (
    "What this account wrote while the agent worked has started nothing, since the agent may have "
    "written it. Comment again if it was yours."
)
_HELD = (
    "No agent starts, since someone who is not trusted may have edited this issue after it was "
    "asked for. Read it again, and then comment on the issue itself."
)


def start(matter: Matter, attempt: Attempt) -> None:
    request, report = matter.request, _Report(matter, attempt)
    if why := matter.unwanted or _why_not_now(matter):
        raise report.withdrawn(why)
    if request.held:
        report.tell(Note(_HELD))
        raise Skip("someone who is not trusted may have edited the issue since it was asked for")
    if (
        request.is_check
        and len(matter.conversation.checks_in_a_row() - {request.url}) >= _MOST_CHECKS
    ):
        need = "A person has to look. Comment to start another agent."
        report.tell(Note(f"{STUCK} after {_MOST_CHECKS} follow-ups. {need}"))
        raise Skip("the checks keep failing, so a person was asked")
    if not matter.pull and matter.is_blocked():
        raise RetryLater(600, "it is blocked by another ticket")
    remarks = prepare(matter, attempt.worktree) if attempt.worktree else Note("")
    matter.move("working")
    news = ON_A_CHECK if request.is_check else f"{STARTED}."
    report.say(matter.place, replace(remarks, text=paragraphs(news, remarks.text)))


def finish(matter: Matter, attempt: Attempt) -> None:
    report = _Report(matter, attempt)
    if matter.unwanted:
        raise report.withdrawn(matter.unwanted)
    if attempt.outcome in ("failed", "interrupted"):
        if attempt.final:
            report.ended(Note(f"The agent failed. {matter.again}", quoted=attempt.reason or ""))
            matter.move("failed")
        return
    try:
        news = deliver(matter, attempt, Note(_cost(attempt), "", attempt.summary or "").markdown)
    except _PASSING:
        raise  # the SDK tries this hook again, with no new agent
    except Exception as error:  # and after these too, but for a Skip
        outlook = matter.again if isinstance(error, Skip) else "It is tried again."
        text = paragraphs(f"The agent's work could not be delivered. {outlook}", kept(attempt))
        report.ended(Note(text, quoted=cut(str(error), 2000)))
        raise
    attempt.link = news.link or None
    report.ended(news)
    if news.link:
        matter.move("review")


def kept(attempt: Attempt) -> str:
    if not attempt.commit or attempt.changed is False:
        return ""
    return f"The work is kept for 30 days as `{attempt.commit}` in `{attempt.checkout}`."


def _why_not_now(matter: Matter) -> str:
    request, pull = matter.request, matter.pull
    if request.pull and not pull:
        return "the pull request was closed"
    if pull and request.is_check:
        is_red = pull.head == request.head and matter.forge.failed_checks(pull)
        return "" if is_red else "the check no longer fails on the pull request's head"
    return ""


def _cost(attempt: Attempt) -> str:
    if (cost := attempt.cost) is None:
        return ""
    return f"The agent reported a cost of ${cost:.{4 if cost < 0.01 else 2}f}."


class _Report:
    """The notes on one attempt."""

    def __init__(self, matter: Matter, attempt: Attempt) -> None:
        self._matter, self._attempt = matter, attempt

    def ended(self, news: Note) -> None:
        conversation = self._matter.conversation
        # Since the first of the starts that no other note has followed.
        others = [one.order for one in conversation.told if not one.text.startswith(STARTED)]
        unheard = any(word.order > max(others, default=()) for word in conversation.unheard)
        text = paragraphs(news.text, _cost(self._attempt), _UNHEARD * unheard)
        self.tell(Note(text, news.link, paragraphs(news.quoted, self._attempt.summary or "")))

    def withdrawn(self, why: str) -> Skip:
        """So that the last word is not that an agent has started."""
        place = self._matter.place
        try:
            ours = [text for text in place.said() if "(Attempt " in text]
            if ours and STARTED in ours[-1].partition("(Attempt ")[0]:
                news = f"The request was withdrawn, and nothing is pushed: {why}."
                self.say(place, Note(paragraphs(news, kept(self._attempt))))
        except _PASSING:
            raise
        except Exception as error:  # it may have been deleted, or locked
            log(f"{self._matter.ticket} could not be told that {why}: {error}")
        return Skip(why)

    def tell(self, note: Note) -> None:
        """On an issue, and on its pull request too if that is where it was asked."""
        matter = self._matter
        self.say(matter.place, note)
        if isinstance(matter.ticket, int) and matter.request.pull and matter.pull:
            self.say(thread(matter.forge, matter.request.pull), note)

    def say(self, place: Place, note: Note) -> None:
        """Its first line names the attempt, so a hook that runs twice finds it already there."""
        request, (news, _, rest) = self._matter.request, note.text.partition("\n\n")
        where = f" at [this request]({request.url})" if request.event else ""
        first = f"{news} (Attempt {self._attempt.number}{where}.)"
        if not any(_letters(first) in _letters(text) for text in place.said()):
            place.say(Note(paragraphs(first, rest), note.link, cut(note.quoted, _MOST_QUOTED)))


def _letters(text: str) -> str:
    """A tracker may give a comment back with other markup than it was sent with."""
    return " ".join(["", *re.findall(r"[^\W_]+", unescape(re.sub("<[^<>]*>", " ", text))), ""])
