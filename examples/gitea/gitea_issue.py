"""One issue as it stands: its history, its pull requests, and what people have said."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from gitea_client import Gitea, login, when

from curupira_sdk import RetryLater


@dataclass
class Word:
    """Something that a user said or did. Gitea numbers all of these in one sequence."""

    id: int
    at: datetime
    url: str
    user: str
    text: str = ""
    asks: bool = True  # for an agent
    pull: int = 0


class Issue:
    def __init__(self, gitea: Gitea, fields: Any) -> None:
        self.gitea, self.fields, self.number = gitea, fields, fields["number"]
        self.timeline = gitea.timeline(self.number)
        self.pulls = [pull for pull in gitea.open_pulls if issue_of(pull) == self.number]

    @classmethod
    def read(cls, gitea: Gitea, number: int, label: str, fields: Any = None) -> Self | None:
        """None unless it is open and has the label."""
        fields = fields or gitea.issue(number)
        if not fields or fields["state"] != "open" or not has_label(fields["labels"], label):
            return None
        try:
            return cls(gitea, fields)
        except (RetryLater, RuntimeError):
            if gitea.issue(number):  # the timeline of one that was just deleted answers 500
                raise
            return None

    def pull(self, number: int = 0) -> Any:
        """That open pull request, or with no number the newest. None if there is none."""
        pulls = [pull for pull in self.pulls if number in (0, pull["number"])]
        return max(pulls, key=lambda pull: pull["number"], default=None)

    def closed_pulls(self) -> list[int]:
        named = [event["ref_issue"] for event in self._own("pull_ref") if event["ref_issue"]]
        return [pull["number"] for pull in named if pull["state"] == "closed"]

    def told(self) -> list[Any]:
        """The bot's comments."""
        return self._own("comment")

    def branch_at(self, event: int) -> str:
        """The issue's branch field as it stood then. Its author may have changed it since."""
        branch = self.fields["ref"]
        for change in reversed(self.timeline):
            if change["type"] == "change_issue_ref":
                if change["id"] < event:
                    return str(change["new_ref"]).removeprefix("refs/heads/")
                branch = change["old_ref"]
        return str(branch).removeprefix("refs/heads/")

    def words(self, label: str, trusted: list[str]) -> list[Word]:
        """Of trusted users, here and on the open pull requests. None until one of them has put
        the label on."""
        labellings = [
            _word(event, text="")
            for event in self.timeline
            if event["type"] == "label" and event["body"] and has_label([event["label"]], label)
        ]
        said = [_word(event) for event in self.timeline if event["type"] in ("comment", "reopen")]
        said += [word for pull in self.pulls for word in self._words_on(pull["number"])]
        said = [word for word in said if word.user != self.gitea.bot]
        logins, repository = {name.lower() for name in trusted}, self.gitea.repository

        def counts(word: Word) -> bool:
            # A migration puts everyone's old comments in the name of the user who ran it.
            is_migrated = repository["original_url"] and word.at <= when(repository)
            return word.user.lower() in logins and not is_migrated

        words = filter(counts, labellings + said) if any(map(counts, labellings)) else []
        return sorted(words, key=lambda word: word.id)

    def _words_on(self, pull: int) -> Iterator[Word]:
        """Not from its timeline, where comments on lines leave gaps that pass for the end."""
        for comment in self.gitea.call("GET", f"/issues/{pull}/comments").json():
            yield _word(comment, pull=pull)
        for review in self.gitea.pages(f"/pulls/{pull}/reviews"):
            if review["state"] not in ("COMMENT", "REQUEST_CHANGES", "APPROVED"):
                continue  # a draft, or only a request for a review
            at, url = when(review, "updated_at"), review["html_url"]
            if event := re.search(r"#issuecomment-(\d+)$", url):
                asks = review["state"] != "APPROVED" and not review["dismissed"]
                yield Word(int(event[1]), at, url, login(review), review["body"], asks, pull)
            path = f"/pulls/{pull}/reviews/{review['id']}/comments"
            for line in self.gitea.call("GET", path).json() if review["comments_count"] else []:
                place = f"{line['path']}, line {line['position'] or line['original_position']}"
                # Anyone's later reply is listed here too, and is a request of its own.
                yield _word(line, text=f"({place}) {line['body']}", asks=when(line) > at, pull=pull)

    def _own(self, kind: str) -> list[Any]:
        return [one for one in self.timeline if (one["type"], login(one)) == (kind, self.gitea.bot)]


def issue_of(pull: Any) -> int | None:
    """By the name that `gitea_delivery` gave its branch."""
    named = re.fullmatch(r"agent[/-](\d+)(-\d+)*", pull["head"]["ref"])
    return int(named[1]) if named else None


def has_label(labels: list[Any], name: str) -> bool:
    return any(label and label["name"].casefold() == name.casefold() for label in labels)


def _word(event: Any, **more: Any) -> Word:
    more = {"text": event["body"]} | more
    return Word(event["id"], when(event), event["html_url"], login(event), **more)
