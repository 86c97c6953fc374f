"""A tracker's tickets. Each has one task of its own, and follow-ups on its pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import field, fields, make_dataclass
from typing import Annotated, Any

import httpx

from .. import Attempt, Curupira, Poll, RetryLater, Skip
from ..framing import log
from . import _hooks
from ._branches import by_ticket
from ._conversation import Conversation, Request
from ._delivery import is_on_a_remote
from ._matter import Matter, Place, thread
from ._settings import Gitea, GitHub, open_forge
from ._shown import shown
from ._text import closing_nothing, with_attachments
from ._tracker import Stage, Ticket, Tracker

_Forge = Annotated[GitHub | Gitea | None, "The repository in which to open pull requests"]
_MOST_CHARACTERS = 25_000  # even at four bytes each, a prompt stays under the host's limit
# The fields of an item, with their types. Those after `url` are empty in a task of an older SDK.
_FIELDS: dict[str, Any] = {
    "id": str | int,
    "name": str,
    "title": str,
    "body": str,
    "url": str,
    "comments": str,
}
_FIELDS |= {"event": int | str, "request_url": str, "pull": int, "head": str, "item_title": str}


def register(app: Curupira, cls: type[Tracker], alias: str) -> None:
    named = {name: cls.prompt_names.get(name, name) for name in _FIELDS}
    make = make_dataclass(
        "Item",
        [(named[n], kind, field(default=0 if kind is int else "")) for n, kind in _FIELDS.items()],
    )

    def poll(tracker: Tracker, poll: Poll, forge: _Forge = None) -> Iterator[Any]:
        """Follow-ups on pull requests, and then the tickets that ask for an agent."""
        for values in _items(tracker, forge, poll):
            if values["comments"] and not re.search(
                rf"\{{[^}}]*\b{named['comments']}\b", poll.prompt
            ):
                values["body"] += f"\n\n{values['comments']}"  # or the agent would miss its request
            yield make(**{named[name]: value for name, value in values.items()})

    poll.__annotations__["return"] = Iterator[make]  # type: ignore[valid-type]
    app.trigger(
        alias=alias,
        settings=cls,
        key=lambda item: [item.id, item.event] if item.event else item.id,
        former_key="id",
        lock="id",
        scope=_scope(cls) if cls.scope is None else cls.scope,
        timeout=600,
        retry_on=httpx.TransportError,
    )(poll)
    when = "forge" if cls.needs_forge_to_write else None
    app.on_started(alias, when=when)(_start)
    app.on_finished(alias, when=when)(_finish)


def _scope(cls: Any) -> tuple[str, ...]:
    return tuple(one.name for one in fields(cls) if one.init and "Secret" not in str(one.type))


def _items(tracker: Tracker, forge: _Forge, poll: Poll) -> Iterator[dict[str, Any]]:
    if forge:
        client = open_forge(forge, preview=poll.preview)
        for name, pulls in reversed(by_ticket(client.pulls()).items()):
            if not isinstance(name, str):
                continue
            conversation = Conversation(client, pulls, forge.trusted)
            asks = [ask for _, ask in conversation.requests() if not conversation.has_answered(ask)]
            if asks and (ticket := tracker.ticket(name)):
                for ask in asks:
                    # By the name that the branch has, even if the ticket has another by now.
                    yield _item(tracker, ticket, conversation.request(ask, "", "")) | {"name": name}
    for ticket in tracker.asking():
        if poll.backlog or not ticket.blocked:
            yield _item(tracker, ticket, Request(0, "", "", "", "", ""))


def _item(tracker: Tracker, ticket: Ticket, request: Request) -> dict[str, Any]:
    title, room = shown(ticket.title), _MOST_CHARACTERS - len(request.comments)
    body = with_attachments(shown(ticket.body or "", tracker.markup), ticket.attachments, room)
    return {
        "id": ticket.id,
        "name": ticket.name,
        "title": title,
        "body": shown(body),
        "url": ticket.url,
        "comments": request.comments,
        "event": request.event,
        "request_url": request.url,
        "pull": request.pull,
        "head": request.head,
        "item_title": f"{ticket.name}: {title}",
    }


def _start(item: Any, tracker: Tracker, attempt: Attempt, forge: _Forge = None) -> None:
    task = _Task(item, tracker, starting=True)
    if forge:
        _hooks.start(task.matter(forge), attempt)
    elif task.unwanted:
        raise Skip(task.unwanted)
    elif task.ticket.blocked:
        raise RetryLater(600, "it is blocked by another ticket")
    else:
        task.move("working")


def _finish(item: Any, tracker: Tracker, attempt: Attempt, forge: _Forge = None) -> None:
    task = _Task(item, tracker, starting=False)
    if forge:
        _hooks.finish(task.matter(forge), attempt)
    elif attempt.outcome in ("failed", "interrupted"):
        if attempt.final:
            task.move("failed")
    elif is_on_a_remote(attempt):
        task.move("review")
    else:
        news = (
            f"{task.ticket.name} has nothing to review, since no work of its agent is on a remote."
        )
        advice = "With the setting `forge`, an agent's work becomes a pull request."
        log(" ".join(filter(None, [news, _hooks.kept(attempt), advice])))


class _Task:
    """An item, and its ticket as it is now."""

    def __init__(self, item: Any, tracker: Tracker, *, starting: bool) -> None:
        def read(name: str) -> Any:
            return getattr(item, tracker.prompt_names.get(name, name), None) or ""

        self._tracker, self._title, self._name = tracker, read("title"), read("name")
        self._request = Request(0, read("event"), read("request_url"), self._title, "", "")
        self._request.pull, self._request.head = read("pull") or 0, read("head")
        found = tracker.ticket(self._name)
        self.ticket = found or Ticket(item.id, self._name, self._title, "", item.url, "other")
        self.unwanted = ""
        if not found:
            self.unwanted = "the ticket was closed or deleted, or lost its label"
        elif starting and not self._request.pull and found.stage not in ("ready", "working"):
            self.unwanted = "someone has moved the ticket on"

    def move(self, stage: Stage) -> None:
        """Never for a follow-up, and never from where a person has put it."""
        before = "ready" if stage == "working" else "working"
        if not self._request.pull and self.ticket.stage == before:
            self._tracker.move(self.ticket, stage)

    def matter(self, settings: GitHub | Gitea) -> Matter:
        forge, tracker, ticket = open_forge(settings), self._tracker, self.ticket
        title = f"{self._name}: {self._title}"
        matter = Matter(
            self._request,
            forge,
            settings.trusted,
            settings.draft,
            ticket=self._name,
            place=thread(forge, self._request.pull),
            title=title,
            subject=title,
            reference=closing_nothing(f"For {self._name}: {ticket.url}"),
            unwanted=self.unwanted,
            is_blocked=lambda: ticket.blocked,
            move=self.move,
        )
        if not self._request.pull:
            matter.again = "`curupira-sdk tasks retry` starts another."
            matter.place = Place(
                lambda: list(tracker.said(ticket)), lambda note: tracker.say(ticket, note)
            )
        return matter
