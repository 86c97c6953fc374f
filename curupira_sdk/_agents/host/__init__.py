"""The host above this process: how it was started, its settings, and its own verdict on an agent.

Only the facts are imported here, since every keyed round asks for them.
"""

from .entries import Entry
from .facts import Host, current, is_alive

__all__ = ["Entry", "Host", "current", "is_alive"]
