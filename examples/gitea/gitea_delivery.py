"""Where an agent starts from, and how its work becomes a pull request."""

from pathlib import Path

from gitea_git import Clone
from gitea_issue import Issue
from gitea_reports import account, closing_nothing, fenced, paragraphs
from gitea_requests import Request

from curupira_sdk import Attempt, Skip

NOTHING = "The agent has ended, and changed nothing."


def prepare(issue: Issue, request: Request, worktree: Path) -> str:
    """Move the worktree to the open pull request, or else to the base. Returns a remark."""
    clone = Clone(worktree, issue.gitea)
    pull = issue.pull(request.pull)
    branch = pull["head"]["ref"] if pull else _base(issue, request, clone)
    clone.start_from(clone.fetch(branch))
    if pull or request.base in ("", branch):
        return ""
    remark = f"It works from `{branch}`, since the issue's branch field names no branch:"
    return paragraphs(remark, fenced(request.base))


def deliver(issue: Issue, request: Request, attempt: Attempt) -> str:
    """Returns the news. Each step is safe to repeat."""
    if not attempt.worktree:
        return "The agent has ended. Only `curupira-sdk host`, with worktrees, pushes its work."
    if attempt.changed is False:
        return NOTHING
    clone = Clone(attempt.checkout or attempt.worktree.parents[1].with_suffix(""), issue.gitea)
    # SDK 0.3 gave no commit. For a task that ended then, this extension kept one itself.
    kept = attempt.commit or clone.find(f"refs/agent/{request.event}-{attempt.number}")
    if not kept:
        raise RuntimeError("The agent's files could not be kept. The host's output says why.")
    pull = issue.pull(request.pull)
    base = pull["base"]["ref"] if pull else _base(issue, request, clone)
    head = clone.fetch(pull["head"]["ref"]) if pull else None
    base_tip = clone.fetch(base)
    if clone.contains(base_tip, kept) or (kept == head and not attempt.changed):
        return NOTHING
    title = closing_nothing(request.title)
    commit = clone.titled(kept, f"{title} (#{request.number})")
    if head and (clone.contains(commit, head) or clone.contains(head, commit)):
        branch = pull["head"]["ref"]
        if not clone.contains(head, commit):
            clone.push(commit, branch)
    else:  # the first work, or someone else has pushed meanwhile
        _refuse_closed_work(issue, clone, commit, base_tip)
        branch = _new_branch(clone, request, attempt, commit)
        clone.push(commit, branch)
        body = paragraphs(f"Closes #{request.number}", closing_nothing(account(attempt)))
        new = {"head": branch, "base": base, "title": title, "body": body}
        issue.gitea.call("POST", "/pulls", json=new, allow=409)  # 409: an earlier try opened it
    return f"The agent has ended. Its work is in the pull request from `{branch}`."


def _base(issue: Issue, request: Request, clone: Clone) -> str:
    default: str = issue.gitea.repository["default_branch"]
    return request.base if request.base in clone.branches else default


def _refuse_closed_work(issue: Issue, clone: Clone, commit: str, base_tip: str) -> None:
    """A new pull request would bring back what was turned down, or was merged as other commits."""
    for number in issue.closed_pulls():
        head = clone.head_of_pull(number)
        if head and clone.contains(commit, head) and not clone.contains(base_tip, head):
            raise Skip(f"it builds on pull request {number}, which was closed meanwhile")


def _new_branch(clone: Clone, request: Request, attempt: Attempt, commit: str) -> str:
    """Never one that is there already, unless an earlier try made it."""
    own = f"{request.number}-{abs(request.event)}"
    for name in (f"agent/{request.number}", f"agent/{own}"):
        # Git cannot have both `agent` and `agent/1`.
        nested = (
            f"{name}/".startswith(f"{b}/") or b.startswith(f"{name}/") for b in clone.branches
        )
        if clone.branches.get(name) == commit or not any(nested):
            return name
    return f"agent-{own}-{attempt.number}"
