"""From format 1, which SDKs 0.2.0 to 0.4.0 wrote, to format 2.

A task lay in `tasks`, `details` and `extras`, an attempt in `history` and `attempts`, and all else
in `records`, as JSON. Each release wrote only the tables that it knew, so any but `tasks` and
`scopes` may be missing, and a task's details count only while their revision is the row's own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count
from operator import itemgetter
from typing import Any, TypeVar

from ..._base.attempt import OF_ITS_END, AttemptRecord
from ..._base.clock import SKEW, now
from ..._base.codec import decode, spaced
from ..._base.digest import digest
from ..._base.identity import task_id
from ..._base.record import Record
from ..._base.rules import KEY_KEY, SCOPE_KEY
from ..._rules import endings
from ..._rules.automations import Known, Sighting
from ..._rules.breaker import Breaker
from ..._rules.row import ENDED, Row
from ..._rules.transitions import storable
from .. import history, rows, schema
from ..database import Database
from ..facts import Turn, Unstarted
from ..queue import Feed
from ..scopes import Scope
from ..store import Store

_R = TypeVar("_R", bound=Record)
Members = dict[str, Any]
Progress = Callable[[str, int, int], None]  # a step, how much of it is done, and how much there is

_ADDED = {  # after 0.2.0, with the columns that are read here
    "details": "scope TEXT, key TEXT, revision BIGINT, ended_as TEXT, item TEXT, budget TEXT, "
    "offered_until FLOAT, data TEXT",
    "extras": "scope TEXT, key TEXT, data TEXT",
    "history": "scope TEXT, key TEXT, attempt INTEGER, id TEXT, started FLOAT, seconds FLOAT, "
    "outcome TEXT, exit_code INTEGER, branch TEXT, budget TEXT",
    "attempts": "scope TEXT, key TEXT, id TEXT, started FLOAT, machine TEXT, lock_value TEXT, "
    "until FLOAT, cost FLOAT, data TEXT",
    "queue": "scope TEXT, key TEXT, feed TEXT, place BIGINT, since FLOAT, lock_value TEXT, "
    "pairs TEXT",
    "records": "owner TEXT, kind TEXT, name TEXT, data TEXT",
    "additions": "version INTEGER",
}
_TABLES = ("scopes", "tasks", *_ADDED)
_ATTEMPTS = """SELECT scope, key, attempt, id, started, seconds, outcome, exit_code, branch, budget,
    machine, lock_value, until, cost, data FROM curupira_old_history
    LEFT JOIN curupira_old_attempts USING (scope, key, id, started) ORDER BY started, attempt"""
_TASKS = """SELECT t.scope, t.key, coalesce(ended_as, state), attempt, offer, failures, since,
    until, coalesce(pairs, item), note, t.revision, budget, offered_until, d.data, x.data,
    (SELECT max(serial) FROM curupira_attempts a WHERE a.scope = t.scope AND a.key = t.key)
    FROM curupira_old_tasks t LEFT JOIN curupira_old_details d USING (scope, key, revision)
    LEFT JOIN curupira_old_extras x USING (scope, key) ORDER BY t.scope, t.key"""
# PostgreSQL rounds a time that SQLite cuts short.
_HOUR = "(CAST(started AS BIGINT) - CAST(CAST(started AS BIGINT) > started AS INTEGER)) / 3600"
_IN_SQL = (
    "INSERT INTO curupira_scopes SELECT * FROM curupira_old_scopes",
    """INSERT INTO curupira_queue (scope, key, feed, place, since, lock, pairs)
    SELECT scope, key, feed, place, since, lock_value, pairs FROM curupira_old_queue""",
    f"""INSERT INTO curupira_counts SELECT scope, state, count(*) FROM curupira_tasks
    WHERE state IN {ENDED} GROUP BY 1, 2""",
    f"""INSERT INTO curupira_totals SELECT {_HOUR}, scope, outcome, count(*),
    coalesce(sum(cost), 0), count(cost), 0 FROM curupira_attempts WHERE outcome IS NOT NULL
    GROUP BY 1, 2, 3""",
)
_TIMERS = {  # what `until` was
    "offered": "offered_until",
    "started": "lease_until",
    "vetoed": "wait_until",
    "retry": "wait_until",
    "finishing": "hook_at",
}


def leases(database: Database) -> dict[str, float]:
    """When the lease ends of each key whose agent may be working, also after `tasks skip`."""
    sources = ["SELECT key, since, until FROM curupira_tasks WHERE state = 'started'"]
    if "curupira_attempts" in database.names():
        sources.append(
            "SELECT key, started, until FROM curupira_attempts JOIN curupira_history USING (scope, "
            "key, id, started) WHERE seconds IS NULL AND coalesce(outcome, 'unknown') = 'unknown'"
        )
    sql = f"SELECT key, until FROM ({' UNION ALL '.join(sources)}) x WHERE since < ? AND until > ?"
    return dict(database.execute(sql, (now() + SKEW, now()))[0])


def migrate(database: Database, store: Store, progress: Progress) -> dict[str, str]:
    """Call it inside a transaction. Returns those machines' names that format 1 still has."""
    for table, columns in _ADDED.items():
        store.write(f"CREATE TABLE IF NOT EXISTS curupira_{table} ({columns})")
    for name in database.names():
        if (old := name.removeprefix("curupira_")).removesuffix("_pkey") in _TABLES:
            store.write(f"ALTER TABLE {name} RENAME TO curupira_old_{old}")
    for statement in schema.CREATE_TABLES:
        store.write(statement)
    records: dict[str, dict[tuple[str, str], Members]] = defaultdict(dict)
    for owner, kind, name, data in store.read("SELECT * FROM curupira_old_records"):
        records[kind][owner, name] = _members(data)

    def copy(kind: type[Record], table: str, sql: str, convert: Callable[..., Any]) -> None:
        defaults = {name: getattr(kind, name) for name in kind.__annotations__}
        columns = itemgetter(*defaults)
        done, ((total,),) = 0, store.read(f"SELECT count(*) FROM curupira_old_{table}")
        for page in database.pages(sql):
            new = [columns(defaults | vars(record)) for record in convert(page)]
            database.load(kind.TABLE, [*defaults], new)
            progress(kind.TABLE.removeprefix("curupira_"), done := done + len(page), total)

    serials, under_way = count(1), list[tuple[Row, Members]]()
    copy(AttemptRecord, "history", _ATTEMPTS, lambda page: map(_attempt, page, serials))
    indexes = dict(zip(schema.INDEXES, schema.CREATE_INDEXES, strict=True))
    store.write(indexes.pop("curupira_of_key"))  # to find each task's latest
    copy(Row, "tasks", _TASKS, lambda page: _tasks(page, records["key"], under_way))
    for statement in _IN_SQL:
        store.write(statement)
    hosts = [name for (name,) in store.read("SELECT DISTINCT holder FROM curupira_old_tasks")]
    steps = [f"DROP TABLE curupira_old_{table}" for table in _TABLES] + [*indexes.values()]
    for done, statement in enumerate(steps, 1):
        store.write(statement)
        progress("indexes", done, len(steps))
    for row, ending in under_way:
        rows.put(store, row.but(revision=0, claim=_claim(store, row, ending).serial))
    for record in (*_small(records), *_automations(store, records)):
        store.save(record)
    return {digest(name): name for name in (*hosts, *(name for _, name in records["host"])) if name}


def _members(data: str) -> Members:
    """JSON can spell half a surrogate pair, which no column can hold."""
    members: Members = decode(data)
    if "\\ud" in data:
        texts = (item for item in members.items() if isinstance(item[1], str))
        members |= {name: text.encode(errors="replace").decode() for name, text in texts}
    return members


def _outcome(told: Members) -> Any:
    if told.get("reason") == endings.CANCELLED:
        return "cancelled"
    return "refused" if told.pop("refused", False) else told["outcome"]


def _attempt(old: tuple[Any, ...], serial: int) -> AttemptRecord:
    new = AttemptRecord()
    new.serial, new.scope, new.key, new.number, new.id, new.started = serial, *old[:5]
    new.seconds, outcome, new.exit_code, new.branch, budget = old[5:10]
    if old[14] is not None:
        new.machine, new.lock, new.lease_until, new.cost = old[10] or "", *old[11:14]
        vars(new).update(_members(old[14]))
    new.outcome, new.budget = outcome, "" if outcome == "vetoed" else budget
    new.outcome = _outcome(vars(new))
    if new.seconds is not None or outcome not in (None, "unknown"):
        new.ended = new.started + (new.seconds or 0)
    return new


def _tasks(page: list[Any], keys: dict[Any, Members], under_way: list[Any]) -> Iterator[Row]:
    """A row that must point at a certain attempt goes to `under_way`, with its ending."""
    for scope, key, state, attempt, offer, failures, since, until, pairs, *rest in page:
        row = Row(scope, key, state, attempt=attempt, offer=offer, since=since, pairs=pairs)
        row.remark, row.revision, budget, offered_until, details, extras, row.claim = rest
        if details is not None:
            vars(row).update(decode(details), budget=budget, offered_until=offered_until)
        if extras is not None:
            vars(row).update(decode(extras))
        if pairs:
            row = row.with_item(pairs)
        if (scope, key) in keys:
            row.suffix = keys[scope, key]["suffix"]
        if state in _TIMERS:
            setattr(row, _TIMERS[state], until)
        setattr(row, "hook_tries" if state in ("finishing", *ENDED) else "vetoes", failures)
        if (state, row.remark) == ("skipped", endings.CANCELLED):
            row.state = "cancelled"
        ending = vars(row).pop("ending", None)
        if pairs and (state == "finishing" or (state == "failed" and ending)):
            under_way.append((_untold(row, ending or {}), ending or {}))
        elif pairs and state == "started":
            under_way.append((row, {}))
        else:
            yield row


def _untold(row: Row, ending: Members) -> Row:
    """`on_finished` has yet to hear of its ending, of which SDK 0.2.0 kept nothing."""
    then = ending.get("then", "finished")
    row = row.but(next_state=then, remark="", hook_error=row.remark)
    row = row.but(state="undelivered") if row.state == "failed" else row
    if then == "skipped":
        return row.but(next_state="cancelled", remark=endings.CANCELLED)
    if then == "finished":
        return row
    remark = storable(f"the agent's outcome: {ending['outcome']}: {_end(ending).reason}")
    rested = row.since if ending.get("refused") else 0
    return row.but(remark=remark, wait_until=ending["retry_at"], rested=rested)


def _end(ending: Members) -> AttemptRecord:
    told = {name: value for name, value in ending.items() if name in OF_ITS_END}
    end = AttemptRecord(**_members(spaced(told))).but(outcome=_outcome(dict(ending)))
    return end.but(reason=endings.reason_of(end))


def _claim(store: Store, row: Row, ending: Members) -> AttemptRecord:
    """Its attempt, which is made if the history has none. With no ending, that is an open one."""
    number, awaits = ending.get("number", row.attempt), endings.awaits_its_agent(row)
    found = [x for x in history.agents_of(store, row) if x.number == number]
    found = [x for x in found if awaits or (x.ended if ending else not x.outcome)]
    claim = AttemptRecord(scope=row.scope, key=row.key, number=number, budget=row.budget)
    claim.id, claim.started = task_id(decode(row.pairs or "")), ending.get("started") or row.since
    claim = found[-1] if found else history.begin(store, claim)
    if row.state == "started":
        claim = claim.but(lock=row.lock, lease_until=row.lease_until)
    elif not endings.is_cancelled(row):
        end = _end(ending or {"outcome": "unknown"})
        claim = claim.but(**vars(end), ended=claim.ended or row.since)
    elif not claim.ended:
        claim = endings.cancelled(claim)
    history.save(store, claim)
    return claim


def _record(kind: type[_R], members: Members, **more: Any) -> _R:
    return kind(**{k: v for k, v in members.items() if k in kind.__annotations__} | more)


def _small(records: dict[str, dict[tuple[str, str], Members]]) -> Iterator[Record]:
    """Reservations are left out: they last for 30 seconds."""
    for (scope, id), old in records["feed"].items():
        yield _record(Feed, old, id=id, scope=scope)
    for (scope, _), old in records["breaker"].items():
        yield _record(Breaker, old, scope=scope, since=old.get("since") or old.get("until", 0))
    for (machine, _), old in records["turn"].items():
        yield _record(Turn, old, machine=machine)
    for old in records["unstarted"].values():
        yield _record(Unstarted, old)


def _automations(store: Store, records: dict[str, dict[Any, Members]]) -> Iterator[Record]:
    every = {id: _record(Known, old) for (_, id), old in records["table"].items()}
    for (_, id), old in records["table"].items():
        known, one = every[id], _record(Sighting, old, automation=id)
        known.skipping &= (known.scope, known.feed) in records["feed"]
        one.seen = max(known.created, one.polled, one.good, one.error_at)
        one.removed = old.get("removed", 0) > one.seen
        one.failing_since = (one.failing_since or one.error_at) if old.get("failing") else 0
        if one.polled < old.get("moved", 0):  # that round was another host's
            one.polled = 0
        yield from (known, one)
    for scope in store.select(Scope):  # SDK 0.2.0 kept only the settings that began each
        written, family = decode(scope.settings), (scope.extension, scope.trigger, scope.repository)
        name, key = written.pop(SCOPE_KEY, None), written.pop(KEY_KEY, None)
        others = [x for x in every.values() if x.scope == scope.id]
        if any(name or x.task_scope is None for x in others):
            continue
        id = digest(scope.id) if (id := digest(family, written, name, key)) in every else id
        known = Known(id=id, feed=id, family=digest(family), scope=scope.id, written=written)
        ((used,),) = store.read("SELECT max(since) FROM curupira_tasks WHERE scope = ?", [scope.id])
        yield known.but(task_scope=name, task_key=key)
        yield Sighting(automation=id, seen=used or now(), removed=bool(others))
