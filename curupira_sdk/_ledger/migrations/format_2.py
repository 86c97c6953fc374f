"""From format 1, which SDKs 0.2.0 to 0.4.0 wrote, to format 2.

A task lay in `tasks`, `details` and `extras`, an attempt in `history` and `attempts`, and all else
in `records`, as JSON. Each release wrote only the tables that it knew, so any but `tasks` and
`scopes` may be missing, and a task's details count only while their revision is the row's own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from ..._base.attempt import OF_ITS_END, AttemptRecord
from ..._base.clock import DAY, SKEW, now
from ..._base.codec import decode, encode, spaced_sorted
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
from ..scopes import Scope, without_passwords
from ..store import Store

Members = dict[str, Any]
Records = dict[str, dict[tuple[str, str], Members]]  # by kind, and then by owner and name
Use = tuple[str, str, str, float]  # a scope, a machine, its name if that is known, and a time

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

_OF_ATTEMPT = {
    **{name: name for name in ("scope", "key", "id", "started", "seconds", "exit_code", "branch")},
    "number": "attempt",
    "cost": "cost",
    "machine": "coalesce(machine, '')",
    "lock": "coalesce(lock_value, '')",
    "lease_until": "coalesce(until, 0)",
    "budget": "CASE outcome WHEN 'vetoed' THEN '' ELSE budget END",
    "ended": "started + CASE WHEN outcome <> 'unknown' THEN coalesce(seconds, 0) ELSE seconds END",
}
_TOLD = {  # in an attempt's JSON
    **dict.fromkeys(("summary", "reason", "log", "commit", "checkout"), "TEXT"),
    "tokens": "BIGINT",
    "changed": "BOOLEAN",
    "refused": "BOOLEAN",
}
_OF_TASK = {
    **{x: f"t.{x}" for x in ("scope", "key", "state", "attempt", "offer", "since", "revision")},
    "remark": "note",
    "claim": "(SELECT max(serial) FROM curupira_attempts WHERE scope = t.scope AND key = t.key)",
}
_OF_LIVE_TASK = _OF_TASK | {
    "state": "coalesce(ended_as, state)",
    "pairs": "coalesce(pairs, item)",
    "budget": "coalesce(budget, '')",
    "offered_until": "CASE state WHEN 'offered' THEN until ELSE coalesce(offered_until, 0) END",
    "lease_until": "CASE state WHEN 'started' THEN until ELSE 0 END",
    "wait_until": "CASE WHEN state IN ('vetoed', 'retry') THEN until ELSE 0 END",
    "hook_at": "CASE state WHEN 'finishing' THEN until ELSE 0 END",
    "hook_tries": "CASE WHEN state IN ('finishing', 'finished') THEN failures ELSE 0 END",
    "vetoes": "CASE WHEN state IN ('finishing', 'finished') THEN 0 ELSE failures END",
    "data": "coalesce(d.data, '{}')",
    "extras": "coalesce(x.data, '{}')",
}
_TASKS = """curupira_old_tasks t LEFT JOIN curupira_old_details d USING (scope, key, revision)
    LEFT JOIN curupira_old_extras x USING (scope, key)"""
_IS_AT_REST = "state = 'finished' AND d.data IS NULL"  # as most are, a week after their end

# PostgreSQL rounds a time that SQLite cuts short.
_HOUR = "(CAST(started AS BIGINT) - CAST(CAST(started AS BIGINT) > started AS INTEGER)) / 3600"
_LAST_STEPS = (
    "INSERT INTO curupira_scopes SELECT * FROM curupira_old_scopes",
    """INSERT INTO curupira_queue (scope, key, feed, place, since, lock, pairs)
    SELECT scope, key, feed, place, since, lock_value, pairs FROM curupira_old_queue""",
    f"""INSERT INTO curupira_counts SELECT scope, state, count(*) FROM curupira_tasks
    WHERE state IN {ENDED} GROUP BY 1, 2""",
    f"""INSERT INTO curupira_totals SELECT {_HOUR}, scope, outcome, count(*),
    coalesce(sum(cost), 0), count(cost), 0 FROM curupira_attempts WHERE outcome IS NOT NULL
    GROUP BY 1, 2, 3""",
    *(f"DROP TABLE curupira_old_{table}" for table in _TABLES),
)


def leases(database: Database) -> dict[str, float]:
    """When the lease ends of each key whose agent may be working, also after `tasks skip`."""
    found = "SELECT key, since, until FROM curupira_tasks WHERE state = 'started'"
    if "curupira_attempts" in database.names():
        found += """ UNION ALL SELECT key, started, until FROM curupira_attempts
            JOIN curupira_history USING (scope, key, id, started)
            WHERE seconds IS NULL AND coalesce(outcome, 'unknown') = 'unknown'"""
    sql = f"SELECT key, until FROM ({found}) x WHERE since < ? AND until > ?"
    return dict(database.execute(sql, (now() + SKEW, now()))[0])


def migrate(database: Database, store: Store, progress: Callable[[str], None]) -> list[Use]:
    """Call it inside a transaction."""
    for table, columns in _ADDED.items():
        store.write(f"CREATE TABLE IF NOT EXISTS curupira_{table} ({columns})")
    for name in database.names():
        if name.removesuffix("_pkey") in (f"curupira_{table}" for table in _TABLES):
            store.write(f"ALTER TABLE {name} RENAME TO {name.replace('_', '_old_', 1)}")
    for statement in schema.CREATE_TABLES:
        store.write(statement)
    records: Records = defaultdict(dict)
    for owner, kind, name, data in store.read("SELECT * FROM curupira_old_records"):
        old = decode(data)
        records[kind][owner, name] = _whole(old) if kind == "table" else old
    uses = _uses(store, records)

    indexes = schema.derived(sqlite=database.is_sqlite)
    indexes.remove(by_key := next(sql for sql in indexes if " curupira_of_key " in sql))
    progress("attempts")
    _spell_out_json(database, store)
    _copy_attempts(database, store)
    store.write(by_key)  # to find each task's latest
    progress("tasks")
    under_way = _copy_tasks(database, store)
    for number, statement in enumerate(steps := [*_LAST_STEPS, *indexes], 1):
        progress(f"sums and indexes, {number} of {len(steps)}")
        store.write(statement)
    for row, ending in under_way:
        rows.put(store, row.but(revision=0, claim=_claim(store, row, ending).serial))
    sql = "UPDATE curupira_tasks SET suffix = ? WHERE scope = ? AND key = ?"
    store.write_many(sql, [(old["suffix"], *key) for key, old in records["key"].items()])
    for record in (*_small(records), *_automations(store, records)):
        store.save(record)
    return uses


def _uses(store: Store, records: Records) -> list[Use]:
    """An automation's record names only the last machine that polled it. These tell of others."""
    held = "SELECT scope, holder, max(since) FROM curupira_old_tasks WHERE holder <> ''"
    named = [(scope, name, old["since"]) for (scope, name), old in records["host"].items()]
    named += store.read(f"{held} GROUP BY 1, 2")
    claimed = """SELECT scope, machine, '', max(started) FROM curupira_old_attempts
        WHERE machine <> '' AND started > ? GROUP BY 1, 2"""
    uses = [(scope, digest(name), name, at) for scope, name, at in named]
    return uses + store.read(claimed, [now() - 30 * DAY])


def _insert(store: Store, kind: type[Record], columns: dict[str, str], source: str) -> None:
    """The other columns get the record's defaults."""
    others = {name: getattr(kind, name) for name in kind.__annotations__ if name not in columns}
    names, values = '", "'.join([*columns, *others]), [*columns.values(), *"?" * len(others)]
    sql = f'INSERT INTO {kind.TABLE} ("{names}") SELECT {", ".join(values)} FROM {source}'
    store.write(sql, [*others.values()])


def _spell_out_json(database: Database, store: Store) -> None:
    """A database reads no escaped NUL, no half of a surrogate pair, and nothing escaped that its
    encoding lacks."""
    escapes = ["\\u0000", "\\ud"] if database.is_unicode else ["\\u"]
    odd = " OR ".join(["replace(data, ?, '') <> data"] * len(escapes))
    one = "scope = ? AND key = ? AND id = ? AND started = ?"
    found = f"SELECT data, scope, key, id, started FROM curupira_old_attempts WHERE {odd}"
    for page in database.pages(found, escapes):
        mended = [(encode(_whole(decode(data))), *key) for data, *key in page]
        store.write_many(f"UPDATE curupira_old_attempts SET data = ? WHERE {one}", mended)


def _copy_attempts(database: Database, store: Store) -> None:
    source = "curupira_old_history LEFT JOIN curupira_old_attempts USING (scope, key, id, started)"
    order = "ORDER BY started, attempt"
    if database.is_sqlite:
        serial, told = "NULL", {name: f"json_extract(data, '$.{name}')" for name in _TOLD}
    else:
        serial, told = f"row_number() OVER ({order})", {name: f"j.{name}" for name in _TOLD}
        types = ", ".join(map(" ".join, _TOLD.items()))
        source += f" LEFT JOIN json_to_record(CAST(data AS json)) AS j({types}) ON TRUE"
    outcome = f"""CASE WHEN {told["reason"]} = '{endings.CANCELLED}' THEN 'cancelled'
        WHEN {told.pop("refused")} THEN 'refused' ELSE outcome END"""
    columns = _OF_ATTEMPT | told | {"serial": serial, "outcome": outcome}
    _insert(store, AttemptRecord, columns, f"{source} {order}")


def _copy_tasks(database: Database, store: Store) -> list[tuple[Row, Members]]:
    """Returns the rows that must point at a certain attempt, each with its ending."""
    _insert(store, Row, _OF_TASK, f"{_TASKS} WHERE {_IS_AT_REST}")
    defaults = {name: getattr(Row, name) for name in Row.__annotations__}
    columns, under_way = itemgetter(*defaults), []
    sql = f"SELECT {', '.join(_OF_LIVE_TASK.values())} FROM {_TASKS} WHERE NOT ({_IS_AT_REST})"
    for page in database.pages(sql):
        found = [_task(dict(zip(_OF_LIVE_TASK, old, strict=True))) for old in page]
        under_way += [(row, ending) for row, ending in found if ending is not None]
        settled = [columns(defaults | vars(row)) for row, ending in found if ending is None]
        database.load(Row.TABLE, [*defaults], settled)
    return under_way


def _whole(members: Members) -> Members:
    """With no NUL and no half of a surrogate pair, which only JSON's escapes can spell."""
    texts = (item for item in members.items() if isinstance(item[1], str))
    return members | {
        name: text.encode(errors="replace").decode().replace("\0", " ") for name, text in texts
    }


def _task(old: Members) -> tuple[Row, Members | None]:
    """With its ending if it is under way, which is empty if the agent's end is not known."""
    old |= decode(old.pop("data")) | decode(old.pop("extras"))
    ending, row = _whole(old.pop("ending", {})), Row(**old)
    if (row.state, row.remark) == ("skipped", endings.CANCELLED):
        row.state = "cancelled"
    if not row.pairs:
        return row, None
    row = row.with_item(row.pairs)
    if row.state == "finishing" or (row.state == "failed" and ending):
        return _untold(row, ending), ending
    return row, {} if row.state == "started" else None


def _untold(row: Row, ending: Members) -> Row:
    """`on_finished` has yet to hear of its ending, of which SDK 0.2.0 kept nothing."""
    then = ending.get("then", "finished")
    row = row.but(next_state=then, remark="", hook_error=row.remark)
    row = row.but(state="undelivered") if row.state == "failed" else row
    if then == "skipped":
        return row.but(next_state="cancelled", remark=endings.CANCELLED)
    if then == "finished":
        return row
    end = _end(ending)
    remark = storable(f"the agent's outcome: {end.outcome}: {end.reason}")
    rested = row.since if ending.get("refused") else 0
    return row.but(remark=remark, wait_until=ending["retry_at"], rested=rested)


def _end(ending: Members) -> AttemptRecord:
    end = AttemptRecord(**{name: ending[name] for name in OF_ITS_END if name in ending})
    end.outcome = "refused" if ending.get("refused") else end.outcome or "unknown"
    return end.but(reason=endings.reason_of(end))


def _claim(store: Store, row: Row, ending: Members) -> AttemptRecord:
    """Its attempt, which is made if the history has none. With no ending, that is an open one."""
    number, is_cancelled = ending.get("number", row.attempt), endings.is_cancelled(row)
    found = [x for x in history.agents_of(store, row) if x.number == number]
    found = [x for x in found if is_cancelled or (x.ended if ending else not x.outcome)]
    claim = AttemptRecord(scope=row.scope, key=row.key, number=number, budget=row.budget)
    claim.id, claim.started = task_id(decode(row.pairs or "")), ending.get("started") or row.since
    claim = found[-1] if found else history.begin(store, claim)
    if row.state == "started":
        claim = claim.but(lock=row.lock, lease_until=row.lease_until)
    elif not is_cancelled:
        claim = claim.but(**vars(_end(ending)), ended=claim.ended or row.since)
    elif claim.ended:
        claim = claim.but(worktree=ending["worktree"])
    else:
        claim = endings.cancelled(claim)
    history.save(store, claim)
    return claim


def _fitting(kind: type[Record], old: Members) -> Members:
    return {name: value for name, value in old.items() if name in kind.__annotations__}


def _small(records: Records) -> Iterator[Record]:
    """Reservations are left out: they last for 30 seconds."""
    yield from (Feed(id=id, scope=scope, **old) for (scope, id), old in records["feed"].items())
    yield from (Turn(machine=machine, **old) for (machine, _), old in records["turn"].items())
    yield from (Unstarted(**old) for old in records["unstarted"].values())
    for (scope, _), old in records["breaker"].items():  # SDK 0.3.0 kept no `since`
        yield Breaker(scope=scope, **{"since": old["until"] - old["wait"]} | old)


def _automations(store: Store, records: Records) -> Iterator[Record]:
    every = {id: Known(**_fitting(Known, old)) for (_, id), old in records["table"].items()}
    for (_, id), old in records["table"].items():
        known, one = every[id], Sighting(automation=id, **_fitting(Sighting, old))
        known.written = without_passwords(known.written)
        given = {name: x for name, x in known.arguments.items() if name in known.written}
        known.arguments = known.arguments | without_passwords(given)
        known.skipping &= (known.scope, known.feed) in records["feed"]
        one.seen = max(known.created, one.polled, one.good, one.error_at)
        one.removed = old.get("retired", False) or old.get("removed", 0) > one.seen
        one.failing_since = (one.failing_since or one.error_at) if old.get("failing") else 0
        if one.polled < old.get("moved", 0):  # that round was another host's
            one.polled = 0
        yield from (known, one)
    for scope in store.select(Scope):  # SDK 0.2.0 kept only the settings that began each
        written, family = decode(scope.settings), (scope.extension, scope.trigger, scope.repository)
        yield scope.but(settings=spaced_sorted(without_passwords(written)))
        name, key = written.pop(SCOPE_KEY, None), written.pop(KEY_KEY, None)
        others = [x for x in every.values() if x.scope == scope.id]
        if any(name or x.task_scope is None for x in others):
            continue
        id = digest(scope.id) if (id := digest(family, written, name, key)) in every else id
        known = Known(id=id, feed=id, family=digest(family), scope=scope.id)
        ((used,),) = store.read("SELECT max(since) FROM curupira_tasks WHERE scope = ?", [scope.id])
        yield known.but(written=without_passwords(written), task_scope=name, task_key=key)
        yield Sighting(automation=id, seen=used or now(), removed=bool(others))
