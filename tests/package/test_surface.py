"""What users may rely on, and who may import whom."""

import argparse
import ast
import dataclasses
import importlib
import inspect
import json
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from pydantic import BaseModel

import curupira_sdk
from curupira_sdk._tools.cli import build_parser
from curupira_sdk.testing import FakeHost
from tests.support.tools import ROOT, ZOO, cli

PACKAGE = ROOT / "curupira_sdk"
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")
}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))


def python_names():
    for module in sorted(name.removesuffix(".__init__") for name in MODULES):
        if "._" in module:
            continue
        loaded = importlib.import_module(module)
        for name in getattr(loaded, "__all__", ()):
            value, path = getattr(loaded, name), f"{module}.{name}"
            yield path + (signature(value) if inspect.isfunction(value) else "")
            if not isinstance(value, type) or (module.count(".") and name in curupira_sdk.__all__):
                continue
            if issubclass(value, BaseModel):
                yield f"{path} fields: {' '.join(value.model_fields)}"
            elif dataclasses.is_dataclass(value):
                yield f"{path} fields: {' '.join(one.name for one in dataclasses.fields(value))}"
            else:
                for member in sorted(vars(value)):
                    if member == "__init__" or not member.startswith("_"):
                        code = getattr(value, member)
                        yield f"{path}.{member}{signature(code) if callable(code) else ''}"


def flags(parser, command):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for word, inner in action.choices.items():
                yield f"{command} {word}"
                yield from flags(inner, f"{command} {word}")
        elif action.dest != "help":
            words = action.option_strings or [action.metavar]
            yield " ".join([command, *words, *(action.choices or ())])


def members(value, path):
    if isinstance(value, list):
        for part in value:
            yield from members(part, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(("polled", "[].settings")):
        for name, part in value.items():
            yield from members(part, f"{path}.{name}")
    else:
        yield path


def json_outputs(app, folder):
    hello = ROOT / "examples/hello/example_hello.py"

    @app.trigger(key="id")
    def items(cursor: curupira_sdk.Cursor[int]):
        cursor.value = 1
        cursor.save()
        yield {"id": 1}
        raise curupira_sdk.RetryLater(3600)

    host = FakeHost(app, state=folder / "state")
    host.automation("a", items, task_daily_limit=5)
    host.run()
    for name, words in {
        "conformance": ["--", sys.executable, ZOO, "must:item/keys:empty"],
        "conformance --list": [],
        "inspect": [hello],
        "manifest check": [hello],
        "tasks list": [],
        "tasks log": [],
        "tasks why": ["1"],
        "status": [],
    }.items():
        output = json.loads(cli(*name.split(), "--format", "json", *words, cwd=folder).stdout)
        yield from dict.fromkeys(members(output, f"{name}: "))


def surface(app, folder):
    return [*python_names(), *flags(build_parser(), "curupira-sdk"), *json_outputs(app, folder)]


def test_the_public_surface_is_as_pinned(app, tmp_path):
    """A line may be added to the file, or gain an optional parameter. None may go."""
    assert surface(app, tmp_path) == (ROOT / "tests/data/surface.txt").read_text().splitlines()


# Each may import its own line and those before it.
SERVING = [
    ["_base"],
    ["errors", "framing", "programs"],
    ["_runtime"],
    ["server"],
    ["_values"],
    ["_triggers"],
    ["_rules"],
    ["_ledger"],
    ["_agents"],
    ["_rounds"],
    ["app", "__init__"],
    ["_wrap"],
]
LAYERS = [
    *SERVING,
    ["_display", "_toml"],
    ["protocol", "manifest"],
    ["_host", "connectors"],
    ["conformance", "testing"],
    ["_tools", "_tools.authoring", "_tools.operating", "_tools.launcher"],
    ["_tools.monitor"],
    ["_tools.cli", "__main__", "conformance.__main__"],
]
THIRD_PARTY = {
    "_agents.host.settings": "tomli",  # only for a file that is TOML 1.1
    "_ledger.postgres": "psycopg",
    "_ledger.postgres_server": "psycopg",
    "_values.secret": "pydantic_core",  # these, only once the author has brought in pydantic
    "_values.leaves": "pydantic",
    "_values.models": "pydantic",
}


def layer(module):
    """By the longest name that fits."""
    local = module.removeprefix("curupira_sdk.") + "."
    fits = [
        (len(x), n) for n, names in enumerate(LAYERS) for x in names if local.startswith(f"{x}.")
    ]
    return max(fits)[1]


def module_of(name):
    """The file that an import of this name reads."""
    return next(x for x in (name, f"{name}.__init__", *parents(name)) if x in MODULES)


def parents(name):
    parent = name.rpartition(".")[0]
    return parent, f"{parent}.__init__"


def imports(module):
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            yield from (f"{base}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("module", sorted(MODULES))
def test_who_may_import_whom(module):
    local = module.removeprefix("curupira_sdk.")
    for name in imports(module):
        top, _, inner = name.partition(".")
        if top == "curupira_sdk":
            assert layer(module_of(name)) <= layer(module), name
            # They judge through pipes alone, on which the `_task` pair travels.
            if local.startswith(("_host.", "conformance.")) and ".task_pair." not in name:
                assert inner.split(".")[0] not in ("app", "server", "_triggers", "testing"), name
        elif layer(module) < len(SERVING):
            assert top in {*sys.stdlib_module_names, "annotationlib", THIRD_PARTY.get(local)}


def test_there_is_no_import_cycle():
    """Under TYPE_CHECKING and inside functions too."""
    graph = {
        module: {module_of(name) for name in imports(module) if name.startswith("curupira_sdk.")}
        for module in MODULES
    }
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)
