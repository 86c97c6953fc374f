"""How long to wait, from whatever a service said: `Retry-After`, or a rate limit's reset."""

from __future__ import annotations

import time

from .rules import is_finite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from datetime import datetime
    from typing import Any

# As a wait this is 31 years; as a moment it is 2001. In milliseconds the same holds.
_UNIX_SECONDS, _UNIX_MILLISECONDS = 10**9, 10**12


def seconds_to_wait(said: Any) -> float | None:
    """None if `said` is neither a duration nor a moment. A moment that has passed gives 0."""
    try:
        seconds = _seconds(said.decode() if isinstance(said, bytes) else said)
    except (TypeError, ValueError, OverflowError, OSError):
        return None
    return max(seconds, 0.0) if is_finite(seconds) else None


def _seconds(said: Any) -> float:
    if hasattr(said, "total_seconds"):
        return float(said.total_seconds())
    if hasattr(said, "timestamp"):
        return float(said.timestamp()) - time.time()
    try:
        number = float(said)
    except ValueError:
        return _seconds(_moment(said.strip()))
    if number >= _UNIX_MILLISECONDS:
        number /= 1000
    return number - time.time() if number >= _UNIX_SECONDS else number


def _moment(text: str) -> datetime:
    """An HTTP date, or ISO 8601. A server that names no zone means UTC."""
    from datetime import UTC, datetime
    from email.utils import parsedate_to_datetime

    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = parsedate_to_datetime(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
