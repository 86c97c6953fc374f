"""No key is starved or stranded, and no wait is without end."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from curupira_sdk import Curupira, RetryLater, Secret, ValidationError
from curupira_sdk.testing import FakeHost, HostError
from tests.support.operating import DAY, HOUR, MINUTE, ids, offered, operate, process, states
from tests.support.tools import write_extension

YEAR = 365 * DAY


def host_of(app, source, batch_size=100, **options):
    app.trigger(alias="items", key="id", **options)(lambda: list(source))
    host = FakeHost(app, batch_size=batch_size)
    host.automation("a", "items")
    return host


def numbered(count):
    return [{"id": number} for number in range(count)]


class Killed(KeyboardInterrupt):
    pass


def test_a_task_whose_hook_was_killed_reaches_the_host_that_saw_it(app, monkeypatch):
    host = host_of(app, numbered(2), batch_size=1, lease=60)
    deaths = [Killed()]

    @app.on_started("items")
    def start(item):
        if deaths:
            raise deaths.pop()

    (first,) = offered(host, limit=1)
    with monkeypatch.context() as patch, process(host) as served, pytest.raises(Killed):
        patch.setattr(
            "curupira_sdk._rounds.claims.Steps.no_agent", lambda *_: None
        )  # as SIGKILL would
        served.hook("Started", first)
    host.advance(61)
    (again,) = offered(host, limit=1)
    assert again["id"] == "0" and again != first


def test_a_task_that_a_running_host_ignores_gives_up_its_place_and_later_changes(app):
    source = numbered(1)
    host = host_of(app, source, batch_size=1, lease=60)
    host.run(kill_at=1)
    source.append({"id": 1})
    got = []
    for seconds in (61, 11 * MINUTE, HOUR, DAY):
        host.advance(seconds)
        got.append(ids(host.run(restart=False)))
    assert got == [[], ["1"], [], ["0"]]


def test_a_host_that_never_claims_loses_its_reservations(app):
    host = host_of(app, numbered(6))
    offered(host)
    assert ids(host.run()) == ["4", "5"]
    for _ in range(2):
        host.advance(20)
        offered(host)
    assert ids(host.run()) == ["0", "1", "2", "3"]


def test_repeats_come_after_keys_that_never_ran_and_take_turns(app):
    host = host_of(app, numbered(8), repeat_after=HOUR)
    ran = ids(host.run(size=24, agent=lambda _: host.advance(20 * MINUTE)))
    assert ran == list("01234567") * 3


@pytest.mark.parametrize("error", [TimeoutError(), RetryLater(5)])
def test_a_task_runs_although_its_failed_hook_hid_the_item(error, app):
    host = host_of(app, source := numbered(1))

    @app.on_started("items")
    def start(item):
        if source:
            source.clear()
            raise error

    assert host.run() == []
    host.advance(61)
    assert ids(host.run(restart=False)) == ["0"]


def test_an_owed_task_does_not_wait_behind_a_source_that_fills_every_batch(app):
    host = host_of(app, source := numbered(1), batch_size=1)
    host.run()
    source[:] = numbered(9)[1:]
    operate(host, "tasks", "retry", "--all")
    assert ids(host.run(size=2)) == ["1", "0"]


def test_a_fresh_copy_replaces_a_kept_item_that_cannot_start(app):
    old = host_of(app, numbered(1))
    old.run(kill_at=1)
    new = Curupira(name="case", version="2")

    @dataclass
    class Item:
        id: int
        url: str

    @new.trigger(key="id")
    def items() -> list[Item]:
        return [Item(0, "here")]

    new.on_started(items)(lambda item: item.url.strip())
    host = FakeHost(new, state=old._state)
    host.automation("a", items)
    for _ in range(2):
        host.advance(DAY)
        host.run()
    assert [task.item for task in host.tasks] == [Item(0, "here")]


def test_a_task_ends_when_a_new_version_drops_the_hook_that_it_waits_for(app):
    old = host_of(app, numbered(1))
    app.on_finished("items")(lambda item: 1 / 0)
    old.run()
    assert states(old) == {"0": "finishing"}
    host = host_of(Curupira(name="case", version="2"), numbered(1))
    host._state = old._state
    assert (host.run(), states(host)) == ([], {"0": "finished"})


@pytest.mark.slow
def test_a_hook_that_crashes_when_it_is_tried_again_does_not_stop_the_host(tmp_path, monkeypatch):
    script = """
        @app.trigger(key="id")
        def items():
            return [{"id": 1}]

        @app.on_finished(items)
        def finished(item):
            with open("tries", "a") as log:
                log.write("x")
            if os.path.getsize("tries") < 3:
                os.kill(os.getpid(), 9)
    """
    monkeypatch.chdir(tmp_path)
    host = FakeHost([sys.executable, write_extension(tmp_path, script)])
    host.automation("a", "items")
    for _ in range(3):
        host.run()
        host.advance(6 * MINUTE)
    assert (len(host.tasks), Path("tries").read_text()) == (1, "xxx")
    assert states(host) == {"1": "finished"}


@pytest.mark.parametrize("where", ["trigger", "on_started", "on_finished"])
def test_a_wait_is_a_day_at_most(where, app, capsys):
    calls = []

    def step(name):
        calls.append(name)
        if calls.count(name) == 1 and name == where:
            raise RetryLater(30 * DAY)

    app.trigger(alias="items", key="id")(lambda: step("trigger") or numbered(1))
    app.on_started("items")(lambda item: step("on_started"))
    app.on_finished("items")(lambda item: step("on_finished"))
    host = FakeHost(app)
    host.automation("a", "items")
    host.run()
    assert "The longest is a day" in capsys.readouterr().err
    host.advance(DAY + 1)
    host.run()
    assert states(host) == {"0": "finished"}


@pytest.mark.parametrize("timer", ["pause", "veto", "lease", "repeat", "offer"])
def test_a_timer_that_a_wrong_clock_set_heals(timer, app, capsys):
    faults = {timer}

    def fail(name):
        if name in faults:
            raise RetryLater(60)

    app.trigger(alias="items", key="id", repeat_after=HOUR)(lambda: fail("pause") or numbered(1))
    app.on_started("items")(lambda item: fail("veto"))
    host = FakeHost(app)
    host.automation("a", "items")
    host.advance(20 * YEAR)
    offered(host) if timer == "offer" else host.run(kill_at=1 if timer == "lease" else None)
    faults.clear()
    host.advance(-20 * YEAR)
    ran = host.run()
    host.advance(3 * HOUR)
    assert ran + host.run()
    assert "came from a wrong clock" in capsys.readouterr().err


def test_retry_on_hides_none_of_the_sdks_own_errors(app, monkeypatch, tmp_path):
    faults = []

    @app.trigger(key="id", retry_on=Exception)
    def items(token: Secret = Secret.env("TOKEN")):
        if faults:
            raise faults[0]
        return [{"id": None}]

    with process(host := FakeHost(app)) as served:
        assert "TOKEN is not set" in served.poll()
    monkeypatch.setenv("TOKEN", "a-token")
    host.automation("a", items)
    with pytest.raises(HostError, match="key is None"):
        host.run()
    faults.append(ExceptionGroup("tasks", [OSError(), ValidationError("wrong")]))
    with pytest.raises(HostError, match="tasks"):
        host.run()
    Path(host._state, "ledger.sqlite3").write_bytes(b"garbage" * 999)
    with pytest.raises(HostError, match="damaged"):
        host.run()


def test_a_long_source_of_finished_keys_hides_exactly_those(app, state):
    source = numbered(6000)
    app.trigger(alias="items", key="id")(lambda: source)
    host = FakeHost(app, state=state)
    host.automation("a", "items", task_backlog="skip")
    if "://" in state:
        del source[1200:]
    host.run()
    operate(host, "tasks", "forget", "3", "1100")
    assert ids(host.run()) == ["3", "1100"]
