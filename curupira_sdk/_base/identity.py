"""How the host tells one task from another, and names its worktree."""

from __future__ import annotations

import sys

from .codec import encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping


def task_id(pairs: Mapping[str, str]) -> str:
    """The last part of a task's identity. The order of the pairs counts."""
    return hash_pairs(pairs.items())


def hash_pairs(pairs: Iterable[tuple[str, str]]) -> str:
    return _sha256(encode(as_values(pairs)))


def as_values(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    """Pairs as the protocol writes them, which is also the form that the host hashes."""
    return [{"key": key, "value": value} for key, value in pairs]


def worktree_suffix(task_id: str) -> str:
    """What the names of the task's worktree and branch end in."""
    return _sha256(task_id)


def _sha256(text: str) -> str:
    try:  # CPython's own, since hashlib loads OpenSSL
        module = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256")
    except ImportError:
        module = __import__("hashlib")
    return str(module.sha256(text.encode()).hexdigest())
