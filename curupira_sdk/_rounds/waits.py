"""Errors that will pass, and leaving a source alone for a while after one.

Any trigger may raise RetryLater, so every round must look. A wait is therefore a small file in
`pauses/`, not a row: looking costs one `stat`, and a trigger with no key never opens the ledger.
"""

from __future__ import annotations

import os
from contextlib import suppress

from .._agents import stored
from .._base.clock import LONGEST_WAIT, MINUTE, now
from .._base.faults import LedgerError
from .._base.record import Record
from .._base.rules import LIFT_A_WAIT, pause_folder, state_folder
from .._runtime.deadline import TimedOut
from .._runtime.runner import summarize
from ..errors import RetryLater, SerializationError, ValidationError
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .automation import Automation

_NEVER_PASS = (LedgerError, SerializationError, ValidationError, KeyboardInterrupt, GeneratorExit)


class Wait(Record):
    path: str = ""
    until: float = 0
    since: float = 0
    reason: str = "its reason was not kept"
    about: dict[str, str] = {}  # noqa: RUF012  # the members of its scope

    def lift(self) -> None:
        with suppress(OSError):
            os.remove(self.path)
            os.rmdir(os.path.dirname(self.path))


def asked_for(error: BaseException, label: str) -> float | None:
    """The seconds of a RetryLater, within their bound."""
    if not isinstance(error, RetryLater):
        return None
    if error.seconds > LONGEST_WAIT:
        log(f"{label}: a wait of {error.seconds:,.0f} s was asked for. The longest is a day.")
    return min(error.seconds, LONGEST_WAIT)


def seconds_after(automation: Automation, error: BaseException) -> float | None:
    """None unless the error is one that will pass."""
    if isinstance(error, _NEVER_PASS):
        return None
    if isinstance(error, RetryLater):
        return asked_for(error, automation.label)
    if isinstance(error, BaseExceptionGroup):  # from a task group
        waits = [seconds_after(automation, part) for part in error.exceptions]
        if None not in waits or error.subgroup(_NEVER_PASS):
            return None if None in waits else max(wait or 0 for wait in waits)
    return MINUTE if isinstance(error, (TimedOut, *automation.trigger.retry_on)) else None


def begin(automation: Automation, error: BaseException, seconds: float | None, scope: str) -> None:
    seconds = MINUTE if seconds is None else seconds
    reason, path = summarize(error), _path(automation)
    outlook = f"Asking the source again in {seconds:g} s. {LIFT_A_WAIT}"
    log(f"{automation.label}: {reason.rstrip('.')}. {outlook}")
    about = vars(automation.own_scope) | {"id": scope or automation.own_scope.id}
    try:
        os.makedirs(state_folder(), 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        stored.write(path, until=now() + seconds, since=now(), reason=reason, about=about)
    except OSError as error:
        log(f"The wait could not be saved, so the next round asks at once: {error}")


def is_waiting(automation: Automation) -> bool:
    if (wait := _read(path := _path(automation))) is None:
        Wait(path=path).lift()
        return False
    left = f"{wait.until - now():.0f} s, after {wait.reason}"
    log(f"{automation.label}: not asking the source for another {left}. {LIFT_A_WAIT}")
    return True


def every_wait() -> Iterator[Wait]:
    for folder, _, names in sorted(os.walk(os.path.join(state_folder(), "pauses"))):
        yield from filter(None, (_read(os.path.join(folder, name)) for name in sorted(names)))


def pause_all(until: float | None) -> None:
    """An operator's pause of everything is in the ledger. This is its copy for triggers with no
    key. Version 1 has `until`, which is null if it lasts until `tasks resume`."""
    os.makedirs(state_folder(), 0o700, exist_ok=True)
    stored.write(_pause_file(), until=until)


def resume_all() -> None:
    with suppress(FileNotFoundError):
        os.remove(_pause_file())


def all_is_paused() -> bool:
    until = stored.read(_pause_file()).get("until", 0)
    return until is None or (isinstance(until, int | float) and now() < until)


def _pause_file() -> str:
    return os.path.join(state_folder(), "paused.json")


def _read(path: str) -> Wait | None:
    """None if it is over, unreadable or from a wrong clock: asking early loses nothing."""
    members = {name: value for name, value in stored.read(path).items() if hasattr(Wait, name)}
    wait = Wait(**{"since": now()} | members).but(path=path)
    with suppress(TypeError):
        if now() < wait.until <= now() + LONGEST_WAIT + MINUTE and wait.since <= now() + MINUTE:
            return wait
        if wait.until > now():
            left = wait.until - now()
            log(f"A wait of {left:,.0f} s came from a wrong clock or number, and ends.")
    return None


def _path(automation: Automation) -> str:
    return os.path.join(pause_folder(*automation.family[:2]), automation.own_scope.id)
