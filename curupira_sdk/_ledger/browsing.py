"""Tasks and attempts a page at a time, in an order that an index has. There may be millions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from .._rules.row import Row
from . import history
from .schema import OUTCOMES, UNCLAIMED
from .store import marks

if TYPE_CHECKING:
    from .._base.attempt import AttemptRecord
    from .store import Store

Order = Literal["started", "ended", "cost"]
_Terms = dict[str, Sequence[object]]  # conditions, each with its values
_PAGE = 500


def in_state(
    store: Store, scope: str, state: str, most: int, before: tuple[float, str] | None = None
) -> list[Row]:
    """The latest first. `before` is the `since` and the key of the page before's last row."""
    return _latest(store, "scope = ? AND state = ?", (scope, state), most, before, 0)


def all_in_state(store: Store, scope: str, state: str, since: float = 0) -> Iterator[Row]:
    return _pages(store, "scope = ? AND state = ?", (scope, state), since)


def unclaimed(store: Store, scope: str, since: float) -> Iterator[Row]:
    """The finished tasks of which no attempt is known any more."""
    return _pages(store, f"scope = ? AND {UNCLAIMED}", [scope], since)


def _pages(store: Store, where: str, values: Sequence[str], since: float) -> Iterator[Row]:
    before = None
    while page := _latest(store, where, values, _PAGE, before, since):
        yield from sorted(page, key=lambda row: row.key)
        before = page[-1].since, page[-1].key


def _latest(
    store: Store,
    where: str,
    values: Sequence[str],
    most: int,
    before: tuple[float, str] | None,
    since: float,
) -> list[Row]:
    where += " AND since >= ?" + (" AND (since, key) < (?, ?)" if before else "")
    order = f"ORDER BY since DESC, key DESC LIMIT {most}"
    return store.select(Row, f"{where} {order}", (*values, since, *(before or ())))


def unstarted(store: Store, scope: str, most: int) -> tuple[int, list[str]]:
    """How many tasks hold an item and wait for an agent or a hook, and the keys of the oldest."""
    states = "state IN ('offered', 'vetoed', 'retry', 'finishing') AND pairs IS NOT NULL"
    uncancelled = "coalesce(next_state, '') <> 'cancelled'"
    source = f"FROM curupira_tasks WHERE scope = ? AND {states} AND {uncancelled}"
    counted = store.read(f"SELECT count(*) {source}", [scope])
    oldest = store.read(f"SELECT key {source} ORDER BY since + 0, key LIMIT {most}", [scope])
    return sum(count for (count,) in counted), [key for (key,) in oldest]


def failed_since(store: Store, scope: str, moment: float) -> list[Row]:
    """With only the members that an alert needs."""
    sql = "SELECT key, attempt, since, remark, title, url FROM curupira_tasks"
    found = store.read(f"{sql} WHERE scope = ? AND state = 'failed' AND since > ?", (scope, moment))
    return [
        Row(scope, key, "failed", attempt=attempt, since=since, remark=remark, title=title, url=url)
        for key, attempt, since, remark, title, url in found
    ]


def rows_of(store: Store, names: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Row]:
    """By scope and key, of a page at most. One that is not stored has no revision."""
    found = {name: Row(*name) for name in names}
    for scope in {scope for scope, _ in found}:
        keys = [key for its, key in found if its == scope]
        for row in store.select(Row, f"scope = ? AND key IN {marks(keys)}", (scope, *keys)):
            found[scope, row.key] = row
    return found


@dataclass(frozen=True)
class Attempts:
    """Those that started between two times. One that lacks the member `order` is left out."""

    scopes: Sequence[str]
    outcomes: Sequence[str | None] = (*OUTCOMES, None)
    start: float | None = None
    end: float | None = None
    order: Order = "started"
    rising: bool = False

    def place(self, claim: AttemptRecord) -> tuple[float, int]:
        return getattr(claim, self.order), claim.serial

    def page(
        self, store: Store, most: int, after: tuple[float, int] | None = None
    ) -> list[AttemptRecord]:
        """Each scope and outcome has its own run in an index, so no filter reads in vain."""
        places = []
        for scope in self.scopes:
            terms = {"scope = ?": [scope], **self._terms(after)}
            terms |= self._floor(store, terms, most)
            runs = [self._run(terms, outcome, most) for outcome in self.outcomes]
            sql = f"{' UNION ALL '.join(sql for sql, _ in runs)} {self._ordered('1', '2', most)}"
            places += store.read(sql, [value for _, values in runs for value in values])
        serials = [serial for _, serial in sorted(places, reverse=not self.rising)[:most]]
        found = history.select(store, f"serial IN {marks(serials)}", serials) if serials else []
        return sorted(found, key=self.place, reverse=not self.rising)

    def pages(self, store: Store) -> Iterator[list[AttemptRecord]]:
        after = None
        while page := self.page(store, _PAGE, after):
            yield page
            after = self.place(page[-1])

    @property
    def _value(self) -> str:
        """A sum where the index of starts is to be used, which has the other members too."""
        return self.order + " + 0" * bool(self.order != "started" and (self.start or self.end))

    def _terms(self, after: tuple[float, int] | None) -> _Terms:
        terms: _Terms = {"started >= ?": [self.start]} if self.start else {}
        terms |= {"started < ?": [self.end]} if self.end else {}
        beyond = f"({self._value}, serial) {'>' if self.rising else '<'} (?, ?)"
        return terms | ({beyond: after} if after else {})

    def _floor(self, store: Store, terms: _Terms, most: int) -> _Terms:
        """A day's attempts have to be sorted. A sample fills the page with some, and so spares
        sorting any that are below those."""
        present: _Terms = {f"{self._value} IS NOT NULL": []}
        if self._value == self.order or self.rising:
            return present
        sql, values = self._select(terms | present, self.outcomes[0])
        sample = f"SELECT place FROM ({sql} ORDER BY started DESC LIMIT {10 * most}) sample"
        floor = store.read(f"{sample} ORDER BY 1 DESC LIMIT 1 OFFSET {most - 1}", values)
        return {f"{self._value} >= ?": floor[0]} if floor else present

    def _run(self, terms: _Terms, outcome: str | None, most: int) -> tuple[str, list[object]]:
        sql, values = self._select(terms, outcome)
        return f"SELECT * FROM ({sql} {self._ordered(self._value, 'serial', most)}) run", values

    def _select(self, terms: _Terms, outcome: str | None) -> tuple[str, list[object]]:
        terms = terms | ({"outcome = ?": [outcome]} if outcome else {"outcome IS NULL": []})
        source = f"FROM curupira_attempts WHERE {' AND '.join(terms)}"
        values = [one for some in terms.values() for one in some]
        return f"SELECT {self._value} AS place, serial {source}", values

    def _ordered(self, first: str, second: str, most: int) -> str:
        way = "ASC" if self.rising else "DESC"
        return f"ORDER BY {first} {way}, {second} {way} LIMIT {most}"


def last_of_key(store: Store, scope: str, key: str, most: int) -> list[AttemptRecord]:
    where = f"scope = ? AND key = ? ORDER BY serial DESC LIMIT {most}"
    return history.select(store, where, (scope, key))
