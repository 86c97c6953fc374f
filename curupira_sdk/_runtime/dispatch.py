"""JSON-RPC: one request's bytes in, one reply's bytes out. The pipes are `stdio`'s job."""

from __future__ import annotations

import os

from .._base import redaction
from .._base.codec import decode, encode
from .._base.redaction import redact
from .._base.rules import (
    FAILED,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    PARSE_ERROR,
    PROTOCOL_VERSION,
    RUN_VARIABLE,
    WRONG_VERSION,
    is_finite,
    valid_unicode,
)
from ..errors import RpcError
from ..framing import DEFAULT_MAX_FRAME_BYTES
from .runner import Runner, explain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, MutableMapping
    from typing import Any


class Encoded(str):
    """A result that is JSON text already."""

    __slots__ = ()


class Dispatcher:
    """Answers `initialize`, `describe` and `shutdown`, and whatever `handlers` gains."""

    def __init__(
        self, name: str, version: str, triggers: list[dict[str, Any]], agents: list[dict[str, Any]]
    ) -> None:
        self.name, self.version, self.triggers = name, version, triggers
        self.runner = Runner()
        self.stopped = False  # `shutdown` has come
        self._request_id: Any = None
        self.handlers: MutableMapping[str, Callable[[Any], Any]] = {
            "initialize": self._initialize,
            "describe": lambda _: {"triggers": triggers, "agents": agents},
            "shutdown": lambda _: {},
        }

    def close(self) -> None:
        self.runner.close()

    def unreadable(self, error: ValueError) -> bytes:
        """The reply to a frame that could not be read, and so has no id."""
        self._request_id = None
        return self._refuse(PARSE_ERROR, f"parse error: {error}")

    def _initialize(self, params: Any) -> dict[str, Any]:
        asked = params.get("protocol_version") if isinstance(params, dict) else None
        if str(asked) != str(PROTOCOL_VERSION):
            raise RpcError(
                WRONG_VERSION,
                f"incompatible protocol version {asked}: {self.name} speaks {PROTOCOL_VERSION}",
            )
        about = {"name": str(self.name), "version": str(self.version)}
        result = {"protocol_version": PROTOCOL_VERSION, "server_info": about}
        names = redaction.variables()
        return result | ({redaction.VARIABLES_MEMBER: names} if names else {})

    def _validate_and_declare(self, params: Any) -> Any:
        """Tell the launcher where the table's secrets are, before any agent starts."""
        result = self.runner.settle(self.handlers["trigger/validate"](params))
        schema = self.handlers.get("trigger/schema")
        if schema and type(result) is dict and result.get("ok") is True:
            reply = self.runner.settle(schema({"trigger_type": params["trigger_type"]}))
            if type(reply) is dict and type(table := params.get("configuration")) is dict:
                redaction.declare_settings(reply.get("schema"), table)
        return result

    def answer(self, body: bytes) -> bytes | None:
        """The reply to one request; None for a notification, which must get none."""
        self._request_id = None
        try:
            request = decode(body.decode())
        except (ValueError, RecursionError) as error:
            return self._refuse(PARSE_ERROR, f"invalid JSON: {error}")
        if type(request) is not dict:
            return self._refuse(INVALID_REQUEST, "invalid request: it is not an object")
        if _is_id(request.get("id")):
            self._request_id = request["id"]
        method = request.get("method")
        if type(method) is not str or request.get("jsonrpc") != "2.0":
            return self._refuse(
                INVALID_REQUEST, 'invalid request: it needs "jsonrpc": "2.0" and a method'
            )
        if handler := self.handlers.get(method):
            if method == "trigger/validate" and RUN_VARIABLE in os.environ:
                handler = self._validate_and_declare
            reply = self.reply(handler, request.get("params"))
        else:
            reply = self._refuse(METHOD_NOT_FOUND, f"method not found: {method[:200]}")
        if method == "shutdown":
            self.stopped = True
            self.runner.close()  # now: the host kills this process once it has the reply
        return reply if "id" in request else None

    def reply(self, handler: Callable[[Any], Any], params: Any) -> bytes:
        try:
            result = handler(params)
            if type(result) is not Encoded:
                result = self.runner.settle(result)
                result = encode({} if result is None else result)  # null is fatal to the host
            return self._envelope("result", result)
        except RpcError as error:
            return self._refuse(error.code, str(error), error.data)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit() and CancelledError too
            return self._refuse(FAILED, explain(error))

    def _refuse(self, code: int, message: str, data: Any = None) -> bytes:
        error = {"code": code if isinstance(code, int) else FAILED, "message": redact(message)}
        try:
            extra = {} if data is None else {"data": decode(redact(encode(data)))}
            return self._envelope("error", encode(error | extra))
        except (TypeError, ValueError, RecursionError):
            self._request_id = self._request_id if type(self._request_id) is int else None
            return self._envelope("error", encode(error | {"message": redact(message)[:2000]}))

    def _envelope(self, member: str, value: str) -> bytes:
        number = self._request_id if type(self._request_id) is int else encode(self._request_id)
        text = f'{{"jsonrpc":"2.0","id":{number},"{member}":{value}}}'
        try:
            body = text.encode()
        except UnicodeEncodeError:
            body = valid_unicode(text).encode()
        if len(body) > DEFAULT_MAX_FRAME_BYTES:
            raise ValueError(f"the reply has {len(body):,} bytes, over the host's limit of 16 MiB")
        return body


def _is_id(value: object) -> bool:
    return type(value) in (int, str) or (type(value) is float and is_finite(value))
