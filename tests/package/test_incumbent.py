"""What worked with SDK 0.1.0 works with this one, and gives the host the same tasks."""

import base64
import inspect
import pickle
import sys
from collections import OrderedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curupira_sdk._base.rules import valid_unicode
from tests.support import items
from tests.support.tools import ROOT, Child, check

ECHO = """
import base64, pickle, curupira_sdk
app = curupira_sdk.Curupira(name=curupira_sdk.__version__, version="1")
@app.trigger
def items(pickled: str):
    return pickle.loads(base64.b64decode(pickled))
app.run()
"""


@pytest.fixture(scope="module")
def both(published, tmp_path_factory):
    folder = tmp_path_factory.mktemp("echo")
    paths = f"{published / 'curupira-sdk'}:{ROOT}"
    with (
        Child("-c", ECHO, cwd=folder, PYTHONPATH=paths) as theirs,
        Child("-c", ECHO, cwd=folder, PYTHONPATH=str(ROOT)) as ours,
    ):
        hello = theirs.call("initialize", {"protocol_version": 2})
        assert hello["result"]["server_info"]["name"] == "0.1.0"
        yield theirs, ours


TEXT = st.text() | st.sampled_from(["null", "\ud83c\udf33", "a\0", "\u2028\x7f"])
KEYS = st.text('abé 🌳"$', min_size=1, max_size=3)
MODELS = st.builds(items.Model, text=st.text(), when=st.datetimes(), price=st.decimals(-9, 9))
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | TEXT
    | MODELS
    | st.text().map(items.Text),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        st.builds(items.Tuple, inner),
        st.dictionaries(st.text(max_size=2), inner, max_size=3),
        st.builds(items.Record, inner, inner),
    ),
    max_leaves=6,
)
TABLES = st.dictionaries(KEYS, VALUES, max_size=4)


@settings(max_examples=250)
@given(TABLES | TABLES.map(OrderedDict) | st.builds(items.Record, VALUES, VALUES) | MODELS)
def test_an_item_gives_the_same_pairs_in_the_same_order(both, item):
    table = {"pickled": base64.b64encode(pickle.dumps(item)).decode()}
    theirs, ours = (list((child.poll(table) or {}).items()) for child in both)
    assert ours == [(key, valid_unicode(text).replace("\0", "\ufffd")) for key, text in theirs]


def contains(ours, theirs):
    if isinstance(theirs, dict):
        return all(name in ours and contains(ours[name], part) for name, part in theirs.items())
    return ours == theirs


def test_the_published_plugins_answer_the_same(published, tmp_path):
    """They are never polled: their source is a public service."""
    plugins = published / "curupira-plugins"
    tables = [
        {"repo": "acme/api", "labels": ["a"], "prompt": "p"},
        {"repo": "acme/api", "labels": "a", "state": "closed"},
        {"owner": "acme", "project": 1, "column": "Ready"},
        {"repo": "acme/api", "state": "ajar"},
        {"repo": 1},
        {},
    ]
    start = ("-m", "curupira_plugins")
    with (
        Child(*start, cwd=tmp_path, PYTHONPATH=f"{plugins}:{published}/curupira-sdk") as theirs,
        Child(*start, cwd=tmp_path, PYTHONPATH=str(plugins)) as ours,
    ):
        described = ours.call("describe")
        assert described == theirs.call("describe")
        verdicts = []
        for name in (trigger["trigger_type"] for trigger in described["result"]["triggers"]):
            assert contains(ours.schema(name), theirs.schema(name))
            for table in tables:
                old, new = theirs.validate(table, name), ours.validate(table, name)
                assert (new["ok"], new.get("configuration")) == (
                    old["ok"],
                    old.get("configuration"),
                )
                verdicts.append(old["ok"])
    assert 3 <= sum(verdicts) < len(verdicts)


def surface():
    """Every public name of the four modules, with the parameters of what can be called."""
    import importlib
    import inspect

    found = {}
    for name in ("", ".app", ".errors", ".framing", ".server"):
        module = importlib.import_module(f"curupira_sdk{name}")
        exported = {*importlib.import_module("curupira_sdk").__all__, "log"}
        for attribute, value in vars(module).items():
            if attribute in exported or attribute in (
                "PROTOCOL_VERSION",
                "DEFAULT_MAX_FRAME_BYTES",
            ):
                members = vars(value) if isinstance(value, type) else {}
                for member, code in {"": value, **members}.items():
                    if member == "__init__" or not member.startswith("_"):
                        names = (
                            inspect.signature(code).parameters if inspect.isfunction(code) else ()
                        )
                        found[f"{name}.{attribute}.{member}"] = list(names)
    return found


def test_every_name_and_parameter_is_still_there(published, tmp_path):
    program = f"{inspect.getsource(surface)}\nprint(surface())"
    environment = {"PYTHONPATH": str(published / "curupira-sdk")}
    theirs = eval(check(sys.executable, "-c", program, cwd=tmp_path, env=environment))
    ours = surface()
    assert ".app.Curupira.param_check" in theirs
    assert {name: ours.get(name, ["gone"])[: len(old)] for name, old in theirs.items()} == theirs


def test_a_trigger_spec_has_the_old_attributes(app):
    @app.trigger
    async def Open_Issues(repo: str, size: "int" = 5) -> "items.Record | None": ...

    (spec,) = app.triggers()
    assert (spec.name, spec.func, spec.is_async) == ("open-issues", Open_Issues, True)
    assert (spec.return_annotation, spec.prompt_fields) == (items.Record | None, ("zeta", "alpha"))
    assert [vars(parameter) for parameter in spec.parameters] == [
        {
            "name": "repo",
            "annotation": str,
            "required": True,
            "has_default": False,
            "default": None,
        },
        {"name": "size", "annotation": int, "required": False, "has_default": True, "default": 5},
    ]
