"""The guard can fail a test, and blames only the SDK. The quick tracer measures as coverage.py."""

import os
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

import pytest
from coverage import CoverageData

from tests.support.merge_coverage import merge
from tests.support.plugin import take_faults
from tests.support.sdk_watch import COVERAGE_VARIABLE, PACKAGE
from tests.support.tools import ROOT, Served, check, request, write_extension

# Each `fault()` is a TypeError inside the SDK's own code.
FAULT = """
from curupira_sdk import write_frame

def fault(*_):
    write_frame(sys.stdout, None)
"""
IN_A_POLL = f"{FAULT}\n@app.trigger\ndef items():\n    fault()\n"
WAYS = {
    "uncaught": "fault()",
    "in a thread": "import threading; threading.Thread(target=fault).start()",
    "in a destructor": "type('Dying', (), {'__del__': fault})()",
    "printed": "import traceback\ntry: fault()\nexcept Exception: traceback.print_exc()",
    "logged": "from curupira_sdk.framing import log\ntry: fault()\nexcept Exception: log('no')",
    "by a library's log": "import logging\ntry: fault()\n"
    "except Exception as error: kept = error\nlogging.error('no', exc_info=kept)",
}


def is_the_fault(faults):
    return len(faults) == 1 and "in write_frame" in faults[0] and "TypeError" in faults[0]


@pytest.mark.parametrize("way", WAYS)
def test_a_fault_is_noted_however_a_child_process_reports_it(way):
    subprocess.run([sys.executable, "-c", f"import sys\n{FAULT}\n{WAYS[way]}"], capture_output=True)
    assert is_the_fault(take_faults())


@pytest.mark.parametrize("options", ["", "(retry_on=Exception)"])
def test_a_fault_that_becomes_a_reply_or_a_wait_is_noted(options, spawn):
    spawn(IN_A_POLL.replace("@app.trigger", f"@app.trigger{options}")).poll()
    assert is_the_fault(take_faults())


def test_a_fault_under_the_real_host_is_noted(world):
    argv = [sys.executable, write_extension(world.root, IN_A_POLL)]
    world.configure(argv, {"a": 'trigger_type = "ext/items"'})
    world.run("run")
    assert is_the_fault(take_faults())


@pytest.mark.parametrize(
    "mistake",
    [
        "1 / 0",
        "__import__('json').loads(None)",
        "__import__('curupira_sdk').read_frame(__import__('io').BytesIO())",  # the SDK means this
    ],
)
def test_an_authors_mistake_is_not_the_sdks(mistake, app):
    @app.trigger
    def items():
        eval(mistake)

    assert "Error" in Served(app).poll()
    assert take_faults() == []


@pytest.mark.slow
def test_it_fails_the_test_that_met_the_fault_and_no_other(tmp_path):
    tests = f"""
        import sys
        from curupira_sdk import Curupira
        from tests.support.tools import Child, Served, write_extension

        def test_in_process():
            app = Curupira(name="case", version="1")
            exec({IN_A_POLL!r}, {{"app": app, "sys": sys}})
            assert "TypeError" in Served(app).poll()

        def test_in_a_child(tmp_path):
            with Child(write_extension(tmp_path, {IN_A_POLL!r}), cwd=tmp_path) as child:
                assert "TypeError" in child.poll()

        def test_innocent():
            pass
    """
    (tmp_path / "test_inner.py").write_text(textwrap.dedent(tests))
    options = ["-c", ROOT / "pyproject.toml", "--rootdir", tmp_path, "--junit-xml", "report.xml"]
    argv = [sys.executable, "-m", "pytest", *options, "--basetemp", "temp", "test_inner.py"]
    assert subprocess.run(argv, cwd=tmp_path, capture_output=True).returncode == 1
    failed = {
        case.get("name"): "did not mean to" in case.findtext("failure", "")
        for case in ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    }
    assert failed == {"test_in_process": True, "test_in_a_child": True, "test_innocent": False}


@pytest.mark.slow
def test_the_quick_tracer_finds_the_arcs_that_coverage_py_finds(tmp_path):
    source = """
        import threading
        from curupira_sdk.framing import log

        @app.trigger
        async def items():  # so the SDK imports asyncio, during which the tracer rests
            (thread := threading.Thread(target=log, args=["in a thread"])).start()
            thread.join()
            yield {"title": "one"}
    """
    script = write_extension(tmp_path, source)
    poll = request("trigger/poll", {"trigger_type": "items", "automation": {}})
    frames = f"{len(poll):08x}{poll.decode()}"
    env = {name: value for name, value in os.environ.items() if name != COVERAGE_VARIABLE}
    options = {"input": frames, "cwd": tmp_path}
    coverage = ["-m", "coverage", "run", "--branch", f"--include={PACKAGE}*", "--data-file=whole"]
    check(sys.executable, *coverage, script, env=env | {"COVERAGE_CORE": "ctrace"}, **options)
    check(sys.executable, script, env=env | {COVERAGE_VARIABLE: str(tmp_path)}, **options)
    (whole := CoverageData(tmp_path / "whole")).read()
    theirs, ours = (
        {file: set(data.arcs(file)) for file in data.measured_files() if data.arcs(file)}
        for data in (whole, merge(tmp_path))
    )
    stdio = os.path.join(PACKAGE, "_runtime", "stdio.py")
    assert ours.pop(stdio) >= theirs.pop(stdio)  # `coverage run` stops before the exit handlers
    assert ours == theirs and len(ours) > 10


@pytest.mark.slow
def test_the_tracer_sees_the_sdk_that_pytest_imports_as_its_plugin(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_nothing(): pass")
    env = os.environ | {COVERAGE_VARIABLE: str(tmp_path)}
    check(sys.executable, "-m", "pytest", "--collect-only", cwd=tmp_path, env=env)
    assert merge(tmp_path).arcs(os.path.join(PACKAGE, "app.py"))
