"""The settings that name a repository on a forge."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal

from .. import Secret
from ._forge import IssueForge

_Label = Annotated[
    str | list[str], "The label that asks for an agent, or several of which any does"
]


@dataclass(kw_only=True)
class Repository(ABC):
    site: str
    repo: Annotated[str, "Such as acme/api"]
    trusted: Annotated[list[str], "The users whose labels, comments and reviews start an agent"]
    draft: Annotated[bool, "Open pull requests as drafts"] = False

    def __post_init__(self) -> None:
        if not re.match("https?://", self.site):
            raise ValueError(f"`site` must begin with https://, and {self.site!r} does not.")
        if not re.fullmatch(r"[\w.-]+/[\w.-]+", self.repo):
            raise ValueError(
                f"`repo` is an owner and a name, as in acme/api, and not {self.repo!r}."
            )
        if named := next((name for name in self.trusted if name.startswith("@")), None):
            raise ValueError(f"`trusted` lists users' logins, with no @ and no teams: {named!r}.")

    @abstractmethod
    def _open(self, *, preview: bool = False) -> IssueForge: ...


def open_forge(repository: Repository, *, preview: bool = False) -> IssueForge:
    return repository._open(preview=preview)  # noqa: SLF001 (not part of the public classes)


@dataclass(kw_only=True)
class _OnGitHub(Repository):
    site: Annotated[str, "The address of GitHub's pages, for an enterprise"] = "https://github.com"
    token: Secret = Secret.env("GITHUB_TOKEN")

    def _open(self, *, preview: bool = False) -> IssueForge:
        from ._github import GitHub

        return GitHub(self.site, self.repo, self.token, preview=preview)


@dataclass(kw_only=True)
class _OnGitea(Repository):
    site: Annotated[str, "Such as https://git.example.com"]
    token: Secret = Secret.env("GITEA_TOKEN")

    def _open(self, *, preview: bool = False) -> IssueForge:
        from ._gitea import Gitea

        return Gitea(self.site, self.repo, self.token, preview=preview)


@dataclass(kw_only=True)
class GitHub(_OnGitHub):
    kind: Literal["github"]


@dataclass(kw_only=True)
class Gitea(_OnGitea):
    kind: Literal["gitea"]


@dataclass(kw_only=True)
class Issues(Repository):
    label: _Label = "agent"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.label or not all(self.label):
            raise ValueError('`label` names no label. Write one, as in label = "agent".')


@dataclass(kw_only=True)
class GitHubIssues(_OnGitHub, Issues):
    """For `connect`: the labelled issues of a repository on GitHub are the tickets."""


@dataclass(kw_only=True)
class GiteaIssues(_OnGitea, Issues):
    """For `connect`: the labelled issues of a repository on Gitea are the tickets."""
