"""What passes between `wrap` and a hook behind it, beyond the host's protocol.

The attempt goes in as JSON. `RetryLater`, `Skip` and `Failed` come out as codes of error replies,
and the attempt's `link` as a member of the result. Both ends are here, since the extension behind
`wrap` may be on this SDK too.
"""

from __future__ import annotations

import os
from contextlib import contextmanager
from datetime import datetime
from inspect import isawaitable
from pathlib import Path

from .._base.codec import decode, encode
from .._base.rules import RETRY_LATER, SKIP, WORK_FAILED, valid_unicode
from ..errors import Failed, RetryLater, RpcError, Skip
from .context import Attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_LONGEST = 8000  # of a text, as a variable holds at most 32,767 characters on Windows
_TYPES: dict[str, Callable[[str], object]] = {
    "started": datetime.fromisoformat,
    "worktree": Path,
    "log": Path,
    "checkout": Path,
}


def attempt_text(attempt: Attempt) -> str:
    """As the value of a variable, which is UTF-8 whatever the locale."""

    def plain(value: object) -> object:
        if isinstance(value, datetime):
            return value.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return str(value)[:_LONGEST] if isinstance(value, str | Path) else value

    members = {name: plain(value) for name, value in vars(attempt).items()}
    return os.fsdecode(valid_unicode(encode(members)).encode())


def read_attempt(text: str, attempt: Attempt | None = None) -> Attempt:
    """Into `attempt`, if its maker wants to see the `link` that a hook gives it."""
    attempt = attempt or Attempt()
    for name, value in decode(os.fsencode(text).decode()).items():
        if hasattr(attempt, name):
            setattr(attempt, name, _TYPES[name](value) if value and name in _TYPES else value)
    return attempt


def link_in(result: object) -> str | None:
    link = result.get("link") if type(result) is dict else None
    return link if type(link) is str else None


def call(hook: Callable[[], Any]) -> Any:
    """Run a hook, sync or async, so that what it asks for becomes a reply's code."""

    async def awaited() -> Any:
        with _as_replies():
            return await result

    with _as_replies():
        result = hook()
    return awaited() if isawaitable(result) else result


@contextmanager
def _as_replies() -> Iterator[None]:
    try:
        yield
    except RetryLater as error:
        raise RpcError(RETRY_LATER, str(error), {"seconds": error.seconds}) from None
    except (Skip, Failed) as error:
        raise RpcError(SKIP if isinstance(error, Skip) else WORK_FAILED, error.reason) from None


def from_reply(error: RpcError) -> Exception:
    if error.code == RETRY_LATER:
        return RetryLater(
            error.data.get("seconds") if type(error.data) is dict else None, str(error)
        )
    if error.code in (SKIP, WORK_FAILED):
        return (Skip if error.code == SKIP else Failed)(str(error))
    return error
