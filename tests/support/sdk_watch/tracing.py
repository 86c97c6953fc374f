"""Branch coverage of one process, by coverage.py's C tracer without the rest of that package.

Importing coverage.py and saving its database costs several times what an extension's whole start
does. So each process leaves the tracer's raw data, and `tests/support/merge_coverage.py` makes one
database of them. The tracer's interface is not public: the version is pinned, and a test compares
the result with that of `coverage run`.
"""

import atexit
import marshal
import os
import sys
from _frozen_importlib import module_from_spec
from _frozen_importlib_external import PathFinder

from . import is_the_sdks, real_path
from .imports import after_import, around_import

# Tracing makes an import half as slow again, and none of these runs any of the SDK's code.
_HEAVY = (
    "asyncio dataclasses httpx jinja2 jsonschema mcp psycopg pydantic pydantic.fields "
    "pydantic.main rich.console rich.table starlette.applications typing urllib.request uvicorn"
)


def start(folder):
    """Many processes run another SDK, or none, and those are not traced."""
    # pytest imports its plugins with a finder of its own, so the SDK's import is not seen there.
    names = ("curupira_sdk", "pytest")

    def trace_from_now_on(execute, module):
        if module.__name__ == "pytest" or is_the_sdks(module.__file__):
            for name in names:
                around_import(name, lambda execute, module: execute(module))
            _trace(folder)
        execute(module)

    for name in names:
        around_import(name, trace_from_now_on)


def _trace(folder):
    package = PathFinder.find_spec("coverage").submodule_search_locations
    native = module_from_spec(spec := PathFinder.find_spec("coverage.tracer", package))
    spec.loader.exec_module(native)
    arcs, decided, tracers, leave = {}, {}, [], os._exit

    def decide(filename, frame):
        decision = native.CFileDisposition()
        decision.trace = is_the_sdks(filename)
        decision.source_filename = real_path(filename)
        decision.file_tracer, decision.has_dynamic_filename = None, False
        return decision

    def trace_this_thread():
        tracer = native.CTracer()
        tracer.data, tracer.trace_arcs, tracer.file_tracers = arcs, True, {}
        tracer.should_trace, tracer.should_trace_cache = decide, decided
        tracer.lock_data = tracer.unlock_data = tuple  # nothing: the GIL is lock enough
        tracer.concur_id_func = tracer.should_start_context = tracer.switch_context = None
        tracers.append(tracer)  # one that is freed while it runs unsets another thread's tracing
        tracer.start()
        return tracer

    def trace_a_new_thread(frame, event, argument):
        return trace_this_thread()(frame, event, argument)

    def untraced(execute, module):
        if not isinstance(tracer := sys.gettrace(), native.CTracer):
            return execute(module)
        sys.settrace(None)
        try:
            execute(module)
        finally:
            tracer.start()

    def save():
        for tracer in tracers:
            tracer.stop()
        if not arcs:
            return
        path = os.path.join(folder, os.urandom(8).hex())
        try:
            with open(path, "wb") as file:
                file.write(marshal.dumps(arcs))
            os.rename(path, f"{path}.arcs")  # the host may kill this process at any moment
        except OSError:
            pass  # some tests fill the disk

    def save_and_leave(status):
        save()
        leave(status)

    os._exit = save_and_leave
    atexit.register(save)
    for name in _HEAVY.split():
        around_import(name, untraced)
    after_import("threading", lambda module: module.settrace(trace_a_new_thread))
    trace_this_thread()
