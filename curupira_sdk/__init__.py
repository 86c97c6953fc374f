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
    "Secret",
    "SerializationError",
    "Skip",
    "ValidationError",
    "read_frame",
    "serve",
    "serve_stdio",
    "write_frame",
]
