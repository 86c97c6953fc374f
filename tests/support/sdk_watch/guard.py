"""Notes each exception that the SDK's own code raised without meaning to.

The SDK catches whatever an author's code raises, so it catches its own mistakes too, and turns
them into a line of the log or an error reply. The guard looks wherever an exception becomes text.
It cannot see one that is dropped in silence, or one in a Python started with -S or -I.
"""

import os
import sys

from . import is_the_sdks
from .imports import after_import

_HANDLED = (OSError, ValueError)  # a disk or a user's file, if the SDK reports it in one line
_path = None


def start(path):
    """Add the traceback of each fault to this file, as one line."""
    global _path
    is_watching, _path = _path is not None, path
    if is_watching:
        return
    _watch(sys, "excepthook", lambda kind, error, trace: error)
    _watch(sys, "unraisablehook", lambda about: about.exc_value)
    after_import("threading", lambda module: _watch(module, "excepthook", lambda of: of.exc_value))
    after_import("traceback", lambda module: _watch(module.TracebackException, "format", _active))
    after_import("logging", lambda module: _watch(module.Logger, "handle", _logged))
    after_import("curupira_sdk.framing", lambda module: _watch(module, "log", _active, _HANDLED))
    after_import("curupira_sdk._runtime.runner", _watch_the_runner)


def _watch_the_runner(module):
    _watch(module, "explain", lambda error: error)
    _watch(module, "summarize", lambda error: error, _HANDLED)


def _active(*_, **__):
    return sys.exception()


def _logged(logger, record):
    return record.exc_info[1] if record.exc_info else None


def _watch(owner, name, error_of, expected=()):
    """Look at the exception that each call of this function is about."""
    if (original := getattr(owner, name, None)) is None:  # an older SDK
        return

    def watched(*args, **options):
        _look_at(error_of(*args, **options), expected)
        return original(*args, **options)

    for member in ("__name__", "__module__", "__doc__"):
        setattr(watched, member, getattr(original, member, name))
    watched.__wrapped__ = original
    setattr(owner, name, watched)
    for module_name, module in list(sys.modules.items()):  # those that imported it by name
        if module_name.startswith("curupira_sdk") and vars(module).get(name) is original:
            setattr(module, name, watched)


def _look_at(error, expected):
    if isinstance(error, BaseExceptionGroup):
        for part in error.exceptions:
            _look_at(part, expected)
    elif isinstance(error, Exception) and not isinstance(error, expected) and _is_fault(error):
        vars(error)["noted_by_the_guard"] = True
        import traceback

        text = "".join(traceback.format_exception(error))
        with open(_path, "a") as faults:
            faults.write(f"{text!a}\n")


def _is_fault(error):
    """Whether the SDK's code ran last, libraries aside, and no `raise` of its own made this."""
    if hasattr(error, "noted_by_the_guard") or type(error).__module__.startswith("curupira_sdk"):
        return False
    ours, trace = None, error.__traceback__
    while trace:
        filename = trace.tb_frame.f_code.co_filename
        if is_the_sdks(filename):
            ours = trace
        elif not _is_a_librarys(filename):
            ours = None
        trace = trace.tb_next
    if ours is None:
        return False
    if type(error) is ValueError and ours.tb_frame.f_code.co_filename.endswith("codec.py"):
        return False  # the JSON encoder's refusal of an author's NaN or cycle
    return isinstance(error, AssertionError) or not _is_raise(ours)


def _is_a_librarys(filename):
    if filename.endswith(os.path.join("unittest", "mock.py")):  # it acts for a test
        return False
    places = (os.path.dirname(os.__file__), os.path.join(sys.prefix, ""), "<frozen ")
    return filename.startswith(places)


def _is_raise(trace):
    from opcode import opname

    instruction = trace.tb_frame.f_code.co_code[trace.tb_lasti]
    return trace.tb_next is None and opname[instruction] == "RAISE_VARARGS"
