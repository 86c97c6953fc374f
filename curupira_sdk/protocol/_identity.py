"""How the host tells one task from another."""

from __future__ import annotations

from collections.abc import Iterable

from .._base.identity import hash_pairs


def task_hash(pairs: Iterable[tuple[str, str]]) -> str:
    """The last part of a task's identity, from its keys and values in order."""
    return hash_pairs(pairs)
