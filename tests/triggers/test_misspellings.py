"""A name that is misspelt does not reach an agent in silence."""

from collections.abc import Iterator
from typing import TypedDict

import pytest

from curupira_sdk import RegistrationError
from curupira_sdk._base.spelling import misspelling, never_given
from tests.support.tools import Served


@pytest.mark.parametrize("key", [None, "id"])
@pytest.mark.parametrize(
    ("prompt", "says"),
    [
        ("Do ${titel}, ${titel}", 'gets ${titel} as written. Did you mean "title"? Its fields: id'),
        ("Do ${TITLE}", 'Did you mean "title"?'),
        ("Do ${ title }", 'Did you mean "title"?'),
        ("Do ${issue.body}", "no field 'issue.body'"),
        ("Do ${repositry}", 'Did you mean "repository"?'),
        ("Do ${title} ${id} in ${repository} for ${automation}, ${ and ${}", None),
        ("cd ${HOME}; echo ${name:-none} ${1} ${list[0]}", None),
        ("{% raw %}${name} ${{ github.sha }}{% endraw %}", None),
        ("{% if body is defined %}${body}{% endif %}", None),
    ],
)
def test_a_name_that_no_field_fills_is_logged_once_a_round(prompt, says, key, app, capsys):
    app.trigger(alias="items", key=key)(lambda: [{"id": n, "title": "a"} for n in range(3)])
    with Served(app) as served:
        assert len(served.round({"prompt": prompt})) == 3
    logged = capsys.readouterr().err.splitlines()
    assert [says in line for line in logged] == ([True] if says else [])


def test_a_field_that_only_a_later_item_lacks_is_logged_too(app, capsys):
    app.trigger(alias="items")(lambda: [{"body": "a"}, {"id": 2}])
    with Served(app) as served:
        served.round({"prompt": "${body}"})
    assert "case/items: an item has no field 'body'" in capsys.readouterr().err


def test_an_item_with_a_misspelt_field_is_logged_once(app, capsys):
    class Ticket(TypedDict, total=False):
        headline: str
        created_at: str

    @app.trigger
    def items() -> Iterator[Ticket]:
        yield from [{"headlien": "a", "updated_at": "b"}] * 2

    with Served(app) as served:
        assert served.round()[0]["headline"] == "null"
    (line,) = capsys.readouterr().err.splitlines()
    assert 'has "headlien" and lacks the declared "headline"' in line


def test_what_counts_as_a_slip():
    for other in ("titel", "Title", "titles", "tile", "tible", "ti_tle"):
        assert misspelling("title", ["body", other]) == other
    assert misspelling("title", ["state", "subtitle", "tilted", ""]) is None
    assert [misspelling("id", [other]) for other in ("ID", "ip")] == ["ID", None]


def test_a_field_that_some_item_gives_is_not_misspelt():
    empty, full = {"label": "null", "labels": "[]"}, {"label": "a", "labels": "[]"}
    assert [len([*never_given(["label"], items)]) for items in ([empty], [empty, full], [])] == [
        1,
        0,
        0,
    ]


def test_a_mistake_in_registering_shows_none_of_the_sdks_frames(app):
    with pytest.raises(RegistrationError, match="key= takes") as in_trigger:
        app.trigger(alias="a", key=7)(lambda: None)
    app.trigger(alias="items")(lambda: None)
    with pytest.raises(RegistrationError, match="must take the item") as in_hook:
        app.on_started("items")(lambda: None)
    assert len(in_trigger.traceback) == len(in_hook.traceback) == 1
