"""Reading the ledger again and again, whatever happens to it."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from ..._base.clock import MINUTE, now
from ..._base.faults import LedgerError
from ..._ledger.location import open_database
from ..._ledger.store import Store
from . import overview
from .alerts import QUIET_SECONDS, TICK_SECONDS, Channel
from .overview import Overview, Trouble

_LOG = logging.getLogger(__name__)
_PATIENCE = 2 * MINUTE  # with a reading that is overdue


class Watch:
    def __init__(self, every: float, max_age: float | None, channels: Sequence[Channel]) -> None:
        self.every, self.max_age, self.channels = every, max_age, channels
        self._has_seen_it, self._reading = False, threading.Lock()
        self._latest = Overview(now(), [])
        self.read()

    @property
    def latest(self) -> Overview:
        """Never one so old that its `healthy` would be a guess."""
        if time.monotonic() - self._read_at > self.every + _PATIENCE:
            text = "The monitor's last reading has not ended. If this lasts, restart the monitor."
            return Overview(self._latest.taken, [Trouble("ledger", self._latest.taken, text)])
        return self._latest

    def open(self, *, to_change: bool = False, create: bool = False) -> closing[Store]:
        """A ledger that is not there reads as empty, which would end every problem."""
        database = open_database(create=create and not self._has_seen_it)
        if self._has_seen_it and not database.exists:
            database.close()
            raise LedgerError(
                f"The ledger {database.where} is no longer there. Put it back, or if it was "
                "removed on purpose, restart the monitor."
            )
        self._has_seen_it |= database.exists
        return closing(Store(database, read_only=not to_change))

    def read(self) -> None:
        """One at a time, so that none from before a button's change replaces one from after."""
        with self._reading:
            self._read()

    def _read(self) -> None:
        after = min((channel.failures_after for channel in self.channels), default=None)
        try:
            with self.open() as store:
                self._latest = overview.read(store, self.max_age, after)
        except LedgerError as error:
            self._is_away(str(error))
        except Exception as error:
            _LOG.exception("The monitor could not read the ledger.")
            self._is_away(f"The monitor met an error ({error!r}). Its log has the rest.")
        self._read_at = time.monotonic()

    def _is_away(self, text: str) -> None:
        since = next((x.since for x in self._latest.troubles if x.kind == "ledger"), now())
        self._latest = Overview(now(), [Trouble("ledger", since, text)])

    def run(self, stop: threading.Event) -> None:
        """An alert that waits for the rest of a burst brings the next reading forward."""
        while not stop.wait(min(self.every, TICK_SECONDS)):
            is_gathering = any(channel.is_gathering for channel in self.channels)
            pause = min(self.every, QUIET_SECONDS) if is_gathering else self.every
            if time.monotonic() - self._read_at >= pause:
                self.read()
