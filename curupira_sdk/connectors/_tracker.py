"""What an author writes for a tracker."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from ._text import fenced, paragraphs

Stage = Literal["ready", "working", "review", "failed", "other"]
"""Where a ticket stands. `"other"` is any status to which only a person moves it."""


@dataclass
class Ticket:
    """One ticket, as its tracker has it now.

    Attributes:
        id: What never changes. A ticket runs once for each `id`.
        name: What people call it, such as `API-7`. Its branch is named after this.
        title: One line.
        body: Its description, whole and in the tracker's `markup`.
        url: Its page.
        stage: Give it if the tracker has `move`. Only a ticket that is `"ready"` or `"working"`
            gets a first agent, and only one that is still `"working"` is moved on afterwards.
        blocked: It waits for another ticket, so it gets no agent yet.
        attachments: The name of each attached file, by its address.
    """

    id: str | int
    name: str
    title: str
    body: str
    url: str
    stage: Stage = "ready"
    blocked: bool = False
    attachments: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Note:
    """A comment for a ticket. Post `markdown` or `html`, or build your own from the three parts.

    Attributes:
        text: The connector's own words, as plain text. Its first line tells it from other notes.
        link: The pull request's address, or nothing.
        quoted: The words of an agent or of git. Show them as code, so that they mention nobody.
    """

    text: str
    link: str = ""
    quoted: str = ""

    @property
    def markdown(self) -> str:
        """The whole note as Markdown."""
        return paragraphs(self.text, self.link, fenced(self.quoted))

    @property
    def html(self) -> str:
        """The whole note as HTML."""
        parts = [f"<p>{html.escape(text, quote=False)}</p>" for text in self.text.split("\n\n")]
        if link := html.escape(self.link):
            parts.append(f'<p><a href="{link}">{link}</a></p>')
        if self.quoted:
            parts.append(f"<pre>{html.escape(self.quoted)}</pre>")
        return "".join(parts)


class Tracker(ABC):
    """A source of tickets. Subclass it as a dataclass, whose fields are the settings.

    An instance serves one round or one hook, so a `cached_property` lasts that long.

    Attributes:
        markup: How a ticket's `body` is written. What its page hides stays out of the prompt.
        scope: The settings that identify the source, so that editing others repeats no ticket.
            By default all of them do.
        prompt_names: The tracker's own words for the prompt's `name`, `title` and `body`.
        needs_forge_to_write: With True, an automation that has no `forge` only reads the tracker.
    """

    markup: ClassVar[Literal["text", "markdown", "html"]] = "markdown"
    scope: ClassVar[tuple[str, ...] | None] = None
    prompt_names: ClassVar[Mapping[str, str]] = {}
    needs_forge_to_write: ClassVar[bool] = False

    @abstractmethod
    def asking(self) -> Iterable[Ticket]:
        """The tickets that ask for an agent, oldest first. Any that have run are ignored."""

    @abstractmethod
    def ticket(self, name: str) -> Ticket | None:
        """That ticket, in any stage. None if it is closed, deleted, no longer labelled, or not
        this automation's."""

    @abstractmethod
    def said(self, ticket: Ticket) -> Iterable[str]:
        """The text of its comments, oldest first. Only those that `say` added matter."""

    @abstractmethod
    def say(self, ticket: Ticket, note: Note) -> None:
        """Add a comment. This is not called for a note that `said` shows to be there."""

    def move(self, ticket: Ticket, stage: Stage) -> None:  # noqa: B027
        """Give it the status for `"working"`, `"review"` or `"failed"`. This is optional."""
