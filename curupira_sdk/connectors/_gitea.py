"""Gitea's API. It numbers labellings, comments and reviews in one sequence."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256
from itertools import count
from typing import Any
from urllib.parse import quote, urljoin

import httpx

from .. import Scratch, Secret
from ._api import Api, time_of
from ._forge import (
    Check,
    Issue,
    IssueForge,
    Kind,
    Pull,
    Word,
    is_from_a_fork,
    login,
    read_issue,
    read_pull,
    when,
)

_EVENTS: dict[str, Kind] = {"label": "label", "reopen": "reopen", "change_title": "title"}


class Gitea(IssueForge):
    overlap = timedelta(seconds=5)  # it dates a change, to the second, before others can see it

    def __init__(self, site: str, repo: str, token: Secret, *, preview: bool = False) -> None:
        self._site, self._repo, self.token = site.rstrip("/"), f"/repos/{quote(repo)}", token
        advice = "Check `site`, `repo`, and the rights of GITEA_TOKEN"
        headers = {"Authorization": f"token {token.get_secret_value()}"}
        self._api = Api(f"{self._site}/api/v1", "Gitea", advice, headers=headers)
        self._preview = preview
        self._failed: dict[str, list[Check]] = {}
        self._timelines: dict[int, list[Any]] = {}

    @property
    def git_url(self) -> str:
        return f"{self._site}/{self._repository['full_name']}.git"

    @property
    def default_branch(self) -> str:
        return str(self._repository["default_branch"])

    def is_us(self, user: str) -> bool:
        return bool(user == self._account.json()["login"])

    def time(self) -> datetime:
        return time_of(self._account)

    def pulls(self) -> list[Pull]:
        # A server that does not know `poster` gives everyone's.
        found = self._pages("/pulls", state="open", poster=self._account.json()["login"])
        ours = (one for one in found if self.is_us(login(one)) and not is_from_a_fork(one))
        return list(map(read_pull, ours))

    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> str:
        new = {"head": branch, "base": base, "title": "WIP: " * draft + title, "body": body}
        return str(self._call("POST", "/pulls", json=new).json()["html_url"])

    def comments(self, number: int) -> list[Word]:
        found = self._call("GET", f"/issues/{number}/comments").json()
        return [self._word("comment", one, one["body"]) for one in found]

    def comment(self, number: int, text: str) -> None:
        self._call("POST", f"/issues/{number}/comments", json={"body": text})

    def reviews(self, pull: Pull) -> Iterator[Word]:
        """Not from its timeline, where comments on lines leave gaps that look like its end."""
        for review in self._pages(f"/pulls/{pull.number}/reviews"):
            if review["state"] not in ("COMMENT", "REQUEST_CHANGES", "APPROVED"):
                continue  # a draft, or only a request for a review
            if event := re.search(r"#issuecomment-(\d+)$", review["html_url"]):
                submitted = review | {"id": int(event[1]), "created_at": review["updated_at"]}
                asks = review["state"] != "APPROVED" and not review["dismissed"]
                yield self._word("review", submitted, review["body"], asks)
            path = f"/pulls/{pull.number}/reviews/{review['id']}/comments"
            for line in self._call("GET", path).json() if review["comments_count"] else []:
                # Anyone's later reply is listed here too, and is a request of its own.
                word = self._word(
                    "line", line, line["body"], when(line) > when(review, "updated_at")
                )
                word.place = f"{line['path']}, line {line['position'] or line['original_position']}"
                yield word

    def failed_checks(self, pull: Pull) -> list[Check]:
        if pull.head not in self._failed:
            found = self._pages(f"/commits/{pull.head}/status", member="statuses")
            self._failed[pull.head] = [
                Check(one["id"], when(one), one["context"], one["description"], self._link(one))
                for one in sorted(found, key=lambda one: one["id"])
                if one["status"] in ("failure", "error")
            ]
        return self._failed[pull.head]

    def changed(self, since: datetime | None, labels: Sequence[str]) -> dict[int, Issue]:
        """Gitea's own filter by label is not used: it minds letter case, and finds nothing if two
        labels share the name."""
        if since:  # closed ones too, or one that closed between two pages would hide another
            found = self._pages("/issues", type="issues", state="all", since=since.isoformat())
        else:  # twice, for the same reason
            found = (one for _ in range(2) for one in self._pages("/issues", type="issues"))
        issues = {one["number"]: read_issue(one) for one in found}
        self._remember_bodies(list(issues.values()))
        return issues

    def issue(self, number: int) -> Issue | None:
        fields = self._api.get(f"{self._repo}/issues/{number}")
        # A repository that the token may no longer see answers 404 too, and that is an error.
        return read_issue(fields) if self._repository and fields else None

    def labels(self) -> list[str]:
        return [label["name"] for label in self._pages("/labels")]

    def events(self, issue: Issue) -> list[Word]:
        return [
            self._word(kind, one, (one["label"] or {}).get("name", ""), kind != "title")
            for one in self._timeline(issue)
            if (kind := _EVENTS.get(one["type"])) and (kind != "label" or one["body"])
        ]

    def editors(self, issue: Issue, since: datetime) -> list[str]:
        """The API does not tell of edits. The issue's page does, to anyone who may see it without
        logging in. Otherwise, all that is known is since when rounds have seen this body."""
        if (edits := self._edits_on_page(issue)) is not None:
            return [editor for editor, at in edits if at >= since]
        self._remember_bodies([issue])
        _, date, *earlier = self._bodies[str(issue.number)]
        if (seen := datetime.fromisoformat(date)) <= since:
            return []
        # An edit moves the issue's date, and unlike other changes adds nothing to its timeline.
        dates = (when(one, "updated_at") for one in self._timeline(issue))
        if not earlier and any(abs(seen - at) <= timedelta(seconds=1) for at in dates):
            return [issue.author]
        writers = (one["login"] for one in self._call("GET", "/assignees").json())
        return [issue.author, *(name for name in writers if not self.is_us(name))]

    def is_blocked(self, issue: Issue) -> bool:
        if not (self._repository.get("internal_tracker") or {}).get("enable_issue_dependencies"):
            return False
        blockers = self._pages(f"/issues/{issue.number}/dependencies")
        return any(one["state"] == "open" for one in blockers)

    def attachments(self, issue: Issue, until: datetime | None) -> dict[str, str]:
        assets = issue.fields["assets"] or ()
        return _files([one for one in assets if not until or when(one) <= until])

    def base(self, issue: Issue, ask: Word) -> str:
        branch = issue.fields["ref"]
        for change in reversed(self._timeline(issue)):
            if change["type"] == "change_issue_ref":
                if (change["id"],) < ask.order:
                    branch = change["new_ref"]
                    break
                branch = change["old_ref"]
        return str(branch).removeprefix("refs/heads/")

    def _word(self, kind: Kind, fields: Any, text: str, asks: bool = True) -> Word:
        id, at, repository = fields["id"], when(fields), self._repository
        # A migration puts everyone's old comments in the name of the user who ran it.
        user = "" if repository["original_url"] and at <= when(repository) else login(fields)
        word = Word(kind, id, (id,), at, fields["html_url"], user, text, asks)
        word.attachments = _files(fields.get("assets") or [])
        return word

    def _link(self, status: Any) -> str:
        """Gitea Actions give one without the site."""
        link: str = status["target_url"]
        return urljoin(self._site, link) if link.startswith("/") else link

    def _edits_on_page(self, issue: Issue) -> list[tuple[str, datetime]] | None:
        """Each entry is a line of HTML. They come newest first, and the last is the creation."""
        if self._repository["private"]:
            return None
        path = f"{self._repository['full_name']}/issues/{issue.number}/content-history/list"
        try:
            entries = Api(self._site, "Gitea").get(path, comment_id=0)["results"] or []
            edits = [
                re.findall(r'<strong>(.*)</strong>.*datetime="(.*?)"', one["name"])[0]
                for one in entries[:-1]
            ]
            dated = [(html.unescape(name), datetime.fromisoformat(at)) for name, at in edits]
        except (LookupError, RuntimeError, TypeError, ValueError):  # such as a page for logging in
            return None
        # A site may show full names, and the author may have chosen a trusted user's login as one.
        full_name = (issue.fields["user"] or {}).get("full_name")
        return [
            (issue.author if full_name and full_name in name else name, at) for name, at in dated
        ]

    @cached_property
    def _bodies(self) -> dict[str, list[str]]:
        """For each open issue: its body's digest, its date when that body was first seen, and the
        digest before that if there was one."""
        known: Any = Scratch("gitea").get(self._site + self._repo)
        return known or {}

    def _remember_bodies(self, issues: list[Issue]) -> None:
        before = dict(self._bodies)
        for issue in issues:
            number, digest = str(issue.number), _digest(issue.body)
            last = self._bodies.get(number, [])[:1]
            if not issue.is_open:
                self._bodies.pop(number, None)
            elif last != [digest]:
                self._bodies[number] = [digest, issue.updated.isoformat(), *last]
        if self._bodies != before and not self._preview:
            Scratch("gitea").put(self._site + self._repo, self._bodies)

    def _timeline(self, issue: Issue) -> list[Any]:
        """A page of references that the token may not see is empty, as the end is. With no page
        named Gitea gives them all, but does not promise to, so both ways are read."""
        if issue.number not in self._timelines:
            path = f"/issues/{issue.number}/timeline"
            found = [*(self._call("GET", path).json() or ()), *self._pages(path, counted=False)]
            self._timelines[issue.number] = list({one["id"]: one for one in found}.values())
        return self._timelines[issue.number]

    @cached_property
    def _account(self) -> httpx.Response:
        return self._api.request("GET", "/user")

    @cached_property
    def _repository(self) -> Any:
        return self._call("GET", "").json()

    def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._api.request(method, self._repo + path, **options)

    def _pages(
        self, path: str, *, counted: bool = True, member: str = "", **query: str
    ) -> Iterator[Any]:
        """Not every route has a `Link` header, or counts more than the page that it gives."""
        seen = 0
        for page in count(1):
            response = self._call("GET", path, params={**query, "limit": 50, "page": page})
            found = (response.json()[member] if member else response.json()) or []
            yield from found
            seen += len(found)
            total = float(response.headers.get("X-Total-Count", "inf"))
            if not found or (counted and seen >= total):
                return


def _files(assets: list[Any]) -> dict[str, str]:
    return {one["browser_download_url"]: one["name"] for one in assets}


def _digest(body: str) -> str:
    return sha256(body.encode(errors="replace")).hexdigest()[:32]
