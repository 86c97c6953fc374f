"""What the suite puts into every Python that it starts: a guard, and the measuring of coverage.

`tests/support/plugin.py` has the environment's Python load this as it starts, under the name
`sdk_watch`, and only when one of the variables below is set. So the SDK itself carries nothing
for it. The suite starts thousands of processes: import only what Python has loaded already.
"""

import os

FAULTS_VARIABLE = "SDK_TESTS_FAULTS"  # the file to which the guard adds
COVERAGE_VARIABLE = "SDK_TESTS_COVERAGE"  # the folder in which each process leaves what it ran
ROOT = os.path.realpath(os.path.join(__file__, *[os.pardir] * 4))
PACKAGE = os.path.join(ROOT, "curupira_sdk", "")
_real_folders = {}


def start():
    from . import guard, tracing

    if os.environ.get(FAULTS_VARIABLE):
        guard.start(os.environ[FAULTS_VARIABLE])
    if os.environ.get(COVERAGE_VARIABLE):
        tracing.start(os.environ[COVERAGE_VARIABLE])


def real_path(filename):
    """Only a folder may be a link, and following links is dear."""
    folder, name = os.path.split(os.path.abspath(filename))
    if folder not in _real_folders:
        _real_folders[folder] = os.path.realpath(folder)
    return os.path.join(_real_folders[folder], name)


def is_the_sdks(filename):
    return real_path(filename).startswith(PACKAGE)
