"""What a trigger or a hook may ask for by annotation, besides its settings."""

from __future__ import annotations

from types import GenericAlias

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import datetime
    from pathlib import Path
    from typing import Generic, Literal, TypeVar

    _T = TypeVar("_T")

    class _Generic(Generic[_T]): ...

else:  # the same, without importing `typing`
    _T = object

    class _Generic:
        __class_getitem__ = classmethod(GenericAlias)


class Poll:
    """Annotate a trigger's parameter with this to learn about the round. It is no setting.

    Attributes:
        preview: True in a dry run, which must change nothing.
        limit: The most items that the host takes in this round.
        repository: The automation's `repository`, an alias from the host's settings.
        keyed: Whether each item runs once, by the trigger's key or the automation's `task_key`.
        backlog: True in a reading whose items are all being skipped, by `task_backlog = "skip"`.
        prompt: The automation's `prompt`, as it is written.
    """

    __slots__ = ("backlog", "keyed", "limit", "preview", "prompt", "repository")

    def __init__(
        self,
        *,
        preview: bool = False,
        limit: int = 100,
        repository: str = "",
        keyed: bool = False,
        backlog: bool = False,
        prompt: str = "",
    ) -> None:
        self.preview = preview
        self.limit = limit
        self.repository = repository
        self.keyed = keyed
        self.backlog = backlog
        self.prompt = prompt

    def __repr__(self) -> str:
        return f"Poll(preview={self.preview}, limit={self.limit}, repository={self.repository!r})"


class Attempt:
    """Annotate a hook's parameter with this to learn about the task's run. It is no setting.

    Whatever cannot be known is `None`.

    Attributes:
        number: 1 for a key's first attempt, and one more for each retry, veto or repeat.
        outcome: `"succeeded"`, `"failed"` or, under `curupira-sdk host`, `"interrupted"`. It is
            `"unknown"` for a task with no key under the bare host, or where no host is found. It
            is `None` in `on_started`.
        exit_code: The agent's exit status; negative if a signal ended it.
        final: True when no further attempt is planned. It is `None` in `on_started`.
        started: When the task was claimed, in UTC.
        branch: The task's git branch.
        worktree: The folder that the agent works in. The host removes it, and the branch,
            after `on_finished`, so the folder is gone when that hook is tried again. Under the bare
            host it is `None` in `on_finished`.
        summary: The agent's last message, at most 8,000 characters, with secrets masked.
        reason: Why the attempt did not succeed, with secrets masked.
        cost: US dollars, as the agent reported them.
        tokens: Those read and written, as the agent reported them.
        log: The file that holds the agent's output for 7 days, with secrets masked.
        commit: The worktree's files as the agent left them, kept in `checkout` for 30 days.
            If it lacks some of the work, the attempt has failed. It is `None` if the work holds a
            secret.
        changed: Whether those differ from the files that the agent was given.
        checkout: The host's clone, which outlasts the worktree.
        base: The commit at which the agent began, so `base..commit` is all that it did. It is
            `None` in `on_started`.
        link: Yours to set in `on_finished`, to the address of what the hook delivered, such as a
            pull request. Listings and the monitor then show it.
    """

    def __init__(
        self,
        *,
        number: int = 1,
        outcome: Literal["succeeded", "failed", "interrupted", "unknown"] | None = None,
        exit_code: int | None = None,
        final: bool | None = None,
        started: datetime | None = None,
        branch: str | None = None,
        worktree: Path | None = None,
        summary: str | None = None,
        reason: str | None = None,
        cost: float | None = None,
        tokens: int | None = None,
        log: Path | None = None,
        commit: str | None = None,
        changed: bool | None = None,
        checkout: Path | None = None,
        base: str | None = None,
        link: str | None = None,
    ) -> None:
        self.number = number
        self.outcome = outcome
        self.exit_code = exit_code
        self.final = final
        self.started = started
        self.branch = branch
        self.worktree = worktree
        self.summary = summary
        self.reason = reason
        self.cost = cost
        self.tokens = tokens
        self.log = log
        self.commit = commit
        self.changed = changed
        self.checkout = checkout
        self.base = base
        self.link = link

    def __repr__(self) -> str:
        return f"Attempt({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


class Cursor(_Generic[_T]):
    """Annotate a trigger's parameter with `Cursor[T]` to remember how far it has read.

    `T` is any type that a setting may have. The value is saved when the trigger returns, together
    with every item that it gave, so it may be moved at any point.

    Attributes:
        value: As the last reading left it; `None` at first.
    """

    def __init__(self, value: _T | None = None) -> None:
        self.value = value

    def save(self) -> None:
        """Save the value now, with all that has been yielded, as after each page of a long read."""

    def __repr__(self) -> str:
        return f"Cursor({self.value!r})"
