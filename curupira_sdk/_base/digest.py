"""The short hashes that name things in the ledger."""

from .codec import spaced_sorted

try:  # CPython's own, since hashlib loads OpenSSL
    from _blake2 import blake2s
except ImportError:
    from hashlib import blake2s


def digest(*parts: object) -> str:
    """Changing how this is computed would repeat every task of every user."""
    return digest_of(spaced_sorted(parts))


def digest_of(text: str) -> str:
    return blake2s(text.encode(), digest_size=10).hexdigest()
