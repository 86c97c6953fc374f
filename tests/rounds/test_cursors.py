"""However an author moves a cursor, no item is lost."""

import itertools
from dataclasses import dataclass
from datetime import UTC, date, datetime

import pytest

from curupira_sdk import Cursor, Curupira, RegistrationError, RetryLater, Secret
from curupira_sdk._rounds import intake
from curupira_sdk.testing import FakeHost, HostError
from tests.support.operating import HOUR, ids, offered, operate, report, states


class Feed:
    """A source that gives nothing twice, and is busy once at an item."""

    def __init__(self, count, busy_at=None):
        self.count, self.busy_at, self.asked = count, busy_at, []

    def after(self, cursor):
        self.asked.append(cursor)
        for number in range(cursor or 0, self.count):
            if number == self.busy_at:
                self.busy_at = None
                raise RetryLater(30)
            yield {"id": number}


def moved_first(feed, cursor):
    first, cursor.value = cursor.value, feed.count
    yield from feed.after(first)


def saved_before_each_yield(feed, cursor):
    for item in feed.after(cursor.value):
        cursor.value = item["id"] + 1
        cursor.save()
        yield item


def saved_after_each_yield(feed, cursor):
    for item in feed.after(cursor.value):
        yield item
        cursor.value = item["id"] + 1
        cursor.save()


def saved_while_building_a_list(feed, cursor):
    return list(saved_after_each_yield(feed, cursor))


def one_at_each_call(feed, cursor):
    return next(saved_before_each_yield(feed, cursor), None)


async def asynchronous(feed, cursor):
    for item in moved_first(feed, cursor):
        yield item


def host_of(app, feed, style=moved_first, state=None, **table):
    @app.trigger(key="id")
    def items(cursor: Cursor[int], label: str = ""):
        return style(feed, cursor)

    host = FakeHost(app, batch_size=2, state=state)
    host.automation("a", items, **table)
    return host


@pytest.mark.parametrize(
    ("style", "resumes_at"),
    [
        (moved_first, None),
        (saved_before_each_yield, 4),
        (saved_after_each_yield, 4),
        (saved_while_building_a_list, None),
        (one_at_each_call, 4),
        (asynchronous, None),
    ],
)
def test_a_dry_run_a_wait_a_small_batch_and_restarts_lose_nothing(style, resumes_at, app):
    feed = Feed(7)
    host = host_of(app, feed, style)
    assert ids(host.dry_run()) == ["0", "1"]
    feed.busy_at = 4
    host.run(size=1)
    feed.asked.clear()
    host.advance(31)
    host.run(size=2)
    assert feed.asked[0] == resumes_at
    feed.count = 9
    host.run()
    assert ids(host.tasks) == list("012345678")
    assert feed.asked[-1] == 9


def test_queued_items_run_while_the_source_waits(app, state):
    feed = Feed(9, busy_at=3)
    host = host_of(app, feed, state=state)
    assert ids(host.run(size=1)) == ["0"]
    assert states(host) == {"0": "finished", "1": "offered", "2": "queued"}
    assert all("Nothing holds it back" in one["why"] for one in report(host, "tasks", "why"))
    assert ids(host.run()) == ["1", "2"]
    assert len(feed.asked) == 1


def test_two_labels_in_one_scope_have_a_cursor_each(app):
    @app.trigger(key="id", scope=())
    def items(cursor: Cursor[int], label: str):
        first, cursor.value = cursor.value, 1
        return [] if first else [{"id": label}, {"id": "both"}]

    host = FakeHost(app, max_active_tasks=4)
    host.automation("a", items, label="x")
    host.automation("b", items, label="y")
    assert sorted(ids(host.run())) == ["both", "x", "y"]
    assert host.failures == []


def test_a_slower_host_does_not_move_the_cursor_back(app):
    def overtaken(feed, cursor):
        found = list(moved_first(feed, cursor))
        if feed.count == 2:
            feed.count = 5
            offered(host)
        return found

    host = host_of(app, feed := Feed(2), overtaken)
    host.run()
    host.advance(60)  # the other host has reserved some
    host.run()
    assert sorted(ids(host.tasks)) == list("01234")
    assert feed.asked[:3] == [None, None, 5]


@dataclass
class Position:
    day: date
    seen: frozenset[int]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (datetime, datetime(2026, 1, 2, 3, 4, 5, 678, UTC)),
        (Position, Position(date(2026, 1, 2), frozenset({1, 2}))),
        (dict[str, int], {"é": 2**70}),
        (int, 0),
    ],
)
def test_a_value_of_any_type_comes_back_as_it_was(kind, value, app):
    got = []

    @app.trigger(key="id")
    def items(cursor: Cursor[kind]):
        got.append(cursor.value)
        cursor.value = value

    host = FakeHost(app)
    host.automation("a", items)
    host.run()
    host.run()
    assert got == [None, value]


def test_a_saved_value_that_no_longer_fits_says_how_to_reset_it(app):
    old = host_of(app, Feed(2))
    old.run()
    new = Curupira(name="case", version="2")

    @new.trigger(key="id")
    def items(cursor: Cursor[date], label: str = ""):
        cursor.value = date(2026, 1, 2)
        return [{"id": 1}, {"id": 2}]

    host = FakeHost(new, state=old._state)
    host.automation("a", items)
    with pytest.raises(HostError, match="no longer fits") as raised:
        host.run()
    words = raised.value.detail.partition("curupira-sdk ")[2].split()[:4]
    assert "Reset 1 cursor" in operate(host, *words).stdout
    assert ids(host.run()) == ["2"]
    assert report(host, "status")[0]["cursors"] == [{"settings": {}, "value": "2026-01-02"}]


def test_a_value_of_the_wrong_type_is_refused_before_it_is_saved(app):
    host = host_of(app, Feed(1), lambda _, cursor: setattr(cursor, "value", "seven"))
    with pytest.raises(HostError, match="does not fit its type: expected an integer"):
        host.run()
    assert report(host, "status")[0]["cursors"] == []


def test_an_endless_reading_is_refused_unless_it_saves(app, monkeypatch):
    monkeypatch.setattr(intake, "_MOST_UNSAVED", 5)
    styles = [lambda *_: ({"id": n} for n in itertools.count()), saved_after_each_yield]
    host = host_of(app, Feed(12), lambda *arguments: styles[0](*arguments))
    with pytest.raises(HostError, match=r"without saving its cursor. Call cursor.save\(\)"):
        host.run()
    styles.pop(0)
    assert len(host.run()) == 12


def test_a_key_that_comes_again_runs_again_only_under_repeat_after(app):
    changed = [{"id": 1}]

    @app.trigger(key="id", repeat_after=HOUR)
    def items(cursor: Cursor[int]):
        while changed:
            yield changed.pop()

    host = FakeHost(app)
    host.automation("a", items)
    counts = [len(host.run())]
    for seconds, items_now in [(60, [{"id": 1}]), (HOUR, []), (1, [{"id": 1}])]:
        host.advance(seconds)
        changed += items_now
        counts.append(len(host.run()))
    assert counts == [1, 0, 0, 1]


@pytest.mark.slow
def test_what_was_queued_runs_although_the_source_cannot_be_got_back_from(spawn):
    source = """
        @app.trigger(key="id", timeout=0.3)
        def items(cursor: Cursor[int]):
            yield {"id": 1}
            while True:
                try:
                    time.sleep(600)
                except BaseException:
                    pass
    """
    with spawn(source) as child:
        assert ids(child.round()) == ["1"]


def bare(cursor: Cursor): ...
def twice(one: Cursor[int], two: Cursor[int]): ...
def secret(cursor: Cursor[Secret]): ...
def unsupported(cursor: Cursor[complex]): ...


@pytest.mark.parametrize(
    ("function", "key", "says"),
    [
        (twice, None, "needs key="),
        (bare, "id", r"as in Cursor\[datetime\]"),
        (twice, "id", "has a Cursor already"),
        (secret, "id", "cannot hold a secret"),
        (unsupported, "id", "complex"),
    ],
)
def test_a_cursor_that_cannot_work_fails_at_registration(function, key, says, app):
    with pytest.raises(RegistrationError, match=says):
        app.trigger(key=key)(function)


def test_an_author_can_make_one_for_a_direct_call():
    cursor = Cursor[int](1)
    assert list(saved_after_each_yield(Feed(3), cursor)) == [{"id": 1}, {"id": 2}]
    assert repr(cursor) == "Cursor(3)"
