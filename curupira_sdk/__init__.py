"""Write extensions for Curupira, the host that hands tasks to coding agents."""

from ._triggers.context import Attempt, Cursor, Poll
from ._values.secret import Secret
from .app import Curupira, serve
from .errors import (
    Failed,
    RegistrationError,
    RetryLater,
    RpcError,
    SerializationError,
    Skip,
    ValidationError,
)
from .framing import read_frame, write_frame
from .server import ExtensionServer, serve_stdio

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._triggers.scratch import Scratch
else:

    def __getattr__(name: str) -> object:
        """Few extensions use `Scratch`, and every import is paid for in each round."""
        if name != "Scratch":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from ._triggers.scratch import Scratch

        return Scratch


__version__ = "0.5.0"

__all__ = [
    "Attempt",
    "Cursor",
    "Curupira",
    "ExtensionServer",
    "Failed",
    "Poll",
    "RegistrationError",
    "RetryLater",
    "RpcError",
    "Scratch",
    "Secret",
    "SerializationError",
    "Skip",
    "ValidationError",
    "read_frame",
    "serve",
    "serve_stdio",
    "write_frame",
]
