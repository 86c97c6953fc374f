"""The process: its wire, its errors, its ending, and what it imports."""

import io
import json
import os
import select
import signal
import subprocess
import sys
import tomllib

import pytest

from curupira_sdk import ExtensionServer, read_frame, serve_stdio, write_frame
from tests.support import survival
from tests.support.tools import ROOT, Child, request, wait_until, write_extension

A_TRIGGER = "app.trigger(alias='items')(lambda: None)"


@pytest.mark.parametrize(
    "path", sorted((ROOT / "tests/data/survival").glob("*.toml")), ids=lambda path: path.stem
)
@pytest.mark.slow
def test_survival(path, tmp_path):
    case = survival.Case(**tomllib.loads(path.read_text(encoding="utf-8")))
    case.timeout *= 4  # other tests share the machine
    assert survival.run_case(sys.executable, case, tmp_path) == ""


def test_nothing_but_replies_reaches_the_wire(spawn):
    child = spawn("""
        import ctypes
        @app.trigger
        def items():
            os.write(1, b"by descriptor\\n")
            libc = ctypes.CDLL(None)
            libc.puts(b"by C"), libc.fflush(None)
            print("by the old stream", file=sys.__stdout__)
            os.system("echo by a shell; cat")
            try:
                input("by a prompt")
            except EOFError:
                return {"input": "empty"}
    """)
    assert child.poll() == {"input": "empty"}
    for way in ("descriptor", "C", "the old stream", "a shell", "a prompt"):
        assert f"by {way}" in child.stderr


def test_stdout_may_be_a_file_while_stderr_is_a_pipe(tmp_path):
    write_frame(frames := io.BytesIO(), request("describe"))
    with (tmp_path / "out").open("w+b") as out:
        argv = [sys.executable, write_extension(tmp_path, f"{A_TRIGGER}; print('hello')")]
        done = subprocess.run(argv, input=frames.getvalue(), stdout=out, stderr=subprocess.PIPE)
        out.seek(0)
        assert json.loads(read_frame(out))["result"]["triggers"]
    assert (done.returncode, done.stderr.splitlines()) == (0, [b"hello"])


def test_serve_protects_the_wire_from_an_import(tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import os, curupira_sdk\nos.write(1, b'banner')\n"
        f"app = curupira_sdk.Curupira(name='n', version='1'); {A_TRIGGER}"
    )
    start = "import curupira_sdk, sys; curupira_sdk.serve(sys.argv[1])"
    with Child("-c", start, "noisy:app", cwd=tmp_path) as child:
        assert child.call("initialize", {"protocol_version": 2})["result"]["protocol_version"] == 2
    assert child.stderr == "banner"
    child = Child("-c", start, "noisy:os", cwd=tmp_path)
    assert child.close() == 1
    assert "does not name a Curupira app" in child.stderr


def test_at_a_terminal_it_introduces_itself(tmp_path):
    _, terminal = os.openpty()
    argv = [sys.executable, write_extension(tmp_path, A_TRIGGER)]
    said = subprocess.run(argv, stdin=terminal, capture_output=True, text=True, timeout=30).stderr
    assert "case 1.0.0 is a Curupira extension. Triggers: items." in said
    assert "curupira-sdk try -- " in said


def test_replaced_streams_are_served_as_they_are(monkeypatch):
    server = ExtensionServer(name="a", version="1")
    server.on("double", lambda params: params * 2)
    frames = io.BytesIO()
    for body in (request("double", 4, "x"), request("shutdown"), request("double", 5)):
        write_frame(frames, body)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(frames.getvalue())))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(out := io.BytesIO()))
    serve_stdio(server)
    out.seek(0)
    assert json.loads(read_frame(out)) == {"jsonrpc": "2.0", "id": "x", "result": 8}
    assert (json.loads(read_frame(out))["result"], out.read()) == ({}, b"")


def test_whatever_goes_wrong_the_reply_is_one_that_the_host_can_read(spawn):
    child = spawn("""
        def throw(error):
            raise error
        class Mute(Exception):
            def __str__(self):
                raise TypeError
        app.on("nan", lambda _: float("nan"))
        app.on("huge", lambda _: "x" * 2**24)
        app.on("nothing", lambda _: None)
        app.on("data", lambda _: throw(RpcError(7, "odd \\udc00", object())))
        app.on("mute", lambda _: throw(Mute()))
        app.on("long", lambda _: throw(ExceptionGroup("", [KeyError("a\\n" * 9000)])))
        app.on("cancelled", lambda _: throw(asyncio.CancelledError()))
        app.trigger(alias="items")(lambda: None)
    """)

    def error(method, params=None):
        return tuple(child.call(method, params)["error"].values())

    assert error("nan")[1].startswith("ValueError")
    assert "16 MiB" in error("huge")[1]
    assert child.call("nothing")["result"] == {}
    assert error("data") == (7, "odd \ufffd")
    assert error("mute") == (-32002, "Mute")
    assert error("long")[1].startswith("KeyError: ") and len(error("long")[1]) < 600
    assert error("cancelled") == (-32002, "CancelledError")
    assert "Traceback" in child.stderr
    assert error("other")[0] == -32601
    assert error("initialize", {"protocol_version": 3})[0] == -32001
    assert error("trigger/poll", [])[0] == error("trigger/validate", {})[0] == -32602
    assert error("trigger/poll", {"trigger_type": "items", "automation": 1})[0] == -32602
    assert 'Did you mean "items"?' in error("trigger/schema", {"trigger_type": "x/item"})[1]
    for body, code in [(b"[" * 200_000, -32700), (b' {"id": NaN} ', -32600), (b"{}x", -32700)]:
        reply = json.loads(child.exchange(body))
        assert (reply["id"], reply["error"]["code"]) == (None, code)


def test_a_bad_header_gets_one_reply_and_ends_the_process(spawn):
    child = spawn("")
    child.process.stdin.write(b"hello, is anybody there?")
    child.process.stdin.flush()
    assert json.loads(read_frame(child.process.stdout))["error"]["code"] == -32700
    assert (child.process.stdout.read(), child.process.wait()) == (b"", 0)


CLEANS_UP = """
    import atexit
    atexit.register(print, "atexit")
    async def background():
        try:
            await asyncio.sleep(99)
        finally:
            await asyncio.sleep(0)
            print("task")
    @app.trigger
    def items():
        try:
            yield from [{"n": 1}, {"n": 2}]
        finally:
            print("generator")
    @app.trigger
    async def streamed():
        kept = asyncio.create_task(background())
        try:
            await asyncio.sleep(0)
            yield {"n": 1}
        finally:
            await asyncio.sleep(0)
            print("async-generator")
    app.on_shutdown(lambda: sys.exit("failed-clean-up"))
    @app.on_shutdown
    async def close():
        print("on_shutdown")
"""


@pytest.mark.parametrize("ending", ["shutdown", "eof", "ctrl-c", "sigterm"])
def test_everything_is_cleaned_up_however_it_ends(ending, spawn):
    child = spawn(CLEANS_UP)
    assert child.poll() == child.poll(trigger="streamed") == {"n": "1"}
    steps = ["generator", "async-generator", "on_shutdown", "task"]
    if ending == "shutdown":
        assert child.call("shutdown")["result"] == {}
        assert set(steps) <= set(child.stderr.splitlines())  # before the reply
    elif ending != "eof":
        child.signal_when_idle(signal.SIGINT if ending == "ctrl-c" else signal.SIGTERM)
        child.process.wait(30)
    assert child.close() == {"ctrl-c": 130, "sigterm": 143}.get(ending, 0)
    steps.append("atexit")
    assert [line for line in child.stderr.splitlines() if line in steps] == steps


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        "time.sleep(600)",
        "threading.Thread(target=time.sleep, args=[600]).start()",
        "concurrent.futures.ThreadPoolExecutor().submit(time.sleep, 600)",
    ],
)
def test_a_host_that_has_gone_leaves_no_orphan(body, spawn):
    child = spawn(f"""
        import atexit, concurrent.futures, threading
        atexit.register(print, "atexit")
        @app.trigger
        def items():
            print("polled")
            {body}
    """)
    child.send(request("trigger/poll", {"trigger_type": "items"}))
    wait_until(lambda: "polled" in child.stderr)
    child.process.stdout.close()
    assert child.close() in (0, 1)
    assert child.stderr.split() == ["polled", "atexit"]


def test_a_second_sigterm_does_not_break_into_the_clean_up(spawn):
    child = spawn("""
        import signal
        @app.trigger
        def items():
            try:
                signal.raise_signal(signal.SIGTERM)
            finally:
                print("finally")
        @app.on_shutdown
        def close():
            signal.raise_signal(signal.SIGTERM)
            print("on_shutdown")
    """)
    child.send(request("trigger/poll", {"trigger_type": "items"}))
    assert (child.close(), child.stderr.split()) == (143, ["finally", "on_shutdown"])


def test_an_authors_own_sigterm_handler_stays(spawn):
    child = spawn("""
        import signal
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    """)
    child.signal_when_idle(signal.SIGTERM)
    assert child.process.wait(30) == 7


def test_a_forked_child_has_neither_the_wire_nor_the_clean_up(spawn):
    child = spawn("""
        import multiprocessing
        app.on_shutdown(lambda: print("on_shutdown"))
        @app.trigger
        def items():
            with multiprocessing.get_context("fork").Pool(1) as pool:  # it ends with SIGTERM
                pool.apply(abs, [1])
            if not os.fork():
                sys.exit()
            os.wait()
            if not (worker := os.fork()):
                time.sleep(60)
                os._exit(0)
            return {"worker": worker}
    """)
    worker = int(child.poll()["worker"])
    try:
        child.process.kill()
        assert select.select([child.process.stdout], [], [], 20)[0]
        assert child.process.stdout.read() == b""
        assert "on_shutdown" not in child.stderr and "KeyboardInterrupt" not in child.stderr
    finally:
        os.kill(worker, signal.SIGKILL)


@pytest.mark.parametrize("options", ["", "(key='id', timeout=60)"])
def test_what_an_author_leaves_open_is_finalised_at_exit(options, spawn, tmp_path):
    child = spawn(f"""
        import tempfile
        journal = open("journal", "w")
        scratch = tempfile.NamedTemporaryFile(dir=".", prefix="scratch")
        class Client:
            def __del__(self):
                print("closed")
        client = Client()
        client.cycle = client
        @app.trigger{options}
        def items() -> Iterator[dict]:
            journal.write("polled")
            yield dict(id=1)
    """)
    child.poll()
    assert child.close() == 0
    assert ((tmp_path / "journal").read_text(), child.stderr) == ("polled", "closed\n")
    assert not list(tmp_path.glob("scratch*"))


def test_with_no_file_open_an_object_in_a_cycle_is_still_finalised(spawn):
    child = spawn("""
        class Client:
            def __del__(self):
                print("closed")
        client = Client()
        client.cycle = client
        app.trigger(alias="items")(lambda: None)
    """)
    assert (child.close(), child.stderr) == (0, "closed\n")


@pytest.mark.parametrize(
    "lack",
    [
        "sys.modules['_json'] = None",
        "import _json; del _json.make_encoder",
        "import _json; del _json.make_scanner",
    ],
)
def test_a_python_without_the_c_half_of_json_gives_the_same_replies(lack, tmp_path):
    path = write_extension(
        tmp_path,
        """
        @app.trigger(key="id")
        def items(name: str):
            yield {"id": 1, "table": {"z": [1.5, None], "a": name}}
        """,
    )
    rounds = []
    for prelude in ("pass", lack):
        start = f"import runpy, sys; {prelude}; runpy.run_path(sys.argv[1])"
        with Child("-c", start, path, cwd=tmp_path) as child:
            rounds.append(child.round({"name": 'é"\n🌳'}, preview=True))
            assert json.loads(child.exchange(b"{"))["error"]["code"] == -32700
    assert rounds[0] == rounds[1]
    assert rounds[1][0]["table"] == '{"a":"é\\"\\n🌳","z":[1.5,null]}'


def imported(tmp_path, decorator):
    """The modules of a round, beyond those that a dataclass needs."""
    (tmp_path / "round.py").write_text(
        "import dataclasses, sys\nbefore = set(sys.modules)\n"
        "from collections.abc import Iterator\nfrom curupira_sdk import Curupira, Secret\n"
        "app = Curupira(name='a', version='1')\n"
        "@dataclasses.dataclass\nclass Item:\n    id: int\n    labels: list[str]\n"
        f"@app.trigger{decorator}\n"
        "def items(a: list[str] | None = None, b: Secret = Secret('x')) -> Iterator[Item]:\n"
        "    yield Item(1, [])\n"
        "app.run()\nprint(*set(sys.modules) - before)"
    )
    with Child("-S", "round.py", cwd=tmp_path, PYTHONPATH=str(ROOT)) as child:
        assert [item["id"] for item in child.round()] == ["1"]
    return set(child.stderr.split())


def test_a_plain_round_imports_next_to_nothing(tmp_path):
    modules = imported(tmp_path, "")
    ours = {name for name in modules if name.startswith("curupira_sdk")}
    if "select" in modules:  # on a busy machine it lasted long enough to watch for the host's end
        ours = {name for name in ours if ".system" not in name}
    else:
        assert "curupira_sdk._base.system" not in ours
    theirs = {name for name in modules if not name.startswith("curupira_sdk")}
    assert theirs <= {"__future__", "_json", "atexit", "gc", "select"}
    assert len(ours) <= 31
    assert not os.path.exists(os.environ["CURUPIRA_SDK_STATE"])


def test_a_keyed_round_imports_no_heavy_module(tmp_path):
    modules = imported(tmp_path, "(key='id', timeout=9)")
    assert "_sqlite3" in modules
    assert modules.isdisjoint({"typing", "asyncio", "pathlib", "logging", "importlib.metadata"})
