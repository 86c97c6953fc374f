"""The extension behind `wrap`, as a process to call. Its replies are read as by the host."""

from __future__ import annotations

import os

from .. import __version__
from .._base.redaction import VARIABLES_MEMBER, declare_variable
from .._base.rules import (
    ATTEMPT_VARIABLE,
    FAILED,
    PROTOCOL_VERSION,
    RETRY_LATER,
    WRAP_CLIENT,
    key_fault,
)
from .._runtime.child import Child, ChildError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

_GREETING = {
    "client_info": {"name": WRAP_CLIENT, "version": __version__},
    "protocol_version": PROTOCOL_VERSION,
}
_GREETED = ("protocol_version", "server_info", VARIABLES_MEMBER)


class Inner:
    """It is started when it is first needed, and again after it has crashed or hung."""

    def __init__(self, argv: Sequence[str], timeout: float | None) -> None:
        self.command, self.timeout = argv, timeout
        self.name, self.version = WRAP_CLIENT, __version__  # until it gives its own
        self._child: Child | None = None
        self._failed_start: ChildError | None = None
        self._in_a_reading = False

    def start(self, attempt: str | None = None) -> Child:
        """One that could not start is not tried again, which might cost another `timeout`."""
        if self._failed_start:
            raise self._failed_start
        if self._child and self._child.is_ready:
            return self._child
        self.end()
        env = {name: value for name, value in os.environ.items() if name != ATTEMPT_VARIABLE}
        env |= {ATTEMPT_VARIABLE: attempt} if attempt else {}
        try:
            self._child = Child(self.command, cwd=None, timeout=self.timeout, env=env)
            greeting = self._child.call("initialize", _GREETING)
            version, info, secrets = members(greeting, *_GREETED)
            name, release = members(info, "name", "version")
            if version != PROTOCOL_VERSION or not (type(name) is type(release) is str):
                wanted = f"protocol_version {PROTOCOL_VERSION} and a server_info"
                raise ChildError(FAILED, f"its reply to initialize lacks {wanted}")
        except ChildError as error:
            self.end()
            self._failed_start = self._blame(error)
            raise self._failed_start from None
        self.name, self.version = name, release
        for variable in secrets if type(secrets) is list else ():
            declare_variable(str(variable))
        return self._child

    def call(self, method: str, params: Any) -> Any:
        child = self.start()
        try:
            result = child.call(method, params)
        except ChildError as error:
            raise (error if child.is_ready else self._blame(error)) from None
        if result is None and method != "trigger/onFinished":
            raise self._blame(ChildError(FAILED, f"its reply to {method} has no result"))
        return result

    def call_hook(self, method: str, params: Any, attempt: str) -> Any:
        """In a process of its own. The one that gave its name started before this was known."""
        self.shut_down()
        try:
            self.start(attempt)
            return self.call(method, params)
        finally:
            self.shut_down()

    def poll(self, params: Any) -> dict[str, str] | None:
        """The next item's pairs."""
        if self._in_a_reading:
            self.shut_down()
        return self._next(params)

    def read(self, params: Any) -> Iterator[dict[str, str]]:
        """One automation's items. The protocol cannot say that the rest of a reading is not
        wanted, so after one that was left unfinished the next gets a new process."""
        pairs = self.poll(params)
        for _ in range(params["limit"]):
            if pairs is None:
                return
            self._in_a_reading = True
            yield pairs
            pairs = self._next(params)
            self._in_a_reading = pairs is not None

    def shut_down(self) -> None:
        if self._child:
            self._child.shut_down()
        self.end()

    def end(self) -> None:
        child, self._child, self._in_a_reading = self._child, None, False
        if child:
            child.end()

    def _next(self, params: Any) -> dict[str, str] | None:
        try:
            result = self.call("trigger/poll", params)
        except ChildError as error:
            if error.code != RETRY_LATER:
                raise
            from .._triggers.relay import from_reply

            raise from_reply(error) from None
        try:
            return _pairs(result)
        except ValueError as fault:
            raise self._blame(ChildError(FAILED, f"its item is refused: {fault}")) from None

    def _blame(self, error: ChildError) -> ChildError:
        """Only the program is named, since its arguments may hold a secret."""
        return ChildError(error.code, f"the extension behind wrap ({self.command[0]}): {error}")


def members(value: Any, *names: str) -> list[Any]:
    """None for any that is missing. The host also takes an object's members as an array."""
    if type(value) is list:
        value = dict(zip(names, value, strict=False))
    return [value.get(name) if type(value) is dict else None for name in names]


def _pairs(result: Any) -> dict[str, str] | None:
    if type(result) is not dict or not isinstance(result.get("values", ""), list | None):
        raise ValueError('a poll\'s result needs "values", with a list of pairs or null')
    if result["values"] is None:
        return None
    pairs: dict[str, str] = {}
    for pair in result["values"]:
        key, value = members(pair, "key", "value")
        if not type(key) is type(value) is str:
            raise ValueError("each pair needs a key and a value that are strings")
        if fault := "is repeated" if key in pairs else key_fault(key):
            raise ValueError(f"key {key!r} {fault}")
        pairs[key] = value
    return pairs
