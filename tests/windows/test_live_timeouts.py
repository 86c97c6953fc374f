"""On Windows, a round with `timeout=` ends in time, and nothing outlives those who started it."""

import subprocess
import sys
import time

import pytest

from curupira_sdk._base.system import family
from curupira_sdk.testing import FakeHost
from tests.support.tools import Child, request, wait_until, write_extension

# Each writes its number, so that the test can look for it. The first starts the second.
SLEEPER = (
    "import os, pathlib, time; pathlib.Path('pid').write_text(str(os.getpid())); time.sleep(600)"
)
PARENT = [
    sys.executable,
    "-c",
    f"import subprocess; subprocess.run({[sys.executable, '-c', SLEEPER]})",
]


def is_running(pid):
    from curupira_sdk._base.system import windows

    return int(pid) in dict(windows._processes())


def sleeper(folder):
    file = folder / "pid"
    wait_until(lambda: file.exists() and file.read_text())
    return file.read_text()


@pytest.mark.parametrize(
    ("kind", "hang", "first"),
    [
        ("def", "time.sleep(600)", ""),
        ("def", r"re.match(r'(\w+\s?)+$', 'a' * 60 + '!')", ""),
        ("async def", "await asyncio.sleep(600)", ""),
        (
            "async def",
            "await asyncio.sleep(600)",
            "asyncio.new_event_loop = asyncio.SelectorEventLoop",
        ),
    ],
    ids=["sleep", "regex", "async", "selector"],
)
def test_hung_code_is_interrupted_and_cleans_up(kind, hang, first, spawn):
    child = spawn(f"""
        import re
        {first}
        app.on("start the loop", lambda _: asyncio.sleep(0))
        @app.trigger(timeout=1)
        {kind} items():
            try:
                {hang}
            finally:
                print("finally")
    """)
    child.call("start the loop")  # now, so that a slow start spends none of the timeout
    assert "timeout of 1 s" in child.poll(preview=True)
    assert "finally" in child.stderr.splitlines()
    assert child.close() == 0


def test_a_wait_that_cannot_be_interrupted_is_answered_for_and_the_process_ends(spawn):
    child = spawn("""
        import socket
        @app.trigger(timeout=0.2)
        def items():
            near, far = socket.socketpair()
            near.recv(1)
        app.trigger(alias="other")(lambda: {"n": 1})
    """)
    assert "timeout of 0.2 s" in child.poll(preview=True)
    assert child.poll(trigger="other") == {"n": "1"}
    assert child.call("shutdown")["result"] == {}
    assert child.process.wait(60) == 0


def test_the_programs_of_hung_code_end_and_earlier_ones_stay(spawn, tmp_path):
    child = spawn(f"""
        import subprocess
        tunnel = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
        @app.trigger(timeout=1)
        def items():
            yield {{"tunnel": tunnel.pid}}
            try:
                awaited.wait()
            finally:
                print("finally")
        def start(_):
            global awaited
            awaited = subprocess.Popen({PARENT!r})
        app.on("start", start)
    """)
    tunnel = child.poll(preview=True)["tunnel"]
    child.call("start")  # between polls, so that a slow start spends none of the timeout
    grandchild = sleeper(tmp_path)
    assert "timeout of 1 s" in child.poll(preview=True)
    assert "finally" in child.stderr.splitlines()
    wait_until(lambda: not is_running(grandchild))
    assert is_running(tunnel)


def test_an_orphan_is_no_child_of_a_younger_process_with_its_parents_number(monkeypatch):
    from curupira_sdk._base.system import windows

    monkeypatch.setattr(windows, "_processes", lambda: [(1, 0), (2, 1), (3, 2), (4, 2)])
    monkeypatch.setattr(windows, "_birth", {1: 10, 2: 20, 3: 5, 4: 30}.get)
    assert family() == {1: [2], 2: [4]}


def test_fake_host_delivers_no_late_item(app):
    @app.trigger(timeout=0.2)
    def items():
        time.sleep(600)
        yield {"title": "late"}

    host = FakeHost(app)
    host.automation("a", "items")
    assert not host.run()


def test_a_hung_extension_ends_after_its_host(spawn):
    child = spawn("""
        from curupira_sdk._runtime import stdio
        stdio._ORPHAN_SECONDS = 0.5
        @app.trigger
        def items():
            print("polled")
            time.sleep(600)
    """)
    child.send(request("trigger/poll", {"trigger_type": "items"}))
    wait_until(lambda: "polled" in child.stderr)
    with pytest.raises(subprocess.TimeoutExpired):  # not while the host is there
        child.process.wait(2.5)
    assert child.close() == 1


def test_what_is_behind_wrap_ends_when_wrap_is_killed(tmp_path):
    inner = write_extension(
        tmp_path,
        f"""
        import subprocess
        subprocess.Popen({PARENT!r}, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        app.trigger(alias="items")(lambda: None)
        """,
    )
    with Child("-m", "curupira_sdk", "wrap", "--", sys.executable, inner, cwd=tmp_path) as wrap:
        wrap.call("initialize", {"protocol_version": 2})
        assert wrap.call("describe")["result"]["triggers"]
        descendant = sleeper(tmp_path)
        assert is_running(descendant)
        wrap.process.kill()
        wait_until(lambda: not is_running(descendant))
