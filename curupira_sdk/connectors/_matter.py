"""One request in the hands of a hook, whichever tracker it came from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ._branches import by_ticket
from ._conversation import Conversation, Request, newest
from ._forge import Forge, Pull
from ._tracker import Note, Stage


@dataclass
class Place:
    """Where notes go: a ticket, an issue or a pull request."""

    said: Callable[[], Sequence[str]]
    say: Callable[[Note], None]


def thread(forge: Forge, number: int) -> Place:
    return Place(
        lambda: [word.text for word in forge.comments(number) if forge.is_us(word.user)],
        lambda note: forge.comment(number, note.markdown),
    )


@dataclass
class Matter:
    """
    Attributes:
        ticket: An issue's number, or a ticket's name.
        place: Where every note goes.
        title: For the pull request.
        subject: For the commit of what the agent left uncommitted.
        reference: How the pull request's description begins.
        again: What a person does to start another agent.
        unwanted: Why it gets no agent and no pull request, if so.
    """

    request: Request
    forge: Forge
    trusted: Sequence[str]
    draft: bool
    ticket: int | str
    place: Place
    title: str
    subject: str
    reference: str
    again: str = "Comment to start another."
    unwanted: str = ""
    is_blocked: Callable[[], bool] = bool
    move: Callable[[Stage], None] = field(default=lambda stage: None)

    @cached_property
    def pulls(self) -> list[Pull]:
        return by_ticket(self.forge.pulls()).get(self.ticket, [])

    @property
    def pull(self) -> Pull | None:
        """The one on which it was asked, or else the newest."""
        return newest(self.pulls, self.request.pull)

    @cached_property
    def conversation(self) -> Conversation:
        words = self.forge.comments(self.ticket) if isinstance(self.ticket, int) else []
        return Conversation(self.forge, self.pulls, self.trusted, words)
