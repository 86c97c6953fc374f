"""How the host tells one task from another."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from .._base.codec import encode


def task_hash(pairs: Iterable[tuple[str, str]]) -> str:
    """The last part of a task's identity, from its keys and values in order."""
    listed = [{"key": key, "value": value} for key, value in pairs]
    return hashlib.sha256(encode(listed).encode()).hexdigest()
