"""Rounds, claims and `tasks why` agree on what holds a task back, whatever an operator does."""

import pytest

from curupira_sdk import Cursor, Poll
from curupira_sdk._rounds import choosing
from curupira_sdk._rules.prompts import fields_read
from curupira_sdk.testing import FakeHost
from tests.support.operating import DAY, HOUR, ids, offered, operate, process, report, states


def numbered(count, **fields):
    return [{"id": number, **fields} for number in range(count)]


def why(host, key):
    return report(host, "tasks", "why", key)[0]


def send(host, event, item):
    with process(host) as served:
        return served.hook(event, item)


def queued(app, source, state=None, **options):
    @app.trigger(alias="items", key="id", **options)
    def items(cursor: Cursor[int], label: str = "", page: int = 1):
        start, cursor.value = cursor.value or 0, len(source)
        return source[start:] if page == 1 else []

    host = FakeHost(app, state=state, batch_size=2)
    host.automation("a", "items", prompt="Fix")
    return host


class TestLocks:
    @pytest.mark.parametrize("command", ["skip", "forget", "retry"])
    @pytest.mark.parametrize("release", ["its end", "its lease"])
    def test_an_agent_keeps_its_own_whatever_is_done_to_its_task(
        self, command, release, app, state
    ):
        app.trigger(alias="items", key="id", lock="issue")(lambda: numbered(2, issue=7))
        host = FakeHost(app, state=state)
        (item,) = offered(host)
        send(host, "Started", item)
        assert "may still be running" in operate(host, "tasks", command, "0").stderr
        assert offered(host) == []
        if command == "retry":
            assert "may still be working" in why(host, "0")["why"]
        send(host, "Finished", item) if release == "its end" else host.advance(3 * HOUR)
        assert len(offered(host)) == 1

    def test_why_names_the_holder_for_a_key_that_was_never_offered(self, app):
        app.trigger(alias="items", key="id", lock="issue")(lambda: numbered(2, issue=7))
        send(host := FakeHost(app), "Started", offered(host)[0])
        assert "held: 7 by 0" in why(host, "1")["why"]

    def test_an_item_behind_a_long_queue_for_one_lock_is_reached(self, app, state):
        source = [*numbered(450, issue=1), {"id": "other", "issue": 2}]
        host = queued(app, source, state, lock="issue")
        assert ids(offered(host)) == ids(offered(host)) == ["0", "other"]
        assert why(host, "449")["obstacle"] == "lock"

    def test_an_owed_task_behind_very_many_that_wait_is_reached_within_an_hour(
        self, app, monkeypatch
    ):
        monkeypatch.setattr(choosing, "_FRONT", 2)
        monkeypatch.setattr(choosing, "_MOST_READ", 4)
        host = queued(app, [*numbered(8, issue=1), {"id": "z", "issue": 2}], lock="issue")
        offered(host)
        operate(host, "tasks", "skip", "--all")
        operate(host, "tasks", "retry", "--all")
        assert ids(offered(host)) == ["0"]
        host.advance(HOUR + 60)
        assert ids(offered(host)) == ["0", "z"]


class TestTheDailyLimit:
    @pytest.fixture
    def host(self, app):
        @app.trigger(key="id")
        def items(label: str):
            return numbered(4)

        return FakeHost(app)

    def test_an_automation_with_none_uses_up_no_others(self, host):
        host.automation("a", "items", label="free")
        host.automation("b", "items", label="limited", task_daily_limit=2)
        assert [task.automation for task in host.run()] == [*"aaaabb"]

    def test_it_goes_on_when_it_is_added_or_a_scope_is_pasted(self, host):
        host.automation("a", "items", label="old")
        host.run(size=1)
        host.automation("a", "items", label="old", task_daily_limit=2)
        assert len(host.run()) == 1
        scope = report(host, "status")[0]["scope"]
        host.automation("a", "items", label="new", task_daily_limit=3, task_scope=scope)
        assert len(host.run()) == 1

    def test_why_knows_that_an_offer_holds_the_last_share(self, app):
        host = queued(app, numbered(2))
        assert ids(offered(host, {"task_daily_limit": 1})) == ["0"]
        assert [why(host, key)["obstacle"] for key in "01"] == [None, "daily_limit"]


class TestKeptItems:
    @pytest.fixture
    def source(self):
        return numbered(1)

    @pytest.fixture
    def host(self, app, source):
        app.trigger(alias="items", key="id")(lambda: list(source))
        host = FakeHost(app)
        host.automation("a", "items", prompt="Fix")
        host.run(kill_at=1)
        host.advance(3 * HOUR)
        return host

    @pytest.mark.parametrize("prompt", ["{{ body }}", "${body}"])
    def test_one_that_was_kept_under_another_prompt_gives_way(self, prompt, host, source):
        source[0]["body"] = "new"
        host.automation("a", "items", prompt=prompt)
        assert [task.prompt for task in host.run()] == ["new"]

    def test_so_does_one_that_is_still_on_offer(self, host, source):
        offered(host, {"prompt": "Fix"})
        host.advance(60)
        source[0]["body"] = "new"
        host.automation("a", "items", prompt="{{ body }}")
        assert [task.prompt for task in host.run()] == ["new"]

    def test_with_no_other_it_is_stranded_until_the_prompt_can_do_without(self, host, source):
        source[:] = [{"id": 1, "body": "new"}]
        host.automation("a", "items", prompt="{{ body }}")
        assert ids(host.run()) == ["1"]
        assert why(host, "0")["obstacle"] == "stranded" and "lacks body" in why(host, "0")["why"]
        assert operate(host, "status").returncode == 1
        host.automation("a", "items", prompt="{{ body | default('none') }}")
        assert [task.prompt for task in host.run()] == ["none"]
        assert operate(host, "status").returncode == 0

    def test_a_queued_one_does_not_stop_the_host_either(self, app):
        host = queued(app, source := numbered(3))
        host.run(size=1)
        source.append({"id": 3, "body": "new"})
        host.automation("a", "items", prompt="{{ body }}")
        assert ids(host.run()) == ["3"]
        assert [x["key"] for x in report(host, "tasks", "list", "--stranded")] == ["1", "2"]


@pytest.mark.parametrize(
    ("prompt", "names"),
    [
        ("${a} {{ b.c | upper }} {{ d[:9] ~ 'e' }} {{ repository }}", "b d"),
        ("{% if a and not b %}{{ c | replace(d, 'x') }}{% else %}e{% endif %}", "a b c d"),
        ("{% for x, y in a | fromjson %}{{ x }}{{ loop.index }}{% endfor %}", "a"),
        ("{%- set x = a -%}{{ x is string }}{{ range(2) | join(d=', ') }}", "a"),
        ("{{ a | default('') }}{% if b is defined %}{{ b }}{% endif %}", ""),
        ('{{ _fields["a-b"] }}{# {{ c }} #}{% raw %}{{ d }}{% endraw %}{{ preço }}', "a-b preço"),
    ],
)
def test_the_fields_that_a_prompt_needs(prompt, names):
    assert fields_read(prompt) == names.split()


class TestQueuesOfAnEditedAutomation:
    @pytest.mark.parametrize(
        ("scope", "prompt", "follows"),
        [("label", "Fix", True), ("label", "New", False), (None, "Fix", False)],
    )
    def test_they_follow_only_the_same_prompt_in_their_scope(self, scope, prompt, follows, app):
        host = queued(app, numbered(4), scope=scope)
        host.run(size=1)
        host.automation("a", "items", prompt=prompt, page=2)
        host.advance(HOUR)
        assert ids(host.run() + host.run()) == ["1", "2", "3"] * follows
        assert operate(host, "status").returncode == (not follows)
        assert why(host, "3")["obstacle"] == ("finished" if follows else "stranded")


def test_a_source_that_gives_only_poll_limit_items_starves_none(app):
    @app.trigger(key="id")
    def items(poll: Poll):
        if poll.limit > largest:
            raise ValueError("page too large")
        return numbered(20)[: poll.limit]

    host, largest = FakeHost(app, batch_size=2), 8
    host.automation("a", items)
    assert len(host.run()) == 8
    assert "only poll.limit items" in report(host, "status")[0]["problems"][0]["text"]
    largest = 100
    host.advance(61)
    assert len(host.run()) == 12


def test_one_round_with_a_wrong_clock_erases_nothing(app):
    source = numbered(1)
    app.trigger(alias="items", key="id")(lambda: list(source))
    host = FakeHost(app)
    host.automation("a", "items")
    host.run()
    source.clear()
    for days in (365, -365):
        host.advance(days * DAY)
        host.run()
    operate(host, "tasks", "retry", "0")
    assert (ids(host.run()), len(report(host, "tasks", "log"))) == (["0"], 2)


def test_forget_drops_a_queued_item_and_skip_says_what_is_left_on_offer(app):
    host = queued(app, numbered(5))
    host.run(size=1)
    assert operate(host, "tasks", "forget", "4").stdout == "Forgot 1 task.\n"
    said = operate(host, "tasks", "skip", "--state", "queued", "--all").stdout
    assert "Skipped 2 tasks. 1 more have been offered" in said
    assert (ids(host.run()), "4" in states(host)) == (["1"], False)


def test_retry_selects_by_the_time_and_outcome_of_the_last_attempt(app):
    source = numbered(1)
    app.trigger(alias="items", key="id")(lambda: list(source))
    host = FakeHost(app)
    host.automation("a", "items")
    for count, launched in ((1, False), (2, False), (3, True)):
        host.advance(DAY)
        source[:], host._outcomes = numbered(count), launched
        host.run()
    selection = ["--since", "36h", "--outcome", "unknown"]
    assert [one["key"] for one in report(host, "tasks", "log", *selection)] == ["1"]
    operate(host, "tasks", "retry", "--all", *selection)
    assert ids(host.run()) == ["1"]
