"""The exceptions that an extension raises or meets."""

from __future__ import annotations

from ._base.rules import to_seconds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import timedelta
    from typing import Any

__all__ = ["RegistrationError", "RetryLater", "RpcError", "SerializationError", "ValidationError"]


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


class RetryLater(Exception):
    """Not now: try again after `seconds`.

    From a trigger it ends the round without stopping the host. From `on_started` it puts
    that one task off, and from `on_finished` the next try of the hook.
    """

    def __init__(self, seconds: float | timedelta = 60, reason: str = "") -> None:
        super().__init__(seconds, reason)
        self.seconds = max(to_seconds(seconds), 0.0)
        self.reason = reason

    def __str__(self) -> str:
        return self.reason or f"asked to wait {self.seconds:g} s"
