"""Masking a secret that an agent has split between the events of one message.

No event holds all of it, so it has passed the masker and lies in the log. Whoever joins the
events later may not know the secret, so the keeper joins them as the agent ends.
"""

from __future__ import annotations

import re

from ..._agents.readers.agents import FORMATS
from ..._agents.readers.facts import Said
from ..._agents.readers.lines import event_in
from ..._base.codec import spaced
from ..._base.schemas import map_strings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_MARK = re.compile(rb'"delta": ?true')  # so that most logs, and most lines, need not be parsed


def mask_joined(log: str, agent: str, mask: Callable[[str], str]) -> None:
    """A message that holds a secret moves, masked, into its first event. Raises OSError."""
    with open(log, "r+b") as file:
        if agent not in FORMATS or not _MARK.search(before := file.read()):
            return
        lines = before.split(b"\n")
        for message in _messages(lines, agent):
            joined = "".join(message.values())
            if (masked := mask(joined)) != joined:
                first, *others = message
                lines[first] = _saying(lines[first], message[first], masked)
                for number in others:
                    lines[number] = _saying(lines[number], message[number], "")
        if (after := b"\n".join(lines)) != before:
            file.seek(0)
            file.write(after)
            file.truncate()


def _messages(lines: list[bytes], agent: str) -> Iterator[dict[int, str]]:
    """The text of each piece, by its line's number. Standard error may come between them."""
    message: dict[int, str] = {}
    for number, line in enumerate(lines):
        if _MARK.search(line):
            for fact in FORMATS[agent].stdout(event_in(line)):
                if isinstance(fact, Said) and fact.piece and fact.text:
                    message[number] = fact.text
        elif message and line.startswith(b"{"):
            yield message
            message = {}
    yield message


def _saying(line: bytes, old: str, new: str) -> bytes:
    return spaced(map_strings(event_in(line), lambda text: new if text == old else text)).encode()
