"""JSON-RPC: one request's bytes in, one reply's bytes out. The pipes are `_stdio`'s job."""

from __future__ import annotations

from ._base.codec import decode, encode
from ._base.redaction import redact
from ._base.rules import PROTOCOL_VERSION, valid_unicode
from ._runtime import stdio
from ._runtime.runner import Runner, explain
from .errors import RpcError
from .framing import DEFAULT_MAX_FRAME_BYTES, log, read_frame, write_frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The framing names and RpcError are here because SDK 0.1.0 offered them from this module.
__all__ = [
    "PROTOCOL_VERSION",
    "ExtensionServer",
    "RpcError",
    "log",
    "read_frame",
    "serve_stdio",
    "write_frame",
]


class _Encoded(str):
    """A result that is JSON text already."""

    __slots__ = ()


class ExtensionServer:
    """The protocol without decorators: it answers `initialize`, `describe` and `shutdown`,
    and whatever you add with `on`."""

    def __init__(
        self,
        *,
        name: str,
        version: str,
        triggers: list[dict[str, Any]] | None = None,
        agents: list[dict[str, Any]] | None = None,
    ) -> None:
        self.name = name
        self.version = version
        self.triggers = triggers or []
        self.agents = agents or []
        self._runner = Runner()
        self._request_id: Any = None
        self._stopped = False
        self._handlers: dict[str, Callable[[Any], Any]] = {
            "initialize": self._initialize,
            "describe": lambda _: {"triggers": self.triggers, "agents": self.agents},
            "shutdown": lambda _: {},
        }

    def on(self, method: str, handler: Callable[[Any], Any]) -> None:
        """Answer `method` with what `handler(params)` returns. It may be async."""
        self._handlers[method] = handler

    def _initialize(self, params: Any) -> dict[str, Any]:
        asked = params.get("protocol_version") if isinstance(params, dict) else None
        if str(asked) != str(PROTOCOL_VERSION):
            raise RpcError(
                -32001,
                f"incompatible protocol version {asked}: {self.name} speaks {PROTOCOL_VERSION}",
            )
        about = {"name": str(self.name), "version": str(self.version)}
        return {"protocol_version": PROTOCOL_VERSION, "server_info": about}

    def _answer(self, body: bytes) -> bytes | None:
        """The reply to one request; None for a notification, which must get none."""
        self._request_id = None
        try:
            request = decode(body.decode())
        except (ValueError, RecursionError) as error:
            return self._refuse(-32700, f"invalid JSON: {error}")
        if type(request) is not dict:
            return self._refuse(-32600, "invalid request: it is not an object")
        if type(request.get("id")) in (int, str) or _is_finite(request.get("id")):
            self._request_id = request["id"]
        method = request.get("method")
        if type(method) is not str or request.get("jsonrpc") != "2.0":
            return self._refuse(-32600, 'invalid request: it needs "jsonrpc": "2.0" and a method')
        if handler := self._handlers.get(method):
            reply = self._reply(handler, request.get("params"))
        else:
            reply = self._refuse(-32601, f"method not found: {method[:200]}")
        if method == "shutdown":
            self._stopped = True
            self._runner.close()  # now: the host kills this process once it has the reply
        return reply if "id" in request else None

    def _reply(self, handler: Callable[[Any], Any], params: Any) -> bytes:
        try:
            result = handler(params)
            if type(result) is not _Encoded:
                result = self._runner.settle(result)
                result = encode({} if result is None else result)  # null is fatal to the host
            return self._envelope("result", result)
        except RpcError as error:
            return self._refuse(error.code, str(error), error.data)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit() and CancelledError too
            return self._refuse(-32002, explain(error))

    def _refuse(self, code: int, message: str, data: Any = None) -> bytes:
        error = {"code": code if isinstance(code, int) else -32002, "message": redact(message)}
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


def _is_finite(value: object) -> bool:
    return type(value) is float and value - value == 0


def serve_stdio(server: ExtensionServer) -> None:
    """Serve on stdin and stdout until `shutdown`, the end of input or a closed pipe."""
    stdio.serve(server)
