"""Where an agent starts from, and how its work becomes a pull request."""

from __future__ import annotations

import re
from pathlib import Path

from .. import Attempt, Skip
from . import _branches
from ._api import Refusal
from ._git import Clone, GitError, ask
from ._matter import Matter
from ._text import closing_nothing, paragraphs
from ._tracker import Note

_LEFT_OVER = "The agent's work"  # the SDK's message for the commit of uncommitted files
_NOTHING = Note("The agent has ended, and changed nothing.")


def prepare(matter: Matter, worktree: Path) -> Note:
    """Move the worktree to the open pull request, or else to the base. Returns any remarks."""
    remarks, named = {}, matter.request.base
    with Clone(worktree, matter.forge) as clone:
        branch = matter.pull.branch if matter.pull else _base(matter, clone)
        if not matter.pull and named not in ("", branch):
            remarks[f"It works from `{branch}`, since the branch field names no branch."] = named
        if clone.start_from(clone.fetch(branch)):
            try:
                clone.fill_submodules()
            except GitError as error:  # most tasks can do without one that is out of reach
                remarks["It works without a submodule that git could not fetch."] = str(error)
    return Note(paragraphs(*remarks), quoted=paragraphs(*remarks.values()))


def deliver(matter: Matter, attempt: Attempt, description: str) -> Note:
    """Returns the news, with a link if there is work to review. Each step is safe to repeat."""
    if attempt.changed is False:
        return _NOTHING
    if not (attempt.commit or attempt.worktree):
        return Note("The agent has ended. It had no worktree of its own, so nothing is pushed.")
    checkout, kept = _kept(matter, attempt)
    with Clone(checkout, matter.forge) as clone:
        pull = matter.pull
        base = pull.base if pull else _base(matter, clone)
        head = clone.fetch(pull.branch) if pull else ""
        base_tip = clone.fetch(base)
        if clone.contains(base_tip, kept) or (kept == head and not attempt.changed):
            return _NOTHING
        began = attempt.base or matter.request.head
        if not pull and began and not clone.contains(base_tip, began):
            # A new pull request would bring back what was turned down, or merged as other commits.
            raise Skip("it builds on a pull request which was closed meanwhile")
        known = [tip for tip in (head, base_tip) if tip]
        commit = _reworded(clone, kept, [*known, *filter(None, [attempt.base])], matter.subject)
        if pull and (clone.contains(commit, head) or clone.contains(head, commit)):
            branch, url = pull.branch, pull.url
            if not clone.contains(head, commit):
                clone.push(commit, branch, known)
        else:  # the first work, or someone else has pushed meanwhile
            branch = _new_branch(matter, attempt, clone, commit)
            clone.push(commit, branch, known)
            url = _open_pull(matter, branch, base, description)
    return Note(f"The agent has ended. Its work is in the pull request from `{branch}`.", url)


def is_on_a_remote(attempt: Attempt) -> bool:
    """Whether the agent has pushed its work itself."""
    if not (attempt.commit and attempt.checkout) or attempt.changed is False:
        return False
    return not ask(attempt.checkout, "rev-list", "-1", attempt.commit, "--not", "--remotes")


def _kept(matter: Matter, attempt: Attempt) -> tuple[Path, str]:
    """The clone, and the commit."""
    if attempt.checkout and attempt.commit:
        return attempt.checkout, attempt.commit
    if attempt.worktree:  # SDK 0.3 kept no commit, and its Gitea connector kept one under this name
        checkout = attempt.worktree.parents[1].with_suffix("")
        ref = f"refs/agent/{matter.request.event}-{attempt.number}"
        if commit := ask(checkout, "for-each-ref", "--format=%(objectname)", ref):
            return checkout, commit
    raise RuntimeError("The agent's files could not be kept. The host's output says why.")


def _base(matter: Matter, clone: Clone) -> str:
    named = matter.request.base
    return named if named and named in clone.branches else matter.forge.default_branch


def _reworded(clone: Clone, last: str, known: list[str], subject: str) -> str:
    """With a subject for what was left uncommitted, and no message that closes an issue. A second
    call gives the same commit."""
    new: dict[str, str] = {}
    for commit in clone.commits(last, without=known):
        headers, _, message = clone.read_commit(commit).partition("\n\n")
        said = closing_nothing(subject if message.strip() == _LEFT_OVER else message)
        moved = re.sub(r"(?m)(?<=^parent )\w+", lambda old: new.get(old[0], old[0]), headers)
        if (moved, said) != (headers, message):
            unsigned = re.sub(r"\ngpgsig\S* .*(\n .*)*", "", moved)
            new[commit] = clone.write_commit(f"{unsigned}\n\n{said}\n")
    return new.get(last, last)


def _new_branch(matter: Matter, attempt: Attempt, clone: Clone, commit: str) -> str:
    """Never one that is there already, unless an earlier try made it."""
    *names, last = _branches.names(matter.ticket, matter.request.event, attempt.number)
    for name in names:
        # Git cannot have both `agent` and `agent/1`.
        nested = (
            f"{name}/".startswith(f"{b}/") or b.startswith(f"{name}/") for b in clone.branches
        )
        if clone.branches.get(name) == commit or not any(nested):
            return name
    return last


def _open_pull(matter: Matter, branch: str, base: str, description: str) -> str:
    title = closing_nothing(matter.title)
    body = paragraphs(matter.reference, closing_nothing(description))
    try:
        return matter.forge.open_pull(branch, base, title, body, draft=matter.draft)
    except Refusal:  # a status does not tell a duplicate from any other fault
        for pull in matter.forge.pulls():
            if pull.branch == branch:
                return pull.url
        raise
