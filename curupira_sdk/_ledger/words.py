"""Finding tasks by the words of their key, title and link, in the database's own index."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from .._base.rules import STATE_VARIABLE, names_a_server
from . import browsing, queue, rows
from .schema import COMPOUND, PARTS, WORDS
from .store import marks

if TYPE_CHECKING:
    from .._rules.row import Row
    from .store import Store

_PAGE = 500
_HAS_FTS5 = (
    "SELECT 1 FROM sqlite_master "
    "WHERE name = 'curupira_words' AND sqlite_compileoption_used('ENABLE_FTS5')"
)


def words_in(text: str) -> list[str]:
    """Split only where both databases would. Each may split a word further, as in its index."""
    return [x for x in re.split(r"[\0-/:-@\[-`{-\x7f\s]", text) if any(map(str.isalnum, x))]


@dataclass(frozen=True)
class Query:
    """`phrase`: the words in a row. `key`: so, in a compound key. `all`: in any order. `start`: so,
    and the last may be only the start of a word. `name`: in any order, in a key or a link."""

    words: Sequence[str]
    how: Literal["key", "phrase", "all", "start", "name"]
    first: int = 32  # how many are read at first, since most who ask want only a few

    @property
    def columns(self) -> list[str]:
        return {"key": ["key"], "name": ["key", "url"]}.get(self.how, ["key", "title", "url"])

    def finds(self, row: Row) -> bool:
        """For what is in no index."""
        text = "|".join(f" {_plain(getattr(row, one) or '')} " for one in self.columns)
        if self.how in ("key", "phrase"):
            return not self.words or f" {_plain(' '.join(self.words))} " in text
        *whole, last = (f" {_plain(word)} " for word in self.words)
        return all(x in text for x in (*whole, last.rstrip() if self.how == "start" else last))


def _plain(text: str) -> str:
    letters = (x for x in unicodedata.normalize("NFD", text) if not unicodedata.combining(x))
    return " ".join(re.findall(r"[^\W_]+", "".join(letters).lower()))


def search(store: Store, scopes: Sequence[str], query: Query) -> Iterator[Row]:
    """The latest first, and then those that are only in a queue."""
    is_postgres = names_a_server(os.environ.get(STATE_VARIABLE, ""))
    if scopes and query.words and (is_postgres or store.read(_HAS_FTS5)):
        yield from _indexed(store, scopes, query, is_postgres)
    else:
        yield from (row for x in scopes for row in rows.of_scope(store, x) if query.finds(row))
    plain = [word for word in query.words if word.isascii()]
    for scope in scopes:
        yield from filter(query.finds, queue.waiting(store, scope, plain))


def _indexed(store: Store, scopes: Sequence[str], query: Query, is_postgres: bool) -> Iterator[Row]:
    seen: set[tuple[str, str]] = set()
    most = query.first
    while True:
        found = (_in_postgres if is_postgres else _in_sqlite)(store, scopes, query, most)
        new = [name for name in found if name not in seen]
        seen.update(new)
        for start in range(0, len(new), _PAGE):
            page = browsing.rows_of(store, new[start : start + _PAGE])
            yield from (row for row in page.values() if row.revision)
        if len(found) < most:
            return
        most *= 16


def _in_sqlite(
    store: Store, scopes: Sequence[str], query: Query, most: int
) -> list[tuple[str, str]]:
    if query.how == "key" and not (scopes := [x for x in scopes if _has_compound_keys(store, x)]):
        return []
    words = (" + " if query.how in ("key", "phrase") else " ").join(f'"{x}"' for x in query.words)
    if query.how == "start":  # FTS5 then walks through the pages of the word before, however many
        store.read("PRAGMA mmap_size = 2000000000")
        words += " *"
    match = f"{{{' '.join(query.columns)}}}: ({words})"
    if store.read("SELECT count(*) FROM curupira_scopes") != [(len(scopes),)]:
        within = " OR ".join(f'"{" ".join(words_in(scope))}"' for scope in scopes)
        match += f" AND scope: ({within})"
    sql = "SELECT scope, key FROM curupira_words WHERE curupira_words MATCH ?"
    return store.read(f"{sql} ORDER BY rowid DESC LIMIT {most}", [match])


def _has_compound_keys(store: Store, scope: str) -> bool:
    sql = "SELECT 1 FROM curupira_tasks WHERE scope = ? AND key > ? AND key < ? LIMIT 1"
    return any(store.read(sql, (scope, first, chr(ord(first) + 1))) for first in "[{")


def _in_postgres(
    store: Store, scopes: Sequence[str], query: Query, most: int
) -> list[tuple[str, str]]:
    """Its index has no order, so of a word that very many have, these are not the very latest."""
    words = (" <-> " if query.how in ("key", "phrase") else " & ").join(
        f"'{word}'" for word in query.words
    )
    text = f"{COMPOUND} AND {PARTS}" if query.how == "key" else WORDS
    parts = [f"%{word}%" for word in query.words if query.how == "name"]  # no index has only those
    where = f"{text} @@ to_tsquery('simple', ?)" + " AND concat(key, url) ILIKE ?" * len(parts)
    some = (
        f"SELECT scope, key, since FROM curupira_tasks WHERE {where} "
        f"AND scope || '' IN {marks(scopes)} LIMIT {max(most, _PAGE)}"
    )
    sql = f"SELECT scope, key FROM ({some}) found ORDER BY since DESC LIMIT {most}"
    return store.read(sql, (words + ":*" * (query.how == "start"), *parts, *scopes))
