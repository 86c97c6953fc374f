"""The protocol without decorators."""

from __future__ import annotations

from collections import ChainMap

from ._base.rules import PROTOCOL_VERSION
from ._runtime import stdio
from ._runtime.dispatch import Dispatcher
from .errors import RpcError
from .framing import log, read_frame, write_frame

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
        self._handlers: dict[str, Callable[[Any], Any]] = {
            "describe": lambda _: {"triggers": self.triggers, "agents": self.agents}
        }

    def on(self, method: str, handler: Callable[[Any], Any]) -> None:
        """Answer `method` with what `handler(params)` returns. It may be async."""
        self._handlers[method] = handler

    def _dispatcher(self) -> Dispatcher:
        dispatcher = Dispatcher(self.name, self.version, self.triggers, self.agents)
        # Not a copy, since a handler may itself call `on`.
        dispatcher.handlers = ChainMap(self._handlers, dispatcher.handlers)
        return dispatcher


def serve_stdio(server: ExtensionServer) -> None:
    """Serve on stdin and stdout until `shutdown`, the end of input or a closed pipe."""
    stdio.serve(server._dispatcher())  # noqa: SLF001 (the two are one interface)
