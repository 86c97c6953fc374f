"""A forge in memory, over a real git repository, for the tests of a tracker."""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any, Self
from unittest.mock import patch

from .. import Secret
from ..connectors import _settings
from ..connectors._forge import Check, Forge, Kind, Pull, Word
from ..connectors._git import ask

_SITE, _BOT, _REVIEWER = "https://forge.invalid", "bot", "reviewer"


@dataclass
class FakePull:
    """A pull request that the connector has opened on a `FakeForge`.

    Attributes:
        number: The first is 1.
        url: Its address, which the ticket should get.
        branch: The branch that holds the work.
        base: The branch into which it would be merged.
        title: Its title.
        body: Its description.
        draft: Whether it is a draft.
        comments: The connector's comments on it.
        open: Set it to False, as a merge does.
    """

    number: int
    url: str
    branch: str
    base: str
    title: str
    body: str
    draft: bool
    comments: list[str] = field(default_factory=list)
    open: bool = True


class FakeForge:
    """Inside its `with` block, this stands in for GitHub and Gitea, and for their tokens.

    It needs the extra `connectors`, and a `FakeHost` that was given the app itself.

    Args:
        remote: The git repository that gets the branches: `host.remote()`.

    Attributes:
        settings: A value for the automation's `forge`.
        pulls: Every pull request that has been opened, oldest first.
    """

    def __init__(self, remote: str | os.PathLike[str]) -> None:
        self._forge = _InMemory(Path(remote))
        self._patches = ExitStack()
        self.pulls = self._forge.opened
        self.settings: dict[str, Any] = {"kind": "github", "site": _SITE, "repo": "acme/api"}
        self.settings["trusted"] = [_REVIEWER]

    def __enter__(self) -> Self:
        tokens = dict.fromkeys(("GITHUB_TOKEN", "GITEA_TOKEN"), "a-made-up-token")
        self._patches.enter_context(patch.dict(os.environ, tokens))
        for kind in (_settings.GitHub, _settings.Gitea):
            self._patches.enter_context(patch.object(kind, "_open", return_value=self._forge))
        return self

    def __exit__(self, *_: object) -> None:
        self._patches.close()

    def review(self, pull: FakePull, text: str, *, by: str = _REVIEWER) -> None:
        """Ask for changes. By default the reviewer is one whom `settings` trusts."""
        self._forge.add("review", pull.number, by, text)

    def fail_check(self, pull: FakePull, name: str, text: str = "") -> None:
        """Report that a check has failed on the pull request's last commit."""
        id, at = self._forge.tick()
        self._forge.checks[self._forge.head(pull)].append(Check(id, at, name, text, ""))

    def read(self, pull: FakePull, path: str) -> str:
        """The text of a file on the pull request's branch, without its last line break."""
        return ask(self._forge.remote, "cat-file", "blob", f"{self._forge.head(pull)}:{path}")


class _InMemory(Forge):
    token = Secret("")
    default_branch = "main"

    def __init__(self, remote: Path) -> None:
        self.remote, self._ids = remote, count(1)
        self.opened: list[FakePull] = []
        self.checks: dict[str, list[Check]] = defaultdict(list)
        self._words: dict[tuple[Kind, int], list[Word]] = defaultdict(list)

    @property
    def git_url(self) -> str:
        return str(self.remote)

    def is_us(self, user: str) -> bool:
        return user == _BOT

    def pulls(self) -> list[Pull]:
        return [
            Pull(one.number, one.url, one.branch, self.head(one), one.base, self.tick()[1])
            for one in reversed(self.opened)
            if one.open
        ]

    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> str:
        number = len(self.opened) + 1
        self.opened.append(FakePull(number, _url(number), branch, base, title, body, draft))
        return _url(number)

    def comments(self, number: int) -> list[Word]:
        return self._words["comment", number]

    def comment(self, number: int, text: str) -> None:
        self.opened[number - 1].comments.append(text)
        self.add("comment", number, _BOT, text)

    def reviews(self, pull: Pull) -> list[Word]:
        return self._words["review", pull.number]

    def failed_checks(self, pull: Pull) -> list[Check]:
        return self.checks[pull.head]

    def add(self, kind: Kind, number: int, user: str, text: str) -> None:
        id, at = self.tick()
        word = Word(kind, id, (id,), at, f"{_url(number)}#{id}", user, text, asks=True)
        self._words[kind, number].append(word)

    def head(self, pull: FakePull) -> str:
        return ask(self.remote, "rev-parse", f"refs/heads/{pull.branch}")

    def tick(self) -> tuple[int, datetime]:
        """A new id, and a later time than any before."""
        id = next(self._ids)
        return id, datetime(2000, 1, 1, tzinfo=UTC) + timedelta(seconds=id)


def _url(number: int) -> str:
    return f"{_SITE}/acme/api/pull/{number}"
