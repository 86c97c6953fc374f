"""The exceptions that an extension raises or meets."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import datetime, timedelta
    from typing import Any

__all__ = [
    "Failed",
    "RegistrationError",
    "RetryLater",
    "RpcError",
    "SerializationError",
    "Skip",
    "ValidationError",
]

_DEFAULT_WAIT = 60.0


class RegistrationError(Exception):
    """A trigger or hook is declared in a way that cannot work."""


class ValidationError(Exception):
    """An automation's settings are wrong. The host shows the message to its user."""


class SerializationError(Exception):
    """What a trigger gave cannot be sent as an item."""


class RpcError(Exception):
    """An error reply with a code of your choice. The host prints the message and the code."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class Skip(Exception):
    """From `on_started`: this task is no longer wanted. No agent starts, and it rests as `skipped`.

    From `on_finished`: its work is not delivered, and it rests likewise.

    Args:
        reason: What `tasks why` says.
    """

    def __init__(self, reason: str = "") -> None:
        super().__init__(reason)
        self.reason = reason


class Failed(Exception):
    """From `on_finished`: the agent's work is not good enough, so the attempt is a failure.

    The hook is then called again, with the outcome `"failed"`.

    Args:
        reason: What `Attempt.reason` then holds.
    """

    def __init__(self, reason: str = "") -> None:
        super().__init__(reason)
        self.reason = reason


class RetryLater(Exception):
    """Not now: try again after `seconds`.

    From a trigger it ends the round without stopping the host. From `on_started` it puts
    that one task off, and from `on_finished` the next try of the hook.

    Args:
        seconds: A duration (seconds, their text or a `timedelta`), or the moment at which to
            go on (a `datetime`, an HTTP or ISO 8601 date, or a Unix time in seconds or
            milliseconds). `None`, and text that is none of these, mean a minute. So a
            `Retry-After` header may be passed as it is, present or not.
        reason: What the log says.
    """

    def __init__(
        self, seconds: float | str | timedelta | datetime | None = 60, reason: str = ""
    ) -> None:
        from ._base.waits import seconds_to_wait

        super().__init__(seconds, reason)
        wait = seconds_to_wait(seconds)
        self.seconds = _DEFAULT_WAIT if wait is None else wait
        self.reason = reason
        self._unreadable = seconds if wait is None else None

    def __str__(self) -> str:
        text = self.reason or f"asked to wait {self.seconds:g} s"
        if self._unreadable is None:
            return text
        return f"{text} ({self._unreadable!r} is not a duration or a date)"
