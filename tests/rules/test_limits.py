"""The daily limit, locks and skipping a backlog."""

import pytest

from curupira_sdk import Cursor, RegistrationError, RetryLater
from curupira_sdk.testing import FakeHost
from tests.support.items import Record
from tests.support.operating import (
    DAY,
    HOUR,
    MINUTE,
    failing,
    ids,
    offered,
    operate,
    process,
    states,
)


def numbered(count):
    return [{"id": number} for number in range(count)]


def start(host, item):
    with process(host) as served:
        return served.hook("Started", item)


class TestDailyLimit:
    @pytest.fixture
    def source(self):
        return numbered(8)

    @pytest.fixture
    def host(self, app, source, state):
        @app.trigger(key="id")
        def items(label: str = ""):
            source.append(source.pop(0))  # each round begins at another item
            return list(source)

        host = FakeHost(app, max_active_tasks=4, outcomes=True, state=state)
        host.automation("a", items, task_daily_limit=3)
        return host

    def test_it_counts_the_starts_of_the_last_24_hours(self, host):
        counts = []
        for hours in (0, 23, 2, 25):
            host.advance(hours * HOUR)
            counts.append(len(host.run()))
        assert (counts, host.failures) == ([3, 0, 3, 2], [])

    def test_editing_a_filter_does_not_reset_it_but_a_task_scope_has_its_own(self, host):
        host.run()
        host.automation("a", "items", task_daily_limit=4, label="edited")
        assert len(host.run()) == 1
        host.automation("a", "items", task_daily_limit=2, task_scope="other")
        assert len(host.run()) == 2

    def test_an_offer_holds_its_place_until_it_ends(self, host):
        table = {"task_daily_limit": 3}
        early = offered(host, table)
        assert sorted(ids(offered(host, table))) == sorted(ids(early))
        host.advance(11 * MINUTE)
        host.run()
        assert len(host.tasks) == 3
        late = next(item for item in early if item["id"] not in ids(host.tasks))
        assert "over the daily limit" in start(host, late)

    def test_a_retry_counts_and_a_veto_does_not(self, app, host, source):
        vetoes = [OSError()] * 3

        @app.on_started("items")
        def veto(item):
            if vetoes:
                raise vetoes.pop()

        assert len(host.run()) == 3
        operate(host, "tasks", "retry", *ids(host.tasks))
        host.advance(HOUR)
        assert host.run() == []

    def test_a_dry_run_shows_what_the_limit_allows(self, host):
        assert len(host.dry_run()) == 3
        host.run(size=1)
        host.advance(HOUR)
        assert len(host.dry_run()) == 2


class TestLock:
    @pytest.fixture
    def source(self):
        return [{"id": f"{issue}{n}", "issue": issue} for issue in "ab" for n in range(3)]

    @pytest.fixture(params=["issue", ("issue", "issue"), lambda item: item["issue"]])
    def host(self, request, app, source):
        app.trigger(alias="items", key="id", lock=request.param)(lambda: list(source))
        host = FakeHost(app, max_active_tasks=4, outcomes=True)
        host.automation("a", "items", task_retries=1)
        return host

    def test_one_at_a_time_in_order_while_others_run_beside(self, host):
        running = []
        assert ids(host.dry_run()) == ["a0", "b0"]
        host.run(agent=lambda _: running.append(list(states(host).values()).count("started")))
        assert ids(host.tasks) == ["a0", "b0", "a1", "b1", "a2", "b2"]
        assert (max(running), host.failures) == (2, [])

    def test_a_key_keeps_it_until_its_final_attempt(self, host):
        assert ids(host.run(agent=failing("a0"))) == ["a0", "b0", "b1", "b2"]
        host.advance(61)
        assert ids(host.run(agent=failing("a0"))) == ["a0", "a1", "a2"]

    def test_an_offer_holds_it_against_a_newer_item_until_it_ends(self, host, source):
        first = offered(host)[0]
        source.insert(0, {"id": "newer", "issue": "a"})
        assert ids(offered(host)) == ["a0", "b0"]
        host.advance(11 * MINUTE)
        assert ids(offered(host)) == ["newer", "b0"]
        assert "waiting for its lock" in start(host, first)

    def test_a_retried_key_waits_for_the_one_that_holds_its_lock(self, host):
        host.run(size=2)
        assert start(host, offered(host)[0]) is None
        operate(host, "tasks", "retry", "a0")
        assert ids(offered(host)) == ["b1"]
        assert "a1, which is started, holds" in operate(host, "tasks", "why", "a0").stdout


def test_an_item_whose_lock_is_none_takes_no_lock(app):
    app.trigger(alias="items", key="id", lock=lambda _: None)(lambda: numbered(3))
    host = FakeHost(app)
    host.automation("a", "items")
    assert len(host.dry_run()) == 3


def test_a_lock_needs_a_key_and_a_field(app):
    def items() -> list[Record]: ...

    with pytest.raises(RegistrationError, match="need key="):
        app.trigger(lock="zeta")(items)
    with pytest.raises(RegistrationError, match=r"lock='zeda' is not a field.*zeta"):
        app.trigger(key="alpha", lock="zeda")(items)


class TestBacklog:
    def test_it_is_skipped_until_one_reading_has_reached_the_end(self, app, state):
        source, busy = numbered(30), [15]

        @app.trigger(key="id")
        def items():
            for item in source:
                if item["id"] in busy and not busy.remove(item["id"]):
                    raise RetryLater(5)
                yield item

        host = FakeHost(app, state=state, batch_size=2)
        host.automation("a", items, task_backlog="skip")
        assert host.run() == []
        host.advance(6)
        assert (len(host.dry_run()), host.run()) == (1, [])
        source.append({"id": 30})
        assert ids(host.run()) == ["30"]
        assert list(states(host).values()).count("skipped") == 30

    def test_with_a_cursor_readings_follow_until_one_brings_no_new_key(self, app):
        source = numbered(25)

        @app.trigger(key="id")
        def items(cursor: Cursor[int]):
            page = source[cursor.value or 0 :][:10]
            cursor.value = (cursor.value or 0) + len(page)
            return page

        host = FakeHost(app)
        host.automation("a", items, task_backlog="skip")
        assert host.run() == []
        source.append({"id": 25})
        assert ids(host.run()) == ["25"]
        operate(host, "tasks", "retry", "7")
        assert ids(host.run()) == ["7"]

    def test_only_a_new_scope_skips_and_each_of_its_tables_does(self, app):
        source = numbered(2)

        @app.trigger(key="id", scope=())
        def items(label: str):
            return [{"id": f"{label}{item['id']}"} for item in source]

        host = FakeHost(app)
        for label in "xy":
            host.automation(label, items, label=label, task_backlog="skip")
        assert host.run() == []
        host.advance(DAY)
        host.automation("y", items, label="z", task_backlog="skip")
        assert ids(host.run()) == ["z0", "z1"]

    def test_removing_the_line_ends_the_skipping_for_good(self, app):
        source = [RetryLater(1)]

        @app.trigger(key="id")
        def items():
            if source and isinstance(source[0], Exception):
                raise source.pop()
            return source

        host = FakeHost(app)
        for table in ({"task_backlog": "skip"}, {}):
            host.automation("a", items, **table)
            host.run()
            host.advance(2)
        source.append({"id": 1})
        host.automation("a", items, task_backlog="skip")
        assert ids(host.run()) == ["1"]
