"""Errors that will pass, and leaving a source alone for a while after one."""

from __future__ import annotations

import os

from .._base.clock import LONGEST_WAIT, MINUTE, now
from .._base.faults import LedgerError
from .._base.rules import LIFT_A_WAIT, pause_folder
from .._runtime.deadline import TimedOut
from .._runtime.runner import summarize
from ..errors import RetryLater, SerializationError, ValidationError
from ..framing import log
from . import pauses

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .automation import Automation

_NEVER_PASS = (LedgerError, SerializationError, ValidationError, KeyboardInterrupt, GeneratorExit)


def asked_for(error: BaseException, label: str) -> float | None:
    """The seconds of a RetryLater, within their bound."""
    if not isinstance(error, RetryLater):
        return None
    if error.seconds > LONGEST_WAIT:
        log(f"{label}: a wait of {error.seconds:,.0f} s was asked for. The longest is a day.")
    return min(error.seconds, LONGEST_WAIT)


def begin(automation: Automation, error: BaseException, scope: str) -> bool:
    """Pause the source if the error is one that will pass, and return whether it is."""
    if (seconds := _seconds(automation, error)) is None:
        return False
    reason = summarize(error)
    outlook = f"Asking the source again in {seconds:g} s. {LIFT_A_WAIT}"
    log(f"{automation.label}: {reason.rstrip('.')}. {outlook}")
    about = vars(automation.own_scope) | {"id": scope or automation.own_scope.id}
    pauses.Pause(_path(automation), now() + seconds, reason, about).save()
    return True


def is_waiting(automation: Automation) -> bool:
    if (pause := pauses.read(_path(automation))) is None:
        pauses.lift(_path(automation))
        return False
    after = f", after {pause.reason}" if pause.reason else ""
    left = pause.until - now()
    log(f"{automation.label}: not asking the source for another {left:.0f} s{after}. {LIFT_A_WAIT}")
    return True


def _seconds(automation: Automation, error: BaseException) -> float | None:
    if isinstance(error, _NEVER_PASS):
        return None
    if isinstance(error, RetryLater):
        return asked_for(error, automation.label)
    if isinstance(error, BaseExceptionGroup):  # from a task group
        waits = [_seconds(automation, part) for part in error.exceptions]
        if None not in waits or error.subgroup(_NEVER_PASS):
            return None if None in waits else max(wait or 0 for wait in waits)
    return MINUTE if isinstance(error, (TimedOut, *automation.trigger.retry_on)) else None


def _path(automation: Automation) -> str:
    return os.path.join(pause_folder(*automation.family[:2]), automation.own_scope.id)
