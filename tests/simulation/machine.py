"""The clock, the ledger, and an extension's process, which a fault may strike at any moment.

A *moment* is a statement on the ledger, a line of the author's code, or a reply.
"""

import io
import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import SimpleNamespace
from unittest import mock

from curupira_sdk._agents import runs
from curupira_sdk._base import clock, rules
from curupira_sdk._base.faults import LedgerBusy, LedgerError
from curupira_sdk._ledger.sqlite import SQLite
from curupira_sdk._tools.host import session

from .connections import kept_connections
from .history import Violation

EPOCH = 1_800_000_000.0
_BLIP_SECONDS = 3
_MOST_MOMENTS = 5000
_read_response = lru_cache(500)(session.read_response)  # most replies are the same few


class Killed(KeyboardInterrupt):
    """The one exception that the SDK lets through. Whatever the process tries next fails too."""


@dataclass
class Process:
    variables: dict[str, str]
    machine: str = "A"
    skew: float = 0  # how wrong its machine's clock is
    fault: str | None = None
    strikes_at: int = 0
    race: object = None  # a step of another host
    role: str = "other"  # or "poll", or "preview"
    moments: int = 0
    dead: bool = False
    harmed: bool = False  # it may not have done all that it was asked to
    in_transaction: bool = False
    databases: list = field(default_factory=list)
    said: io.StringIO = field(default_factory=io.StringIO)


class Machine:
    """While it is installed, it is also the SDK's `time` module."""

    def __init__(self, postgres=None):
        self.now = EPOCH
        self.trace = []
        self.process = Process({})
        self.away_until = 0  # of the ledger
        self.live_runs = set()
        self._postgres = postgres
        self._cleanup = ExitStack()

    def say(self, text):
        self.trace.append((self.now, text))

    def time(self):
        self.now += 0.001
        return self.now + self.process.skew

    monotonic = time

    def sleep(self, seconds):
        self.now += seconds

    @contextmanager
    def installed(self):
        with self._cleanup as cleanup:
            memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
            self.folder = tempfile.mkdtemp(prefix="curupira-simulation-", dir=memory)
            cleanup.callback(shutil.rmtree, self.folder)
            names = ("XDG_STATE_HOME", rules.CLOCK_VARIABLE, rules.STATE_VARIABLE)
            for name in (*names, rules.NOTES_VARIABLE, rules.RUN_VARIABLE):
                cleanup.callback(_restore, name, os.environ.pop(name, None))
            cleanup.enter_context(mock.patch.object(clock, "time", self))
            cleanup.enter_context(mock.patch.object(runs, "is_locked", self._is_locked))
            cleanup.enter_context(mock.patch.object(session, "read_response", _read_response))
            cleanup.enter_context(mock.patch.object(os, "uname", self._uname))
            cleanup.enter_context(kept_connections())
            kind = SQLite
            if self._postgres:
                from curupira_sdk._ledger.postgres import Postgres as kind
            for name in ("execute", "execute_many"):
                cleanup.enter_context(
                    mock.patch.object(kind, name, self._guard(getattr(kind, name)))
                )
            self.new_ledger()
            yield self

    def new_ledger(self):
        state = tempfile.mkdtemp(dir=self.folder)
        if self._postgres:
            import psycopg

            schema = f"s{os.urandom(8).hex()}"
            with psycopg.connect(self._postgres, autocommit=True) as db:
                db.execute(f"CREATE SCHEMA {schema}")
            state = f"{self._postgres}?options=-csearch_path%3D{schema}"
        os.environ[rules.STATE_VARIABLE] = state

    def _uname(self):
        return SimpleNamespace(nodename=self.process.machine)

    def _is_locked(self, path):
        """A process does not see its own locks, and all the hosts are in this one."""
        return os.path.dirname(path) in self.live_runs

    @contextmanager
    def running(self, process):
        outer, self.process = self.process, process
        os.environ.update(process.variables)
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
            os.environ.update(outer.variables)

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

    def _guard(self, execute):
        def guarded(database, sql, *values):
            process = vars(database).setdefault("_simulated_process", self.process)
            if process.dead:
                raise Killed
            if database not in process.databases:
                process.databases.append(database)
            if sql != "ROLLBACK":
                self.moment(sql)
                if self.now < self.away_until:
                    process.harmed |= self.away_until - self.now > _BLIP_SECONDS
                    raise LedgerBusy("The ledger is away.")
            commits = sql.startswith(("INSERT", "UPDATE", "DELETE", "CREATE", "COMMIT"))
            if commits and process.role == "preview":
                raise Violation("dry run", f"it wrote to the ledger: {sql[:60]}")
            result = execute(database, sql, *values)
            if sql.startswith(("BEGIN", "COMMIT", "ROLLBACK")):
                process.in_transaction = sql.startswith("BEGIN")
            armed = process.fault == "lost reply" and process.moments > process.strikes_at // 2
            if armed and commits and not process.in_transaction:
                self.say(f"    the ledger's reply is lost, after {sql[:60]}")
                process.fault = None
                raise LedgerBusy("The connection was lost.")
            return result

        return guarded


def _restore(name, value):
    os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
