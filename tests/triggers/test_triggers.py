"""Registration, items and rounds."""

import asyncio
import collections
import contextvars
import enum
import functools
import ipaddress
import json
import math
import sqlite3
from collections.abc import AsyncIterator, Coroutine, Iterator
from dataclasses import dataclass, make_dataclass
from datetime import date, time, timedelta
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

import pydantic
import pytest

from curupira_sdk import Curupira, RegistrationError, Secret
from tests.support.tools import Served


@dataclass
class Ticket:
    id: int


class Row(NamedTuple):
    id: int


def poll_of(result, **options):
    app = Curupira(name="case", version="1")
    app.trigger(alias="items", **options)(lambda: result)
    with Served(app) as served:
        return served.poll()


class TicketSource:
    async def __call__(self, size: int):
        return Ticket(size)

    def bound(self, size: int):
        yield Ticket(size)


def search(token: str, board: str, size: int):
    return [Ticket(size)]


@pytest.mark.parametrize(
    ("function", "name", "is_async"),
    [
        (TicketSource(), "ticket-source", True),
        (TicketSource().bound, "bound", False),
        (functools.partial(functools.partial(search, "t"), board="b"), "search", False),
        (functools.cache(functools.partial(search, "t", board="b")), "search", False),
    ],
)
def test_any_callable_is_a_trigger(function, name, is_async, app):
    assert app.trigger(function) is function
    (spec,) = app.triggers()
    assert (spec.name, spec.is_async, list(spec.schema["properties"])) == (name, is_async, ["size"])
    with Served(app) as served:
        assert served.poll({"size": 3}, name) == {"id": "3"}


def declares(*names):
    def items() -> make_dataclass("Item", names): ...

    return items


def core_key(prompt: str): ...
def untyped(size): ...
def variadic(**rest: int): ...
def plain_secret(token: str = Secret.env("T")): ...
def field_default(size: int = pydantic.Field(1)): ...


@pytest.mark.parametrize(
    ("function", "options", "says"),
    [
        ("name", {}, "alias="),
        (lambda: None, {}, "single hyphens"),
        (search, {"alias": "a/b"}, "single hyphens"),
        (core_key, {}, "'prompt': it conflicts"),
        (untyped, {}, "'size': it requires a type annotation"),
        (variadic, {}, "'rest' is variadic keyword"),
        (plain_secret, {}, "annotate it as Secret"),
        (field_default, {}, "Annotated"),
        (declares("repository"), {}, "'repository' collides"),
        (declares("_task"), {"key": "_task"}, "needs the field name"),
        (declares("number"), {"key": "numbr"}, 'Did you mean "number"'),
        (search, {"key": ()}, "key= takes"),
        (search, {"lease": 5}, "need key="),
        (search, {"timeout": 0}, "above zero"),
        (search, {"timeout": math.inf}, "above zero"),
        (search, {"retry_on": OSError()}, "exception class"),
    ],
)
def test_mistakes_fail_at_registration(function, options, says, app):
    with pytest.raises(RegistrationError, match=says):
        app.trigger(**options)(function)


def test_a_triggers_own_parameter_wins_over_a_task_key(app):
    @app.trigger(key="id")
    def items(task_scope: int):
        return [{"id": task_scope}]

    with Served(app) as served:
        assert served.schema()["schema"]["properties"]["task_scope"] == {"type": "integer"}
        assert served.poll({"task_scope": 7})["id"] == "7"


def test_a_name_is_registered_once(app):
    app.trigger(search)
    with pytest.raises(RegistrationError, match="two triggers are called"):
        app.trigger(search)


@pytest.mark.parametrize(
    "returns",
    [
        Ticket | None,
        list[Ticket],
        Iterator[Ticket | None],
        AsyncIterator[Ticket],
        Row,
        Coroutine[None, None, tuple[Ticket, ...]],
    ],
    ids=str,
)
def test_fields_are_declared_through_any_container(returns, app):
    def items() -> returns: ...

    app.trigger(items)
    assert app.triggers()[0].prompt_fields == ("id",)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (date(2026, 1, 2), "2026-01-02"),
        (time(7, 32), "07:32:00"),
        (timedelta(days=1, minutes=90, seconds=10), "P1DT1H30M10S"),
        (timedelta(), "PT0S"),
        (b"caf\xe9", "caf\ufffd"),
        ("a\0b\udc80", "a\ufffdb\ufffd"),
        ({"b", "a", 10, 9}, '[9,10,"a","b"]'),
        (math.nan, "NaN"),
        ([-math.inf], '["-Infinity"]'),
        ({2: Path("a"), date(2026, 1, 2): Row(1)}, '{"2":"a","2026-01-02":[1]}'),
        (collections.deque([range(2)]), "[[0,1]]"),
        (ipaddress.ip_address("127.0.0.1"), "127.0.0.1"),
        ([enum.Enum("Colour", {"RED": (1, 2)}).RED], "[[1,2]]"),
        (pydantic.create_model("M", raw=(bytes, b"\xff"))(), '{"raw":"\ufffd"}'),
    ],
)
def test_standard_types_are_written(value, text):
    assert poll_of({"value": value}) == {"value": text}


def test_the_sets_in_a_model_are_sorted_at_any_depth():
    letters = "abcdefghijkl"

    @dataclass(frozen=True)
    class Part:
        tags: frozenset[str]

    class Tags(pydantic.RootModel[set[str]]):
        pass

    class Model(pydantic.BaseModel, extra="allow", serialize_by_alias=True):
        plain: set[str] = pydantic.Field(serialization_alias="Plain")
        rooted: Tags
        deep: dict[str, list[set[Part]]]
        numbers: set[int]
        ordered: list[str]

        @pydantic.computed_field(alias="Computed")
        def computed(self) -> set[str]:
            return set(letters)

    tags = frozenset(letters)
    deep = {"k": [{Part(tags), Part(frozenset("z"))}]}
    model = Model(plain=tags, rooted=tags, deep=deep, numbers={8, 1}, ordered=["b", "a"], more=tags)
    expected = {name: list(letters) for name in ("Plain", "rooted", "more", "Computed")} | {
        "deep": {"k": [[{"tags": list(letters)}, {"tags": ["z"]}]]},
        "numbers": [1, 8],
        "ordered": ["b", "a"],
    }
    assert {name: json.loads(text) for name, text in poll_of(model).items()} == expected
    assert json.loads(poll_of({"inside": model})["inside"]) == expected


CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    ("result", "says"),
    [
        ({"automation": 1}, "'automation' collides"),
        ({"": 1}, "cannot be used"),
        ({"a${b": 1}, "cannot be used"),
        ({1: 1}, "key 1 is not a string"),
        ({chr(0xD800): 1, "\ufffd": 2}, "is repeated"),
        ({"a": object()}, "field 'a': a value of type object"),
        ({"a": CYCLE}, "field 'a': it contains itself"),
        ({"a": {1: 1, "1": 2}}, "two keys"),
        ({"a": "x", "log": "é" * 2**23}, "largest field is 'log'"),
        ("text", "not str"),
        ([1], "not int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_host_would_refuse_is_named(result, says):
    assert says in poll_of(result)


def test_rows_are_items():
    db = sqlite3.connect(":memory:")
    db.row_factory = sqlite3.Row
    assert poll_of(db.execute("SELECT 1 AS id")) == poll_of(Row(1)) == {"id": "1"}
    db.close()


def test_every_declared_field_is_sent(app):
    class Sparse(TypedDict):
        url: NotRequired[str]
        id: int

    class Model(pydantic.BaseModel, serialize_by_alias=True):
        id: int = pydantic.Field(serialization_alias="ID")
        repository: str = pydantic.Field("", exclude=True)

        @pydantic.computed_field
        def twice(self) -> int:
            return self.id * 2

    @app.trigger
    def items() -> Sparse:
        return {"id": 1, "more": 2}

    @app.trigger
    def models() -> Model:
        return Model(id=1)

    served = Served(app)
    assert list(served.poll().items()) == [("id", "1"), ("more", "2"), ("url", "null")]
    assert served.schema("models")["prompt_fields"] == ["ID", "twice"]
    assert served.poll(trigger="models") == {"ID": "1", "twice": "2"}


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_generator_is_read_lazily_once_for_each_table_and_closed(kind, app):
    events = []

    def sync(name: str):
        try:
            for number in range(3):
                events.append(f"{name}{number}")
                yield None
                yield Ticket(number)
        finally:
            events.append(f"{name} closed")

    async def asynchronous(name: str):
        items = sync(name)
        try:
            for item in items:
                await asyncio.sleep(0)
                yield item
        finally:
            items.close()

    app.trigger(alias="items")(sync if kind == "sync" else asynchronous)
    with Served(app) as served:
        for name in "abab":
            served.poll({"name": name}, limit=2)
        assert events == ["a0", "b0", "a1", "a closed", "b1", "b closed"]
        assert len(served.round({"name": "a"})) == len(served.round({"name": "a"})) == 3


def test_an_async_generator_stays_in_one_task(app):
    variable = contextvars.ContextVar("variable")

    @app.trigger
    async def items():
        token = variable.set("kept")
        async with asyncio.timeout(60), asyncio.TaskGroup():
            yield {"n": variable.get()}
            yield {"n": variable.get()}
        variable.reset(token)
        raise LookupError("the end")

    with Served(app) as served:
        assert [served.poll() for _ in range(3)] == [{"n": "kept"}] * 2 + ["LookupError: the end"]


def test_a_failure_in_closing_costs_no_item(app, capsys):
    @app.trigger
    def items():
        try:
            yield Ticket(1)
        finally:
            raise OSError("cannot close")

    assert Served(app).poll(limit=1) == {"id": "1"}
    assert "cannot close" in capsys.readouterr().err


def test_a_partial_that_has_its_functions_name_still_binds_its_arguments(app):
    def search(tracker: str, team: str, label: str = "agent"):
        """Labelled issues."""
        yield {"title": f"{tracker} {team} {label}"}

    def note(notes, item, label):
        notes.append((item["title"], label))

    def named(function, *arguments):
        return functools.update_wrapper(functools.partial(function, *arguments), function)

    def logged(function):
        return functools.wraps(function)(lambda *a, **k: function(*a, **k))

    app.trigger(alias="items")(logged(named(logged(named(search, "north")), "eng")))
    app.on_started("items")(named(note, notes := []))
    served = Served(app)
    schema = served.schema()["schema"]
    assert (list(schema["properties"]), schema["description"]) == (["label"], "Labelled issues.")
    assert served.hook("Started", served.poll()) is None
    assert notes == [("north eng agent", "agent")]
