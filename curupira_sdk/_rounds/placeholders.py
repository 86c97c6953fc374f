"""A `${name}` that an item does not fill reaches the agent as written, and the host says nothing.

It refuses only a name that resembles a declared field.
"""

from __future__ import annotations

import re

from .._base.rules import HOST_FIELDS, TASK_PAIR, did_you_mean
from .._base.spelling import misspelling
from ..framing import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

_SHELL = r"[A-Z_][A-Z\d_]*$|[{#!@*\d]|\w+[:#%/^,\[]"  # ${HOME}, ${{ github.sha }}, ${a:-b}
_LOGIC = r"(?s)\{%-?\s*raw\b.*?endraw|\{%.*?%\}|\{#.*?#\}"


def warn(label: str, prompt: str, unfilled: Collection[str], pairs: Collection[str]) -> None:
    """Of each of these names, unless it is meant as it stands."""
    fields = [name for name in pairs if name != TASK_PAIR]
    known = [*fields, *HOST_FIELDS]
    # A name in there is plain text, or the prompt asks whether the item has it.
    in_logic = re.findall(r"[\w-]+", " ".join(re.findall(_LOGIC, prompt)))
    for name in sorted(unfilled):
        if name in in_logic or (re.match(_SHELL, name) and not misspelling(name, known)):
            continue
        log(
            f"{label}: an item has no field {name!r}, so its agent gets ${{{name}}} as written."
            f"{did_you_mean(name, known)} Its fields: {', '.join(fields) or 'none'}."
        )
