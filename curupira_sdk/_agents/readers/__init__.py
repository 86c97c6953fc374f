"""What an agent said, used and met, read from its output as it passes.

The launcher copies this folder beside the stand-in, so it imports nothing from outside itself but
the standard library.
"""

from .agents import WRITE_KEYS
from .reader import Reader

__all__ = ["WRITE_KEYS", "Reader"]
