"""A pytest plugin: an exception that the SDK did not mean to raise fails the test that met it.

That holds in the test's process and in each Python of this environment that it starts. See
`sdk_watch/guard.py` for what counts. A test that provokes one on purpose calls `take_faults()`.
"""

import ast
import os
import sys
import sysconfig
import tempfile
from importlib import import_module
from pathlib import Path

import pytest

from tests.support.sdk_watch import COVERAGE_VARIABLE, FAULTS_VARIABLE

_HERE = str(Path(__file__).parent)
# Python runs a line of a .pth file that begins with `import`. This one is idle outside the tests.
_START_UP = (
    f"import os, sys; ({FAULTS_VARIABLE!r} in os.environ or {COVERAGE_VARIABLE!r} in os.environ)"
    f" and 'sdk_watch' not in sys.modules and (sys.path.insert(0, {_HERE!a}),"
    " __import__('sdk_watch').start(), sys.path.pop(0))\n"
)


def pytest_configure(config):
    start_up = Path(sysconfig.get_path("purelib"), "sdk_watch.pth")
    if not start_up.exists() or start_up.read_text() != _START_UP:
        start_up.write_text(_START_UP)
    folder = tempfile.TemporaryDirectory(prefix="sdk-faults-", ignore_cleanup_errors=True)
    config.add_cleanup(folder.cleanup)
    global _faults
    _faults = Path(folder.name, "faults")
    _faults.touch()
    os.environ[FAULTS_VARIABLE] = str(_faults)
    # A worker has had the guard since its start, under the name that the .pth file gives it.
    guard = sys.modules.get("sdk_watch.guard") or import_module("tests.support.sdk_watch.guard")
    guard.start(str(_faults))


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a timeout or for the host's next round."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores + 1


def take_faults():
    """The tracebacks that have been noted since the last call."""
    lines = _faults.read_text().splitlines()
    if lines:
        _faults.write_text("")
    return [ast.literal_eval(line) for line in lines]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if faults := "\n".join(dict.fromkeys(take_faults())):
        title = "The SDK raised an exception that it did not mean to"
        if report.failed:
            report.sections.append((title, faults))
        else:
            report.outcome, report.longrepr = "failed", f"{title}:\n\n{faults}"
    return report
