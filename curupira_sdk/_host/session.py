"""One process's conversation: `initialize`, some calls, `shutdown`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from .._base.codec import canonical
from .._base.rules import HOST_VERSION, PROTOCOL_VERSION
from ..protocol import InitializeResult, Party, Response
from ..protocol._messages import METHODS
from .faults import HANG, HostError
from .replies import read_as, read_response

GREETING = {
    "client_info": {"name": "curupira", "version": HOST_VERSION},
    "protocol_version": PROTOCOL_VERSION,
}

Note = Callable[[HostError], None]  # is told of faults that the host would let pass


class Transport(Protocol):
    def exchange(self, request: bytes) -> bytes: ...
    def stderr_tail(self) -> str: ...
    def close(self) -> None: ...


class Session:
    def __init__(self, transport: Transport, note: Note) -> None:
        self._transport, self._note = transport, note
        self._sent = 0
        self.where = ""
        self.subject = ""  # the automation that the calls are for
        self.body = b""  # of the last reply
        self.about = Party(name="", version="")

    def send(self, method: str, params: Any) -> Response:
        self._sent += 1
        self.where = f"{method} for {self.subject}" if self.subject else method
        head = f'{{"jsonrpc":"2.0","id":{self._sent},"method":{canonical(method)}'
        self.body = b""
        self.body = self._transport.exchange(f'{head},"params":{canonical(params)}}}'.encode())
        response = read_response(self.body)
        if (type(response.id), response.id) != (int, self._sent):
            detail = f"Request {self._sent} was answered with the id {canonical(response.id)}."
            self.tolerate(HostError("reply/echoes-id", detail, sent=self.body))
        return response

    def call(self, method: str, params: Any) -> Any:
        """The result, as its model if the method has one."""
        response = self.send(method, params)
        if error := response.error:
            detail, says = f"It answered with an error: {error.message}", error.message
            raise HostError("reply/no-error", detail, f"{says} ({error.code})", self.body)
        if response.result is None:
            detail = "The result is absent or null."
            raise HostError("reply/result", detail, "missing result", self.body)
        if method.startswith("trigger/on"):
            return response.result
        rule, says = f"{method.removeprefix('trigger/')}/result", f"decode result for {method}"
        return read_as(METHODS[method][1], response.result, rule, says, self.body)

    def initialize(self) -> None:
        result: InitializeResult = self.call("initialize", GREETING)
        if result.protocol_version != PROTOCOL_VERSION:
            detail = f"It speaks protocol version {result.protocol_version}."
            says = "incompatible extension protocol version"
            raise HostError("initialize/version", detail, says, self.body)
        self.about = result.server_info

    def shut_down(self) -> None:
        """The host waits for this reply, and then ignores it."""
        self.subject = ""
        try:
            self.send("shutdown", None)
        except HostError as error:
            if error.rule == HANG:
                raise

    def tolerate(self, error: HostError) -> None:
        error.where = self.where
        self._note(error)


@contextmanager
def raw_session(transport: Transport, note: Note) -> Iterator[Session]:
    """However the block ends, the process is killed, and a fault learns where it happened."""
    session = Session(transport, note)
    try:
        try:
            yield session
        finally:
            transport.close()
    except HostError as error:
        error.where, error.stderr = session.where, transport.stderr_tail()
        raise


@contextmanager
def host_session(transport: Transport, note: Note) -> Iterator[Session]:
    with raw_session(transport, note) as session:
        session.initialize()
        yield session
        session.shut_down()
