"""The present SDK and both released ones, each under a name of its own, in this one process."""

import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module, util
from pathlib import Path

from tests.support.releases import unpack

from .connections import scratch


@dataclass(frozen=True)
class Sdk:
    name: str
    package: str
    is_patient = True  # a hook's process tries a busy ledger again

    def module(self, path=""):
        return import_module(f"{self.package}.{path}".rstrip("."))

    @property
    def public(self):
        return sys.modules[self.package]

    @property
    def clock(self):
        return self.module("_base.clock")

    @property
    def faults(self):
        return self.module("_base.faults")

    @property
    def runs(self):
        return self.module("_agents.runs" if self is PRESENT else "_ledger.runs")

    def database(self, postgres):
        if postgres:
            return self.module("_ledger.postgres").Postgres
        return self.module("_ledger.sqlite").SQLite

    def serve(self, app):
        """A new process of the app: what makes its error replies, and what answers a request."""
        dispatcher = app._dispatcher()
        dispatcher.runner.take_over = _cannot_take_over  # so it acts as a real process does
        return dispatcher, dispatcher.answer


class FirstSdk(Sdk):
    """0.2.0, which knows no launcher, cursor, lock or policy."""

    runs, is_patient = None, False

    @property
    def clock(self):
        return self.module("_ledger")

    faults = clock

    def database(self, postgres):
        if postgres:
            return self.module("_ledger.postgres").PostgresStore
        return self.module("_ledger.sqlite").SQLiteStore

    def serve(self, app):
        server = app._server()
        return server, server._answer


def _cannot_take_over(reply):
    raise NotImplementedError("no simulated hang needs another thread")


PRESENT = Sdk("the present SDK", import_module("curupira_sdk").__name__)


@cache
def released(version):
    folder = unpack(version, Path(scratch(), version))
    name = f"curupira_sdk_{version.replace('.', '_')}"
    spec = util.spec_from_file_location(name, folder / "curupira_sdk/__init__.py")
    sys.modules[name] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    return (FirstSdk if version == "0.2.0" else Sdk)(f"SDK {version}", name)
