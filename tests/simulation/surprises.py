"""An exception that nobody meant fails the seed, even if the SDK catches it.

Whatever catches one must then log it or reply with it, so those two places look at the exception
that is being handled.
"""

import io
import sys
import traceback

from .history import Violation

# By name, since each SDK has classes of its own.
_MEANT = {"AuthorsError", "RetryLater", "Skip", "Failed", "TimedOut", "LedgerBusy", "RpcError"}
_MEANT |= {"ChildError", "UsageError", "HostError", "Killed", "Violation", "GeneratorExit"}


class AuthorsError(Exception):
    """What the simulated extension raises when it fails."""


def check(error):
    if error is not None and _MEANT.isdisjoint(kind.__name__ for kind in type(error).__mro__):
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
