"""From `proc_pidinfo` and `sysctl`, as <sys/proc_info.h> and <sys/sysctl.h> describe them.

`ps` would cost a process for each ancestor, and cannot say where an argument with a space ends.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys

assert sys.platform != "win32"

_system = ctypes.CDLL(None, use_errno=True)

_BSD_INFO, _BSD_LAYOUT = 3, struct.Struct("=4xI8xI28x16s56xQQ")  # status, parent, name, birth
_FOLDERS, _FOLDERS_LAYOUT = 9, struct.Struct("=152x1024s1176x")  # the working folder
_ZOMBIE = 5
_CTL_KERN, _KERN_PROCARGS2 = 1, 49


def glance(pid: int) -> tuple[int, str, str] | None:
    try:
        status, parent, name, *birth = _BSD_LAYOUT.unpack(_info(pid, _BSD_INFO, _BSD_LAYOUT.size))
    except OSError:
        return None
    return None if status == _ZOMBIE else (parent, "{}-{}".format(*birth), _text(name))


def invocation(pid: int) -> tuple[list[str], str, str]:
    size = ctypes.c_size_t(os.sysconf("SC_ARG_MAX"))
    block = ctypes.create_string_buffer(size.value)
    query = (ctypes.c_int * 3)(_CTL_KERN, _KERN_PROCARGS2, pid)
    if _system.sysctl(query, 3, block, ctypes.byref(size), None, ctypes.c_size_t(0)):
        raise _last_error()
    # The number of arguments, the program's path, padding, the arguments and the environment.
    (count,) = struct.unpack_from("=i", block)
    words = os.fsdecode(block.raw[4 : size.value]).partition("\0")[2].lstrip("\0").split("\0")
    variables = dict(one.partition("=")[::2] for one in words[count:])
    (folder,) = _FOLDERS_LAYOUT.unpack(_info(pid, _FOLDERS, _FOLDERS_LAYOUT.size))
    return words[1:count], _text(folder), variables.get("HOME", "")


def _info(pid: int, flavor: int, size: int) -> bytes:
    block = ctypes.create_string_buffer(size)
    if _system.proc_pidinfo(pid, flavor, ctypes.c_uint64(0), block, size) != size:
        raise _last_error()
    return block.raw


def _text(padded: bytes) -> str:
    return os.fsdecode(padded.partition(b"\0")[0])


def _last_error() -> OSError:
    return OSError(number := ctypes.get_errno(), os.strerror(number))
