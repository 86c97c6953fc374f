"""What an agent printed and what it changed, as far as a page shows them."""

from __future__ import annotations

import os
from collections import deque
from dataclasses import dataclass, replace
from functools import lru_cache

from ..._agents import diffs
from ..._base.attempt import AttemptRecord
from ..._base.rules import state_folder
from ..._display.text import printable
from ..operating.transcript import readable

LAST_LINES = 200
_MOST_CHARACTERS, _MOST_LINES = 200_000, 3000


@dataclass
class Printed:
    first: int  # how many lines came before these
    lines: list[str]


def printed(claim: AttemptRecord, most: int | None = None) -> Printed | None:
    """The last lines of an agent's output, or None if that is not on this machine. Other machines
    write to a shared ledger, so a path that leads out of the folder of logs is not followed."""
    path = claim.log
    try:
        if path and os.path.samefile(os.path.dirname(path), os.path.join(state_folder(), "logs")):
            last = deque(enumerate(readable(path)), most)
            return Printed(last[0][0] if last else 0, [line for _, line in last])
    except OSError:
        pass
    return None


@dataclass
class Changed:
    diff: diffs.Diff | None = None
    blocks: tuple[tuple[str, str], ...] = ()  # runs of lines, each with its kind
    trouble: str = ""


def changed(claim: AttemptRecord) -> Changed | None:
    """None if no work was kept."""
    if not (claim.commit and claim.checkout) or claim.changed is False:
        return None
    try:
        return _changed(claim.checkout, claim.base, claim.commit, claim.started)
    except OSError as error:
        return Changed(trouble=str(error))


@lru_cache(maxsize=16)
def _changed(checkout: str, base: str | None, commit: str, started: float) -> Changed:
    """A page asks again every few seconds, and a commit never changes."""
    diff = diffs.between(checkout, base, commit, started=started, limit=_MOST_CHARACTERS)
    lines = diff.text.split("\n")[:-1]  # a line that is cut may end in half a secret
    blocks: list[tuple[str, list[str]]] = []
    in_a_hunk = False
    for line in lines[:_MOST_LINES]:
        in_a_hunk = line.startswith("@@") or (in_a_hunk and not line.startswith("diff "))
        kind = _KINDS.get(line[:1], "same") if in_a_hunk else "file"
        if not blocks or blocks[-1][0] != kind or line.startswith("diff "):
            blocks.append((kind, []))
        blocks[-1][1].append(printable(line.removesuffix("\r")))
    diff = replace(diff, text="", is_cut=diff.is_cut or len(lines) > _MOST_LINES)
    return Changed(diff, tuple((kind, "\n".join(some)) for kind, some in blocks))


_KINDS = {"+": "added", "-": "removed", "@": "hunk"}
