"""The id of an agent's conversation, found as the host finds the one that it stores."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, takewhile

from .facts import at, text


def session_asked_for(arguments: Sequence[str]) -> str | None:
    """The conversation that the host resumes, or for Copilot the one that it has named itself."""
    options = list(takewhile("--".__ne__, arguments))
    if options[:2] == ["exec", "resume"]:
        options[1] = "--resume"
    for option, following in pairwise([*options, ""]):
        if option in ("--resume", "--session"):
            return following or None
        if option.startswith("--session-id="):
            return option.partition("=")[2] or None
    return None


def session_in(event: object) -> str | None:
    """The host keeps the first that it sees."""
    names = ["sessionID", "session_id", "thread_id", "sessionId"]
    if at(event, "type") == "session":  # pi's header
        names.insert(0, "id")
    return next(filter(None, (text(event, name) for name in names)), None)
