"""An exception that nobody meant fails the seed, even if the SDK catches it.

Whatever catches one must then log it or reply with it, so those two places look at the exception
that is being handled.
"""

import io
import sys
import traceback

from curupira_sdk._base.faults import LedgerBusy
from curupira_sdk._display.text import UsageError
from curupira_sdk._host.faults import HostError
from curupira_sdk._runtime.child import ChildError
from curupira_sdk._runtime.deadline import TimedOut
from curupira_sdk.errors import Failed, RetryLater, RpcError, Skip, ValidationError

from .history import Violation


class AuthorsError(Exception):
    """What the simulated extension raises when it fails."""


_MEANT = (AuthorsError, RetryLater, Skip, Failed, TimedOut, LedgerBusy, RpcError, ChildError)
_MEANT += (ValidationError, UsageError, HostError, KeyboardInterrupt, GeneratorExit)


def check(error):
    if error is not None and not isinstance(error, _MEANT):
        raise Violation("exception", "".join(traceback.format_exception(error, limit=-6)))


class Stderr(io.StringIO):
    def write(self, text):
        check(sys.exception())
        return super().write(text)


def watch_replies(dispatcher):
    refuse = dispatcher._refuse

    def checked(*args):
        check(sys.exception())
        return refuse(*args)

    dispatcher._refuse = checked
