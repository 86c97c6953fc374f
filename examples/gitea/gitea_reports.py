"""What the bot writes. Words of an agent or a stranger stay text."""

import re

from gitea_client import login
from gitea_issue import Issue
from gitea_requests import STARTED, STUCK, Request

from curupira_sdk import Attempt, Skip

MOST_CHECKS = 2  # follow-ups in a row with no word from a person
ON_A_CHECK = f"{STARTED} on a failed check."


class Report:
    """The comments on one attempt."""

    def __init__(self, issue: Issue, request: Request, attempt: Attempt) -> None:
        self._issue, self._request, self._attempt = issue, request, attempt

    def started(self, remark: str) -> None:
        news = ON_A_CHECK if self._request.is_check else f"{STARTED}."
        self._comment(self._issue.number, news, remark)

    def ended(self, news: str) -> None:
        self._tell(news, account(self._attempt))

    def failed(self) -> None:
        why = fenced(self._attempt.reason or "")
        self._tell("The agent failed. Comment to start another.", why, account(self._attempt))

    def undelivered(self, error: Exception) -> None:
        attempt, kept = self._attempt, ""
        if attempt.commit:
            kept = f"It is kept for 30 days as `{attempt.commit}` in `{attempt.checkout}`."
        outlook = "Comment to start another." if isinstance(error, Skip) else "It is tried again."
        news = f"The agent's work could not be delivered. {outlook}"
        self._tell(news, kept, fenced(str(error)[-2000:]), account(attempt))

    def has_tried_enough(self) -> bool:
        """Another attempt at the same request is not another follow-up."""
        in_a_row: set[str] = set()
        for comment in self._issue.told():
            if comment["body"].startswith(ON_A_CHECK):
                in_a_row.update(re.findall(r"#check(-\d+)", comment["body"])[:1])
            elif comment["body"].startswith(STARTED):
                in_a_row.clear()
        return len(in_a_row - {str(self._request.event)}) >= MOST_CHECKS

    def ask_for_a_person(self) -> None:
        need = "A person has to look. Comment to start another agent."
        self._tell(f"{STUCK} after {MOST_CHECKS} follow-ups. {need}")

    def _tell(self, news: str, *details: str) -> None:
        """On the issue, and on the pull request if that is where it was asked."""
        self._comment(self._issue.number, news, *details)
        if self._request.pull and self._issue.pull(self._request.pull):
            self._comment(self._request.pull, news, *details)

    def _comment(self, number: int, news: str, *details: str) -> None:
        """Its first line names the attempt, so a hook that runs twice finds it already there."""
        gitea, path = self._issue.gitea, f"/issues/{number}/comments"
        first = f"{news} (Attempt {self._attempt.number} at [this request]({self._request.url}).)"
        own = [one["body"] for one in gitea.call("GET", path).json() if login(one) == gitea.bot]
        if not any(text.startswith(first) for text in own):
            gitea.call("POST", path, json={"body": paragraphs(first, *details)})


def account(attempt: Attempt) -> str:
    """The agent's summary and cost, as far as they are known."""
    cost = attempt.cost
    price = (
        "" if cost is None else f"The agent reported a cost of ${cost:.{4 if cost < 0.01 else 2}f}."
    )
    return paragraphs(fenced(attempt.summary or ""), price)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def fenced(text: str) -> str:
    """Gitea finds no mention or reference in a fence, which only one as long can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return text and f"{fence}text\n{text.replace(chr(0), '')}\n{fence}"


def closing_nothing(text: str) -> str:
    """For what may end in a commit's message, where there are no fences: a title, and a pull
    request's description, which Gitea proposes for a squash. `Fixes #7` is `Fixes issue #7`."""
    keyword = r"\b(close[sd]?|fix(e[sd])?|resolve[sd]?|reopen(s|ed)?):?\s+"
    return re.sub(keyword + r"(?=\S*([#!]|/issues/|/pulls/)\d)", r"\g<0>issue ", text, flags=re.I)
