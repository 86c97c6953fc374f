"""GitHub's API. Each kind of event has its own ids, so an event carries its kind, and events are
ordered by time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from itertools import islice, takewhile
from typing import Any
from urllib.parse import quote

from .. import Scratch, Secret
from ..framing import log
from ._api import Refusal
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
from ._github_api import PAGE, GitHubApi
from ._text import paragraphs

EDITS = """
query Edits($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      lastEditedAt
      editor { login __typename }
      userContentEdits(first: 100) { nodes { editedAt editor { login __typename } } }
    }
  }
}
"""
VIEWER = "query Viewer { viewer { login } }"
_EVENTS: dict[str, Kind] = {"labeled": "label", "reopened": "reopen", "renamed": "title"}
_RANKS = {"comment": 1, "review": 2, "line": 2}  # within one second, after the issue's events
_FAILED = ("failure", "timed_out")
_MOST_ANNOTATIONS = 20


class GitHub(IssueForge):
    markup = "github"
    overlap = timedelta(minutes=2)  # its lists may lag behind a change

    def __init__(self, site: str, repo: str, token: Secret, *, preview: bool = False) -> None:
        self._api, self.token = GitHubApi(site, token, preview=preview), token
        self._repo = f"/repos/{quote(repo)}"
        self._failed: dict[str, list[Check]] = {}
        self._reviews: dict[int, list[Any]] = {}
        self._refused: set[str] = set()  # what the token may not read

    @property
    def git_url(self) -> str:
        return str(self._repository["clone_url"])

    @property
    def default_branch(self) -> str:
        return str(self._repository["default_branch"])

    def is_us(self, user: str) -> bool:
        return user == self._login

    def time(self) -> datetime:
        return self._api.time

    def pulls(self) -> list[Pull]:
        found = self._api.pages(f"{self._repo}/pulls", state="open")
        ours = (one for one in found if self.is_us(login(one)) and not is_from_a_fork(one))
        return list(map(read_pull, ours))

    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> str:
        new = {"head": branch, "base": base, "title": title[:256], "body": body, "draft": draft}
        return str(self._api.post(f"{self._repo}/pulls", new)["html_url"])

    def comments(self, number: int) -> list[Word]:
        found = self._api.pages(f"{self._repo}/issues/{number}/comments")
        return [_word("comment", one, when(one), one.get("body")) for one in found]

    def comment(self, number: int, text: str) -> None:
        self._api.post(f"{self._repo}/issues/{number}/comments", {"body": text})

    def reviews(self, pull: Pull) -> Iterator[Word]:
        """A reply to a comment on a line is a review too."""
        words: dict[int, Word] = {}
        for review in self._submitted(pull):
            asks = review["state"] in ("COMMENTED", "CHANGES_REQUESTED")
            word = _word("review", review, when(review, "submitted_at"), review["body"], asks)
            yield words.setdefault(review["id"], word)
        for line in self._api.pages(f"{self._repo}/pulls/{pull.number}/comments") if words else ():
            if review := words.get(line["pull_request_review_id"]):
                word = _word("line", line, review.at, line["body"], asks=False)
                number = line.get("line") or line.get("original_line")
                word.place = line["path"] + (f", line {number}" if number else "")
                word.order = (*review.order, line["id"])
                yield word

    def last_change(self, pull: Pull) -> datetime:
        reviews = (when(review, "submitted_at") for review in self._submitted(pull))
        return max([super().last_change(pull), *reviews])

    def failed_checks(self, pull: Pull) -> list[Check]:
        if pull.head not in self._failed:
            runs = self._if_allowed(self._check_runs, pull.head)
            if runs is None:  # as for a fine-grained token
                runs = self._if_allowed(self._workflow_runs, pull.head, lacking="Actions")
            statuses = self._if_allowed(self._statuses, pull.head, lacking="Commit statuses")
            found = [*(runs or ()), *(statuses or ())]
            self._failed[pull.head] = sorted(found, key=lambda check: (check.at, check.id))
        return self._failed[pull.head]

    def explain(self, check: Check) -> str:
        if check.details.endswith("/jobs"):
            return "\n".join(
                f"The job {job['name']} failed at the step {step['name']}."
                for job in self._api.pages(check.details, "jobs")
                for step in job.get("steps") or ()
                if step["conclusion"] in _FAILED
            )
        notes = islice(self._api.pages(check.details), PAGE) if check.details else ()
        worst_first = sorted(notes, key=lambda note: note["annotation_level"] != "failure")
        return "\n".join(
            f"{note['path']}, line {note['start_line']}: {note['message'] or note['title']}"
            for note in worst_first[:_MOST_ANNOTATIONS]
        )

    def changed(self, since: datetime | None, labels: Sequence[str]) -> dict[int, Issue]:
        def read(label: str) -> list[Any]:
            # Several labels in one filter would all be required, and a comma divides them.
            query = {"state": "open", "sort": "updated", "direction": "desc"}
            query |= {} if "," in label else {"labels": label}
            newest = self._api.pages(f"{self._repo}/issues", **query)
            return list(
                takewhile(lambda one: not since or when(one, "updated_at") >= since, newest)
            )

        found = []
        for label in labels:
            found += (listed := read(label))
            if len(listed) >= PAGE:  # one that closed between two pages would hide another
                found += read(label)
        return {one["number"]: read_issue(one) for one in found if not one.get("pull_request")}

    def issue(self, number: int) -> Issue | None:
        # First, since a repository that the token may no longer see answers 404 too.
        home = self._repository["html_url"]
        try:
            issue = read_issue(self._api.get(f"{self._repo}/issues/{number}"))
        except Refusal as refusal:
            if refusal.status in (404, 410):
                return None
            raise
        return issue if issue.url.startswith(f"{home}/issues/") else None  # or it was transferred

    def labels(self) -> list[str]:
        return [label["name"] for label in self._api.pages(f"{self._repo}/labels")]

    def events(self, issue: Issue) -> list[Word]:
        words = []
        for event in self._api.pages(f"{self._repo}/issues/{issue.number}/events"):
            if kind := _EVENTS.get(event["event"]):
                fields = {"user": event["actor"], "html_url": f"{issue.url}#event-{event['id']}"}
                name = (event.get("label") or {}).get("name")
                words.append(_word(kind, event | fields, when(event), name, kind != "title"))
        return words

    def editors(self, issue: Issue, since: datetime) -> list[str]:
        """No event tells of an edit of the body, and only GraphQL has its history."""
        if issue.updated < since:
            return []
        owner, name = self._repository["full_name"].split("/")
        data = self._api.query(EDITS, owner=owner, name=name, number=issue.number)
        found = data["repository"]["issue"]
        edits = [found | {"editedAt": found["lastEditedAt"]}]
        edits += (found["userContentEdits"] or {}).get("nodes") or ()
        return [
            # Unlike the REST API, it gives an app's login with no suffix.
            login(edit, "editor") + "[bot]" * ((edit["editor"] or {}).get("__typename") == "Bot")
            for edit in edits
            if edit and edit["editedAt"] and when(edit, "editedAt") >= since
        ]

    def is_blocked(self, issue: Issue) -> bool:
        return bool((issue.fields.get("issue_dependencies_summary") or {}).get("blocked_by"))

    def _submitted(self, pull: Pull) -> list[Any]:
        """A person's own token sees their drafts too."""
        if pull.number not in self._reviews:
            found = self._api.pages(f"{self._repo}/pulls/{pull.number}/reviews")
            self._reviews[pull.number] = [one for one in found if one.get("submitted_at")]
        return self._reviews[pull.number]

    def _check_runs(self, commit: str) -> Iterator[Check]:
        for run in self._api.pages(f"{self._repo}/commits/{commit}/check-runs", "check_runs"):
            if run["conclusion"] in _FAILED:
                output, at = run["output"], when(run, "completed_at")
                text = paragraphs(output["title"], output["summary"], output["text"])
                notes = f"{self._repo}/check-runs/{run['id']}/annotations"
                details = notes if output["annotations_count"] else ""
                yield Check(
                    f"run-{run['id']}", at, run["name"], text, run["html_url"] or "", details
                )

    def _workflow_runs(self, commit: str) -> Iterator[Check]:
        runs = self._api.pages(f"{self._repo}/actions/runs", "workflow_runs", head_sha=commit)
        oldest_first = sorted(runs, key=lambda run: run["id"])
        for run in {(run["workflow_id"], run["event"]): run for run in oldest_first}.values():
            if run["conclusion"] in _FAILED:
                id, at = f"workflow-{run['id']}-{run.get('run_attempt')}", when(run, "updated_at")
                jobs = f"{self._repo}/actions/runs/{run['id']}/jobs"
                yield Check(id, at, run.get("name") or run["path"], "", run["html_url"], jobs)

    def _statuses(self, commit: str) -> Iterator[Check]:
        for one in self._api.pages(f"{self._repo}/commits/{commit}/status", "statuses"):
            if one["state"] in ("failure", "error"):
                text, url = one["description"] or "", one["target_url"] or ""
                yield Check(f"status-{one['id']}", when(one), one["context"], text, url)

    def _if_allowed(
        self, read: Callable[[str], Iterator[Check]], commit: str, lacking: str = ""
    ) -> list[Check] | None:
        """Reviews go on without checks. `lacking` is the permission to ask for, once a day."""
        try:
            return None if read.__name__ in self._refused else list(read(commit))
        except Refusal as refusal:
            if refusal.status not in (403, 404, 501):
                raise
        self._refused.add(read.__name__)
        said, key, today = Scratch("github"), self._repo + lacking, str(self._api.time.date())
        if lacking and said.get(key) != today:
            said.put(key, today)
            advice = f'Give it the permission "{lacking}", to read'
            log(f"GITHUB_TOKEN may not read some checks, so those start no agent. {advice}.")
        return None

    @cached_property
    def _login(self) -> str:
        """An app's token may ask who it is only through GraphQL, which has no free answers."""
        try:
            return str(self._api.get("/user")["login"])
        except Refusal as refusal:
            if refusal.status != 403 or "integration" not in str(refusal):
                raise
        return f"{self._api.query(VIEWER)['viewer']['login'].removesuffix('[bot]')}[bot]"

    @cached_property
    def _repository(self) -> Any:
        return self._api.get(self._repo)


def _word(kind: Kind, fields: Any, at: datetime, text: str | None, asks: bool = True) -> Word:
    event, order = f"{kind}-{fields['id']}", (at.timestamp(), _RANKS.get(kind, 0), fields["id"])
    return Word(kind, event, order, at, fields["html_url"], login(fields), text or "", asks)
