"""The monitor's token, and the cookies that stand for it.

`<state>/monitor.json` is private to its owner. Version 1 is JSON with `token`, and the `address`
at which a monitor last listened.
"""

from __future__ import annotations

import hmac
import os
import secrets
import stat
import sys
from contextlib import suppress

from ..._agents import stored
from ..._base.clock import DAY, now
from ..._base.redaction import remember
from ..._base.rules import STATE_VARIABLE, state_folder
from ..._display.text import UsageError
from ..operating import output

COOKIE_SECONDS = int(30 * DAY)


class Login:
    """A browser sends a cookie to every port of a host. So a cookie is not the token, but a
    signed time at which it ends, and monitors with different tokens name theirs differently."""

    def __init__(self, token: str, address: str) -> None:
        remember(token)
        self.token, self.address = token, address
        self.home, self.proof = self._signed("home")[:20], self._signed("proof")  # see `gate`
        self.cookie_name = f"curupira-monitor-{self._signed('name')[:8]}"

    @property
    def link(self) -> str:
        return f"{self.address}?token={self.token}"

    def is_token(self, text: str) -> bool:
        return _same(text, self.token)

    def is_proof(self, text: str) -> bool:
        return _same(text, self.proof)

    def new_cookie(self) -> str:
        return self._cookie(f"{now() + COOKIE_SECONDS:.0f}")

    def is_cookie(self, text: str) -> bool:
        until = text.partition(".")[0]
        return _same(text, self._cookie(until)) and now() < int(until)

    def _cookie(self, until: str) -> str:
        return f"{until}.{self._signed(f'until {until}')}"

    def _signed(self, text: str) -> str:
        return hmac.new(_bytes(self.token), _bytes(text), "sha256").hexdigest()


def _same(given: str, known: str) -> bool:
    return hmac.compare_digest(_bytes(given), _bytes(known))


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _path() -> str:
    return os.path.join(state_folder(), "monitor.json")


def _read() -> Login | None:
    """None too if other accounts may have read or written the file."""
    members = stored.read(_path())
    token, address = members.get("token"), members.get("address")
    with suppress(OSError):
        if token and isinstance(token, str) and _is_private(os.stat(_path())):
            return Login(token, str(address))
    return None


def _is_private(file: os.stat_result) -> bool:
    return sys.platform == "win32" or not file.st_mode & 0o077  # Windows goes by the folder


def begin(address: str) -> Login:
    """The token outlasts a restart, so that browsers stay logged in."""
    earlier = _read()
    login = Login(earlier.token if earlier else secrets.token_urlsafe(32), address)
    try:
        os.makedirs(state_folder(), 0o700, exist_ok=True)
        stored.write(_path(), token=login.token, address=address)
    except OSError as error:
        output.warn(
            f"the login cannot be saved in {_path()} ({error.strerror}), so `monitor --address` "
            "may not know it. Run the monitor as the host's user."
        )
    return login


def saved() -> Login:
    if login := _read():
        return login
    raise UsageError(
        f"{_path()} holds no login, or is not private. Start the monitor, which makes one. If it "
        f"is running, run this as its user, and with its {STATE_VARIABLE} if it has one."
    )


def announce(login: Login) -> None:
    if _make_output_private():
        print(f"The monitor is at {login.link}", flush=True)
    else:
        hint = "`curupira-sdk monitor --address` prints the address that logs you in."
        print(f"The monitor is at {login.address}\n{hint}", flush=True)


def _make_output_private() -> bool:
    """False for a log that others can read: systemd's journal, or another account's file."""
    try:
        file = os.fstat(sys.stdout.fileno())
        if stat.S_ISREG(file.st_mode) and not _is_private(file):
            os.chmod(sys.stdout.fileno(), 0o600)
    except OSError:
        return False
    return os.environ.get("JOURNAL_STREAM") != f"{file.st_dev}:{file.st_ino}"
