"""`tasks output` and `tasks diff`: what a task's last agent printed, and what it changed."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator

from ..._agents import diffs, notes
from ..._base.attempt import AttemptRecord
from ..._display.text import UsageError, count, defused, printable
from ..._ledger import history
from ..._rounds import presence
from . import output
from .naming import named
from .selection import Filter, open_ledger
from .transcript import readable

GUESSED = "The commit at which its agent began was not stored, so this starts at the likeliest."


def as_seen_here(claim: AttemptRecord) -> AttemptRecord:
    """With its true lease, and with its log, of which the ledger hears only as the agent ends."""
    if claim.ended is not None:
        return claim
    is_its_own = claim.outcome != "unknown"  # or a later agent has the same id
    log = claim.log or (notes.log_of(claim.id) if is_its_own else None)
    return claim.but(lease_until=presence.lease_of(claim), log=log)


def _agents(action: str, wanted: Filter) -> list[AttemptRecord]:
    if len(wanted.keys) != 1:
        raise UsageError("name one KEY.")
    with open_ledger(read_only=True) as store:
        ((_, row),) = named(store, action, wanted, everything=False)
        claims = history.agents_of(store, row)
    if not claims:
        raise UsageError(f"no agent has started for {row.key}. See `curupira-sdk tasks why`.")
    return claims


def show(wanted: Filter, *, raw: bool) -> None:
    claim = as_seen_here(_agents("output", wanted)[-1])
    if not (path := claim.log):
        raise UsageError(
            f"no output of {claim.key} is known here. It is kept on the agent's own machine, and "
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
            f"the output of {claim.key} cannot be read from {path} ({error.strerror}). It is kept "
            "for 7 days, on the agent's own machine."
        ) from None


def show_diff(wanted: Filter, *, stat: bool) -> None:
    claims = _agents("diff", wanted)
    claim = next((one for one in reversed(claims) if one.ended is not None), None)
    if not claim:
        raise UsageError(f"no agent of {claims[-1].key} has ended, so no work is kept yet.")
    if claim is not claims[-1]:
        output.warn(f"this is the work of attempt {claim.number}, since the last has not ended.")
    if claim.changed is False:
        return print(printable(f"The agent of {claim.key} changed no file."), file=sys.stderr)
    if not (claim.commit and claim.checkout):
        why = claim.reason or "its agent had no worktree, or its host kept none"
        raise UsageError(f"no commit of {claim.key} was kept: {why.rstrip('.')}.")
    try:
        diff = diffs.between(
            claim.checkout, claim.base, claim.commit, started=claim.started, limit=0
        )
        if diff.is_guessed:
            output.warn(GUESSED)
        for line in _stat(diff) if stat else _lines(claim.checkout, diff.base, claim.commit):
            print(defused(printable(line)))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(f"the work of {claim.key} cannot be read. {error}") from None


def _lines(checkout: str, base: str, commit: str) -> Iterator[str]:
    """Whole, since a secret may span two pieces."""
    held: list[str] = []
    for piece in diffs.pieces(checkout, base, commit):
        first, *others = piece.split("\n")
        held.append(first)
        for text in others:
            yield "".join(held)
            held = [text]
    if any(held):
        yield "".join(held)


def _stat(diff: diffs.Diff) -> Iterator[str]:
    for one in diff.files:
        lines = "binary" if one.added is None else f"+{one.added} -{one.removed}"
        yield f"{lines:>12}  " + printable(one.path).replace("\n", "\\n")
    yield size_of(diff)


def size_of(diff: diffs.Diff) -> str:
    added, removed = sum(x.added or 0 for x in diff.files), sum(x.removed or 0 for x in diff.files)
    return f"{count(len(diff.files), 'file')}, {count(added, 'line')} added, {removed:,} removed"
