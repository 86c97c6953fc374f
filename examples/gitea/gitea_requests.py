"""What asks for an agent: a trusted person, or a check that has failed."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any
from urllib.parse import urljoin

from gitea_client import Gitea, when
from gitea_issue import Issue, Word, has_label, issue_of

MOST_CHARACTERS = 12_000  # two such fields, at four bytes each, stay under the host's limit
# The bot's comments begin so, and are all that it remembers of an issue.
STARTED = "An agent has started"
STUCK = "The checks still fail"


@dataclass
class Request:
    number: int
    event: int  # what asks: Gitea's id for what a person did, or a negative one for a check
    url: str
    title: str
    body: str
    comments: str
    base: str = ""  # the branch that it names, if any
    pull: int = 0  # the pull request on which it was asked
    head: str = ""  # its last commit then

    @property
    def is_check(self) -> bool:
        return self.event < 0


def requests(gitea: Gitea, label: str, trusted: list[str], since: datetime | None) -> list[Request]:
    changed = gitea.issues(since)
    if not since:
        _look_for_label(gitea, label, changed)
    failed = {}
    for pull in gitea.open_pulls:
        if number := issue_of(pull):
            # A check moves no `updated_at`, and a review only the pull request's.
            checks = failed[pull["number"]] = gitea.failed_checks(pull["head"]["sha"])
            if since and max([when(pull, "updated_at"), *map(when, checks)]) >= since:
                changed.setdefault(number, None)
    found: list[tuple[Word, Request]] = []
    for number, fields in changed.items():
        if issue := Issue.read(gitea, number, label, fields):
            found += _requests_on(issue, issue.words(label, trusted), failed, since)
    return [request for _, request in sorted(found, key=lambda one: (one[0].at, one[0].id))]


def check_is_due(issue: Issue, request: Request) -> bool:
    """Whether the commit that failed is still the pull request's head, and still fails."""
    head = issue.pull(request.pull)["head"]["sha"]
    return head == request.head and bool(issue.gitea.failed_checks(head))


def _requests_on(
    issue: Issue, words: list[Word], failed: dict[int, list[Any]], since: datetime | None
) -> Iterator[tuple[Word, Request]]:
    """Each with the word that gives it its turn. One task answers all that has been asked so
    far, since it carries every comment."""
    asks = [word for word in words if word.asks]
    if not asks:
        return
    last, told = asks[-1], issue.told()
    started = max((one["id"] for one in told if one["body"].startswith(STARTED)), default=0)
    if not since or last.at >= since:  # or else something else changed, or a later one was deleted
        first = next((word for word in asks if word.id > started), last)
        yield first, _request(issue, last, words, failed)
        if last.id > started:
            return
    if told and told[-1]["body"].startswith((STARTED, STUCK)):
        return  # the comment that ends this wait brings the issue up again
    for pull in issue.pulls:
        if checks := [check for check in failed[pull["number"]] if when(check) > last.at]:
            failure = _failure(pull, max(checks, key=lambda check: check["id"]))
            yield failure, _request(issue, failure, words, failed)


def _request(issue: Issue, ask: Word, words: list[Word], failed: dict[int, list[Any]]) -> Request:
    said = [f"{word.user}: {word.text}" for word in words if word.text]
    if (pull := issue.pull(ask.pull)) and (checks := failed[pull["number"]]):
        lines = (_describe(check, issue.gitea.site) for check in checks)
        said.append("\n".join(lines)[: MOST_CHARACTERS // 2])
    title, body = issue.fields["title"], issue.fields["body"][:MOST_CHARACTERS]
    comments = "\n\n".join(said)[-MOST_CHARACTERS:]
    common = issue.number, ask.id, ask.url, title, body, comments
    if ask.pull:
        return Request(*common, pull["base"]["ref"], ask.pull, pull["head"]["sha"])
    return Request(*common, issue.branch_at(ask.id))


def _failure(pull: Any, check: Any) -> Word:
    """Gitea numbers the results of each commit from 1, so the id is made from both."""
    event = -int(sha256(f"{pull['head']['sha']} {check['id']}".encode()).hexdigest()[:12], 16)
    return Word(event, when(check), f"{pull['html_url']}#check{event}", "", pull=pull["number"])


def _describe(check: Any, site: str) -> str:
    link = check["target_url"]
    link = urljoin(site, link) if link.startswith("/") else link  # as Gitea Actions give it
    return f"The check {check['context']} failed: {check['description'][:1000]} {link}".rstrip()


def _look_for_label(gitea: Gitea, label: str, issues: dict[int, Any]) -> None:
    """The token may not list an organisation's labels, so a missing one is no error."""
    in_use = [one for issue in issues.values() for one in issue["labels"]]
    if not has_label(in_use, label) and not has_label(list(gitea.pages("/labels")), label):
        name, advice = gitea.repository["full_name"], "make it, or correct the setting `label`"
        print(f'{name} has no label "{label}". Unless its owner has, {advice}.', file=sys.stderr)
