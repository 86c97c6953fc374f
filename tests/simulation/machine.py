"""The clock, the ledger, and an extension's process, which a fault may strike at any moment.

A *moment* is a statement on the ledger, a line of the author's code, or a reply.
"""

import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import SimpleNamespace
from unittest import mock

from curupira_sdk._agents import host, runs
from curupira_sdk._base import clock, rules
from curupira_sdk._base.faults import LedgerBusy, LedgerError
from curupira_sdk._host import session
from curupira_sdk._ledger import location
from curupira_sdk._ledger.database import FORMAT
from curupira_sdk._ledger.sqlite import SQLite

from . import hangs, surprises, system
from .connections import emptied_ledger, kept_connections, scratch
from .history import Violation, tick

EPOCH = 1_800_000_000.0
_BLIP_SECONDS = 3
_MOST_MOMENTS = 5000
_read_response = lru_cache(500)(session.read_response)  # most replies are the same few
_results = {}


def _read_as(model, data, rule, says, body, read=session.read_as):
    if len(body) > 200:  # an item
        return read(model, data, rule, says, body)
    if (model, body) not in _results:
        _results[model, body] = read(model, data, rule, says, body)
    return _results[model, body]


class Killed(KeyboardInterrupt):
    """The one exception that the SDK lets through. Whatever the process tries next fails too."""


@dataclass
class Process:
    variables: dict[str, str]
    machine: str = "A"
    skew: float = 0  # how wrong its machine's clock is
    parent: int = 0  # the id of its host, if it can see one
    fault: str | None = None
    strikes_at: int = 0
    race: object = None  # a step of another host
    role: str = "other"  # or "poll", or "preview"
    pid: int = field(default_factory=tick)
    moments: int = 0
    dead: bool = False
    harmed: bool = False  # it may not have done all that it was asked to
    in_transaction: bool = False
    databases: list = field(default_factory=list)
    deadlines: list = field(default_factory=list)
    said: surprises.Stderr = field(default_factory=surprises.Stderr)


class Machine:
    """While it is installed, it is also the SDK's `time` module."""

    def __init__(self, postgres=None):
        self.now = EPOCH
        self.trace = []
        self.process = Process({})
        self.away_until = 0  # of the ledger
        self.locked = set()  # a process does not see its own locks, and all hosts are in this one
        self.hosts = {}  # those that live, by their id
        self._postgres = postgres
        self._cleanup = ExitStack()

    @property
    def is_busy(self):
        """Whether a process is under way, as in a race."""
        return bool(self.process.variables)

    def say(self, text):
        self.trace.append((self.now, text))

    def time(self):
        self.now += 0.001
        return self.now + self.process.skew

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds

    @contextmanager
    def installed(self, *, new_ledger):
        with self._cleanup as cleanup:
            self.folder = tempfile.mkdtemp(dir=scratch())
            cleanup.callback(shutil.rmtree, self.folder)
            names = ("XDG_STATE_HOME", rules.CLOCK_VARIABLE, rules.STATE_VARIABLE)
            for name in (*names, rules.NOTES_VARIABLE, rules.RUN_VARIABLE, host.MODEL_VARIABLE):
                cleanup.callback(_restore, name, os.environ.pop(name, None))
            os.environ[rules.CLOCK_VARIABLE] = "0"  # one that is missing takes longer to read
            cleanup.enter_context(mock.patch.object(session, "read_response", _read_response))
            cleanup.enter_context(mock.patch.object(session, "read_as", _read_as))
            cleanup.enter_context(mock.patch.object(os, "uname", self._uname))
            cleanup.enter_context(kept_connections())
            if new_ledger or self._postgres:
                self.new_ledger()
            else:
                self._ledger = emptied_ledger()
                cleanup.enter_context(mock.patch.object(SQLite, "format", lambda _: FORMAT))
            for patch in (*hangs.patches(self), *system.patches(self), *self._patches()):
                cleanup.enter_context(patch)
            yield self

    def _patches(self):
        yield mock.patch.object(clock, "time", self)
        yield mock.patch.object(runs, "is_locked", self.locked.__contains__)
        # Machines share the ledger, and no other file.
        yield mock.patch.object(location, "state_folder", lambda: self._ledger)
        kind = SQLite
        if self._postgres:
            from curupira_sdk._ledger.postgres import Postgres as kind

            begin = kind.begin  # it bypasses `execute`
            guarded = self._guard(lambda database, _: begin(database))
            yield mock.patch.object(kind, "begin", lambda database: guarded(database, "BEGIN"))
        for name in ("execute", "execute_many"):
            yield mock.patch.object(kind, name, self._guard(getattr(kind, name)))

    def new_ledger(self):
        self._ledger = tempfile.mkdtemp(dir=self.folder)
        if self._postgres:
            import psycopg

            schema = f"s{os.urandom(8).hex()}"
            with psycopg.connect(self._postgres, autocommit=True) as db:
                db.execute(f"CREATE SCHEMA {schema}")
            self._ledger = f"{self._postgres}?options=-csearch_path%3D{schema}"

    def variables(self, state):
        """Those that give a process this state folder, and the ledger."""
        named = self._ledger if self._postgres else state
        return {"XDG_STATE_HOME": os.path.dirname(state), rules.STATE_VARIABLE: named}

    def _uname(self):
        return SimpleNamespace(nodename=self.process.machine)

    @contextmanager
    def running(self, process):
        outer, self.process = self.process, process
        _set(process.variables)
        try:
            with redirect_stderr(process.said):
                yield process
        finally:
            for database in process.databases:  # as the system does for one that was killed
                with suppress(LedgerError):
                    database.close()
            for line in process.said.getvalue().splitlines():
                if not line.startswith((" ", "Traceback")):
                    self.say(f"    stderr: {line}")
            self.process = outer
            _set(outer.variables)

    def moment(self, what):
        process = self.process
        if process.dead:
            raise Killed
        process.moments += 1
        if process.moments > _MOST_MOMENTS:
            raise Violation("hang", f"a process is still at work after {_MOST_MOMENTS} moments")
        if not process.fault or process.moments <= process.strikes_at:
            return
        if process.fault == "kill":
            self.kill(f"before {what[:60]}")
        elif process.fault in ("outage", "blip"):
            seconds = _BLIP_SECONDS if process.fault == "blip" else 200
            self.say(f"    the ledger goes away for {seconds} s, before {what[:60]}")
            self.away_until, process.fault = max(self.away_until, self.now + seconds), None
        elif process.fault == "race" and not process.in_transaction:
            self.say(f"    meanwhile, before {what[:60]}:")
            process.fault = None
            process.race()
            self.say("    and the first process goes on")

    def kill(self, when):
        self.say(f"    the process is killed {when}")
        self.process.dead = self.process.harmed = True
        raise Killed

    def never_returns(self):
        raise Violation("hang", "`timeout=` did not end the author's code")

    def _guard(self, execute):
        def guarded(database, sql, *values):
            if not (process := getattr(database, "_simulated_process", None)):
                process = database._simulated_process = self.process
                process.databases.append(database)
            if process.dead:
                raise Killed
            is_patient = process.role != "poll"  # a hook tries a busy ledger again
            if sql != "ROLLBACK":
                self.moment(sql)
                if self.now < self.away_until:
                    process.harmed |= not is_patient or self.away_until - self.now > _BLIP_SECONDS
                    raise LedgerBusy("The ledger is away.")
            commits = sql.startswith(("INSERT", "UPDATE", "DELETE", "CREATE", "COMMIT"))
            if commits and process.role == "preview":
                raise Violation("dry run", f"it wrote to the ledger: {sql[:60]}")
            try:
                result = execute(database, sql, *values)
            except Exception as error:
                if sql != "ROLLBACK":  # there may be nothing to roll back
                    surprises.check(error)
                raise
            if sql.startswith(("BEGIN", "COMMIT", "ROLLBACK")):
                process.in_transaction = sql.startswith("BEGIN")
            armed = process.fault == "lost reply" and process.moments > process.strikes_at // 2
            if armed and commits and not process.in_transaction:
                self.say(f"    the ledger's reply is lost, after {sql[:60]}")
                process.fault, process.harmed = None, process.harmed or not is_patient
                raise LedgerBusy("The connection was lost.")
            return result

        return guarded


def _set(variables):
    for name, value in variables.items():
        if os.environ.get(name) != value:  # setting one costs much more
            os.environ[name] = value


def _restore(name, value):
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
