"""Keeping the values of secrets out of whatever this process says."""

from __future__ import annotations

MASK = "**********"
_SHORTEST = 4  # blanking every "a" would ruin a message and give the secret away
_seen: set[str] = set()


def remember(value: object) -> None:
    """Have `redact` hide this value from now on."""
    if isinstance(value, str) and len(value) >= _SHORTEST:
        _seen.add(value)


def redact(text: str) -> str:
    """Hide every secret seen so far. Libraries quote URLs and headers in their errors."""
    for secret in sorted(_seen, key=len, reverse=True):
        from urllib.parse import quote, quote_plus

        raw = secret.encode(errors="replace")
        spellings = (repr(secret)[1:-1], repr(raw)[2:-1], quote(raw), quote_plus(raw))
        for spelling in (secret, *spellings, quote(raw, safe="")):
            text = text.replace(spelling, MASK)
    return text
