"""What the loop needs of a forge, in words that GitHub and Gitea share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, ClassVar, Literal

from .. import Secret

Kind = Literal["label", "reopen", "comment", "review", "line", "title", "check"]


@dataclass
class Word:
    """Something that a user said or did."""

    kind: Kind
    event: int | str  # part of a task's key
    order: tuple[float, ...]
    at: datetime
    url: str
    user: str
    text: str = ""  # Markdown, or a label's name
    asks: bool = False  # for an agent, if the user is trusted
    pull: int = 0
    place: str = ""  # the file and line that it is about
    attachments: dict[str, str] = field(default_factory=dict)


@dataclass
class Pull:
    number: int
    url: str
    branch: str
    head: str  # its last commit
    base: str
    updated: datetime


@dataclass
class Check:
    """One that has failed."""

    id: int | str
    at: datetime
    name: str
    text: str
    url: str
    details: str = ""  # where the forge has more to say


@dataclass
class Issue:
    number: int
    url: str
    author: str
    title: str
    body: str
    is_open: bool
    labels: list[str]
    updated: datetime
    fields: Any  # as the forge gave them

    def is_wanted(self, labels: Sequence[str]) -> bool:
        return self.is_open and any(is_among(label, labels) for label in self.labels)


class Forge(ABC):
    """One repository. An instance serves one round or one hook."""

    token: Secret
    markup: ClassVar[Literal["markdown", "github"]] = "markdown"

    @property
    @abstractmethod
    def git_url(self) -> str: ...

    @property
    @abstractmethod
    def default_branch(self) -> str: ...

    @abstractmethod
    def is_us(self, user: str) -> bool:
        """Whether that is the token's account."""

    @abstractmethod
    def pulls(self) -> list[Pull]:
        """The open ones that we opened, from this repository's own branches."""

    @abstractmethod
    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> str:
        """Returns its address."""

    @abstractmethod
    def comments(self, number: int) -> list[Word]:
        """On an issue or a pull request."""

    @abstractmethod
    def comment(self, number: int, text: str) -> None: ...

    @abstractmethod
    def reviews(self, pull: Pull) -> Iterable[Word]:
        """Those that have been submitted, and their comments on lines."""

    @abstractmethod
    def failed_checks(self, pull: Pull) -> list[Check]:
        """Of its head, oldest first."""

    def explain(self, check: Check) -> str:
        """More on why it failed, which may cost a request."""
        return ""


class IssueForge(Forge):
    """One whose own issues are the tickets."""

    overlap: ClassVar[timedelta]  # how long after its date a change may still be unseen

    @abstractmethod
    def time(self) -> datetime:
        """When the reading began, by the forge's clock. Ask after `pulls`."""

    @abstractmethod
    def changed(self, since: datetime | None, labels: Sequence[str]) -> dict[int, Issue]:
        """At least the wanted issues that have changed, or at first all of them."""

    @abstractmethod
    def issue(self, number: int) -> Issue | None:
        """None if it was deleted or moved away."""

    @abstractmethod
    def labels(self) -> list[str]: ...

    @abstractmethod
    def events(self, issue: Issue) -> list[Word]:
        """Its labellings, reopenings and changes of title."""

    @abstractmethod
    def editors(self, issue: Issue, since: datetime) -> list[str]:
        """Who may have changed its body at that time or later."""

    @abstractmethod
    def is_blocked(self, issue: Issue) -> bool: ...

    def last_change(self, pull: Pull) -> datetime:
        """A check does not move a pull request's own date."""
        return max([pull.updated, *(check.at for check in self.failed_checks(pull))])

    def attachments(self, issue: Issue, until: datetime | None) -> dict[str, str]:
        """The files that it had by then, or has now, apart from links in its body."""
        return {}

    def base(self, issue: Issue, ask: Word) -> str:
        """The branch that it named when that was asked, if any."""
        return ""


def is_among(name: str, names: Iterable[str]) -> bool:
    """Forges ignore letter case in users' and labels' names."""
    return name.casefold() in map(str.casefold, names)


def login(thing: Any, member: str = "user") -> str:
    """Empty for an account that was deleted."""
    return str((thing.get(member) or {}).get("login", ""))


def when(thing: Any, member: str = "created_at") -> datetime:
    return datetime.fromisoformat(thing[member])


def read_pull(fields: Any) -> Pull:
    head, base, updated = fields["head"], fields["base"]["ref"], when(fields, "updated_at")
    return Pull(fields["number"], fields["html_url"], head["ref"], head["sha"], base, updated)


def is_from_a_fork(pull: Any) -> bool:
    return bool((pull["head"]["repo"] or {}).get("id") != pull["base"]["repo"]["id"])


def read_issue(fields: Any) -> Issue:
    return Issue(
        fields["number"],
        fields["html_url"],
        login(fields),
        fields["title"],
        fields.get("body") or "",
        fields["state"] == "open",
        [label["name"] for label in fields["labels"] or () if label],
        when(fields, "updated_at"),
        fields,
    )
