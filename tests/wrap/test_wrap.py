"""`curupira-sdk wrap`, in front of extensions with no SDK, and with ours."""

import json
import os
import runpy
import shlex
import signal
import sqlite3
import sys
from contextlib import closing
from itertools import product

import pytest

from curupira_sdk.testing import FakeHost
from tests.support.tools import (
    ROOT,
    ZOO,
    Child,
    cli,
    is_running,
    request,
    wait_until,
    write_extension,
)

WRAP = ["-m", "curupira_sdk", "wrap"]
MODES = runpy.run_path(str(ZOO))["MODES"]
LIVE_MODES = ("odd::upper-case-header", "should:finished/succeeds:crash")
HOST_KEYS = {"trigger_type": "ext/items", "repository": "api", "prompt": "p"}
KEYED = {"task_key": "id"}
# It honours `limit`, has one cursor for all tables, and writes down every request.
INNER = """
import itertools, json, os, subprocess, sys, time
SCHEMA, FIELDS, reading = {"type": "object"}, ["id", "title"], None
class Refuse(Exception): pass
def items(table): return ({"id": str(n), "title": f"t{n}"} for n in range(table.get("count", 3)))
def validate(table): return {"ok": True}
def before(method, params): pass
%s
def answer(method, params):
    global reading
    with open("requests", "a") as log: print(json.dumps([method, params]), file=log)
    before(method, params)
    if method == "initialize":
        return {"protocol_version": 2, "server_info": {"name": "raw", "version": "7"}}
    if method == "describe": return {"triggers": [{"trigger_type": "items"}], "more": 1}
    if method == "trigger/schema": return {"schema": SCHEMA, "prompt_fields": FIELDS}
    if method == "trigger/validate": return validate(params["configuration"])
    if method != "trigger/poll": return {}
    reading = reading or itertools.islice(items(params["automation"]), params["limit"])
    if (item := next(reading, None)) is None: reading = None
    return {"values": item and [{"key": k, "value": v} for k, v in item.items()]}
while header := sys.stdin.buffer.read(8):
    request = json.loads(sys.stdin.buffer.read(int(header, 16)))
    try: reply = {"result": answer(request["method"], request["params"])}
    except Refuse as no:
        reply = {"error": {"code": no.args[0], "message": "no can do", "data": no.args[-1]}}
    body = json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}).encode()
    sys.stdout.buffer.write(b"%%08x%%b" %% (len(body), body))
    sys.stdout.buffer.flush()
"""
FAULTS = {
    "time.sleep(60)": "did not answer trigger/poll within 1 s",
    "os._exit(3)": "ended with status 3",
    "raise Refuse(-1)": "no can do",
    "print('a stray line', flush=True)": "invalid frame header",
}


class Wrapped:
    """Each step is a new process, as under the host."""

    def __init__(self, folder, source="", *, options=(), command=None):
        self.folder, self.stderr = folder, ""
        (folder / "inner.py").write_text(INNER % source)
        self.argv = [*WRAP, *options, "--", *(command or [sys.executable, "-S", "inner.py"])]

    def start(self, **env):
        child = Child(*self.argv, cwd=self.folder, **env)
        child.about = child.call("initialize", {"protocol_version": 2})["result"]["server_info"]
        return child

    def step(self, action, **env):
        with self.start(**env) as child:
            result = action(child)
            child.call("shutdown")
        self.stderr = child.stderr
        return result

    def validate(self, table):
        return self.step(lambda child: child.validate(HOST_KEYS | table))

    def table(self, table):
        return self.validate(table).get("configuration", HOST_KEYS | table)

    def round(self, table, **options):
        return self.step(lambda child: child.round(table, **options))

    def hook(self, event, item):
        return self.step(lambda child: child.hook(event, item))

    def run(self, *items):
        def both_hooks(child):
            return [child.hook(event, item) for item in items for event in ("Started", "Finished")]

        assert not any(self.step(both_hooks))

    def received(self, method):
        lines = (self.folder / "requests").read_text().splitlines()
        return [params for name, params in map(json.loads, lines) if name == method]


def ids(items):
    return [item["id"] for item in items]


def sampled(cases, *live):
    """All but the cases at these places are left to `make matrix`."""
    return [
        pytest.param(*case, marks=() if n in live else pytest.mark.matrix)
        for n, case in enumerate(cases)
    ]


def in_a_poll(fault):
    """Of an automation that has the word "bad"."""
    return f"def before(m, params):\n    if m == 'trigger/poll' and 'bad' in str(params): {fault}"


def test_with_no_task_key_everything_is_passed_on(tmp_path):
    source = """
def validate(table): return {"ok": True, "configuration": [2**70, 1.0]}
def items(table): return [{"title": "a\\0", "_task": "mine"}]
"""
    wrapped = Wrapped(tmp_path, source)
    with wrapped.start() as child:
        assert child.about == {"name": "raw", "version": "7"}
        assert child.call("describe")["result"]["more"] == 1
        assert child.schema() == {"schema": {"type": "object"}, "prompt_fields": ["id", "title"]}
        assert child.validate({"a": 1}) == {"ok": True, "configuration": [2**70, 1.0]}
        (item,) = child.round({"a": 1}, preview=True, limit=5)
        assert item == {"title": "a\0", "_task": "mine"}
        assert child.hook("Started", item) is None
    polled = {"trigger_type": "items", "automation": {"a": 1}, "preview": True, "limit": 5}
    assert wrapped.received("trigger/poll") == [polled] * 2
    assert wrapped.received("trigger/onStarted")[0]["values"][1]["value"] == "mine"
    assert not (tmp_path / "state").exists()


@pytest.mark.slow
def test_it_reads_past_finished_keys_and_the_inner_sees_nothing_of_ours(tmp_path):
    source = """
def validate(table): return {"ok": True, "configuration": {"count": 5, "now": time.time()}}
def items(table):
    return ({"_task": "{}", "id": str(n), "text": "a\\0"} for n in range(table["count"]))
"""
    wrapped, ran = Wrapped(tmp_path, source), []
    for expected in (["0", "1"], ["2", "3"], ["4"], []):
        batch = wrapped.round(wrapped.table(KEYED | {"task_retries": 1}), limit=2)
        assert ids(batch) == expected
        wrapped.run(*batch)
        ran += batch
    assert (ran[0]["title"], ran[0]["text"]) == ("null", "a\ufffd")
    assert wrapped.received("trigger/validate")[0]["configuration"] == HOST_KEYS
    assert set(wrapped.received("trigger/poll")[0]["automation"]) == {"count", "now"}
    for hook in ("trigger/onStarted", "trigger/onFinished"):
        pairs = [[tuple(p.values()) for p in one["values"]] for one in wrapped.received(hook)]
        assert pairs == [[("_task", "{}"), ("id", n), ("text", "a\0")] for n in "01234"]
    listed = json.loads(cli("tasks", "list", "--format", "json").stdout)
    assert json.dumps(listed).count('"state": "finished"') == 5


def test_a_preview_is_passed_on_and_stores_nothing(tmp_path):
    wrapped = Wrapped(tmp_path)
    assert ids(wrapped.round(HOST_KEYS | KEYED, preview=True)) == ["0", "1", "2"]
    assert all(params["preview"] for params in wrapped.received("trigger/poll"))
    assert not list(tmp_path.glob("state/*.sqlite3"))


def test_the_scope_is_what_the_user_wrote_less_secrets_and_defaults(tmp_path):
    source = """
SCHEMA = {"properties": {"auth": {"$ref": "#/$defs/auth"}, "count": {"default": 3}},
          "$defs": {"auth": {"properties": {"token": {"writeOnly": True}}}}}
"""
    wrapped = Wrapped(tmp_path, source)

    def offered(**settings):
        return wrapped.round(wrapped.table(KEYED | settings))

    wrapped.run(*offered(auth={"token": "first-secret"}, label="a"))
    assert offered(auth={"token": "second-secret"}, label="a", count=3) == []
    assert len(offered(auth={"token": "second-secret"})) == 3
    assert "-secret" not in wrapped.stderr
    with closing(sqlite3.connect(tmp_path / "state/ledger.sqlite3")) as db:
        stored = "\n".join(db.iterdump())
    assert "label" in stored and "-secret" not in stored


def test_policies_are_checked_and_the_inners_own_keys_win(tmp_path):
    source = """
SCHEMA = {"properties": {"task_retries": {}}}
def validate(table): return {"ok": "count" not in table, "error": "no count"}
"""
    wrapped = Wrapped(tmp_path, source)
    assert 'Did you mean "id"?' in wrapped.validate({"task_key": "ID"})["error"]
    assert "has no key" in wrapped.validate({"task_daily_limit": 1})["error"]
    assert wrapped.validate(KEYED | {"count": 1}) == {"ok": False, "error": "no count"}
    own = {"task_retries": "many", "task_backlogs": 1}
    assert wrapped.validate(KEYED | own | {"task_daily_limit": 1})["ok"]
    assert wrapped.received("trigger/validate")[-1]["configuration"] == HOST_KEYS | own
    assert 'Did you mean "task_backlog"?' in wrapped.stderr


@pytest.mark.parametrize(
    ("numbers", "next_batch"),
    [
        ("itertools.count()", ["2", "3"]),
        ("itertools.repeat(0)", []),
        ("itertools.cycle([0, 1])", []),
        ("[0, 1, 1, 1, 0, 2]", ["2"]),
    ],
)
@pytest.mark.slow
def test_an_endless_source_ends_and_a_repeated_key_hides_no_other(numbers, next_batch, tmp_path):
    source = f"def items(_): return ({{'id': str(n), 'read': str(time.time())}} for n in {numbers})"
    wrapped = Wrapped(tmp_path, source)
    wrapped.run(*wrapped.round(HOST_KEYS | KEYED, limit=2))
    assert ids(wrapped.round(HOST_KEYS | KEYED, limit=2)) == next_batch
    assert len(wrapped.received("trigger/poll")) < 250


def test_each_automation_is_read_from_the_start(tmp_path):
    tables = [HOST_KEYS | KEYED | {"task_scope": name} for name in "ab"] + [HOST_KEYS]
    rounds = Wrapped(tmp_path).step(lambda child: [child.round(one, limit=2) for one in tables])
    assert list(map(ids, rounds)) == [["0", "1"]] * 3


@pytest.mark.parametrize(
    ("item", "says"),
    [
        ("{'id': 'null'}", "is null"),
        ("{'title': 'a'}", "lacks its key field"),
        ("{'id': 1}", "that are strings"),
        ("{'id': '1', 'repository': 'a'}", "collides"),
    ],
)
def test_an_item_that_cannot_be_used_is_an_error(item, says, tmp_path):
    wrapped = Wrapped(tmp_path, f"def items(_): return [{item}]")
    assert says in wrapped.step(lambda child: child.poll(HOST_KEYS | KEYED))


def test_an_error_in_a_poll_with_no_key_does_not_stop_a_watching_host(world):
    (inner := world.root / "inner.py").write_text(INNER % "def items(_): raise Refuse(-1)")
    world.configure(
        [sys.executable, *WRAP, "--", sys.executable, inner], {"a": 'trigger_type = "ext/items"'}
    )
    host = world.start("run", "--watch")
    try:
        wait_until(lambda: "".join(world.lines("stderr")).count("no can do") >= 2)
        assert host.poll() is None
    finally:
        world.kill(host)


@pytest.mark.parametrize("fault", ["raise Refuse(-32601)", "os._exit(1)"])
@pytest.mark.slow
def test_an_inner_on_started_that_fails_is_a_veto(fault, tmp_path):
    source = f"def before(method, _):\n    if method == 'trigger/onStarted': {fault}"
    wrapped, table = Wrapped(tmp_path, source), HOST_KEYS | KEYED | {"count": 1}
    (item,) = wrapped.round(table)
    assert wrapped.hook("Started", item)
    assert wrapped.round(table) == []
    later = wrapped.step(lambda child: child.round(table), _CURUPIRA_SDK_CLOCK="3600")
    assert ids(later) == ["0"]


@pytest.mark.parametrize(
    ("when", "fault", "calls"),
    [
        ("trigger/onFinished", "raise Refuse(-1)", 2),
        ("trigger/onFinished", "raise Refuse(-32601)", 1),
        ("initialize", "os._exit(1)", 1),
    ],
)
@pytest.mark.slow
def test_a_task_is_finished_whatever_the_inner_does_then(when, fault, calls, tmp_path):
    source = f"def before(method, _):\n    if method == {when!r} and os.path.exists('bad'): {fault}"
    wrapped, table = Wrapped(tmp_path, source), HOST_KEYS | KEYED | {"count": 1}
    (item,) = wrapped.round(table)
    assert wrapped.hook("Started", item) is None
    (tmp_path / "bad").touch()
    wrapped.hook("Finished", item)
    (tmp_path / "bad").unlink()
    for _ in range(2):
        assert wrapped.step(lambda child: child.round(table), _CURUPIRA_SDK_CLOCK="9000") == []
    assert len(wrapped.received("trigger/onFinished")) == calls


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "policy"), sampled(product(FAULTS, [{}, KEYED]), 0, 3, 5, 6), ids=str
)
def test_with_a_timeout_a_fault_ends_only_that_round(fault, policy, tmp_path):
    says = FAULTS[fault]
    wrapped = Wrapped(tmp_path, in_a_poll(fault), options=["--timeout", "1"])
    bad, good = HOST_KEYS | policy | {"name": "bad"}, HOST_KEYS | policy
    found = wrapped.step(lambda child: [child.poll(bad), ids(child.round(good))])
    assert found == [None, ["0", "1", "2"]] and says in wrapped.stderr
    assert says in wrapped.step(lambda child: child.poll(bad, preview=True))


@pytest.mark.parametrize("policy", [{}, KEYED], ids=["plain", "keyed"])
def test_with_no_timeout_only_retry_later_passes(policy, tmp_path):
    table = HOST_KEYS | policy | {"name": "bad"}
    for fault, reply in {"raise Refuse(-1)": "no can do", "raise Refuse(-32029)": None}.items():
        assert Wrapped(tmp_path, in_a_poll(fault)).step(lambda child: child.poll(table)) == reply


def test_an_inner_that_cannot_start_is_named_and_with_a_timeout_ends_the_round(tmp_path):
    tables = [Wrapped(tmp_path).table(KEYED), HOST_KEYS]
    missing = Wrapped(tmp_path, options=["--timeout", "9"], command=["./missing"])
    error = missing.step(lambda child: child.call("describe"))["error"]["message"]
    assert "./missing" in error and "could not be started" in error
    assert missing.step(lambda child: [child.poll(table) for table in tables]) == [None, None]
    assert "-- node main.js" in cli("wrap", input="").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "end"),
    [
        *(("sh", end) for end in ("shutdown", "eof", "timeout", "SIGKILL", "SIGTERM")),
        *(("npx --offline", end) for end in ("shutdown", "SIGKILL")),
    ],
)
def test_no_process_is_left_behind(launcher, end, tmp_path):
    """The inner is below a launcher, has a child of its own, and ignores the end of its input."""
    source = f"""
import atexit
atexit.register(time.sleep, 60)
print(os.getpgrp(), os.getpid(), subprocess.Popen(["sleep", "60"]).pid, file=open("pids", "w"))
{in_a_poll("open('hung', 'w'); time.sleep(60)")}
"""
    command = [*launcher.split(), "-c", f"{shlex.quote(sys.executable)} -S inner.py; exit"]
    options = ["--timeout", "2"] if end == "timeout" else []
    wrapped = Wrapped(tmp_path, source, options=options, command=command)
    with wrapped.start(HOME=str(tmp_path)) as child:
        pids = (tmp_path / "pids").read_text().split()
        assert all(map(is_running, pids))
        if end == "shutdown":
            child.call("shutdown")
        elif end == "timeout":
            assert child.poll({"name": "bad"}) is None
        elif end == "eof":
            child.process.stdin.close()
        else:
            child.send(request("trigger/poll", {"trigger_type": "items", "automation": ["bad"]}))
            wait_until((tmp_path / "hung").exists)
            os.kill(child.process.pid, signal.Signals[end])
        wait_until(lambda: not any(map(is_running, pids)), 20)


def test_a_round_imports_the_standard_library_alone(tmp_path):
    wrapped = Wrapped(tmp_path)
    wrapped.argv[:0] = ["-X", "importtime"]
    assert len(wrapped.round(HOST_KEYS | KEYED)) == 3
    after_site = wrapped.stderr.partition("| site\n")[2]
    imported = {line.split("|")[-1].strip().partition(".")[0] for line in after_site.splitlines()}
    assert "curupira_sdk" in imported
    assert imported - sys.stdlib_module_names <= {"curupira_sdk", "org"}  # `copy` tries org


@pytest.mark.slow
def test_an_inner_on_this_sdk_keeps_its_own_pair_and_its_own_ledger(tmp_path):
    source = """
        @app.trigger(key=os.environ["KEY"] or None)
        def items(count: int = 2):
            return [{"id": n} for n in range(count)]

        @app.on_finished(items)
        def finished(item, count: int):
            print(repr(item), count, file=open("finished", "a"))
    """
    script = write_extension(tmp_path, source)
    for key, table in {"": KEYED, "id": {"task_retries": 1, "count": 1}}.items():
        wrapped = Wrapped(tmp_path, command=["env", f"KEY={key}", sys.executable, script])
        table = wrapped.table(table)
        assert ("_wrapped" in table) == (not key)
        wrapped.run(*wrapped.round(table))
        assert wrapped.round(table) == []
    assert (tmp_path / "finished").read_text() == "{'id': 0} 2\n{'id': 1} 2\n{'id': 0} 1\n"


@pytest.mark.slow
def test_outcomes_and_the_tools_work_through_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = [sys.executable, *Wrapped(tmp_path).argv]
    host = FakeHost(command, outcomes=True, state=tmp_path / "state")
    host.automation("a", "items", prompt="${title}", count=1, task_key="id", task_retries=1)
    assert len(host.run(agent=lambda _: sys.exit(1))) == 1
    assert "raw/items" in cli("status").stdout
    host.advance(120)
    assert [[task.prompt for task in host.run()] for _ in range(2)] == [["t0"], []]
    assert "task_key" in cli("inspect", "--format", "json", "--", *command).stdout
    assert "| t2" in cli("try", "--set", "task_key=id", "--prompt=${title}", "--", *command).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    "mode",
    [
        pytest.param(mode, marks=() if mode in LIVE_MODES else pytest.mark.matrix)
        for mode in MODES
        if not mode.startswith("must:")
    ],
)
def test_what_the_host_runs_also_runs_behind_wrap(mode, world):
    """Alone, then behind wrap, then with a key. It keeps its state in the host's folder."""
    inner, ran = [sys.executable, "-S", ZOO, mode], []
    wrapped = [sys.executable, *WRAP, "--", *inner]
    for argv, policy in ((inner, ""), (wrapped, ""), (wrapped, 'task_key = "id"')):
        table = f'trigger_type = "ext/{MODES[mode].name}"\n{policy}'
        world.configure(argv, {"a": table}, prompt="{{ title }}", batch_size=4)
        done = world.run("run", timeout=180)
        assert done.returncode == 0, done.stderr[-2000:]
        ran.append(world.prompts()[sum(map(len, ran)) :])
        for started in world.root.glob("started-*"):
            started.unlink()
    alone, passed_on, keyed = ran
    assert passed_on == alone and set(keyed) >= set(alone)


@pytest.mark.slow
def test_the_guides_extension_runs_each_item_once(world):
    inner = ["node", ROOT / "docs/samples/languages/by-hand.mjs"]
    table = 'trigger_type = "ext/items"\ntask_key = "id"'
    world.configure([sys.executable, *WRAP, "--", *inner], {"a": table}, batch_size=1)
    assert [world.run("run").returncode for _ in range(2)] == [0, 0]
    assert world.prompts() == ["Do Write the README", "Do Add a licence"]
    for target in (["--", *inner], [world.settings]):
        done = cli("conformance", "--strict", "--hooks", *target, env=world.env)
        assert done.returncode == 0, done.stdout
