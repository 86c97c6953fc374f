"""Finding secrets in bytes, however they are spelt. `secrecy` says what a secret is."""

from __future__ import annotations

import re
from binascii import b2a_base64

from . import MASK
from .codec import quote, spaced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

_ALPHANUMERIC = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
# Base64 is looked for in pieces that overlap, since programs wrap it into lines.
_PIECE, _STEP, _SHORTEST_PIECE = 20, 16, 9
_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_AS_GO_DOES = {ord(sign): f"\\u{ord(sign):04x}" for sign in "&<>"}  # in JSON
_WORD = 8  # bytes

# Neither takes a quote or a backslash, so JSON stays JSON.
_LOGIN = re.compile(rb'://([^\s/:"\\]{0,256})(?::([^\s/"\\]{1,512}))?@')
_OPTION = re.compile(rb'password=([^\s&"\\]{1,512})')
_TOKEN_AS_USER = re.compile(rb"(?=.*\d)[\w-]{20,}")
_LONGEST_LOGIN = 800


def spellings(value: str) -> set[bytes]:
    """As it is, and in JSON, Python, a URL and base64. None has a newline or a NUL."""
    as_json = {quote(value)[1:-1], spaced(value)[1:-1]}
    as_json |= {text.translate(_AS_GO_DOES) for text in as_json}
    texts = {value, repr(value)[1:-1], *as_json}
    texts |= {quote(text)[1:-1] for text in as_json}  # a tool's JSON, inside the agent's
    texts |= {text.replace("/", "\\/") for text in as_json}
    raw = as_bytes(value)
    found = {*map(as_bytes, texts), repr(raw)[2:-1].encode(), *_in_a_url(raw)}
    if "\n" not in value and "://" not in value:  # pieces of those are in every key file and URL
        found.update(_in_base64(raw))
    return {one for one in found if b"\n" not in one and b"\0" not in one}


def as_bytes(text: str) -> bytes:
    """Those of the environment come back as they were."""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")


def _in_a_url(raw: bytes) -> Iterator[bytes]:
    for spared in (b"", b"/", b"!*'()"):  # libraries differ
        plain = _ALPHANUMERIC + b"-._~" + spared
        quoted = b"".join(b"%c" % byte if byte in plain else b"%%%02X" % byte for byte in raw)
        yield from (quoted, quoted.replace(b"%20", b"+"))


def _in_base64(raw: bytes) -> Iterator[bytes]:
    """Three bytes become four characters, so there are three spellings, by what comes before.
    The characters at each end, which also depend on the neighbours, are left out."""
    for before in range(3):
        whole = b2a_base64(bytes(before) + raw)[
            (8 * before + 5) // 6 : (before + len(raw)) * 4 // 3
        ]
        starts = range(0, len(whole) - _PIECE, _STEP)
        for piece in (*(whole[start : start + _PIECE] for start in starts), whole[-_PIECE:]):
            if len(piece) >= _SHORTEST_PIECE:
                yield from (piece, piece.translate(_URL_SAFE))


def passwords_in(data: bytes) -> Iterator[tuple[int, int]]:
    """Where each URL's password begins and ends, or the token that it has for a user's name."""
    for login in _LOGIN.finditer(data) if b"@" in data else ():
        if _TOKEN_AS_USER.fullmatch(login[1]):
            yield login.span(1)
        if login[2] not in (None, b"PASSWORD"):  # as in our own advice on writing one
            yield login.span(2)
    at = 0
    while option := _OPTION.search(data, at):
        at = option.start(1)
        if data.endswith((b"?", b"&", b"?ssl", b"&ssl"), 0, option.start()):
            yield option.span(1)


class Search:
    """For many spellings at once. `reach` is the most that one match can span.

    A search for each would be slow. But wherever a long one lies, it covers a whole word of the
    data, and the words can all be looked up in one call.
    """

    def __init__(self, wanted: Iterable[bytes]) -> None:
        wanted = set(wanted)
        self._short = {one for one in wanted if len(one) < 2 * _WORD - 1}
        self._by_word: dict[int, list[bytes]] = {}
        for one in wanted - self._short:
            for start in range(_WORD):
                self._by_word.setdefault(_words(one[start:])[0], []).append(one)
        self._words = frozenset(self._by_word)
        self.reach = max(map(len, wanted), default=0) + _LONGEST_LOGIN

    def present(self, data: bytes) -> list[bytes]:
        words = self._words.intersection(_words(data)) if self._words else ()
        likely = self._short.union(*(self._by_word[word] for word in words))
        return [one for one in likely if one in data]

    def spans(self, data: bytes) -> list[tuple[int, int]]:
        """Every match, and every URL's password, in order. They may overlap."""
        found = list(passwords_in(data))
        for one in self.present(data):
            start = -1
            while (start := data.find(one, start + 1)) >= 0:
                found.append((start, start + len(one)))
        return sorted(found)


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) // _WORD * _WORD].cast("Q")


class Masker:
    """Masks one stream, with the same result in whatever pieces it comes. No match spans two
    lines, so all that is ever held back is the last bytes of an unfinished line."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._kept = b""  # what is held back, after as much as a match may need of what came before
        self._judged = 0  # each match that begins before this place in it has been masked
        self._passed = 0  # all before this place has been passed on, or masked

    def feed(self, chunk: bytes, *, last: bool = False) -> bytes:
        data, reach = self._kept + chunk, self._search.reach
        line = data.rfind(b"\n") + 1
        settled = len(data) if last else max(line, len(data) - reach, self._judged)
        parts, passed = list[bytes](), self._passed
        for start, end in self._search.spans(data) if settled > self._judged else ():
            if self._judged <= start < settled:
                if start >= passed:  # or else it overlaps the one before, and shares its mask
                    parts += (data[passed:start], MASK.encode())
                passed = max(passed, end)
        parts.append(data[passed:settled])
        drop = max(line, settled - reach)
        self._kept, self._judged = data[drop:], settled - drop
        self._passed = max(passed, settled) - drop
        return b"".join(parts)
