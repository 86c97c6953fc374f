"""Text on its way to a prompt, or to a forge."""

from __future__ import annotations

import re
from collections.abc import Mapping

# Two such fields, at four bytes a character, stay under the host's limit for a prompt.
MOST_CHARACTERS = 12_000
_MOST_FOR_ATTACHMENTS = 2_000
_CLOSING = re.compile(
    r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(?::\s*|\s+)"
    r"(?=\S*(?:[#!]|\bGH-|/issues/|/pulls?/)\d)",
    re.IGNORECASE,
)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def cut(text: str, most: int) -> str:
    """In the middle, since what is wanted often comes after a pasted log."""
    if len(text) <= most:
        return text
    mark = "\n\n[{:,} characters are left out here.]\n\n"
    room = most - len(mark.format(len(text)))
    start = room // 3
    return text[:start] + mark.format(len(text) - room) + text[start - room :]


def with_attachments(text: str, files: Mapping[str, str], most: int) -> str:
    """`files` has each one's name by its address."""
    listed = "\n".join(f"Attached: {name} ({url})" for url, name in files.items())
    listed = cut(listed, _MOST_FOR_ATTACHMENTS)
    return paragraphs(cut(text, most - len(listed)), listed)


def fenced(text: str, language: str = "text") -> str:
    """A forge finds no mention or reference in a fence, which only one as long can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return text and f"{fence}{language}\n{text.replace(chr(0), '')}\n{fence}"


def closing_nothing(text: str) -> str:
    """For what may end in a commit's message, where there are no fences: a title, and a pull
    request's description, which a forge proposes for a squash. `Fixes #7` is `Fixes issue #7`."""
    return _CLOSING.sub(r"\g<0>issue ", text)
