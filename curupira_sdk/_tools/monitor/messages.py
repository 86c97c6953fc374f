"""The words of an alert: with no secret or markup, and short enough for its service."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import apprise

from ..._display.text import count, printable
from .sending import Message

# Apprise lists more than some services take. Slack's blocks take 3,000 characters. ntfy takes 4,096
# bytes in 8,000 of JSON, which spells a byte as up to three.
MOST_BYTES = 2500
_TITLE_BYTES = 16  # what Apprise puts around a title that goes in the body
_MOST_TOLD = 8  # in one message; the rest are counted
_NARROWEST = 100  # less than this says little more than a task's name
# Services differ in what they take for a mention or for markup, and in how it is escaped.
_AT = "\uff20"
_LOOKALIKES = str.maketrans("@<>*~|`", f"{_AT}\u2039\u203a\u2217\u223c\u00a6'")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")


def plain(text: str, most: int | None = 400) -> str:
    """One line, in which no service finds a mention, a hidden link or emphasis."""
    line = " ".join(printable(text, most).split()).translate(_LOOKALIKES)
    return _EMPHASIS.sub("\uff3f", line).replace("](", "] (")


def offer(command: str | None) -> str:
    """A command that `plain` would change would no longer name its task."""
    if not command:
        return ""
    return f"\n{command}" if plain(command) == command else "\nThe monitor's page has the command."


def compose(
    news: Sequence[Sequence[str]], given_up: int, service: apprise.NotifyBase, most_bytes: int
) -> Message:
    """Each piece of `news` is a kind, and a line with perhaps an `offer` after it. Services count
    length in several ways, and none counts more than UTF-8's bytes."""
    kinds = [kind for kind, _ in news]
    said = {
        "began": count(kinds.count("began"), "new problem"),
        "failed": f"{count(kinds.count('failed'), 'task')} failed",
        "ended": f"{count(kinds.count('ended'), 'problem')} ended",
    }
    title = f"Curupira: {', '.join(words for kind, words in said.items() if kind in kinds)}"
    limit = min(service.body_maxlen, most_bytes) - _TITLE_BYTES
    title = _cut(title, min(service.title_maxlen or limit, limit // 2))
    room = limit - len(title)
    texts = [text for _, text in sorted(news, key=lambda one: one[0] == "failed")]
    told = [_masked(text) for text in texts[:_MOST_TOLD]]
    fitting = (x for x in _bodies(told, len(texts), given_up) if len(x.encode()) <= room)
    body = next(fitting, None) or _cut(told[0][0], room)
    return Message(title, body, "success" if {*kinds} == {"ended"} else "failure")


def _masked(text: str) -> tuple[str, str]:
    """Its line and its offer. What was stored may hold a secret that was not known as one then."""
    line, _, command = text.partition("\n")
    return plain(line.replace(_AT, "@"), None), offer(command)


def _bodies(told: Sequence[tuple[str, str]], total: int, given_up: int) -> Iterator[str]:
    """The best first. Lines are cut, then commands left out, then news. Part of a command might
    name another task, so none is cut."""
    widest = max(len(line.encode()) for line, _ in told)
    for shown in range(len(told), 0, -1):
        ending = [f"And {total - shown:,} more. See the monitor's page."] if total > shown else []
        if given_up:
            ending.append(f"{count(given_up, 'earlier alert')} may not have reached you.")
        for has_offers in (True, False):
            for width in (*range(widest, _NARROWEST, -20), _NARROWEST):
                texts = [_cut(x, width) + (more if has_offers else "") for x, more in told[:shown]]
                yield "\n\n".join(texts + ending)


def _cut(line: str, most_bytes: int) -> str:
    raw = line.encode()
    return line if len(raw) <= most_bytes else raw[: most_bytes - 3].decode(errors="ignore") + "..."
