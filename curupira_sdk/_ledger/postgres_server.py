"""Reaching a PostgreSQL server, and telling an outage, which passes, from a refusal."""

from __future__ import annotations

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import PGconn, Ping

from .._base.faults import LedgerBusy, LedgerError
from .._base.redaction import redact, remember
from .._base.rules import STATE_VARIABLE
from .database import WAIT_SECONDS

# libpq gives no SQLSTATE for a failed login, so a ping decides, except for these, which it would
# misjudge: a server that answers but is full or failing over; options and TLS that fail before
# any answer; and a refusal through pgbouncer, which passes one on and then keeps silent.
_WILL_PASS = re.compile(
    "too many (clients|connections)|remaining connection slots|out of memory"
    "|no more connections|server_login_retry|server down|cannot connect to server"
    "|session is (not )?read-only|hot standby mode"
)
_WILL_NOT = re.compile(
    "invalid integer value|could not parse network address|GSSAPI encryption"
    "|not support SSL|certificate |private key|SSL error: .*(alert|protocol|version)"
    "|authentication failed|not permitted to log in|does not exist|permission denied for"
)
# Lost connections, deadlocks, full disks, locks, timeouts and shutdowns, I/O, a standby.
_PASSING_STATES = ("08", "40", "53", "55", "57", "58", "25006", "25P03")
_NO_TRANSACTIONS = "statement pooling mode"  # pgbouncer gives this the state of a lost connection


def _read_url(url: str) -> dict[str, Any]:
    """libpq ends a password at its first "@" or "/", and would quote the rest as a host, a port
    or a database. So such a URL is refused, and no message quotes any of it."""
    invalid = LedgerError(
        f"{STATE_VARIABLE} is not a valid postgresql:// URL. Write it as "
        "postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE, with any @, /, %, & or "
        "space inside a part written as %40, %2F, %25, %26 or %20."
    )
    try:
        options = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        raise invalid from None
    user, place = re.split("^([^@/]*@|)", url.partition("://")[2], maxsplit=1)[1:]
    ports = str(options.get("port", "")).split(",")
    if (
        "@" in place.partition("?")[0]
        or "password=" in user
        or not all(re.fullmatch("[0-9]{0,5}", port) and int(port or 0) < 2**16 for port in ports)
    ):
        raise invalid
    for name in ("password", "sslpassword"):
        remember(options.get(name))
    return options


def cause_of(error: Exception) -> str:
    return " ".join(redact(str(error)).split())


class Server:
    def __init__(self, url: str) -> None:
        given = _read_url(url)
        self.where = f"in database {given.get('dbname', '')!r} on {given.get('host', 'localhost')}"
        self._options: dict[str, Any] = {"connect_timeout": WAIT_SECONDS} | given

    def connect(self) -> psycopg.Connection[Any]:
        """The connection's codec is that of the text which the database can hold."""
        connection = self._connect("UTF8")
        encoding = connection.info.parameter_status("server_encoding") or "UTF8"
        if encoding in ("UTF8", "SQL_ASCII"):  # the second keeps whatever bytes it is given
            return connection
        connection.close()
        return self._connect(encoding)

    def _connect(self, encoding: str, *, again: bool = False) -> psycopg.Connection[Any]:
        options: dict[str, Any] = self._options | {"client_encoding": encoding}
        try:
            # A pooler may give each transaction another session, so prepare no statement.
            return psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        except psycopg.errors.ConnectionTimeout as error:
            raise self.busy(cause_of(error)) from None
        except psycopg.OperationalError as error:
            said, cause = str(error), cause_of(error)
        except (psycopg.Error, UnicodeError) as error:
            raise self.refused(cause_of(error)) from None
        if _WILL_NOT.search(said):
            raise self.refused(cause)
        if _WILL_PASS.search(said) or self._is_away():
            raise self.busy(cause)
        if again:
            raise self.refused(cause)
        return self._connect(encoding, again=True)  # it may have come up just before the ping

    def _is_away(self) -> bool:
        """Unlike a message, this does not depend on the server's language."""
        answer = PGconn.ping(make_conninfo(**self._options).encode())
        return answer in (Ping.REJECT, Ping.NO_RESPONSE)

    def explain(self, error: psycopg.Error) -> LedgerError:
        """Why a statement failed on a sound ledger."""
        cause = cause_of(error)
        lost = error.sqlstate is None and isinstance(error, psycopg.OperationalError)
        passing = lost or (error.sqlstate or "").startswith(_PASSING_STATES)
        return (
            self.busy(cause) if passing and _NO_TRANSACTIONS not in cause else self.refused(cause)
        )

    def busy(self, cause: str) -> LedgerBusy:
        return LedgerBusy(f"The ledger {self.where} cannot be used just now ({cause}).")

    def refused(self, cause: str) -> LedgerError:
        return LedgerError(
            f"The ledger {self.where} cannot be opened ({cause}). Set {STATE_VARIABLE} to a "
            "database that exists, options that its server accepts, and a user who may log in "
            "and create and write tables there."
        )
