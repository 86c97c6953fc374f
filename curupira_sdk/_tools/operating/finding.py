"""The ways in which what a person has typed may stand for tasks, the most exact first."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice

from ..._ledger import queue, rows
from ..._ledger.store import Store
from ..._ledger.words import Query, search, words_in
from ..._rules.row import Row
from ..._values.dumping import as_text
from .scopes import Named

Way = Callable[[Store, Sequence[Named]], Iterator[Row]]
_MOST_WORDS = 20
_SHORTEST_START = 3
_MENTIONS = 5


def row_of(store: Store, scope: str, key: str) -> Row | None:
    """None if the key is neither stored nor queued."""
    row = rows.get(store, scope, key)
    return row if row.revision else next(iter(queue.copies(store, scope, key)), None)


def to_change(text: str) -> Way:
    """A whole key, or a compound key's first member: an event's id may equal a ticket's number."""
    return partial(_by_key, text, slice(1))


def to_show(text: str) -> list[Way]:
    """For a command, which takes only the first that finds anything."""
    return [*(partial(_by_key, key, slice(None)) for key in _keys(text)), *_of_words(text)]


def search_for(
    text: str, store: Store, scopes: Sequence[Named], most: int
) -> tuple[list[Row], bool]:
    """For the page: the best first, and whether there are more. The tickets of that name come
    first, however old they are, and then only a few that mention them."""
    whole = (row for key in _keys(text) for row in _whole(key, store, scopes))
    found = _once(chain(whole, _of_its_number(text, store, scopes, most + 1)), most + 1)
    found.sort(key=lambda row: {row.key, *_parts(row.key)[:1]}.isdisjoint(_keys(text)))
    if found and (words := words_in(text)[:_MOST_WORDS]):
        most = min(len(found) + _MENTIONS, most)
        others = _by_words(Query(words, "all", most + 1), store, scopes)
        found = _once(chain(found, others), most + 1)
    for ways in (_of_words(text), guesses(text)):
        found = found or _once((row for way in ways for row in way(store, scopes)), most + 1)
    return found[:most], len(found) > most


def _of_its_number(text: str, store: Store, scopes: Sequence[Named], most: int) -> Iterator[Row]:
    """Only the number is looked up, since the rest of "API-118" may be in every task."""
    words, names = _apart(text), {scope.id: _names_of(scope) for scope in scopes}
    numbers = [word for word in words if word.isdecimal()][-1:]
    for row in islice(_by_words(Query(numbers, "name"), store, scopes), most) if numbers else ():
        rest = [word for word in words if word.lower() not in names[row.scope]]
        if Query([*rest, *numbers], "name").finds(row):
            yield row


def _once(found: Iterator[Row], most: int) -> list[Row]:
    unique: dict[tuple[str, str], Row] = {}
    while len(unique) < most and (row := next(found, None)):
        unique.setdefault((row.scope, row.key), row)
    return [*unique.values()]


def _apart(text: str) -> list[str]:
    """Its words, with "api118" as two."""
    return [x for word in words_in(text) for x in re.findall(r"\d+|\D+", word)][:_MOST_WORDS]


def _names_of(scope: Named) -> list[str]:
    return words_in(f"{scope.name} {scope.repository}".lower())


def _keys(text: str) -> list[str]:
    return [*dict.fromkeys([text, text.removeprefix("#")])]


def _of_words(text: str) -> list[Way]:
    found: list[Way] = []
    if words := words_in(text)[:_MOST_WORDS]:
        found.append(partial(_by_words, Query(words, "phrase")))
    if words[1:]:
        found += [partial(_in_named_scope, words), partial(_by_words, Query(words, "all"))]
    return found


def guesses(text: str) -> list[Way]:
    """For when those find nothing: "api118", and the start of a word."""
    words, found = words_in(text)[:_MOST_WORDS], []
    if (apart := _apart(text)) != words:
        found += _of_words(" ".join(apart))
    if words and len(words[-1]) >= _SHORTEST_START and words[-1].isalpha():
        found.append(partial(_by_words, Query(words, "start")))
    return found


def _whole(key: str, store: Store, scopes: Sequence[Named]) -> Iterator[Row]:
    return filter(None, (row_of(store, scope.id, key) for scope in scopes))


def _by_key(text: str, members: slice, store: Store, scopes: Sequence[Named]) -> Iterator[Row]:
    yield from _whole(text, store, scopes)
    inside = Query(words_in(json.dumps(text, ensure_ascii=False))[:_MOST_WORDS], "key")
    yield from (x for x in _by_words(inside, store, scopes) if text in _parts(x.key)[members])


def _by_words(query: Query, store: Store, scopes: Sequence[Named]) -> Iterator[Row]:
    return search(store, [scope.id for scope in scopes], query)


def _in_named_scope(words: list[str], store: Store, scopes: Sequence[Named]) -> Iterator[Row]:
    """As in "api 118", where `api` is the repository or the automation."""
    for scope in scopes:
        names = _names_of(scope)
        if (rest := [word for word in words if word.lower() not in names]) and rest != words:
            yield from _by_words(Query(rest, "all"), store, [scope])


def _parts(key: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if key.startswith(("[", "{")):
            whole = json.loads(key)
            return [as_text(part) for part in (whole.values() if key[0] == "{" else whole)]
    return []
