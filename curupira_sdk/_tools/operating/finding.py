"""The ways in which what a person has typed may stand for tasks, the most exact first."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from ..._ledger import queue, rows
from ..._ledger.store import Store
from ..._ledger.words import Query, search, words_in
from ..._rules.row import Row
from ..._values.dumping import as_text
from .scopes import Named

Way = Callable[[Store, Sequence[Named]], Iterator[Row]]
_MOST_WORDS = 20
_SHORTEST_START = 3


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


def to_search(text: str) -> list[Way]:
    """For the page, which takes all. A member of a key is among its words."""
    return [*(partial(_whole, key) for key in _keys(text)), *_of_words(text)]


def is_its(text: str, row: Row) -> bool:
    """Whether that is the task's key, or its first member."""
    return not {row.key, *_parts(row.key)[:1]}.isdisjoint(_keys(text))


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
    if (apart := [x for word in words for x in re.findall(r"\d+|\D+", word)]) != words:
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
        names = words_in(f"{scope.name} {scope.repository}".lower())
        if (rest := [word for word in words if word.lower() not in names]) and rest != words:
            yield from _by_words(Query(rest, "all"), store, [scope])


def _parts(key: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if key.startswith(("[", "{")):
            whole = json.loads(key)
            return [as_text(part) for part in (whole.values() if key[0] == "{" else whole)]
    return []
