"""Looking at another process of this user. Each system's module gives the same two functions:

glance(pid)       its parent, when it was born and its program's name; None unless it lives
invocation(pid)   its arguments, working folder and home folder; it raises OSError
"""

import sys

if sys.platform == "win32":
    from .windows import glance, invocation
elif sys.platform == "darwin":
    from .macos import glance, invocation
else:
    from .linux import glance, invocation

__all__ = ["glance", "invocation"]
