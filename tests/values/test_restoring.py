"""A hook gets the item that the trigger gave."""

import enum
import inspect
import json
import math
import sys
from collections import OrderedDict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar

import pydantic
import pytest
from pydantic import BaseModel, Field

from curupira_sdk import Curupira, RegistrationError
from tests.support.tools import Served

DAY = date(2026, 1, 2)
UNSAID = inspect.Parameter.empty
T = TypeVar("T")


def served_with(item, gives, takes):
    """A served app, and the list of what its hook gets."""
    app, got = Curupira(name="case", version="1"), []

    def items():
        yield item

    def started(item):
        got.append(item)

    if gives is not UNSAID:
        items.__annotations__["return"] = Iterator[gives]
    if takes is not UNSAID:
        started.__annotations__["item"] = takes
    app.on_started(app.trigger(items))(started)
    return Served(app), got


def trip(item, gives=UNSAID, takes=UNSAID):
    """What the hook gets, and the members of the `_task` pair."""
    served, got = served_with(item, gives, takes)
    with served:
        pairs = served.poll()
        assert served.hook("Started", pairs) is None
    return got[0], json.loads(pairs["_task"])


@dataclass
class Work:
    id: int


@dataclass(slots=True)
class Review(Work):
    due: date


@dataclass
class Chore(Work):
    """It has the fields of its base, so only a hint can tell them apart."""


@dataclass
class Build:
    id: int


class Row(NamedTuple):
    id: int


class Note(BaseModel):
    id: str

    @pydantic.field_validator("id")
    @classmethod
    def prefixed(cls, value):
        return f"OPS-{value}"


class DatedNote(Note):
    on: date


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


@pytest.mark.parametrize(
    ("item", "gives", "takes", "hinted"),
    [
        (Work(1), Work, Work, False),
        (Review(1, DAY), Work, Work, False),
        (Review(1, DAY), Work, UNSAID, False),
        (Review(1, DAY), UNSAID, Work, False),
        (Review(1, DAY), Work, Review, False),
        (Review(1, DAY), Review, Mapping[str, Any], False),
        (Chore(1), Work, Work, True),
        (Chore(1), UNSAID, Work, True),
        (Chore(1), UNSAID, Chore, False),
        (Work(1), Work | Build, UNSAID, False),
        (Build(1), Work | Build, Work | Build, True),
        (Row(1), Work | Row | None, UNSAID, True),
        (Work(1), dict | Work, UNSAID, False),
        ({"id": 1}, Work | dict, UNSAID, True),
        (Dog(), Cat | Dog, UNSAID, False),
        (Note(id="42"), Note, Note, False),
        (Note(id="42"), UNSAID, Note, False),
        (DatedNote(id="42", on=DAY), Note, Note, False),
    ],
    ids=str,
)
def test_the_class_is_kept_and_hinted_only_when_it_is_in_doubt(item, gives, takes, hinted):
    got, members = trip(item, gives, takes)
    assert (type(got), got) == (type(item), item)
    assert members.keys() - {"scope", "settings", "json"} == ({"classes"} if hinted else set())


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Colour(enum.Enum):
    RED = "red"


class Slug(str):
    def __new__(cls, text):
        return super().__new__(cls, f"s-{text}")


@dataclass(frozen=True)
class Page(Generic[T]):
    first: T


@dataclass(frozen=True)
class OtherPage:
    first: int


VALUES = [
    (list[Work], [Work(1), Chore(2), Review(3, DAY)]),
    (dict[str, Work | Build], {"z": Build(1), "a": Work(2)}),
    (frozenset[Page[int] | OtherPage], frozenset({OtherPage(1), Page(2), OtherPage(3)})),
    (Page[date], Page(DAY)),
    (Row | list[int], [1]),
    (list[int] | tuple[int, ...], (1,)),
    (list[int] | list[date], [DAY]),
    (tuple[date, str], (DAY, "2026-01-02")),
    (str | date, DAY),
    (date | str, "2026-01-02"),
    (datetime | date, DAY),
    (str | Colour, Colour.RED),
    (Literal[Colour.RED], Colour.RED),
    (dict[int, date], {7: DAY}),
    (dict[date, bool], {DAY: True}),
    (OrderedDict[str, date], OrderedDict(a=DAY)),
    (deque[date], deque([DAY])),
    (Access, Access.READ | Access.WRITE),
    (float, -math.inf),
    (bytes, b"raw"),
    (Path, Path("~/as given")),
    (Decimal, Decimal("1E+30")),
    (Fraction, Fraction(1, 3)),
    (IPv4Address, IPv4Address("127.0.0.1")),
    (timedelta, -timedelta(days=400, microseconds=1)),
    (Note, Note(id="42")),
    (Slug, Slug("a")),
    (int, "not as annotated"),
    (date, "soon"),
    ("Nowhere", [1]),
]


@pytest.mark.parametrize(("annotation", "value"), VALUES, ids=str)
def test_a_field_comes_back_as_it_was(annotation, value):
    kind = make_dataclass("Item", [("value", annotation)])
    got, _ = trip(kind(value), kind)
    assert (got.value, type(got.value)) == (value, type(value))


@pytest.mark.parametrize(
    ("annotation", "value"),
    [(datetime | date, DAY), (date | str, "2026-01-02"), (Row | list[int], [1])],
    ids=str,
)
def test_a_union_that_pydantic_can_tell_apart_needs_no_hint(annotation, value):
    kind = pydantic.create_model("Item", value=(annotation, ...))
    got, members = trip(kind(value=value), kind)
    assert (type(got.value), got.value, "classes" in members) == (type(value), value, False)


def test_an_item_stored_before_its_class_gained_fields_is_still_restored():
    class Ticket(Note):
        owner: Review
        priority: int = 3

    served, got = served_with(None, Ticket, Ticket)
    stored = {"id": "OPS-42", "owner": '{"id":1}', "_task": '{"json":["owner"],"settings":{}}'}
    assert served.hook("Started", stored) is None
    assert dict(got[0]) == {"id": "OPS-42", "owner": Review(1, None), "priority": 3}


@pydantic.dataclasses.dataclass
class Line:
    number: Annotated[int, pydantic.AfterValidator(lambda number: number + 1)]


class Notes(pydantic.RootModel[list[Note]]):
    pass


def test_no_validator_runs_again_at_any_depth():
    runs = []

    class Ticket(BaseModel, extra="allow"):
        key: Annotated[str, pydantic.BeforeValidator(lambda key: runs.append(key) or f"OPS-{key}")]
        made: datetime = Field(alias="madeAt")
        age: timedelta
        url: pydantic.HttpUrl
        notes: Notes
        line: Line | None
        pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]]
        either: date | str
        tags: set[str]
        _shout: str

        def model_post_init(self, _):
            self._shout = self.key.lower()
            self.pets.append(Cat())

        @pydantic.computed_field
        def length(self) -> int:
            return len(self.key)

    given = Ticket(
        key="42",
        madeAt=datetime(2026, 1, 2, tzinfo=UTC),
        age=timedelta(days=400),
        url="https://example.com",
        notes=[{"id": "1"}],
        line={"number": 9},
        pets=[{"kind": "dog"}],
        either="2026-01-02",
        tags={"a", "b", "c"},
        unforeseen=[1],
    )
    got, members = trip(given, Ticket)
    assert (got, runs) == (given, ["42"])
    assert "classes" not in members


def test_a_field_that_only_its_validator_can_read_back_is_read_by_it():
    class Order(Note):
        tags: Annotated[
            list[str],
            pydantic.BeforeValidator(lambda text: text.split(",")),
            pydantic.PlainSerializer(",".join),
        ]

    given = Order(id="42", tags="a,b")
    assert trip(given, Order)[0] == given


@pytest.mark.parametrize("gives", [dict, UNSAID, TypedDict("Raw", {"id": str})], ids=str)
def test_a_model_that_only_the_hook_names_validates_the_item_once(gives):
    assert trip({"id": "42"}, gives, Note)[0].id == "OPS-42"


def test_a_hook_may_ask_for_fewer_fields_or_for_a_dict():
    @dataclass
    class View:
        due: date
        tags: list[str] = field(default_factory=list)

    assert trip(Review(1, DAY), Review, View)[0] == View(DAY, [])
    assert trip(Review(1, DAY), Review, dict)[0] == {"id": 1, "due": "2026-01-02"}


@pytest.mark.parametrize("name", ["this.Zen", f"{__name__}.Build"])
def test_a_pair_cannot_bring_in_a_class_that_no_annotation_allows(name):
    served, got = served_with(None, Work, Work)
    task = json.dumps({"json": ["id"], "classes": {"": name}})
    assert served.hook("Started", {"id": "1", "branch": "fix", "_task": task}) is None
    assert (got, got[0].branch, "this" in sys.modules) == ([Work(1)], "fix", False)


class Sparse(TypedDict):
    id: int
    number: "NotRequired[int]"


class Numbered(BaseModel):
    number: int


@pytest.mark.parametrize("gives", [Work, Work | Row, Note, TypedDict("Raw", {"id": int})], ids=str)
@pytest.mark.parametrize(
    "takes",
    [
        make_dataclass("Run", ["number"]),
        Numbered | None,
        NamedTuple("Run", [("number", int)]),
        TypedDict("Run", {"number": int}),
    ],
    ids=str,
)
def test_a_hook_that_needs_a_field_which_no_item_has_is_refused(gives, takes):
    with pytest.raises(
        RegistrationError, match=r"needs 'number', but the trigger gives a \w+, with"
    ):
        served_with(None, gives, takes)


@pytest.mark.parametrize(
    ("gives", "takes"),
    [
        (Work, Sparse),
        (Work | Numbered, Numbered),
        (Work, Numbered | Build),
        (Work | dict, Numbered),
        (UNSAID, Numbered),
        ("Later", Numbered),
        (pydantic.create_model("Open", __config__={"extra": "allow"}, id=(int, ...)), Numbered),
    ],
    ids=str,
)
def test_a_hook_that_some_item_may_suit_is_accepted(gives, takes):
    served, got = served_with(None, gives, takes)
    task = '{"json":["id","number"]}'
    assert served.hook("Started", {"id": "1", "number": "2", "_task": task}) is None
    assert len(got) == 1
