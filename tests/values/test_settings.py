from __future__ import annotations

import enum
import functools
import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Required,
    TypedDict,
    TypeVar,
)
from uuid import UUID

import annotated_types as at
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from typing_extensions import Doc, TypeAliasType

from curupira_sdk import Curupira, Poll, RegistrationError, Secret, ValidationError
from tests.support.tools import Served


class Level(enum.Enum):
    LOW = "low"
    HIGH = 2


@dataclass
class Node:
    name: str
    children: list[Node] = field(default_factory=list)
    next: Node | None = None


class Options(TypedDict, total=False):
    name: Required[str]
    next: Annotated[NotRequired[int], "optional"]


class Point(NamedTuple):
    name: str
    next: int = 0


class Inner(pydantic.BaseModel, strict=True, extra="forbid"):
    name: str = pydantic.Field(min_length=1)
    next: Inner | None = None


@dataclass
class Span:
    low: int
    scale: InitVar[int] = 1
    high: int = field(init=False)

    def __post_init__(self, scale):
        if self.low < 0:
            raise ValueError("low is negative")
        self.high = self.low * scale


Tree = TypeAliasType("Tree", "int | list[Tree]")
K, V = TypeVar("K"), TypeVar("V")
Many = TypeAliasType("Many", list[V], type_params=(V,))
Same = TypeAliasType("Same", V, type_params=(V,))
ByName = TypeAliasType("ByName", dict[K, V], type_params=(V, K))
Nested = TypeAliasType("Nested", "V | list[Nested[V]]", type_params=(V,))
UserId = NewType("UserId", int)
ID = "12345678-1234-1234-1234-123456789abc"


def toml_date(text):
    return {"$__toml_private_datetime": text}


# An annotation, a value as the host sends it, and what the function must get.
TYPES = [
    (str, toml_date("2026-01-02"), "2026-01-02"),
    (int, 3, 3),
    (float, 3, 3.0),
    (bool, True, True),
    (UserId, 7, 7),
    (Literal["a", 1, None], 1, 1),
    (Level, 2, Level.HIGH),
    (int | str | None, "3", "3"),
    (list[int] | list[str], ["a"], ["a"]),
    (date, toml_date("2024-02-29"), date(2024, 2, 29)),
    (time, toml_date("07:32"), time(7, 32)),
    (datetime, "2026-01-02 03:04:05z", datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)),
    (datetime, toml_date("2026-01-02"), datetime(2026, 1, 2)),
    (timedelta, 1.5, timedelta(seconds=1.5)),
    (timedelta, "1h 30m", timedelta(minutes=90)),
    (timedelta, "-P1DT0.5S", -timedelta(days=1, seconds=0.5)),
    (Path, "a/b", Path("a/b")),
    (UUID, ID, UUID(ID)),
    (Decimal, 19.9, Decimal("19.9")),
    (Decimal, "19.90", Decimal("19.90")),
    (Secret, "sesame", Secret("sesame")),
    (set[int], [1, 1], {1}),
    (frozenset[Level], ["low"], frozenset({Level.LOW})),
    (tuple[int, str], [1, "a"], (1, "a")),
    (tuple[int, ...], [], ()),
    (Sequence[date], [toml_date("2026-01-02")], [date(2026, 1, 2)]),
    (Mapping[Literal["name"], int], {"name": 1}, {"name": 1}),
    (dict[str, Any], {"name": [toml_date("07:32")]}, {"name": ["07:32"]}),
    (Node, {"name": "a", "children": [{"name": "b"}]}, Node("a", [Node("b")])),
    (Options, {"name": "a"}, {"name": "a"}),
    (Point, {"name": "a"}, Point("a")),
    (Inner, {"name": "a", "next": {"name": "b"}}, Inner(name="a", next=Inner(name="b"))),
    (list[Inner] | None, [{"name": "a"}], [Inner(name="a")]),
    (Tree, [1, [2]], [1, [2]]),
    (Many[Path] | None, ["a"], [Path("a")]),
    (Annotated[Many[Same[float]], at.MinLen(1)], [1], [1.0]),
    (ByName[Level, str], {"a": 2}, {"a": Level.HIGH}),
    (Nested[float], [1, [2]], [1.0, [2.0]]),
    (Annotated[int, at.Interval(gt=0, le=4), at.MultipleOf(2)], 2, 2),
    (Annotated[float | str | None, pydantic.Field(ge=1, lt=3), at.Ge(2)], 2, 2.0),
    (Annotated[str | list[int], at.Len(1, 2)], "a", "a"),
    (Annotated[str, pydantic.Field(pattern="^a")], "ab", "ab"),
    (Annotated[dict[str, int], at.MinLen(1)], {"a": 1}, {"a": 1}),
    (pydantic.PositiveInt, 1, 1),
]


def serve_one(annotation, **default):
    """An app whose trigger has the one setting `value`, and the list of what it was given."""
    app, got = Curupira(name="case", version="1"), []

    def items(value):
        got.append(value)

    items.__annotations__["value"] = annotation
    items.__defaults__ = tuple(default.values()) or None
    app.trigger(items)
    return Served(app), got


@pytest.mark.parametrize(("annotation", "written", "expected"), TYPES, ids=str)
def test_a_setting_reaches_the_function_as_its_type(annotation, written, expected):
    served, got = serve_one(annotation)
    table = {"value": written, "prompt": "p", "repository": "r"}
    assert served.validate(table) == {"ok": True, "configuration": table}
    served.poll(table)
    assert (got, type(got[0])) == ([expected], type(expected))


@pytest.mark.parametrize(("annotation", "_", "default"), TYPES, ids=str)
def test_a_default_comes_back_from_the_host_unchanged(annotation, _, default):
    served, got = serve_one(annotation, default=default)
    table = served.validate({})["configuration"]
    assert ("value" in table) == (annotation not in (Secret, Point))  # a tuple is no table
    served.poll(table)
    assert got == [default]


TEXTS = [row[1] for row in TYPES if isinstance(row[1], str)]
NEAR_MISSES = st.one_of(
    st.sampled_from([*TEXTS, "low", "", "2024-02-29", "1900-02-29", "2026-04-31", "24:00", "P"]),
    st.builds("{}{}".format, st.sampled_from(TEXTS), st.sampled_from("\n\0 x1")),
    st.from_regex(r"[0-9]{4}-[01][0-9]-[0-3][0-9](T[0-2][0-9]:[0-6][0-9]Z?)?", fullmatch=True),
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 5) | st.sampled_from([1.5, 2**63]) | NEAR_MISSES,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "next", "children"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@functools.cache
def every_type():
    pairs = []
    for annotation, *_ in TYPES:
        served, _ = serve_one(annotation)
        Draft202012Validator.check_schema(schema := served.schema()["schema"])
        pairs.append((annotation, served, Draft202012Validator(schema)))
    return pairs


@settings(max_examples=200)
@given(JSON | NEAR_MISSES)
@pytest.mark.slow
def test_the_schema_agrees_with_validate(value):
    for annotation, served, schema in every_type():
        table = {"value": value}
        assert served.validate(table)["ok"] == schema.is_valid(table), annotation


def test_every_problem_is_reported_at_once(app):
    @app.trigger
    def items(project: str, size: int, tree: Node, state: Literal["open"], model: Inner): ...

    table = {
        "projcet": "hunter2",
        "size": None,
        "tree": {"children": [{"name": 1}]},
        "state": "opne",
        "model": {"name": "a", "nxet": 1},
        "zzz": 1,
    }
    assert Served(app).validate(table)["error"].splitlines() == [
        "trigger 'items' has 8 problems:",
        '  projcet: unknown key. Did you mean "project"?',
        "  size: expected an integer, got null (the host sends inf and nan as null).",
        "  tree.children[0].name: expected a string, got an integer.",
        "  tree.name: is required; expected a string.",
        '  state: expected one of "open", got "opne". Did you mean "open"?',
        '  model.nxet: Extra inputs are not permitted. Did you mean "next"?',
        "  zzz: unknown key. Known keys: project, size, tree, state, model.",
        "  project: is required; expected a string.",
    ]


@pytest.mark.parametrize(
    ("annotation", "good", "bad", "says"),
    [
        (Span, {"low": 2, "scale": 3}, {"low": -1}, "low is negative"),
        (Annotated[timedelta, at.Ge(timedelta(minutes=1))], "1m", "59s", "at least 0:01:00"),
        (Annotated[Decimal, at.Gt(0)], "0.1", "0", "more than 0"),
        (
            Annotated[datetime, at.Gt(datetime(2000, 1, 1))],
            "2001-01-01",
            "2001-01-01T00:00Z",
            "compared",
        ),
        (Annotated[str, at.Predicate(str.isupper)], "A", "a", "isupper"),
        (Annotated[str, pydantic.AfterValidator(lambda text: str(int(text)))], "1", "a", "invalid"),
        (pydantic.HttpUrl, "https://example.com", "example", "valid URL"),
    ],
)
def test_checks_that_a_schema_cannot_make(annotation, good, bad, says):
    served, _ = serve_one(annotation)
    assert served.validate({"value": good})["ok"]
    assert says in served.validate({"value": bad})["error"]


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (Annotated[Decimal, at.MultipleOf(Decimal("0.01"))], "19.99", "19.995"),
        (Annotated[Decimal, pydantic.Field(multiple_of=0.01)], 19.99, "1e-30"),
        (Annotated[Decimal, at.Le(0.1)], "0.1", "0.10000000000000000001"),
        (Annotated[Decimal, at.Gt(Decimal(2**53))], str(2**53 + 1), str(2**53)),
        (Annotated[Decimal, at.Lt(math.inf), at.MultipleOf(3)], "3e40", "1e40"),
        (Annotated[float, at.MultipleOf(0.1)], 0.3, 0.35),
        (Annotated[int, at.MultipleOf(2)], 2**62, 2**62 + 1),
        (Annotated[timedelta, at.MultipleOf(timedelta(milliseconds=100))], 0.3, 0.35),
    ],
)
def test_constraints_on_numbers_are_exact(annotation, good, bad):
    served, _ = serve_one(annotation)
    assert [served.validate({"value": value})["ok"] for value in (good, bad)] == [True, False]


@dataclass(frozen=True)
class Folders:
    written: Path
    default: Path = Path("~/a")
    made: tuple[Path, ...] = field(default_factory=lambda: (Path("~/a"),))


class ModelFolders(pydantic.BaseModel, frozen=True):
    written: pydantic.DirectoryPath
    default: Path = Path("~/a")
    text: str = ""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a").mkdir()
    return tmp_path


@pytest.mark.parametrize(
    ("annotation", "written", "paths"),
    [
        (Path, "~/a", lambda path: [path]),
        (list[Path] | None, ["~/a"], list),
        (dict[Path, Path], {"~/a": "~/a"}, lambda table: table.popitem()),
        (Folders, {"written": "~/a"}, lambda one: [one.written, one.default, *one.made]),
        (pydantic.DirectoryPath, "~/a", lambda path: [path]),
        (ModelFolders, {"written": "~/a"}, lambda one: [one.written, one.default]),
    ],
)
def test_a_tilde_starts_a_path_at_any_depth(annotation, written, paths, home):
    served, got = serve_one(annotation)
    assert served.validate({"value": written})["configuration"] == {"value": written}
    served.poll({"value": written})
    assert set(paths(got[0])) == {home / "a"}


def test_a_default_is_expanded_too_but_travels_as_written(home):
    served, got = serve_one(list[Path], default=[Path("~/a")])
    table = served.validate({})["configuration"]
    assert table["value"] == [str(Path("~/a"))]
    served.poll(table), served.poll()
    assert got == [[home / "a"]] * 2


def test_a_tilde_that_is_no_home_stays(home):
    served, got = serve_one(tuple[Path, Path, Path, PurePosixPath, ModelFolders])
    served.poll({"value": ["~$lock.docx", "a/~", "./~", "~/a", {"written": ".", "text": "~/a"}]})
    *paths, model = got[0]
    assert paths == [Path("~$lock.docx"), Path("a/~"), Path.cwd() / "~", PurePosixPath("~/a")]
    assert model.text == "~/a"


@pytest.mark.parametrize("default", [math.inf, 2**70, [2**70], None, object()])
def test_a_default_that_json_would_change_stays_off_the_wire(default):
    served, got = serve_one(float | list[int] if default != 2**70 else int, default=default)
    assert served.validate({})["configuration"] == {}
    assert "default" not in served.schema()["schema"]["properties"]["value"]
    served.poll()
    assert got == [default]


def test_descriptions_come_from_the_docstring_and_annotations(app):
    @app.trigger
    def items(
        a: Annotated[int, "plain"],
        b: Annotated[int, Doc("doc")],
        c: Annotated[int, pydantic.Field(description="field")],
    ):
        """First line.

        More.
        """

    schema = Served(app).schema()["schema"]
    assert schema["description"] == "First line.\n\nMore."
    assert [one["description"] for one in schema["properties"].values()] == [
        "plain",
        "doc",
        "field",
    ]


def test_two_types_with_one_name_keep_their_own_definitions(app):
    def model(kind):
        part = pydantic.create_model("Part", x=(kind, ...), y=(float, math.inf))
        return pydantic.create_model("Whole", part=(part, ...))

    First, Second = model(int), model(str)

    @app.trigger
    def items(a: First, b: Second): ...

    schema = Draft202012Validator(Served(app).schema()["schema"])
    assert schema.is_valid({"a": {"part": {"x": 1}}, "b": {"part": {"x": "1"}}})
    assert not schema.is_valid({"a": {"part": {"x": 1}}, "b": {"part": {"x": 1}}})


@dataclass
class Unsupported:
    number: complex


@pytest.mark.parametrize(
    "annotation",
    [
        *(object, bytes, Any, list, dict, "Nowhere", "not python", Unsupported),
        *(dict[int, str], set[list[int]], Literal[()], Annotated[str, at.Gt(1)]),
        *(Annotated[int, at.MinLen(1)], Annotated[int, at.MultipleOf(0)]),
    ],
    ids=str,
)
def test_an_unsupported_annotation_fails_at_registration(annotation):
    with pytest.raises(RegistrationError, match="trigger 'items', parameter 'value': "):
        serve_one(annotation)


def test_poll_is_no_setting(app):
    @app.trigger
    def items(poll: Poll):
        return {"poll": repr(poll)}

    served = Served(app)
    assert served.schema()["schema"]["properties"] == {}
    item = served.poll({"repository": "api"}, preview=True, limit=7)
    assert item == {"poll": "Poll(preview=True, limit=7, repository='api')"}


def test_names_that_only_a_type_checker_imports(spawn):
    child = spawn("""
        @app.trigger
        def items(folder: "Path", day: "list[date]") -> "Iterator[Later]":
            yield Later(folder.name, day[0].year)
        @dataclass
        class Later:
            name: str
            year: "Unknown"
    """)
    assert child.schema()["prompt_fields"] == ["name", "year"]
    assert child.round({"folder": "a/b", "day": ["2026-01-02"]}) == [{"name": "b", "year": "2026"}]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are lazy from Python 3.14")
def test_lazy_annotations_and_type_statements(spawn):
    child = spawn("""
        type Tree = int | list[Tree]
        @dataclass
        class Link:
            next: Link | None = None
        @app.trigger
        def items(folder: Path, tree: Tree, link: Link) -> Nowhere[int]:
            return {"all": [folder.name, tree, link]}
    """)
    table = {"folder": "a/b", "tree": [[1]], "link": {"next": {}}}
    assert child.poll(table) == {"all": '["b",[[1]],{"next":{"next":null}}]'}


def test_a_param_check_may_be_async_and_a_stray_one_is_pointed_out(app, capsys):
    @app.trigger
    def items(size: int = 1): ...

    async def small(arguments):
        if arguments["size"] > 1:
            raise ValidationError("too big")

    app.param_check("items", small)
    app.param_check("itmes", small)
    served = Served(app)
    with served:
        assert served.validate({"size": 2}) == {"ok": False, "error": "too big"}
        assert served.poll({"size": 2}) == "too big"
    assert 'Did you mean "items"?' in capsys.readouterr().err


SECRET = "s3cret/va lue"


def test_a_secret_shows_nowhere(spawn):
    child = spawn(
        """
        import pydantic, urllib.parse
        from curupira_sdk.framing import log
        class Login(pydantic.BaseModel):
            password: pydantic.SecretStr
            spare: Secret = Secret("a-spare-one")
        @app.trigger
        def items(login: Login, token: Secret = Secret.env("TOKEN"),
                  other: Secret = Secret("xyzzy")):
            text = token.get_secret_value()
            log(f"{token} {token!r} {other!r} {login} {text}")
            raise OSError(urllib.parse.quote(text, safe=""), login.password.get_secret_value())
        @app.trigger
        def leaky(token: Secret = Secret.env("TOKEN")):
            return {"deep": [token]}
        """,
        TOKEN=SECRET,
    )
    schema = child.schema()["schema"]
    assert schema["properties"]["token"] == {"type": "string", "writeOnly": True}
    assert schema["properties"]["login"]["properties"]["spare"]["writeOnly"]
    table = {"login": {"password": "pa55word"}}
    assert child.validate(table)["configuration"] == table
    said = [json.dumps(schema), child.poll(table), child.poll(trigger="leaky"), child.stderr]
    assert "OSError" in said[1] and "field 'deep': a secret cannot" in said[2]
    for secret in ("s3cret", "pa55word", "xyzzy", "a-spare-one"):
        assert secret not in "".join(said)


@dataclass
class Account:
    token: Secret = Secret.env("NESTED_TOKEN")


def test_a_missing_variable_fails_validate_by_name(app, monkeypatch):
    @app.trigger
    def items(accounts: dict[str, Account], key: Secret = Secret.env("TOP_KEY")): ...

    monkeypatch.setenv("TOP_KEY", "")
    error = Served(app).validate({"accounts": {"a": {}}})["error"]
    assert "NESTED_TOKEN is not set" in error and "TOP_KEY is not set" in error
    assert Served(app).validate({"accounts": {"a": {"token": "t"}}, "key": "k"})["ok"]
