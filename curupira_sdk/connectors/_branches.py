"""A branch's name says whose work it holds. Nothing else has to remember that."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from ._forge import Pull

_OF_AN_ISSUE = re.compile(r"agent[/-](\d+)(?:-\d+)*")
_OF_A_TICKET = re.compile(r"agent[/-]([\w%-]+?)(?:--\d+)*", re.ASCII)


def names(ticket: int | str, event: int | str, attempt: int) -> Iterator[str]:
    """The best first, for an issue's number or a ticket's name. The last needs no folder."""
    stem, gap = (str(ticket), "-") if isinstance(ticket, int) else (_escaped(ticket), "--")
    digits = re.sub(r"\D", "", str(event)) or "0"
    yield f"agent/{stem}"
    yield f"agent/{stem}{gap}{digits}"
    yield f"agent-{stem}{gap}{digits}{gap}{attempt}"


def ticket_of(branch: str) -> int | str | None:
    if found := _OF_AN_ISSUE.fullmatch(branch):
        return int(found[1])
    found = _OF_A_TICKET.fullmatch(branch)
    return unquote(found[1].removeprefix("_")) if found else None


def by_ticket(pulls: Iterable[Pull]) -> dict[int | str | None, list[Pull]]:
    grouped: dict[int | str | None, list[Pull]] = {}
    for pull in pulls:
        grouped.setdefault(ticket_of(pull.branch), []).append(pull)
    return grouped


def _escaped(name: str) -> str:
    """So that git takes it, and that it looks like no issue's number and no longer name."""
    odd = r"[^A-Za-z0-9_-]|^_|-(?=-|$)"
    text = re.sub(odd, lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), name)
    return f"_{text}" if re.fullmatch(r"[\d-]+", text) else text
