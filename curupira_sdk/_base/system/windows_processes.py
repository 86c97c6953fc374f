"""From the process's own parameters, which Windows keeps in its memory and nowhere else."""

from __future__ import annotations

import ctypes
import os
import sys
from contextlib import contextmanager
from ctypes import POINTER, byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p, c_wchar_p, sizeof

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

assert sys.platform == "win32"

_QUERY, _READ_MEMORY, _SYNCHRONIZE = 0x1000, 0x10, 0x100000
_STILL_WAITING = 0x102
_PROFILE = 0x28  # CSIDL_PROFILE
# Of a 64-bit process, as the host is: in the PEB, and in RTL_USER_PROCESS_PARAMETERS.
_PARAMETERS_AT, _FOLDER_AT, _COMMAND_LINE_AT = 0x20, 0x38, 0x70

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.OpenProcess.restype = c_void_p
_native = ctypes.WinDLL("ntdll")


def glance(pid: int) -> tuple[int, str, str] | None:
    try:
        with _opened(pid, _QUERY | _SYNCHRONIZE) as process:
            if _kernel.WaitForSingleObject(process, 0) != _STILL_WAITING:
                return None
            path = ctypes.create_unicode_buffer(32768)
            _kernel.QueryFullProcessImageNameW(process, 0, path, byref(c_uint32(len(path))))
            parent, birth = _basics(process)[1], _birth(process)
    except OSError:
        return None
    return parent if _was_born_by(parent, birth) else 0, str(birth), os.path.basename(path.value)


def invocation(pid: int) -> tuple[list[str], str, str]:
    if sizeof(c_void_p) != 8:
        raise OSError("a 32-bit Python cannot read it, so use a 64-bit one")
    with _opened(pid, _QUERY | _READ_MEMORY) as process:
        parameters = _number(process, _basics(process)[0] + _PARAMETERS_AT, 8)
        line, folder = (_text(process, parameters + at) for at in (_COMMAND_LINE_AT, _FOLDER_AT))
    shell, count = ctypes.WinDLL("shell32"), c_int()
    shell.CommandLineToArgvW.restype = POINTER(c_wchar_p)
    words = shell.CommandLineToArgvW(line, byref(count))
    arguments = words[1 : count.value]
    _kernel.LocalFree(words)
    home = ctypes.create_unicode_buffer(260)  # the host asks for this, and reads no variable
    shell.SHGetFolderPathW(None, _PROFILE, None, 0, home)
    return arguments, folder, home.value


def _was_born_by(pid: int, moment: int) -> bool:
    """An orphan keeps its parent's number, which a younger process may since have been given."""
    try:
        with _opened(pid, _QUERY) as process:
            return _birth(process) <= moment
    except OSError:
        return False


@contextmanager
def _opened(pid: int, rights: int) -> Iterator[c_void_p]:
    if not (process := c_void_p(_kernel.OpenProcess(rights, False, pid))):
        raise ctypes.WinError(ctypes.get_last_error())
    try:
        yield process
    finally:
        _kernel.CloseHandle(process)


def _basics(process: c_void_p) -> tuple[int, int]:
    """From PROCESS_BASIC_INFORMATION: the address of its PEB, and its parent."""
    words = (c_size_t * 6)()
    _native.NtQueryInformationProcess(process, 0, words, sizeof(words), None)
    return words[1], words[5]


def _birth(process: c_void_p) -> int:
    times = [c_uint64() for _ in range(4)]
    _kernel.GetProcessTimes(process, *map(byref, times))
    return times[0].value


def _text(process: c_void_p, address: int) -> str:
    """A UNICODE_STRING: its length in bytes, and where they are."""
    raw = _read(process, _number(process, address + 8, 8), _number(process, address, 2))
    return raw.decode("utf-16-le", "surrogatepass")


def _number(process: c_void_p, address: int, size: int) -> int:
    return int.from_bytes(_read(process, address, size), "little")


def _read(process: c_void_p, address: int, size: int) -> bytes:
    block = ctypes.create_string_buffer(size)
    if not _kernel.ReadProcessMemory(process, c_void_p(address), block, c_size_t(size), None):
        raise ctypes.WinError(ctypes.get_last_error())
    return block.raw
