"""An item waits in the ledger while an upgrade gives its classes more fields."""

import itertools
import json
from dataclasses import dataclass, field
from datetime import date
from typing import Any, NamedTuple, TypedDict

import pydantic
import pytest

from curupira_sdk import Cursor, Curupira
from curupira_sdk._triggers.task_pair import Stamped
from curupira_sdk.testing import FakeHost
from curupira_sdk.testing._in_process import registry_of, typed_item

DAY = date(2026, 1, 2)


@dataclass
class Plain:
    id: int
    base: str = "main"
    labels: list[str] = field(default_factory=lambda: ["agent"])
    due: date = DAY
    owner: str | None = "ana"


class Row(NamedTuple):
    id: int
    base: str = "main"


class Model(pydantic.BaseModel, serialize_by_alias=True):
    id: int
    base_branch: str = pydantic.Field("main", alias="base")
    name: str = pydantic.Field(default_factory=lambda given: f"task-{given['id']}")

    @pydantic.computed_field
    def twice(self) -> int:
        return self.id * 2


class Loose(TypedDict):
    id: int
    base: str


@dataclass
class Outer:
    id: int
    rows: list[Row]
    models: dict[str, Model]


@dataclass
class Event:
    id: int


@dataclass
class Push(Event):
    commit: str
    forced: bool = False


def trigger_of(kind):
    def items(): ...

    items.__annotations__["return"] = list[kind]
    app = Curupira(name="case", version="1")
    app.trigger(key=lambda item: 1)(items)
    return registry_of(app).triggers["items"]


def kept(**fields):
    """As an earlier version of the trigger gave it."""
    return Stamped(*trigger_of(dict).dump(fields, fields))


@pytest.mark.parametrize(
    ("kind", "old", "item", "texts"),
    [
        (Plain, {}, Plain(1), {"base": "main", "labels": '["agent"]', "due": "2026-01-02"}),
        (Plain, {"owner": None, "base": "7"}, Plain(1, "7", owner=None), {"owner": "null"}),
        (Row, {}, Row(1), {"base": "main"}),
        (Model, {}, Model(id=1), {"base": "main", "name": "task-1", "twice": "2"}),
        (Loose, {}, {"id": 1, "base": None}, {"base": "null"}),
        (Event, {"commit": "abc"}, Push(1, "abc"), {"forced": "false"}),
        (Event, {}, Event(1), {}),
        (Event | Push, {"commit": "abc"}, Push(1, "abc"), {"forced": "false"}),
        (
            Outer,
            {"rows": [[2]], "models": {"a": {"id": 3}}},
            Outer(1, [Row(2)], {"a": Model(id=3)}),
            {
                "rows": '[[2,"main"]]',
                "models": '{"a":{"base":"main","id":3,"name":"task-3","twice":6}}',
            },
        ),
    ],
)
def test_the_prompt_and_the_hook_get_the_new_defaults(kind, old, item, texts):
    trigger = trigger_of(kind)
    task = trigger.renewed(kept(id=1, **old)).stamp(trigger.prompt_fields)
    assert task.texts.items() >= texts.items()
    assert typed_item(trigger, task.pairs()) == item
    assert trigger.renewed(task).pairs() == task.pairs()


@pytest.mark.parametrize("kind", [Row, Model, Plain])
def test_the_null_that_an_older_sdk_stored_for_a_new_field_becomes_its_default(kind):
    trigger = trigger_of(kind)
    added = [name for name in trigger.prompt_fields if name != "id"]
    stored = {"id": "1", **dict.fromkeys(added, "null")}
    stored["_task"] = json.dumps({"attempt": 1, "json": ["id", *added], "key": "1"})
    # Where None is a value of the field's type, it may be the one that the trigger gave.
    expected = Plain(1, owner=None) if kind is Plain else kind(id=1)
    assert typed_item(trigger, stored) == expected
    assert trigger.renewed(Stamped.from_pairs(stored)).texts["base"] == "main"


@dataclass
class Careless:
    id: int
    base: str = "main"
    anything: Any = 5
    inner: Plain | None = None


def test_what_the_trigger_itself_left_empty_stays_so():
    trigger, item = trigger_of(Careless), Careless(1, None, None, {"id": 2})
    task = Stamped(*trigger.dump(item, vars(item)))
    assert trigger.renewed(task).pairs() == task.pairs()
    assert typed_item(trigger, task.pairs()) == Careless(1, None, None, Plain(2))


def test_a_default_that_cannot_be_made_leaves_the_item_as_it_was():
    @dataclass
    class Broken:
        id: int
        ratio: float = field(default_factory=lambda: 1 / 0)

    assert trigger_of(Broken).renewed(kept(id=1)).texts == {"id": "1"}


def test_a_queued_item_runs_once_with_the_defaults_of_an_upgrade(tmp_path):
    @dataclass
    class Upgraded:
        id: int
        base: str = "main"
        serial: int = field(default_factory=itertools.count().__next__)

    def host_of(kind, prompt):
        app = Curupira(name="case", version="1")

        @app.trigger(key="id")
        def items(cursor: Cursor[int]) -> list[kind]:
            first, cursor.value = cursor.value or 1, 3
            return [kind(n) for n in range(first, 3)]

        app.on_started(items)(lambda item: heard.append((item.id, getattr(item, "base", "-"))))
        host = FakeHost(app, state=tmp_path / "ledger", outcomes=True)
        host.automation("a", "items", prompt=prompt)
        return host

    heard = []
    host_of(Event, "${id}").run(size=1)
    upgraded = host_of(Upgraded, "${id}")
    upgraded.advance(700)
    (task,) = upgraded.run()
    assert (task.values["base"], task.values["serial"]) == ("main", str(task.item.serial))
    assert heard == [(1, "-"), (2, "main")]
