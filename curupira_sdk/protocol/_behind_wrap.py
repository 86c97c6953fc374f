"""What `curupira-sdk wrap` adds to the protocol. These models are only the schemas' source."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict


class _Addition(BaseModel):
    model_config = ConfigDict(defer_build=True, use_attribute_docstrings=True)


class Attempt(_Addition):
    """The value of CURUPIRA_SDK_ATTEMPT in a hook's process. What is not known is null."""

    number: int
    """1 for a key's first attempt, and one more for each retry, veto or repeat."""
    outcome: Literal["succeeded", "failed", "interrupted", "unknown"] | None
    """Null in onStarted. It is "unknown" if the SDK could not learn it."""
    exit_code: int | None
    """The agent's exit status; negative if a signal ended it."""
    final: bool | None
    """True when no further attempt is planned. Null in onStarted."""
    started: datetime | None
    """When the task was claimed."""
    branch: str | None
    """The task's git branch."""
    worktree: str | None
    """The agent's folder, which is gone when onFinished is tried again."""
    summary: str | None
    """The agent's last message, at most 8,000 characters."""
    reason: str | None
    """Why the attempt did not succeed."""
    cost: float | None
    """US dollars, as the agent reported them."""
    tokens: int | None
    """Those read and written, as the agent reported them."""
    log: str | None
    """The file that holds the agent's output."""
    commit: str | None
    """The worktree's files as the agent left them, kept in the checkout."""
    changed: bool | None
    """Whether those differ from the files that the agent was given."""
    checkout: str | None
    """The host's clone, which outlasts the worktree."""
    base: str | None
    """The commit at which the agent began. Null in onStarted."""
    link: str | None
    """The address of what was delivered. onFinished sets it with a "link" in its result."""


class Wait(_Addition):
    """For the code -32029."""

    seconds: float | str | None = None
    """A duration, a Unix time, or a Retry-After header as it came. Null means a minute."""


class HookError(_Addition):
    """An error that asks wrap for a wait (-32029), a skip (-32030) or a failure (-32031)."""

    code: Literal[-32029, -32030, -32031]
    message: str
    """The reason, for the log, `tasks why` and the attempt."""
    data: Wait | None = None
