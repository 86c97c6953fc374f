"""The secrets that this process has met: telling the launcher, and keeping them out of messages.

Every round loads this, so `secrecy` is loaded only once there may be something to hide.

The launcher's run folder has a file, `secrets.v1`, to which each extension adds lines of JSON.
A string is a variable that is read as a secret. An array is where a secret is written in the
host's settings: an automation's `trigger_type`, and then the path in its table. No value goes in.
"""

from __future__ import annotations

import os
import sys
from functools import lru_cache

from . import MASK as MASK
from .codec import decode, spaced
from .rules import RUN_VARIABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from .secrecy import Secrets

DECLARATIONS = "secrets.v1"
VARIABLES_MEMBER = "secret_variables"  # of the result of `initialize`
_seen: set[str] = set()
_variables: set[str] = set()


def remember(value: object) -> None:
    """Have `redact` hide this value from now on."""
    if isinstance(value, str) and value:
        _seen.add(value)


def remember_variables(environment: Mapping[str, str], greeting: bytes = b"") -> dict[str, str]:
    """For the tools: those of an extension's environment that are secrets, with their values.
    `greeting` is its reply to `initialize`, once there is one."""
    from .secrecy import Secrets

    try:
        reply = decode(greeting[:1_000_000].decode())  # a flood would take 400 MB to decode
        declared = list(map(str, reply["result"][VARIABLES_MEMBER]))
    except (ValueError, LookupError, TypeError, RecursionError):
        declared = []
    found = Secrets(environment, declared).variables()
    _seen.update(found.values())
    return found


def declare_variable(name: str) -> None:
    """The extension reads it as a secret."""
    _variables.add(name)
    if name in os.environ and _tell_the_launcher(name):  # or it may be a value, by mistake
        from .secrecy import Secrets, notice

        already = Secrets(os.environ, _variables - {name}).withheld()
        if new := [one for one in secrets().withheld() if one not in already]:
            print(notice(new), file=sys.stderr, flush=True)


def declare_settings(schema: Any, table: dict[str, Any]) -> None:
    """For `validate`, under the launcher."""
    from .schemas import replace_secrets

    trigger = table.get("trigger_type")
    replace_secrets(schema, table, lambda path, _: _tell_the_launcher([trigger, *path]))
    for name, value in os.environ.items():  # as for `Secret(os.environ["NAME"])`
        if value in _seen and value in secrets().names and name not in _variables:
            declare_variable(name)


def _tell_the_launcher(declaration: object) -> bool:
    """Whether there is one, to which this is news."""
    if not (run := os.environ.get(RUN_VARIABLE)):
        return False
    path, line = os.path.join(run, DECLARATIONS), spaced(declaration).encode() + b"\n"
    try:
        with open(path, "rb") as file:
            if line in file.readlines():
                return False
    except FileNotFoundError:  # the run is over, or is a `FakeHost`'s
        return False
    with open(path, "ab") as out:  # an error here stops the extension, and so no agent starts
        out.write(line)
    return True


def variables() -> list[str]:
    return sorted(_variables)


def secrets(
    others: Iterable[str] = (), settings: Iterable[tuple[str, str]] = (), urls: str = ""
) -> Secrets:
    """This process's, with what other processes have declared."""
    from .secrecy import Secrets

    return Secrets(os.environ, {*_variables, *others}, settings, urls, _seen)


def redact(text: str, *, even_plain: bool = True) -> str:
    """Hide every secret known so far. Libraries quote URLs and headers in their errors. Without
    `even_plain`, a secret that is an ordinary word or a number is left, as data needs."""
    # Listings call this for each cell, and reading the environment in the public way is slow.
    state = (*_seen, None, *_variables, *getattr(os.environ, "_data", os.environ).values())
    has_a_login = "://" in text and ("@" in text or "password=" in text)
    if _seen or _variables or has_a_login or any(value in text for value in _long_values(state)):
        known = _secrets_in(state)
        return known.mask_a_message(text) if even_plain else known.mask(text)
    return text


@lru_cache(maxsize=1)
def _long_values(_state: object) -> list[str]:
    words = (word for value in os.environ.values() for word in value.split())
    return [word for word in words if len(word) >= 12]


@lru_cache(maxsize=1)
def _secrets_in(_state: object) -> Secrets:
    return secrets()
