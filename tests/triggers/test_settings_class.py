"""A dataclass as a trigger's settings, and pydantic's `Field` in a setting's annotation."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar, Literal, TypedDict

import pytest
from pydantic import AliasChoices, Field

from curupira_sdk import RegistrationError, Secret
from curupira_sdk.testing import FakeHost, HostError
from tests.support.tools import Served


class Tracker:
    kind: ClassVar[str] = "any"


@dataclass
class Boards(Tracker):
    site: Annotated[str, "Its address"]
    labels: list[str] = field(default_factory=lambda: ["agent"])
    folder: Path = Path("~/boards")
    token: Secret = Secret.env("BOARDS_TOKEN")
    requests: int = field(default=0, init=False)

    def __post_init__(self):
        if self.site == "nowhere":
            raise ValueError("that site does not exist")


@dataclass
class Hub:
    kind: Literal["hub"]
    repo: str
    token: Secret = Secret.env("HUB_TOKEN")


@dataclass
class Tea:
    kind: Literal["tea", "jo"]
    repo: str
    site: str
    token: Secret = Secret.env("TEA_TOKEN")


@pytest.fixture
def heard(app, monkeypatch):
    monkeypatch.setenv("BOARDS_TOKEN", "not-real")
    heard = []

    @app.trigger(settings=Boards, key="id", scope="site")
    def items(tracker: Tracker, forge: Hub | Tea | None = None):
        heard.append((tracker, forge))
        yield {"id": 1}

    @app.on_finished(items)
    def finish(item, boards: Boards, labels, forge):
        assert labels == boards.labels
        heard.append((boards, forge))

    return heard


def error_of(app, **table):
    return Served(app).validate(table).get("error", "")


def test_its_fields_are_the_settings(app, heard):
    schema = Served(app).schema()["schema"]
    assert list(schema["properties"])[:5] == ["site", "labels", "folder", "token", "forge"]
    assert schema["required"] == ["site"]
    assert schema["properties"]["site"]["description"] == "Its address"
    assert 'sit: unknown key. Did you mean "site"?' in error_of(app, sit="a")
    assert re.fullmatch(
        "trigger 'items': .*that site does not exist", error_of(app, site="nowhere")
    )


def test_the_trigger_and_a_hook_get_the_instance(app, heard):
    host = FakeHost(app)
    host.automation("a", "items", site="north")
    assert len(host.run()) == 1
    expected = (Boards("north", folder=Path.home() / "boards"), None)
    assert heard[0] == heard[-1] == expected
    assert heard[0][0] is not heard[-1][0]
    host.automation("a", "items", site="north", labels=["other"])
    assert host.run() == []


def test_a_secret_of_the_class_cannot_be_written_when_a_hook_takes_it(app, heard):
    assert "token: a hook needs this secret" in error_of(app, site="a", token="in-the-table")


def test_a_secret_in_a_table_is_needed_only_when_that_table_is_written(app, heard, monkeypatch):
    host, forge = FakeHost(app), {"kind": "hub", "repo": "a/b"}
    host.automation("a", "items", site="north", forge=forge)
    with pytest.raises(HostError, match="forge: the environment variable HUB_TOKEN is not set"):
        host.validate()
    monkeypatch.setenv("HUB_TOKEN", "hub-token")
    host.run()
    assert heard[-1][1].token.get_secret_value() == "hub-token"
    assert "a hook needs this secret" in error_of(app, site="a", forge=forge | {"token": "here"})


@pytest.mark.parametrize(
    ("forge", "error"),
    [
        ({"kind": "jo", "repo": "a/b"}, "forge.site: is required; expected a string."),
        ({"repo": "a/b"}, 'forge.kind: is required; expected one of "hub", "tea", "jo".'),
        ({"kind": "teas"}, 'forge.kind: expected one of "hub", "tea", "jo", got "teas". Did you'),
        ({"kind": []}, 'forge.kind: expected one of "hub", "tea", "jo", got an array.'),
    ],
)
def test_a_literal_field_says_which_table_of_a_union_is_meant(app, heard, forge, error):
    assert error_of(app, site="a", forge=forge).startswith(f"trigger 'items': {error}")


def test_a_hooks_own_secret_that_the_table_gives_names_the_hook(app):
    @app.trigger(key="id")
    def items(token: Secret = Secret.env("ACME_TOKEN")): ...

    @app.on_finished(items)
    def report(item, token: Secret = Secret.env("ACME_TOKEN")): ...

    assert "on_finished hook of trigger 'items' reads it from there" in error_of(app, token="made")
    assert "on_finished" not in error_of(app)


@dataclass
class Clashing:
    prompt: str


def takes_boards(boards: Boards, site: str): ...
def takes_nothing(limit: int): ...
def two_aliases(a: Annotated[int, Field(validation_alias=AliasChoices("b", "c"))]): ...
def takes_data(a: Annotated[int, Field(default_factory=lambda data: 1)]): ...
def core_alias(a: Annotated[int, Field(alias="prompt")]): ...


@pytest.mark.parametrize(
    ("function", "settings", "error"),
    [
        (takes_nothing, Tracker, "settings= takes a dataclass"),
        (takes_nothing, Boards, "no parameter takes its settings; annotate one Boards"),
        (takes_boards, Boards, "parameter 'site': another setting has that name"),
        (takes_nothing, Clashing, "field 'prompt' of Clashing: it conflicts with a core key"),
        (two_aliases, None, "its alias must be a string"),
        (takes_data, None, "its default_factory must take no argument"),
        (core_alias, None, "it conflicts with a core key"),
    ],
)
def test_a_mistake_is_refused_at_registration(app, function, settings, error):
    with pytest.raises(RegistrationError, match=error):
        app.trigger(settings=settings)(function)


Labels = Annotated[list[str], Field(default_factory=lambda: ["agent"])]
Size = Annotated[int, Field(default=5, ge=1, alias="page-size")]


@dataclass
class Paging:
    labels: Labels
    size: Size


class Loose(TypedDict):
    labels: Labels
    size: Size


def test_a_field_gives_a_default_a_factory_and_an_alias_at_any_depth(app):
    @app.trigger(key="id", scope="size")
    def items(labels: Labels, size: Size, inner: Paging, loose: Loose, own: Labels = ["mine"]):  # noqa: B006
        got.append((labels, size, inner, loose, own))
        yield {"id": 1}

    @app.on_started(items)
    def start(item, labels, size):
        got.append((labels, size))

    got, host = [], FakeHost(app)
    host.automation("a", "items", inner={}, loose={"page-size": 2}, **{"page-size": 9})
    host.run()
    assert got[:2] == [
        (["agent"], 9, Paging(["agent"], 5), {"labels": ["agent"], "size": 2}, ["mine"]),
        (["agent"], 9),
    ]
    schema = Served(app).schema()["schema"]
    assert schema["required"] == ["inner", "loose"]
    assert schema["properties"]["page-size"] == {"type": "integer", "minimum": 1, "default": 5}


def test_a_hook_with_when_asks_nothing_of_an_automation_without_that_setting(app, monkeypatch):
    @app.trigger(settings=Boards, key="id")
    def items(boards: Boards, forge: Hub | None = None):
        yield {"id": 1}

    @app.on_finished(items, when="forge")
    def finish(item, boards: Boards, key: Secret = Secret.env("HUB_TOKEN")):
        heard.append(boards.site)

    heard, host, forge = [], FakeHost(app), {"kind": "hub", "repo": "a/b"}
    host.automation("a", "items", site="north", token="in-the-table")
    assert (len(host.run()), heard) == (1, [])

    monkeypatch.setenv("HUB_TOKEN", "hub-token")
    assert "token: a hook needs this secret" in error_of(app, site="a", token="here", forge=forge)
    monkeypatch.setenv("BOARDS_TOKEN", "not-real")
    host.automation("b", "items", site="south", forge=forge)
    assert (len(host.run()), heard) == (1, ["south"])
    with pytest.raises(RegistrationError, match=r"when='froge' is not a setting.*\"forge\""):
        app.on_started(items, when="froge")(lambda item: None)
