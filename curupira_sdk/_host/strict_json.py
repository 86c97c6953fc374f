"""What the host's JSON parser refuses and Python's takes."""

from __future__ import annotations

import math
import re
from typing import Any, NoReturn

MOST_DEPTH = 127
TOO_DEEP = f"it is nested more than {MOST_DEPTH} levels deep"
_SURROGATE = re.compile("[\ud800-\udfff]")


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def check_values(value: Any, depth: int = 1) -> None:
    """Raises ValueError, or OverflowError for an integer that no float can hold."""
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise ValueError("it has a lone surrogate, or bytes that are not UTF-8")
    elif isinstance(value, (dict, list)):
        if depth > MOST_DEPTH:
            raise ValueError(TOO_DEEP)
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            check_values(part, depth + 1)
    elif value is not None and not math.isfinite(value):
        raise ValueError("number out of range")
