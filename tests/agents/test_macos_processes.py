"""Reading a process on macOS, against its headers' layouts. No Mac has run this."""

import ctypes
import sys
from ctypes import c_char, c_uint32, c_uint64
from types import SimpleNamespace

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no C library of that kind")


class BsdInfo(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("flags", "status", "xstatus", "pid", "ppid")),
        ("users_and_groups", c_uint32 * 7),
        ("comm", c_char * 16),
        ("name", c_char * 32),
        ("files_to_nice", c_uint32 * 6),
        ("seconds", c_uint64),
        ("microseconds", c_uint64),
    )


def proc_pidinfo(pid, flavor, _, block, size):
    info = BsdInfo(status={7: 2, 8: 5}.get(pid, 0), ppid=3, comm=b"curu", seconds=9, microseconds=4)
    folders = (bytes(152) + b"/my work").ljust(2352, b"\0")
    filled = {3: bytes(info), 9: folders}[flavor]
    if not info.status or size < len(filled):
        return 0
    block.raw = filled
    return len(filled)


def sysctl(query, length, block, size, *_):
    if query[:length] != [1, 49, 7]:
        return -1
    words = b"/bin/curu\0\0\0\0curu\0--config\0a b.toml\0\0run\0HOME=/Users/a\0\0"
    block.raw = filled = (5).to_bytes(4, sys.byteorder) + words
    size._obj.value = len(filled)
    return 0


@pytest.fixture
def macos(monkeypatch):
    from curupira_sdk._base.system import macos_processes

    system = SimpleNamespace(proc_pidinfo=proc_pidinfo, sysctl=sysctl)
    monkeypatch.setattr(macos_processes, "_system", system)
    return macos_processes


def test_a_living_process_is_seen_and_a_zombie_is_not(macos):
    assert [macos.glance(pid) for pid in (7, 8, 9)] == [(3, "9-4", "curu"), None, None]


def test_its_arguments_keep_their_spaces(macos):
    assert macos.invocation(7) == (["--config", "a b.toml", "", "run"], "/my work", "/Users/a")
    with pytest.raises(OSError, match="Errno"):
        macos.invocation(9)
