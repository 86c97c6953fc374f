"""Write extensions for Curupira, the host that hands tasks to coding agents."""

from ._triggers.context import Attempt, Cursor, Poll
from ._values.secret import Secret
from .app import Curupira, serve
from .errors import RegistrationError, RetryLater, RpcError, SerializationError, ValidationError
from .framing import read_frame, write_frame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .server import ExtensionServer, serve_stdio
else:
    from .app import __getattr__  # noqa: F401 (it finds those two when they are asked for)

__version__ = "0.3.0"

__all__ = [
    "Attempt",
    "Cursor",
    "Curupira",
    "ExtensionServer",
    "Poll",
    "RegistrationError",
    "RetryLater",
    "RpcError",
    "Secret",
    "SerializationError",
    "ValidationError",
    "read_frame",
    "serve",
    "serve_stdio",
    "write_frame",
]
