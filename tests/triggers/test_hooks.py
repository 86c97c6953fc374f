"""Keys, typed hooks, vetoes and waiting, one behaviour at a time."""

import enum
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple, TypedDict

import pydantic
import pytest

from curupira_sdk import Attempt, RegistrationError, RetryLater, Secret
from curupira_sdk.testing import FakeHost, HostError
from tests.support.tools import Served


@pytest.fixture
def host(app):
    host = FakeHost(app)
    host.automation("a", "items")
    return host


def ids(tasks):
    return [task.values["id"] for task in tasks]


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Owner:
    name: str
    since: date


@dataclass
class Rich:
    id: int
    looks_like_json: str
    maybe: str | None
    nothing: str | None
    when: datetime
    took: timedelta
    price: Decimal
    colour: Colour
    owners: list[Owner]
    tags: frozenset[str]
    path: Path


class Model(pydantic.BaseModel):
    id: int
    made_on: date = pydantic.Field(alias="madeOn")


class Row(NamedTuple):
    id: int
    ratio: float


class Loose(TypedDict):
    id: int
    on: date


DAY = date(2026, 1, 2)
RICH = Rich(
    *(1, "[7]", "null", None, datetime(2026, 1, 2, tzinfo=UTC), timedelta(hours=25)),
    *(Decimal("1.10"), Colour.RED, [Owner("Ana", DAY)], frozenset("ab"), Path("a/b")),
)


@pytest.mark.parametrize(
    ("kind", "item"),
    [
        (Rich, RICH),
        (Model, Model(id=1, madeOn=DAY)),
        (Row, Row(1, 0.5)),
        (Loose, {"id": 1, "on": DAY}),
        (dict, {"id": 1, "text": "1", "list": [None]}),
        (Owner | Row, Row(1, 2.0)),
    ],
    ids=["dataclass", "pydantic", "named-tuple", "typed-dict", "dict", "union"],
)
def test_hooks_get_the_item_as_it_was_yielded(kind, item, app, host):
    got = []

    @app.trigger(key="id")
    def items() -> Iterator[kind]:
        yield item

    app.on_started(items)(lambda item: got.append(item))

    @app.on_finished("items")
    async def finished(item: kind):
        got.append(item)

    assert [task.item for task in host.run()] == [item]
    assert got == [item, item]


def test_a_model_comes_back_typed_without_the_field_that_it_excludes(app, host):
    class Ticket(pydantic.BaseModel):
        id: int
        due: date
        raw: str = pydantic.Field(exclude=True)

    @app.trigger(key="id")
    def items() -> Iterator[Ticket]:
        yield Ticket(id=1, due=DAY, raw="not for the agent")

    got = []
    app.on_finished(items)(lambda item: got.append(item))
    (task,) = host.run()
    assert [(type(item), dict(item)) for item in got] == [(Ticket, {"id": 1, "due": DAY})]
    assert "not for the agent" not in str(task.values)


def test_hooks_get_settings_by_name_and_secrets_from_the_environment(app, host, monkeypatch):
    got = []

    @app.trigger
    def items(since: date, unused: int = 0, token: Secret = Secret.env("A")) -> list[Row]:
        return [Row(1, 1.0)]

    @app.on_started(items)
    def start(row, since: date, token: Secret, own: Secret = Secret.env("B"), extra=5):
        got.append((row, since, token.get_secret_value(), own.get_secret_value(), extra))

    host.automation("a", items, since=DAY, token="in-the-table")
    with pytest.raises(HostError, match=r"(?s)variable B.*only from the environment"):
        host.validate()
    monkeypatch.setenv("A", "first-secret")
    monkeypatch.setenv("B", "second-secret")
    host.automation("a", items, since=DAY)
    host.run()
    assert got == [(Row(1, 1.0), DAY, "first-secret", "second-secret", 5)]
    with Served(app) as served:
        task = served.poll({"since": "2026-01-02", "unused": 1})["_task"]
        assert json.loads(task)["settings"] == {"since": "2026-01-02"}
        assert served.schema()["prompt_fields"] == ["id", "ratio"]


def generator_hook(item):
    yield


@pytest.mark.parametrize(
    ("hook", "says"),
    [
        (lambda: None, "first parameter must take the item"),
        (lambda item, projetc: None, 'Did you mean "project"'),
        (generator_hook, "remove its yield"),
    ],
)
def test_a_hook_that_cannot_work_fails_at_registration(hook, says, app):
    @app.trigger
    def items(project: str): ...

    with pytest.raises(RegistrationError, match=says):
        app.on_started(items)(hook)
    with pytest.raises(RegistrationError, match="not a trigger of this app"):
        app.on_started(hook)
    app.on_finished(items)(lambda item: None)
    with pytest.raises(RegistrationError, match="hook already"):
        app.on_finished(items)(lambda item: None)


@pytest.mark.parametrize("key", [("a", "b"), lambda item: [item["a"], item["b"]]])
def test_a_key_may_be_several_fields_or_a_function(key, app, host):
    rows = [("x", "y z"), ("x y", "z"), ("x", "y z"), ("\0", "k" * 9000), ("\0", "k" * 9001)]

    @app.trigger(key=key)
    def items():
        return [{"id": number, "a": a, "b": b} for number, (a, b) in enumerate(rows)]

    assert ids(host.run() + host.run()) == ["0", "1", "3", "4"]


@pytest.mark.parametrize(
    ("item", "says"),
    [({"id": None}, "key is None"), ({"x": 1}, "lacks its key"), ({"id": 1, "_task": 1}, "rename")],
)
def test_an_item_with_no_usable_key_is_an_error(item, says, app, host):
    app.trigger(alias="items", key="id")(lambda: [item])
    with pytest.raises(HostError, match=says):
        host.run()


def test_a_source_that_repeats_itself_for_ever_ends_its_round(app, host):
    app.trigger(alias="items", key="id")(lambda: iter(lambda: {"id": 1}, None))
    app.trigger(alias="single", key="id")(lambda: {"id": 2})
    host.automation("b", "single")
    assert ids(host.run()) == ["1", "2"]


def test_the_scope_ignores_secrets_and_defaults_but_not_filters(app, host, capsys):
    @app.trigger(key="id")
    def items(token: Secret, label: str = "bug"):
        return [{"id": 1}]

    def runs(**table):
        host.automation("a", items, **{"token": "one-token"} | table)
        return len(host.run())

    assert [runs(), runs(token="two-token"), runs(label="bug"), runs(prompt="x")] == [1, 0, 0, 0]
    assert [runs(label="ui"), runs(repository="web")] == [1, 1]
    assert [runs(task_scope="s", label="a"), runs(task_scope="s", label="b")] == [1, 0]
    assert "share one scope" not in capsys.readouterr().err
    host.automation("b", items, token="one-token", task_scope="s")
    host.run()
    assert "share one scope" in capsys.readouterr().err
    with pytest.raises(HostError, match="task_scope: expected a string"):
        runs(task_scope="")


def test_task_scope_is_only_for_a_trigger_with_a_key(app):
    app.trigger(alias="items", key="id")(lambda: None)
    app.trigger(alias="plain")(lambda: None)
    served = Served(app)
    schema = served.schema()["schema"]
    assert "task_scope" in schema["properties"] and "required" not in schema
    assert not served.validate({"task_scope": "x"}, "plain")["ok"]


def test_repeat_after_reaches_a_host_that_has_seen_the_key(app, host):
    app.trigger(alias="items", key="id", repeat_after=timedelta(days=1))(lambda: [{"id": 1}])
    counts = []
    for hours in (0, 23, 2, 1):
        host.advance(timedelta(hours=hours))
        counts.append(len(host.run(restart=False)))
    assert counts == [1, 0, 1, 0]


def test_a_killed_task_comes_back_with_its_pairs_though_the_source_hides_it(app, host):
    source = [{"id": 1, "title": "as it began"}]
    app.trigger(alias="items", key="id")(lambda: list(source))
    app.on_started("items")(lambda item: source.clear())
    (first,) = host.run(kill_at=1)
    host.advance(timedelta(minutes=119))
    assert host.run() == []
    host.advance(timedelta(minutes=2))
    assert host.run(restart=True) == [first]  # the same id, so the host resumes the conversation


def test_a_veto_waits_twice_as_long_each_time(app, host):
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}])
    app.on_started("items")(lambda item: 1 / 0)
    vetoes = []
    for seconds in (0, 50, 11, 110, 11):
        host.advance(seconds)
        host.run(restart=False)
        vetoes.append(len(host.failures))
    assert vetoes == [1, 1, 2, 2, 3]


def test_on_finished_is_tried_a_bounded_number_of_times_without_the_agent(app, host, capsys):
    tries = []
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}])
    app.on_finished("items")(lambda item: tries.append(item) or 1 / 0)
    for _ in range(8):
        host.run()
        host.advance(timedelta(hours=2))
    assert (len(host.tasks), tries) == (1, [{"id": 1}] * 6)
    log = capsys.readouterr().err
    assert log.count("on_finished failed: ZeroDivisionError") == 6
    assert log.count("It will not be tried again.") == 1


@pytest.mark.parametrize(
    ("error", "seconds"),
    [
        (RetryLater(timedelta(minutes=5), "rate limit"), 300),
        (ConnectionResetError("reset"), 60),
        (ExceptionGroup("tasks", [RetryLater(90), ConnectionError()]), 90),
    ],
    ids=["retry-later", "retry-on", "group"],
)
def test_a_passing_fault_keeps_the_items_and_waits(error, seconds, app, capsys):
    reads = []

    @app.trigger(retry_on=ConnectionError)
    def items(project: str = "api"):
        reads.append(project)
        yield {"id": 1}
        raise error

    host = FakeHost(app)
    host.automation("a", items)
    assert ids(host.run(size=1)) == ["1"]
    assert len(capsys.readouterr().err.splitlines()) == 1
    host.advance(seconds - 10)
    host.automation("b", items, project="web")
    host.run(size=1)
    assert reads == ["api", "web"]
    with pytest.raises(HostError, match=type(error).__name__):
        host.dry_run()
    host.advance(11)
    host.run(size=1)
    assert reads == ["api", "web", "api", "api"]


def test_any_other_error_still_stops_the_host(app, host):
    app.trigger(alias="items", retry_on=ConnectionError)(lambda: 1 / 0)
    with pytest.raises(HostError, match="ZeroDivisionError"):
        host.run()


HANGS = {
    "sleeps": "time.sleep(600)",
    "awaits": "await asyncio.sleep(600)",
    "swallows-it": "exec('while True:\\n try: time.sleep(600)\\n except BaseException: pass')",
}


@pytest.mark.parametrize("hang", HANGS)
@pytest.mark.slow
def test_a_timeout_ends_a_round_or_a_hook_however_it_hangs(hang, spawn):
    source = f"""
        @app.trigger(key="id", timeout=0.5)
        {"async " * (hang == "awaits")}def items():
            yield {{"id": 1}}
            {HANGS[hang]}

        @app.trigger
        def other():
            return [{{"id": 2}}]

        @app.on_started(items)
        {"async " * (hang == "awaits")}def start(item):
            {HANGS[hang]}
    """
    with spawn(source) as child:
        assert child.poll(preview=True)["id"] == "1"
        assert "timeout of 0.5 s" in child.poll(preview=True)
    with spawn(source) as child:
        (item,) = child.round()
        assert child.round(trigger="other") == [{"id": "2"}]
        assert "result" in child.call("shutdown")
    assert "timeout of 0.5 s" in child.stderr
    with spawn(source) as child:
        assert "timeout of 0.5 s" in child.hook("Started", item)


def test_plain_handlers_run_beside_typed_hooks(app, host):
    calls = []
    app.trigger(alias="items", key="id")(lambda: [{"id": 1}])
    app.on_started("items")(lambda item: calls.append("typed"))
    app.on("trigger/onStarted", lambda params: calls.append(params["values"][0]))
    host.run()
    assert calls == ["typed", {"key": "id", "value": "1"}]
    with Served(app) as served:
        assert "not as the poll sent it" in served.hook("Started", {"_task": "{"})
        assert (
            served.call("trigger/onStarted", {"trigger_type": "items"})["error"]["code"] == -32602
        )


@pytest.mark.parametrize("outcome", ["succeeded", "unknown", "failed", "interrupted"])
def test_behind_wrap_a_hook_with_no_attempt_hears_only_of_a_task_that_finishes(
    app, monkeypatch, outcome
):
    for name in ("plain", "told"):
        app.trigger(alias=name)(lambda: {"id": 1})

    @app.on_finished("plain")
    def plain(item):
        heard.append("plain")

    @app.on_finished("told")
    def told(item, attempt: Attempt):
        heard.append(attempt.outcome)

    heard, served = [], Served(app)
    items = {name: served.poll(trigger=name) for name in ("plain", "told")}
    monkeypatch.setenv("CURUPIRA_SDK_ATTEMPT", json.dumps({"outcome": outcome}))
    assert [served.hook("Finished", item, name) for name, item in items.items()] == [None, None]
    assert heard == ["plain"] * (outcome in ("succeeded", "unknown")) + [outcome]
