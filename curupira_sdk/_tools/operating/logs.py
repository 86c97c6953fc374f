"""`tasks output`: what a task's last agent printed."""

from __future__ import annotations

import shutil
import sys

from ..._agents import notes
from ..._base.attempt import AttemptRecord
from ..._display.text import UsageError, defused
from ..._ledger import history
from .naming import named
from .selection import Filter, open_ledger
from .transcript import readable


def log_of(claim: AttemptRecord) -> str | None:
    """The ledger hears of a log only as its agent ends."""
    return claim.log or (notes.log_of(claim.id) if claim.ended is None else None)


def show(wanted: Filter, *, raw: bool) -> None:
    if len(wanted.keys) != 1:
        raise UsageError("name one KEY.")
    with open_ledger(read_only=True) as store:
        ((_, row),) = named(store, "output", wanted, everything=False)
        claims = history.agents_of(store, row)
    if not claims:
        raise UsageError(f"no agent has started for {row.key}. See `curupira-sdk tasks why`.")
    if not (path := log_of(claims[-1])):
        raise UsageError(
            f"no output of {row.key} is known here. It is kept on the agent's own machine, and "
            "only under `curupira-sdk host`."
        )
    try:
        if raw:
            with open(path, "rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
        else:
            for line in readable(path):
                print(defused(line))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(
            f"the output of {row.key} cannot be read from {path} ({error.strerror}). It is kept "
            "for 7 days, on the agent's own machine."
        ) from None
